"""Loopd's own coding agent: an ACP program, started with `python -P -m loopd.agents.builtin`."""
