"""The owner chat: an agent session that the server hosts, one per checkout."""

from typing import Annotated

from pydantic import Field

from loopd.protocol.documents import Document
from loopd.protocol.rows import (
    USERS,
    Binding,
    Done,
    Notification,
    Operation,
    Params,
    Result,
    Shape,
    Text,
    choices,
)


class Consent(Shape):
    id: str
    """For `answer_question`."""
    text: str
    options: list[str]


class ChatInfo(Shape):
    id: str
    owner: str
    """The name under which it holds its loops, goals and commands."""
    agent: str | None
    model: str | None
    busy: bool
    """A turn is under way or about to start."""
    read_only: bool
    """A loop of its own is armed, so it can't edit."""
    question: str | None
    """What it asks permission for. A message that is just `yes` or `no` answers it."""
    questions: list[Consent]
    """All that it asks permission for."""
    trouble: str | None
    """Why its last turn failed, or why it is no longer woken."""
    document_id: str
    """It changes when the chat is cleared."""
    document_end: int
    """The `nextOffset` by which a follower has all that was said so far."""


class ChatResult(Result):
    chat: ChatInfo
    document: Document
    """The conversation. Follow it for what is said later."""


class ChatIdentity(Params):
    agent: Annotated[Text | None, choices("agents")] = None
    """Who to talk to from now on, as `name` or `name/mode`. By default the chat's agent so far."""
    model: Annotated[Text | None, choices("models")] = None
    """The model from now on, as `provider/model`."""


class SwitchParams(Params):
    agent: Annotated[Text | None, choices("agents")] = None
    """As `name` or `name/mode`. Left out, it is the default agent."""
    model: Annotated[Text | None, choices("models")] = None
    """As `provider/model`. Left out, it is the default model."""


class SendParams(ChatIdentity):
    message: Text = Field(title="Message")
    """What you want, in plain words."""


class Sent(Result):
    chat: ChatInfo
    warnings: list[str]
    """Names each loop that the message disarmed, and how to resume it."""


OPEN_CHAT = Operation(
    "open_chat",
    "loopd/chat/open",
    "Open the chat",
    "This checkout's conversation with an agent that can arm loops, create goals and start commands.",
    ChatIdentity,
    ChatResult,
    USERS,
    Binding(command="chat", icon="comment-discussion", shows="chat"),
)
SEND_CHAT_MESSAGE = Operation(
    "send_chat_message",
    "loopd/chat/send",
    "Send a message to the chat",
    "Queues your words for the chat's next turn. If its loop is armed, you take over: the loop stops first.",
    SendParams,
    Sent,
    USERS,
    Binding(command="chat-send", icon="send", asks=["message"]),
)
SWITCH_CHAT = Operation(
    "switch_chat_identity",
    "loopd/chat/switch",
    "Change the chat's agent or model",
    "Takes effect at the next turn. Another agent is given the end of the conversation so far.",
    SwitchParams,
    Done,
    USERS,
    Binding(command="chat-switch", icon="arrow-swap", asks=["agent", "model"]),
)
CANCEL_CHAT_TURN = Operation(
    "cancel_chat_turn",
    "loopd/chat/cancel",
    "Interrupt the chat",
    "Ends the chat's turn and drops your queued messages. Its loops, goals and commands go on.",
    Params,
    Done,
    USERS,
    Binding(command="chat-cancel", icon="debug-stop"),
)
COMPACT_CHAT = Operation(
    "compact_chat",
    "loopd/chat/compact",
    "Compact the chat",
    "Has the agent shorten its context. Its loops, plans, goals and commands are kept.",
    Params,
    Done,
    USERS,
    Binding(command="chat-compact", icon="fold"),
)
CLEAR_CHAT = Operation(
    "clear_chat",
    "loopd/chat/clear",
    "Clear the chat",
    "Starts a new conversation. The chat keeps its loops, plans, goals and commands.",
    Params,
    ChatResult,
    USERS,
    Binding(command="chat-clear", icon="clear-all", shows="chat"),
)
FOLLOW_CHAT = Operation(
    "follow_chat",
    "loopd/chat/follow",
    "Follow the chat's state",
    "Pushes the chat's state now, and whenever it changes.",
    Params,
    Result,
    USERS,
    read_only=True,
    plumbing=True,
)
CHAT_CHANGED = Notification("loopd/chat/changed", "client", "The state of a followed chat.", ChatInfo)
