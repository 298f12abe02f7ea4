"""Loops that wait for their checkout. An entry becomes a loop, under the same id, when its turn comes."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from loopd.domain.callers import Role
from loopd.domain.loops.loop import Loops, Spec
from loopd.domain.state import Event, Section, State

MOST_WAITING = 1000
_KEPT_PAST_ENTRIES = 100
Fate = Literal["started", "nothing_to_do", "refused", "cancelled"]


class Entry(BaseModel):
    id: str
    owner: str
    role: Role
    folder: str
    """The caller's, from which paths in the arguments start."""
    checkout: str
    arguments: dict[str, Any]
    """Those of `setup_loop`."""
    spec: Spec
    """What the arguments meant when it was queued. They are read again at its turn."""
    scheduled: bool = False
    queued_at: float = 0
    missing_keys: list[str] = Field(default_factory=list)
    fate: Fate | None = None
    """None while it waits."""
    error_code: str = ""
    reason: str = ""
    left_at: float | None = None

    @property
    def was_routine(self) -> bool:
        """A schedule that finds nothing to do is no news."""
        return self.scheduled and self.fate == "nothing_to_do"


class Queue(Section):
    by_id: dict[str, Entry] = Field(default_factory=dict)
    """Oldest first, with the latest of those that have left."""


class LoopQueued(Event):
    entry: Entry

    def apply(self, state: State) -> None:
        state.of(Queue).by_id[self.entry.id] = self.entry.model_copy(update={"queued_at": self.at})


class QueuedLoopKeysChanged(Event):
    loop_id: str
    missing_keys: list[str]

    def apply(self, state: State) -> None:
        if entry := state.of(Queue).by_id.get(self.loop_id):
            entry.missing_keys = self.missing_keys


class QueueLeft(Event):
    loop_id: str
    fate: Fate
    error_code: str = ""
    reason: str = ""

    def apply(self, state: State) -> None:
        entries = state.of(Queue).by_id
        if entry := entries.get(self.loop_id):
            entry.fate, entry.error_code, entry.reason = self.fate, self.error_code, self.reason
            entry.left_at, entry.arguments, entry.missing_keys = self.at, {}, []
        past = sorted((each for each in entries.values() if each.fate), key=lambda each: each.left_at or 0)
        for each in past[:-_KEPT_PAST_ENTRIES]:
            del entries[each.id]


class QueueEntryCleared(Event):
    loop_id: str

    def apply(self, state: State) -> None:
        state.of(Queue).by_id.pop(self.loop_id, None)


def is_waiting(state: State, entry: Entry) -> bool:
    return entry.fate is None and entry.id not in state.of(Loops).by_id


def waiting(state: State) -> list[Entry]:
    return [entry for entry in state.of(Queue).by_id.values() if is_waiting(state, entry)]


def whose_turn(state: State) -> list[Entry]:
    """The first entry of each free checkout.

    An isolated loop holds no checkout, yet the next entry waits for one that came from the queue.
    """
    first: dict[str, Entry] = {}
    for entry in waiting(state):
        if not entry.missing_keys:
            first.setdefault(entry.checkout, entry)
    if not first:
        return []
    entries = state.of(Queue).by_id
    taken = {entries[loop.id].checkout for loop in state.of(Loops).at_work() if loop.id in entries}
    return [
        entry for checkout, entry in first.items() if checkout not in taken and not state.writer_of(checkout)
    ]


def place_of(state: State, entry: Entry) -> int:
    """Among those that wait for the same checkout, from 1."""
    return [each.id for each in waiting(state) if each.checkout == entry.checkout].index(entry.id) + 1
