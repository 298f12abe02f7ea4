"""Each owner's durable messages."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from loopd.domain.state import Event, Section, State

MOST_UNREAD = 10_000


class Offer(BaseModel, frozen=True):
    """An operation that a front end can put on a button."""

    title: str
    tool: str
    args: dict[str, Any] = Field(default_factory=dict)


class Message(BaseModel, frozen=True):
    id: str
    at: float
    owner: str
    subject: str
    kind: str
    level: Literal["info", "warning", "error"]
    text: str
    offers: list[Offer]


class Inbox(Section):
    posted: int = 0
    unread: dict[str, dict[str, Message]] = Field(default_factory=dict)

    def of(self, owner: str) -> list[Message]:
        return list(self.unread.get(owner, {}).values())


class MessagePosted(Event):
    """Commit it in the same transaction as what it tells of, and it is neither lost nor doubled."""

    owner: str
    subject: str
    kind: str
    level: Literal["info", "warning", "error"] = "info"
    text: str
    offers: list[Offer] = Field(default_factory=list)
    id: str = ""
    """Given by the fold."""

    def message(self) -> Message:
        return Message(**dict(self))

    def apply(self, state: State) -> None:
        inbox = state.of(Inbox)
        inbox.posted += 1
        self.id = f"m{inbox.posted}"
        unread = inbox.unread.setdefault(self.owner, {})
        unread[self.id] = self.message()
        if len(unread) > MOST_UNREAD:
            del unread[next(iter(unread))]


class MessagesRead(Event):
    owner: str
    ids: list[str]

    def apply(self, state: State) -> None:
        unread = state.of(Inbox).unread.get(self.owner, {})
        for message_id in self.ids:
            unread.pop(message_id, None)
