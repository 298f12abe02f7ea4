"""Turning verified fixes into an ast-grep rule, and applying it where the verify command reports problems."""
