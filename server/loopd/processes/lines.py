"""Finding lines in terminal output, a whole block at a time.

A row ends at a newline. A line ends there or at a carriage return, so a row that was redrawn has many.
"""

import asyncio
import re
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from loopd.domain.text import plain, strip_escapes
from loopd.processes.patterns import Pattern

LONGEST_LINE_BYTES = 2**16
OVERLAP_BYTES = 2**12
"""A longer line is matched in pieces, which share this much so that no match falls between two."""
CUT = b"\0"
"""Stands where a line was cut, so that `^` and `$` don't match there."""
_SHOWN_BYTES = 1000
_PROMPT_SECONDS = 0.3
_NOT_BLANK = re.compile(rb"[^\x00-\x20]")


class Hit(NamedTuple):
    start: int
    end: int
    match: int


class Block:
    """Output without its escape sequences. Blank lines match nothing."""

    def __init__(self, raw: bytes) -> None:
        self.raw = raw

    @cached_property
    def rows(self) -> bytes:
        raw = self.raw
        return strip_escapes(raw.decode("latin-1")).encode("latin-1") if b"\x1b" in raw else raw

    @cached_property
    def _lines(self) -> bytes:
        return self.rows.replace(b"\r", b"\n")

    def find(self, pattern: Pattern, start: int = 0, end: int | None = None) -> Hit | None:
        lines = self._lines
        while found := pattern.search(lines, start, end):
            at = found.start()
            line_end = _find_or_end(lines, at)
            line_start = lines.rfind(b"\n", 0, at) + 1
            visible = _NOT_BLANK.search(lines, line_start)
            if visible is None or (end is not None and visible.start() >= end):
                break
            if visible.start() < line_end:
                return Hit(line_start, line_end, at)
            start = lines.rfind(b"\n", 0, visible.start()) + 1
        return None

    def find_both(self, first: Pattern, second: Pattern) -> Hit | None:
        start = 0
        while (hit := self.find(first, start)) and (other := self.find(second, hit.start)):
            if other.start == hit.start:
                return hit
            start = other.start
        return None

    def row_end(self, at: int) -> int:
        return _find_or_end(self.rows, at)

    def latest(self, pattern: Pattern, hit: Hit, end: int) -> Hit:
        """What the hit's row was last redrawn as before `end`, if that matches too."""
        end = min(end, self.row_end(hit.end))
        rest = self.rows[hit.end : end].rstrip()
        return (rest and self.find(pattern, hit.end + rest.rfind(b"\r") + 1, end)) or hit

    def shown(self, hit: Hit, redact: Callable[[str], str] = str) -> str:
        """Plain text; of a long line, the part around the match. A cut would hide a secret from `redact`."""

        def text_up_to(end: int) -> bytes:
            return redact(plain(self.rows[hit.start : end].decode(errors="replace"))).encode()

        line = text_up_to(hit.end).rstrip()
        match = len(text_up_to(hit.match)) if len(line) > _SHOWN_BYTES else 0
        start = max(0, min(match - _SHOWN_BYTES // 4, len(line) - _SHOWN_BYTES))
        end = start + _SHOWN_BYTES
        text = line[start:end].decode(errors="ignore").rstrip()
        return f"{'…' * (start > 0)}{text}{'…' * (end < len(line))}"


def _find_or_end(text: bytes, start: int) -> int:
    at = text.find(b"\n", start)
    return len(text) if at < 0 else at


def after_last_line(data: bytes) -> int:
    newline = data.rfind(b"\n")
    return max(newline, data.rfind(b"\r", newline + 1)) + 1


class LineStream:
    """Hands on live output in blocks of whole lines.

    A line that stays unfinished for a moment, such as a prompt, is handed on as well, and again later.
    """

    def __init__(self, take: Callable[[Block], None]) -> None:
        self._take = take
        self._unfinished = b""
        self._timer: asyncio.TimerHandle | None = None

    def feed(self, data: bytes) -> None:
        whole = b""
        if cut := after_last_line(data):
            self.close()
            whole, self._unfinished = b"".join((self._unfinished, memoryview(data)[:cut])), data[cut:]
        else:
            self._unfinished += data
        if len(self._unfinished) > LONGEST_LINE_BYTES:
            whole += self._unfinished + CUT
            self._unfinished = CUT + self._unfinished[-OVERLAP_BYTES:]
        if self._unfinished and self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_PROMPT_SECONDS, self.flush)
        if whole:
            self._take(Block(whole))

    def flush(self) -> None:
        if self._timer is not None:
            self.close()
            self._take(Block(self._unfinished))

    def close(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
