"""Events, state and pure decisions. No I/O and no clock."""
