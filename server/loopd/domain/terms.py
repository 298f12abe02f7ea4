"""What was asked about a loop besides its work: its job, its report, and whether it outlives its caller."""

from pydantic import BaseModel, Field

from loopd.domain.loops.loop import Loops
from loopd.domain.queue import Queue, is_waiting
from loopd.domain.state import Event, Section, State

_LATEST = 100


class Terms(BaseModel):
    job: str | None = None
    report: str | None = None
    """A file's absolute path."""
    foreground: bool = False
    reported_stop: float | None = None
    """The time of the last stop that was dealt with."""
    report_fault: str | None = None


class LoopTerms(Section):
    by_loop: dict[str, Terms] = Field(default_factory=dict)

    def of(self, loop_id: str) -> Terms:
        return self.by_loop.get(loop_id) or Terms()


class TermsSet(Event):
    loop_id: str
    terms: Terms

    def apply(self, state: State) -> None:
        by_loop = state.of(LoopTerms).by_loop
        by_loop[self.loop_id] = self.terms.model_copy()
        if len(by_loop) % _LATEST == 0:  # the latest may be of loops that are still being armed
            for loop_id in list(by_loop)[:-_LATEST]:
                if not _exists(state, loop_id):
                    del by_loop[loop_id]


def _exists(state: State, loop_id: str) -> bool:
    return loop_id in state.of(Loops).by_id or loop_id in state.of(Queue).by_id


def is_under_way(state: State, loop_id: str) -> bool:
    """Queued or armed."""
    loop, entry = state.of(Loops).by_id.get(loop_id), state.of(Queue).by_id.get(loop_id)
    return loop.armed if loop else entry is not None and is_waiting(state, entry)


def stopped_at(state: State, loop_id: str) -> float | None:
    """When the loop stopped, or when its entry left the queue without starting."""
    loop, entry = state.of(Loops).by_id.get(loop_id), state.of(Queue).by_id.get(loop_id)
    return loop.stopped_at if loop else entry.left_at if entry and entry.fate != "started" else None


def runs_of(state: State, job: str) -> list[str]:
    """The ids of a job's loops and queue entries, oldest first."""
    by_loop = state.of(LoopTerms).by_loop
    return [loop_id for loop_id, terms in by_loop.items() if terms.job == job and _exists(state, loop_id)]
