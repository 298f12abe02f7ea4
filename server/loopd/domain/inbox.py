"""Each owner's durable messages."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from loopd.domain.state import Event, Section, State

MOST_UNREAD = 10_000
_KEPT_LATEST = 100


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
    latest: list[Message] = Field(default_factory=list)
    """Of all owners, read or not, for notifications."""

    def of(self, owner: str) -> list[Message]:
        return list(self.unread.get(owner, {}).values())

    def since(self, posted: int) -> list[Message]:
        """What is still kept of the messages after the first `posted`."""
        return self.latest[posted - self.posted :] if posted < self.posted else []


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
        inbox.latest.append(unread[self.id])
        del inbox.latest[:-_KEPT_LATEST]
        if len(unread) > MOST_UNREAD:
            del unread[next(iter(unread))]


class MessagesRead(Event):
    owner: str
    ids: list[str]

    def apply(self, state: State) -> None:
        unread = state.of(Inbox).unread.get(self.owner, {})
        for message_id in self.ids:
            unread.pop(message_id, None)
