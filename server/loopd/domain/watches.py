"""What a watch tells a command's owner, and how often."""

from collections import deque
from typing import Literal, NamedTuple

from pydantic import BaseModel

WINDOW_SECONDS = 2.0
MOST_LINES_PER_PUSH = 20
MOST_BYTES_PER_PUSH = 4096
MOST_PUSHES = 30
MOST_LINES_PER_SECOND = 100
MOST_DROPS_COUNTED = 10_000
# Of a push's bytes, what is kept for its first and last lines, which are ours.
_FRAME_BYTES = 1000
_QUOTE_MARK_BYTES = 3

UntilAction = Literal["stop", "keep"]
Phase = Literal["active", "until-matched", "flood-suspended", "budget-exhausted"]


class Watch(BaseModel, frozen=True):
    filter: str | None = None
    until: str | None = None
    ignore_case: bool = False
    until_action: UntilAction = "stop"

    @property
    def reports_lines(self) -> bool:
        """A watch with only `until` says nothing before its match."""
        return self.filter is not None or self.until is None


class WatchState(BaseModel):
    state: Phase = "active"
    matches: int = 0
    pushes: int = 0
    dropped_lines: int = 0
    until_matched: bool = False


class Push(NamedTuple):
    kind: Literal["lines", "until", "flood", "budget"]
    lines: list[str]
    dropped: int = 0


class Batcher:
    """Turns matching lines into a bounded number of bounded pushes. Its user keeps the time."""

    def __init__(self, watch: Watch) -> None:
        self.counters = WatchState()
        self._watch = watch
        self.streaming = watch.reports_lines
        self._flood_untold = False
        self._lines: list[str] = []
        self._dropped = 0
        self._arrivals: deque[float] = deque(maxlen=MOST_LINES_PER_SECOND)
        self._latest: str | None = None
        self._latest_is_held = False

    @property
    def wants_lines(self) -> bool:
        """During a flood they are only counted, and only so far: counting costs time too."""
        return self.streaming or (self._flood_untold and self._dropped < MOST_DROPS_COUNTED)

    @property
    def has_news(self) -> bool:
        return bool(self._lines or self._dropped)

    def add(self, line: str, now: float, *, redrawn: bool = False) -> None:
        """A redrawn line, such as a progress bar or a prompt that was completed, replaces the latest."""
        if not redrawn:
            self._count(now)
        elif line == self._latest or not self.streaming:
            return
        elif self._latest_is_held:
            self._lines.pop()
        elif self._dropped:
            return
        self._latest = line
        self._latest_is_held = self.streaming and not self._dropped and _fits([*self._lines, line])
        if self._latest_is_held:
            self._lines.append(line)
        else:
            self._drop(1)

    def close_window(self) -> list[Push]:
        if not self.has_news:
            return []
        if self._flood_untold:
            return [self._take("flood")]
        self.counters.pushes += 1
        pushes = [self._take("lines")]
        if self.counters.pushes >= MOST_PUSHES:
            self.streaming = False
            self.counters.state = "budget-exhausted"
            pushes.append(Push("budget", []))
        return pushes

    def until_matched(self, line: str, *, redrawn: bool = False) -> list[Push]:
        """No bound holds the last push back, and the line is always in it."""
        goes_on = self._watch.filter is not None and self._watch.until_action == "keep"
        # The owner would otherwise count on a filter that the flood has ended.
        notices = [self._take("flood")] if goes_on and self._flood_untold else []
        if not redrawn:
            self.counters.matches += 1
        elif self._latest_is_held:
            self._lines.pop()
        self._latest = line
        self._lines.append(line)
        while len(self._lines) > 1 and not _fits(self._lines):
            del self._lines[0]
            self._drop(1)
        self.streaming &= goes_on
        self.counters.state = "until-matched"
        self.counters.until_matched = True
        self.counters.pushes += 1
        return [*notices, self._take("until")]

    def _count(self, now: float) -> None:
        self.counters.matches += 1
        if self.streaming and len(self._arrivals) == MOST_LINES_PER_SECOND and now - self._arrivals[0] < 1:
            self.streaming, self._flood_untold = False, True
            self.counters.state = "flood-suspended"
            self._drop(len(self._lines))
            self._lines.clear()
        self._arrivals.append(now)

    def _drop(self, lines: int) -> None:
        self._dropped += lines
        self.counters.dropped_lines += lines

    def _take(self, kind: Literal["lines", "until", "flood"]) -> Push:
        push = Push(kind, self._lines, self._dropped)
        self._lines, self._dropped = [], 0
        self._flood_untold = self._latest_is_held = False
        return push


def _fits(lines: list[str]) -> bool:
    size = sum(len(line.encode()) + _QUOTE_MARK_BYTES for line in lines)
    return len(lines) <= MOST_LINES_PER_PUSH and size <= MOST_BYTES_PER_PUSH - _FRAME_BYTES
