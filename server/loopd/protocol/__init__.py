"""The registry of operations and the shapes that they exchange."""
