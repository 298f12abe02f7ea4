"""Reading plan files."""
