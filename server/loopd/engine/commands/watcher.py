"""Running one watch over a command's live output."""

import asyncio
from collections.abc import Callable

from loopd.domain.watches import WINDOW_SECONDS, Batcher, Push, Watch
from loopd.engine.commands.messages import Redact
from loopd.processes.lines import Block, Hit, LineStream
from loopd.processes.patterns import Pattern


def compile_watch(watch: Watch) -> tuple[Pattern, Pattern | None]:
    until = None if watch.until is None else Pattern(watch.until, watch.ignore_case)
    return Pattern(watch.filter or "", watch.ignore_case), until


class Watcher:
    def __init__(
        self,
        watch: Watch,
        redact: Redact,
        on_pushes: Callable[[list[Push]], None],
        on_count: Callable[[], None],
    ) -> None:
        self.watch = watch
        self._filter, self._until = compile_watch(watch)
        self._redact = redact
        self._on_pushes = on_pushes
        self._on_count = on_count
        self._batcher = Batcher(watch)
        self.counters = self._batcher.counters
        self._stream = LineStream(self._take)
        self._loop = asyncio.get_running_loop()
        self._window: asyncio.TimerHandle | None = None
        self._last_hit_end: int | None = None
        """In the present block; 0 when that hit's row began earlier, and None once the row is over."""

    def feed(self, data: bytes) -> None:
        if self._until is not None or self._batcher.wants_lines:
            self._stream.feed(data)

    def finish(self) -> None:
        """Reports what it still holds."""
        self._stream.flush()
        self._close_window()

    def _take(self, block: Block) -> None:
        counted = self.counters.matches
        start = 0
        until = self._until
        if (
            until is not None
            and until.may_occur_in(block.raw)
            and (hit := block.find_both(until, self._filter))
        ):
            self._until = None
            self._collect(block, 0, hit.start)
            line, redrawn = self._shown(block, hit), self._redraws(block, hit)
            self._on_pushes(self._batcher.until_matched(line, redrawn=redrawn))
            start = hit.end + 1
        self._collect(block, start, len(block.rows))
        if self._last_hit_end is not None:
            self._last_hit_end = 0 if block.rows.find(b"\n", self._last_hit_end) < 0 else None
        if self._window is None and self._batcher.has_news:
            self._window = self._loop.call_later(WINDOW_SECONDS, self._close_window)
        if self.counters.matches != counted:
            self._on_count()

    def _collect(self, block: Block, start: int, end: int) -> None:
        batcher, now = self._batcher, self._loop.time()
        if not batcher.wants_lines or not self._filter.may_occur_in(block.raw):
            return
        while start < end and batcher.wants_lines and (hit := block.find(self._filter, start, end)):
            start = block.row_end(hit.end) + 1
            line = self._shown(block, block.latest(self._filter, hit, end)) if batcher.streaming else ""
            batcher.add(line, now, redrawn=self._redraws(block, hit))

    def _redraws(self, block: Block, hit: Hit) -> bool:
        earlier, self._last_hit_end = self._last_hit_end, hit.end
        return earlier is not None and block.rows.find(b"\n", earlier, hit.start) < 0

    def _shown(self, block: Block, hit: Hit) -> str:
        return " ".join(block.shown(hit, self._redact).splitlines())

    def _close_window(self) -> None:
        if self._window is not None:
            self._window.cancel()
            self._window = None
        if pushes := self._batcher.close_window():
            self._on_pushes(pushes)
