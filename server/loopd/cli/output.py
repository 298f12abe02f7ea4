"""Printing messages: without control codes, and wrapped between words on a terminal."""

import contextlib
import os
import re
import sys
import textwrap
from typing import TextIO

from loopd.domain.text import plain

_QUOTED = re.compile(r"`[^`]*`")
_GLUE = "\0"


def say(*lines: str, file: TextIO | None = None) -> None:
    file = file or sys.stdout
    text = plain("\n".join(lines))
    if width := columns(file):
        text = "\n".join(_wrap(line, width) for line in text.split("\n"))
    print(text, file=file, flush=True)


def warn(*messages: str) -> None:
    for message in messages:
        say(f"loopd: {message}", file=sys.stderr)


def columns(file: TextIO) -> int:
    """0 when it is no terminal, or one that doesn't know its size."""
    with contextlib.suppress(OSError):
        return os.get_terminal_size(file.fileno()).columns
    return 0


def _wrap(line: str, width: int) -> str:
    """Paths and quoted commands stay whole, so that they can be copied."""
    glued = _QUOTED.sub(lambda quoted: quoted[0].replace(" ", _GLUE), line)
    wrapped = textwrap.fill(
        glued, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    return wrapped.replace(_GLUE, " ")
