"""Loopd: keeps coding agents at work until a command confirms that they are done."""

__version__ = "0.2.0"
