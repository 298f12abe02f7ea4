"""Loopd: coding agents in the background, until a command says the work is done."""

__version__ = "0.1.0"
