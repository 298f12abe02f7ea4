"""Messages to owners, and questions to the user."""

from typing import Annotated

from pydantic import Field

from loopd.domain.inbox import Message
from loopd.protocol.rows import (
    OWNERS,
    USERS,
    Binding,
    Done,
    Notification,
    Operation,
    Params,
    Result,
    Text,
    choices,
)


class ReadInboxParams(Params):
    wait_seconds: float = Field(default=0, ge=0, le=86_400)
    """How long to wait when there is no message yet."""


class Messages(Result):
    messages: list[Message]


class AnswerParams(Params):
    question_id: Annotated[str | None, choices("questions")] = Field(default=None, title="Question")
    """May be left out when only one question is open."""
    answer: Annotated[Text, choices("answers")]
    """Your words; for a permission request, `Allow` or `Deny`."""


READ_INBOX = Operation(
    "read_inbox",
    "loopd/inbox/read",
    "Read the inbox",
    "Hands over your unread messages, each once: outcomes, blockers, watch matches and command exits. "
    "Use `wait_seconds` to wait for the next one instead of polling.",
    ReadInboxParams,
    Messages,
    OWNERS,
    abandonable=True,
    waits=True,
)


class Notice(Message, frozen=True):
    notice: str
    """The text as an editor shows it: shorter, and with names in place of ids and flags."""


INBOX_MESSAGE = Notification(
    "loopd/inbox/message", "client", "A new message, for subscribers. The push doesn't consume it.", Notice
)
ANSWER_QUESTION = Operation(
    "answer_question",
    "loopd/question/answer",
    "Answer a question",
    "Answers an agent's question or permission request.",
    AnswerParams,
    Done,
    USERS,
    Binding(command="answer", icon="comment", asks=["question_id", "answer"], inline=True),
)
