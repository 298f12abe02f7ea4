"""Confining a process: one policy, turned into a command prefix for the system's own sandbox program."""
