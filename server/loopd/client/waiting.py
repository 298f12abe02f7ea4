"""Waiting for input without sleeping through a signal.

Python runs a handler between instructions. A Ctrl+C that comes just before a blocking read would
therefore go unnoticed until that read returns.
"""

import os
import select
import signal

_signal_pipe: list[int] = []


def wake_on_signals() -> None:
    """For a program that does its waiting on the main thread."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    _signal_pipe[:] = [reader]


def readable(*descriptors: int) -> list[int]:
    """Those that have input, or none if a signal came first."""
    ready = select.select([*descriptors, *_signal_pipe], [], [])[0]
    for pipe in set(ready).intersection(_signal_pipe):
        os.read(pipe, 2**12)
    return [descriptor for descriptor in descriptors if descriptor in ready]


def signal_came_before(descriptor: int) -> bool:
    """Call it ahead of a blocking read."""
    return bool(_signal_pipe) and not readable(descriptor)
