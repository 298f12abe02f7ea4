"""What an owner's tool calls leave in the state: results that are still to come, and messages put back."""

from pydantic import BaseModel, Field

from loopd.domain.inbox import Inbox, Message
from loopd.domain.state import Event, Section, State

_BATCH_CHARACTERS = 24_000
_BATCH_MESSAGES = 50


def next_batch(state: State, owner: str) -> list[Message]:
    """The oldest unread messages, as many as an agent can take in at once."""
    batch: list[Message] = []
    size = 0
    for message in state.of(Inbox).unread.get(owner, {}).values():
        size += len(message.text)
        if batch and (size > _BATCH_CHARACTERS or len(batch) == _BATCH_MESSAGES):
            break
        batch.append(message)
    return batch


class LateCall(BaseModel, frozen=True):
    owner: str
    tool: str


class LateCalls(Section):
    open: dict[str, LateCall] = Field(default_factory=dict)


class CallDeferred(Event):
    call_id: str
    call: LateCall

    def apply(self, state: State) -> None:
        state.of(LateCalls).open[self.call_id] = self.call


class CallSettled(Event):
    call_id: str

    def apply(self, state: State) -> None:
        state.of(LateCalls).open.pop(self.call_id, None)


class MessagesReturned(Event):
    """They were taken for a call whose answer its agent never read."""

    owner: str
    messages: list[Message]

    def apply(self, state: State) -> None:
        inbox = state.of(Inbox)
        messages = sorted([*self.messages, *inbox.of(self.owner)], key=lambda message: int(message.id[1:]))
        inbox.unread[self.owner] = {message.id: message for message in messages}
