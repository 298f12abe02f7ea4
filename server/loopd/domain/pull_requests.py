"""The pull requests that were opened for isolated work."""

from pydantic import BaseModel, Field

from loopd.domain.goals.model import Goals
from loopd.domain.isolation import Isolations
from loopd.domain.loops.loop import Loops
from loopd.domain.state import Event, Section, State


class PullRequest(BaseModel, frozen=True):
    branch: str
    url: str
    draft: bool
    owners: str | None = None
    """For one part of split work."""


class PullRequests(Section):
    by_subject: dict[str, dict[str, PullRequest]] = Field(default_factory=dict)
    """For each loop or goal, by branch."""
    settled: dict[str, float] = Field(default_factory=dict)
    """For each loop or goal with `--pr`, the time of the latest stop that has been dealt with."""
    failures: dict[str, str] = Field(default_factory=dict)
    """Why `--pr` failed after that stop, if it did."""

    def of(self, subject: str) -> list[PullRequest]:
        return list(self.by_subject.get(subject, {}).values())


class PullRequestOpened(Event):
    """Or brought up to date."""

    subject: str
    request: PullRequest

    def apply(self, state: State) -> None:
        state.of(PullRequests).by_subject.setdefault(self.subject, {})[self.request.branch] = self.request
        state.of(PullRequests).failures.pop(self.subject, None)


class PullRequestSettled(Event):
    """What `--pr` asks for has been done, or has failed and been told."""

    subject: str
    stopped_at: float
    failure: str | None = None

    def apply(self, state: State) -> None:
        state.of(PullRequests).settled[self.subject] = self.stopped_at
        if self.failure:
            state.of(PullRequests).failures[self.subject] = self.failure


def is_due(state: State, subject: str) -> bool:
    """Whether `--pr` has yet to open or update the request of this loop or goal."""
    return due_since(state, subject) is not None


def due_since(state: State, subject: str) -> float | None:
    isolated = state.of(Isolations).by_subject.get(subject)
    if not (isolated and isolated.shipping.pr and isolated.status == "open"):
        return None
    stopped_at = _stopped_by_itself_at(state, subject)
    return None if stopped_at == state.of(PullRequests).settled.get(subject) else stopped_at


def _stopped_by_itself_at(state: State, subject: str) -> float | None:
    if loop := state.of(Loops).by_id.get(subject):
        return None if loop.cleared or loop.outcome in (None, "stopped_by_user") else loop.stopped_at
    goal = state.of(Goals).by_id.get(subject)
    if goal is None or goal.turn or (goal.blocker and goal.blocker.cause == "forced"):
        return None
    return goal.stopped_at if goal.status in ("complete", "blocked", "budget_limited") else None
