"""The effects of loops."""
