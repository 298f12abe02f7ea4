"""Loops and goals that work in a worktree of their own, and end on a branch."""

from typing import Literal

from pydantic import BaseModel, Field

from loopd.domain.state import Event, Section, State
from loopd.domain.text import listed


class Shipping(BaseModel, frozen=True):
    """What the owner asked to become of the work."""

    branch: str | None = None
    commit_message: str | None = None
    pr: bool = False


class Origin(BaseModel, frozen=True):
    """Where the user stood when the work began."""

    branch: str | None
    commit: str
    first_commit: str
    """The same, or a commit on it that holds their edits of the `uncommitted` files."""
    uncommitted: list[str]


class Isolated(BaseModel):
    subject: str
    owner: str
    source: str
    """The checkout that it was made from."""
    worktree: str
    branch: str
    base_tree: str
    status: Literal["open", "applied", "discarded"] = "open"
    shipping: Shipping = Shipping()
    origin: Origin | None = None
    """None in work of the first release."""

    @property
    def notes(self) -> list[str]:
        """What the user should know before they publish the branch."""
        if not (self.origin and self.origin.uncommitted):
            return []
        return [f"Your uncommitted edits of {listed(self.origin.uncommitted)} are the branch's first commit."]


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
