"""Command sessions: starting, following, watching and ending processes on terminals."""
