"""Putting the processes of a loop or goal into the sandbox."""
