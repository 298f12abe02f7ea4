"""What the server and its dialects pass to each other."""

import json
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    """Without the query."""
    query: str
    headers: dict[str, str]
    body: dict
    models: Sequence[str]
    """The names that this server lists."""


@dataclass(frozen=True)
class Response:
    content: bytes
    content_type: str
    status: int = 200


def json_response(body, status=200):
    return Response(json.dumps(body).encode(), "application/json", status)


def event_stream(events, *, named=False):
    """Server-sent events. With `named`, each is named after its `type`. A string is sent as it is."""
    lines = []
    for event in events:
        name = f"event: {event['type']}\n" if named else ""
        lines.append(f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n")
    return Response("".join(lines).encode(), "text/event-stream")


def text_of(content):
    """The text of a string, or of a list of content blocks."""
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in content or () if "text" in block)


def encoded(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def decoded(arguments):
    try:
        return json.loads(arguments or "{}")
    except ValueError:
        return arguments
