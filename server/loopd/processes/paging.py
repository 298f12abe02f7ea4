"""Reading an output log a page at a time, by bytes or by matching rows."""

import asyncio
import codecs
import threading
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import NamedTuple

from loopd.processes.lines import OVERLAP_BYTES, Block
from loopd.processes.output_log import OutputLog
from loopd.processes.patterns import Pattern

# Small enough to stay in the processor's cache between reading and matching.
_BLOCK_BYTES = 2**18
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))
_LONGEST_CHARACTER_BYTES = 4


class Page(NamedTuple):
    text: str
    offset: int
    next_offset: int


class _Row(NamedTuple):
    start: int
    end: int
    data: bytes


def read_page(log: OutputLog, offset: int | None, limit: int, *, growing: bool) -> Page:
    """The tail, without an offset. No character is split between two pages."""
    start, data = log.tail(limit) if offset is None else log.read(offset, limit)
    if start and start != offset:
        head = data[: _LONGEST_CHARACTER_BYTES - 1]
        broken = len(head) - len(head.lstrip(_CONTINUATION_BYTES))
        start, data = start + broken, data[broken:]
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    text = decoder.decode(data, final=not growing and start + len(data) == log.end)
    used = len(data) - len(decoder.getstate()[0])
    if not used and start + len(data) < log.end:
        if limit < _LONGEST_CHARACTER_BYTES:
            return read_page(log, start, limit + 1, growing=growing)
        return Page(data.decode(errors="replace"), start, start + len(data))  # cut short by a gap
    return Page(text, start, start + used)


async def search_page(
    log: OutputLog, pattern: Pattern, offset: int | None, limit: int, *, growing: bool
) -> Page:
    """The matching rows from the offset on; without one, the last ones."""
    search = _Search(log, pattern, limit, log.end, growing=growing)
    return await search.in_thread(lambda: search.last() if offset is None else search.first(offset))


async def first_row(log: OutputLog, pattern: Pattern, limit: int, end: int) -> str:
    search = _Search(log, pattern, limit, end, only_one=True)
    return (await search.in_thread(lambda: search.first(0))).text


class _Search:
    def __init__(
        self,
        log: OutputLog,
        pattern: Pattern,
        limit: int,
        end: int,
        *,
        growing: bool = False,
        only_one: bool = False,
    ) -> None:
        self._only_one = only_one
        self._abandoned = threading.Event()
        self._log = log
        self._pattern = pattern
        self._limit = limit
        self._end = end
        self._growing = growing
        self._rows: list[_Row] = []
        self._size = 0

    async def in_thread(self, search: Callable[[], Page]) -> Page:
        try:
            return await asyncio.to_thread(search)
        finally:
            self._abandoned.set()

    def first(self, offset: int) -> Page:
        at = offset = min(max(offset, self._log.start), self._end)
        inside_match = False
        while at < self._end and not self._abandoned.is_set():
            at, data = self._log.read(at, min(_BLOCK_BYTES, self._end - at))
            whole = data.rfind(b"\n") + 1
            if inside_match:
                inside_match = not whole
                at += data.find(b"\n") + 1 or len(data)
                continue
            is_last = len(data) < _BLOCK_BYTES or at + len(data) >= self._end
            cut = len(data) if is_last or not whole else whole
            for row in self._matching(at, data, 0, cut):
                if not self._add(row):
                    return self._page(offset, row.start)
                if self._only_one:
                    return self._page(offset, row.end)
            matched_to_cut = bool(self._rows) and self._rows[-1].end == at + cut
            if self._growing and at + cut >= self._end and not matched_to_cut:
                return self._page(offset, at + whole)  # the unfinished row may match yet
            inside_match = matched_to_cut and not whole
            at += cut if whole or is_last or inside_match else cut - OVERLAP_BYTES
        return self._page(offset, self._end)

    def last(self) -> Page:
        end, full, inside_match = self._end, False, False
        while end > self._log.start and not full and not self._abandoned.is_set():
            at, data = self._block_before(end)
            if inside_match:
                inside_match = b"\n" not in data
                end = at + data.rfind(b"\n") + 1
                continue
            is_first = len(data) < _BLOCK_BYTES or at <= self._log.start
            cut = 0 if is_first else data.find(b"\n", 0, -1) + 1
            rows = list(self._matching(at, data, cut, len(data)))
            full = not all(map(self._add, reversed(rows)))
            inside_match = bool(rows) and not cut
            end = at + (cut if cut or is_first or inside_match else OVERLAP_BYTES)
        self._rows.reverse()
        return self._page(self._rows[0].start if full else self._log.start, self._end)

    def _block_before(self, end: int) -> tuple[int, bytes]:
        """It is short at the start of the log, and next to a gap."""
        block = max(self._log.start, end - _BLOCK_BYTES), b""
        while (offset := block[0] + len(block[1])) < end:
            at, data = self._log.read(offset, end - offset)
            if at >= end:
                break
            block = at, data[: end - at]
        return block

    def _add(self, row: _Row) -> bool:
        if self._rows and self._size + len(row.data) > self._limit:
            return False
        self._rows.append(row)
        self._size += len(row.data)
        return True

    def _page(self, offset: int, next_offset: int) -> Page:
        return Page("".join(row.data.decode(errors="replace") for row in self._rows), offset, next_offset)

    def _matching(self, at: int, data: bytes, start: int, end: int) -> Iterator[_Row]:
        if not self._pattern.may_occur_in(data):
            return
        at, data = at + start, data[start:end]
        block = Block(data)
        original_starts: list[int] = []
        position = number = 0
        while position < len(block.rows) and (hit := block.find(self._pattern, position)):
            number += block.rows.count(b"\n", position, hit.start)
            start, position = block.rows.rfind(b"\n", 0, hit.start) + 1, block.row_end(hit.end) + 1
            end = position
            if block.rows is not data:  # stripping escapes moves rows, but keeps their number
                original_starts = original_starts or [0, *accumulate(len(r) + 1 for r in data.split(b"\n"))]
                start, end = original_starts[number : number + 2]
            row = data[start:end]
            if len(row) > self._limit:
                part = block.rows[max(hit.start, hit.match - self._limit // 4) : hit.end][: self._limit - 1]
                row = part.decode(errors="ignore").encode() + b"\n"
            yield _Row(at + start, at + min(end, len(data)), row)
            number += 1
