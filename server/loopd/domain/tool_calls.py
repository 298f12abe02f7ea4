"""What an owner's tool calls leave in the state: results still to come, and the messages that they took."""

from pydantic import BaseModel, Field

from loopd.domain.inbox import Inbox, Message
from loopd.domain.state import Event, Section, State

_BATCH_CHARACTERS = 24_000
_BATCH_MESSAGES = 50
_REMEMBERED_HANDOVERS = 256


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


class Handover(BaseModel, frozen=True):
    owner: str
    messages: list[Message]


class Handovers(Section):
    """The latest, by call. They are stored, since the server may die before its answer is out."""

    recent: dict[str, Handover] = Field(default_factory=dict)

    def was_made(self, owner: str, call_id: str) -> bool:
        return call_id in self.recent and self.recent[call_id].owner == owner


class MessagesHandedOver(Event):
    owner: str
    call_id: str
    ids: list[str]

    def apply(self, state: State) -> None:
        unread, recent = state.of(Inbox).unread.get(self.owner, {}), state.of(Handovers).recent
        taken = [unread.pop(message_id) for message_id in self.ids if message_id in unread]
        recent[self.call_id] = Handover(owner=self.owner, messages=taken)
        if len(recent) > _REMEMBERED_HANDOVERS:
            del recent[next(iter(recent))]


class HandoverWithdrawn(Event):
    """Its agent never read the answer."""

    call_id: str

    def apply(self, state: State) -> None:
        inbox, handover = state.of(Inbox), state.of(Handovers).recent.pop(self.call_id, None)
        if handover is not None:
            messages = [*handover.messages, *inbox.of(handover.owner)]
            messages.sort(key=lambda message: int(message.id[1:]))
            inbox.unread[handover.owner] = {message.id: message for message in messages}
