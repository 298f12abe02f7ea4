"""The owner chat's state: one chat per checkout, whose id is also its owner name."""

import hashlib

from pydantic import BaseModel, Field

from loopd.domain.agents import Identity, program_of
from loopd.domain.environments import StoredEnvironment
from loopd.domain.inbox import Inbox
from loopd.domain.loops.loop import Loop, Loops
from loopd.domain.state import Event, Section, State

CHAT_PREFIX = "chat-"
HOST_BLOCK = "<loopd>"
"""Every prompt opens with it, which sets Loopd's words apart from the user's."""
MOST_WAKES_IN_A_ROW = 10
MOST_QUEUED = 100


def chat_id_for(checkout: str) -> str:
    return CHAT_PREFIX + hashlib.sha256(checkout.encode()).hexdigest()[:8]


class Chat(BaseModel):
    id: str
    checkout: str
    asked: Identity = Identity()
    """What the user chose; the defaults fill in the rest."""
    identity: Identity = Identity()
    environment: StoredEnvironment = StoredEnvironment()
    conversation: int = 1
    session_id: str | None = None
    briefed: bool = False
    """Its session knows its part, and the work that it owns."""
    queued: list[str] = Field(default_factory=list)
    in_turn: bool = False
    compaction_wanted: bool = False
    wakes: int = 0
    """Turns since the user last spoke."""
    trouble: str | None = None
    paused: bool = False
    """It takes no turn until the user speaks."""
    retry_at: float | None = None
    """Its provider failed, so nothing but the user's words starts a turn before then."""
    unanswered: list[str] = Field(default_factory=list)
    """The user's messages in the turn that failed. They are sent again, unless the user speaks first."""

    @property
    def transcript(self) -> str:
        return f"{self.id}/{self.conversation}.jsonl"

    def armed_loops(self, state: State) -> list[Loop]:
        return [loop for loop in state.of(Loops).by_id.values() if loop.armed and loop.owner == self.id]

    def wants_turn(self, state: State) -> bool:
        is_held = self.paused or self.retry_at is not None
        return not is_held and bool(self.queued or state.of(Inbox).unread.get(self.id))

    def has_work(self, state: State) -> bool:
        return self.in_turn or self.compaction_wanted or self.wants_turn(state)


class Chats(Section):
    by_id: dict[str, Chat] = Field(default_factory=dict)


class ChatCreated(Event):
    chat_id: str
    checkout: str

    def apply(self, state: State) -> None:
        state.of(Chats).by_id[self.chat_id] = Chat(id=self.chat_id, checkout=self.checkout)


class ChatEvent(Event):
    chat_id: str

    def apply(self, state: State) -> None:
        self.change(state.of(Chats).by_id[self.chat_id])

    def change(self, chat: Chat) -> None:
        raise TypeError(f"{type(self).__name__} is only a base for other events")


class ChatIdentified(ChatEvent):
    asked: Identity
    identity: Identity
    environment: StoredEnvironment

    def change(self, chat: Chat) -> None:
        if program_of(self.identity) != program_of(chat.identity):
            chat.session_id, chat.briefed = None, False
        chat.asked, chat.identity, chat.environment = self.asked, self.identity, self.environment


class ChatMessageQueued(ChatEvent):
    text: str

    def change(self, chat: Chat) -> None:
        chat.queued.append(self.text)
        chat.wakes, chat.paused, chat.trouble = 0, False, None
        chat.retry_at, chat.unanswered = None, []


class ChatTurnStarted(ChatEvent):
    """It takes all the queued messages."""

    session_id: str | None

    def change(self, chat: Chat) -> None:
        chat.wakes += not chat.queued
        chat.queued, chat.in_turn, chat.trouble = [], True, None
        chat.session_id, chat.briefed = self.session_id, True


class ChatTurnEnded(ChatEvent):
    trouble: str | None = None

    def change(self, chat: Chat) -> None:
        chat.in_turn = False
        if self.trouble:  # the agent may not have kept the prompt
            chat.trouble, chat.briefed = self.trouble, False


class ChatWaited(ChatEvent):
    until: float
    unanswered: list[str]

    def change(self, chat: Chat) -> None:
        chat.retry_at, chat.unanswered = self.until, list(self.unanswered)
        chat.wakes = max(0, chat.wakes - 1)


class ChatWaitEnded(ChatEvent):
    def change(self, chat: Chat) -> None:
        chat.retry_at, chat.queued, chat.unanswered = None, chat.unanswered, []


class ChatPaused(ChatEvent):
    reason: str

    def change(self, chat: Chat) -> None:
        chat.paused, chat.trouble, chat.compaction_wanted = True, self.reason, False


class ChatInterrupted(ChatEvent):
    def change(self, chat: Chat) -> None:
        chat.queued, chat.compaction_wanted = [], False
        chat.retry_at, chat.unanswered = None, []


class ChatCompactionAsked(ChatEvent):
    def change(self, chat: Chat) -> None:
        chat.compaction_wanted = True


class ChatCompacted(ChatEvent):
    session_id: str | None
    """None when the agent couldn't, so that a new session takes over."""

    def change(self, chat: Chat) -> None:
        chat.compaction_wanted, chat.session_id, chat.briefed = False, self.session_id, False


class ChatCleared(ChatEvent):
    def change(self, chat: Chat) -> None:
        chat.conversation += 1
        chat.session_id, chat.briefed, chat.queued = None, False, []
        chat.in_turn = chat.compaction_wanted = False
        chat.retry_at, chat.unanswered = None, []
