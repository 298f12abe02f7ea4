"""Which messages the user has seen in an editor. Their owners still get them."""

from pydantic import Field

from loopd.domain.callers import USER
from loopd.domain.inbox import Inbox, Message
from loopd.domain.state import Event, Section, State


class Seen(Section):
    is_dismissed: dict[str, bool] = Field(default_factory=dict)
    """By the id of each message that was seen."""


class MessagesSeen(Event):
    ids: list[str]
    dismissed: bool = False

    def apply(self, state: State) -> None:
        seen, kept = state.of(Seen), {message.id for message in kept_messages(state)}
        marks = seen.is_dismissed | dict.fromkeys(self.ids, self.dismissed)
        seen.is_dismissed = {key: mark for key, mark in marks.items() if key in kept}


def kept_messages(state: State) -> list[Message]:
    """The user's unread ones and the latest of other owners, newest first."""
    inbox = state.of(Inbox)
    others = [message for message in inbox.latest if message.owner != USER]
    return sorted([*inbox.of(USER), *others], key=lambda message: -int(message.id[1:]))
