"""Standard streams that are closed, full or gone."""

import contextlib
import errno
import os
import sys

_FAULTS = (errno.EBADF, errno.EIO, errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def stand_in_for_closed() -> None:
    """Otherwise the next pipe or socket would get the stream's number.

    Input and output are opened the wrong way round, so only a command that uses them fails.
    """
    streams = ("stdin", "r", os.O_WRONLY), ("stdout", "w", os.O_RDONLY), ("stderr", "w", os.O_WRONLY)
    for name, mode, flags in streams:
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, flags)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode, closefd=False))


def describe_fault(error: Exception) -> str | None:
    """None for any other kind of error."""
    while isinstance(error, ExceptionGroup):  # `loopd mcp` reads and writes in tasks
        error = error.exceptions[0]
    if not isinstance(error, OSError) or error.errno not in _FAULTS:
        return None
    reason = "It is closed" if error.errno == errno.EBADF else error.strerror
    return f"Can't use {error.filename or 'standard input or output'}. {reason}."


def give_up(last_words: str = "") -> None:
    """Drops what can't be written, which Python would try again, and complain of, as it exits."""
    for stream, text in (sys.stdout, ""), (sys.stderr, last_words):
        with contextlib.suppress(OSError):
            print(text, end="", file=stream, flush=True)
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
