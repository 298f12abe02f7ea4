"""Notifications that have not reached all of their destinations yet."""

from typing import Literal

from pydantic import BaseModel, Field

from loopd.domain.state import Event, Section, State

MOST_PENDING = 200
_KEPT_WAITS = 200
Occasion = Literal["ended", "needs_review", "question", "waiting", "pull_request", "trial"]


class Notice(BaseModel):
    key: str
    event: Occasion
    subject: str
    outcome: str | None = None
    title: str
    text: str
    due_at: float = 0
    question_id: str | None = None
    """It is dropped once this question is closed."""
    destinations: list[str] = Field(default_factory=list)
    """Digests, since an address usually holds a token."""

    def payload(self) -> dict[str, str | None]:
        return {"id": self.subject, **self.model_dump(include={"event", "outcome", "title", "text"})}


class Notices(Section):
    heard: int = 0
    """How many inbox messages have been looked at."""
    pending: dict[str, Notice] = Field(default_factory=dict)
    waits_told: list[str] = Field(default_factory=list)


class NoticesRaised(Event):
    heard: int
    notices: list[Notice]

    def apply(self, state: State) -> None:
        section = state.of(Notices)
        section.heard = self.heard
        raised = {notice.key: notice.model_copy(deep=True) for notice in self.notices}
        section.pending = dict(list((section.pending | raised).items())[-MOST_PENDING:])
        waits = [notice.key for notice in self.notices if notice.event == "waiting"]
        section.waits_told = [*section.waits_told, *waits][-_KEPT_WAITS:]


class NoticeSettled(Event):
    """It was delivered to this destination, or given up."""

    key: str
    destination: str

    def apply(self, state: State) -> None:
        pending = state.of(Notices).pending
        if notice := pending.get(self.key):
            notice.destinations = [each for each in notice.destinations if each != self.destination]
            if not notice.destinations:
                del pending[self.key]
