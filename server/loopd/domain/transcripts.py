"""A stored transcript: one JSON object a line."""

import contextlib

from pydantic import BaseModel, ValidationError


class TranscriptLine(BaseModel):
    at: float
    role: str
    content: str
    continues: bool = False
    """A further chunk of the message on the line before."""

    def encode(self) -> bytes:
        return self.model_dump_json(exclude_defaults=True).encode() + b"\n"


def read_lines(data: bytes) -> list[TranscriptLine]:
    lines = []
    for raw in data.splitlines():
        with contextlib.suppress(ValidationError):  # a crash can cut a line short
            lines.append(TranscriptLine.model_validate_json(raw))
    return lines


def read_messages(data: bytes) -> list[TranscriptLine]:
    """With the chunks of each message joined."""
    messages: list[TranscriptLine] = []
    for line in read_lines(data):
        if line.continues and messages:
            messages[-1].content += line.content
        else:
            messages.append(line)
    return messages
