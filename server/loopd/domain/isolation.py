"""Loops and goals that work in a worktree of their own, and end on a branch."""

from typing import Literal

from pydantic import BaseModel, Field

from loopd.domain.state import Event, Section, State


class Isolated(BaseModel):
    subject: str
    owner: str
    source: str
    """The checkout that it was made from."""
    worktree: str
    branch: str
    base_tree: str
    status: Literal["open", "applied", "discarded"] = "open"


class Isolations(Section):
    by_subject: dict[str, Isolated] = Field(default_factory=dict)


class WorkIsolated(Event):
    isolated: Isolated

    def apply(self, state: State) -> None:
        state.of(Isolations).by_subject[self.isolated.subject] = self.isolated.model_copy()


class IsolationClosed(Event):
    subject: str
    status: Literal["applied", "discarded"] | None
    """None when the work never started."""

    def apply(self, state: State) -> None:
        known = state.of(Isolations).by_subject
        if self.status is None:
            known.pop(self.subject, None)
        elif self.subject in known:
            known[self.subject].status = self.status
