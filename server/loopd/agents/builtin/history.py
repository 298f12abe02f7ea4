"""A session's messages, saved at every change so that a new process can go on from there."""

import uuid
from pathlib import Path
from typing import Literal

from pydantic import BaseModel
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from loopd.agents.builtin.disk import replace_file
from loopd.agents.builtin.faults import failure
from loopd.domain.text import storable

INTERRUPTED = (
    "This call was interrupted. It may have run in part, in full or not at all: check before going on."
)
CHARACTERS_PER_TOKEN = 3  # on the careful side, as code is denser than prose


class _Stored(BaseModel, defer_build=True, ser_json_bytes="base64", val_json_bytes="base64"):
    version: Literal[1] = 1
    messages: list[ModelMessage]


class History:
    def __init__(self, folder: Path, session_id: str) -> None:
        self.session_id = session_id
        self.messages: list[ModelMessage] = []
        self._path = folder / f"{session_id}.json"

    @classmethod
    def new(cls, folder: Path) -> "History":
        history = cls(folder, uuid.uuid4().hex)
        history.replace([])
        return history

    @classmethod
    def load(cls, folder: Path, session_id: str) -> "History":
        history = cls(folder, session_id)
        if not session_id.isalnum() or not history._path.is_file():
            raise failure("passing", f"There is no session {session_id!r} in {folder}: open a new one.")
        try:
            history.messages = _Stored.model_validate_json(history._path.read_bytes()).messages
        except (OSError, ValueError) as error:
            message = f"{history._path} is damaged, or from a newer Loopd: open a new session."
            raise failure("passing", message) from error
        return history

    def replace(self, messages: list[ModelMessage]) -> None:
        self.messages = messages
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            replace_file(self._path, _Stored(messages=messages).model_dump_json().encode())
        except OSError as error:
            message = (
                f"The history can't be saved ({error.strerror}): check {self._path.parent} and its disk."
            )
            raise failure("unavailable", message) from error

    def add_prompt(self, text: str) -> None:
        # A prompt that failed is sent again by the host, perhaps all night.
        if self.unanswered_prompt() != text:
            self.replace([*self.messages, ModelRequest([UserPromptPart(text)])])

    def add_response(self, response: ModelResponse) -> None:
        # Half of a surrogate pair could be neither saved nor sent back.
        for part in response.parts:
            if isinstance(part, TextPart | ThinkingPart):
                part.content = storable(part.content)
            elif isinstance(part, ToolCallPart) and isinstance(part.args, str):
                part.args = storable(part.args)
        if response.text or response.tool_calls:  # providers refuse a history with an empty message
            self.replace([*self.messages, response])

    def add_result(self, call: ToolCallPart, text: str) -> None:
        result = ToolReturnPart(call.tool_name, text, call.tool_call_id)
        *earlier, last = self.messages
        if isinstance(last, ModelRequest):
            self.replace([*earlier, ModelRequest([*last.parts, result])])
        else:
            self.replace([*self.messages, ModelRequest([result])])

    def repair(self) -> None:
        """Answer the calls that a cancel or a kill left open, since providers refuse a history with any."""
        answered = 0
        for message in reversed(self.messages):
            if isinstance(message, ModelResponse):
                for call in message.tool_calls[answered:]:  # calls run in order
                    self.add_result(call, INTERRUPTED)
                return
            answered += sum(isinstance(part, ToolReturnPart) for part in message.parts)

    def last_prompt(self) -> str:
        return next(filter(None, map(prompt_of, reversed(self.messages))), "")

    def unanswered_prompt(self) -> str | None:
        return prompt_of(self.messages[-1]) if self.messages else None

    def tokens(self) -> int:
        """The provider's last count of the context, plus an estimate for what came after it."""
        characters = 0
        for message in reversed(self.messages):
            if isinstance(message, ModelResponse) and message.usage.total_tokens:
                return message.usage.total_tokens + characters // CHARACTERS_PER_TOKEN
            characters += sum(len(text_of(part)) for part in message.parts)
        return characters // CHARACTERS_PER_TOKEN


def prompt_of(message: ModelMessage) -> str | None:
    return next((text_of(part) for part in message.parts if isinstance(part, UserPromptPart)), None)


def text_of(part: object) -> str:
    if isinstance(part, ToolCallPart):
        return f"{part.tool_name} {part.args_as_json_str()}"
    return str(getattr(part, "content", ""))
