"""Reading an agent's tool calls, which arrive as a start and any number of partial updates."""

import json
import re

from loopd.agents.acp.messages import Json, dig, objects, string
from loopd.domain.text import one_line

_REQUEST_FIELDS = ("title", "rawInput", "locations", "status")
# What differs each time that the same tests fail: how long they took, the time of day, an object's address.
_NOISE = re.compile(
    r"(?<![\d.])\d+(?:\.\d+)? ?(?:[mn]?s|m|secs?|seconds?)\b|\d\d:\d\d:\d\d(?:[.,]\d+)?|0x[0-9a-f]{6,}"
)


def merged(call: Json, update: Json) -> Json:
    return call | {key: value for key, value in update.items() if value}


def describe(call: Json, limit: int = 300) -> str:
    title = string(call.get("title")) or string(call.get("kind")) or "tool"
    arguments = call.get("rawInput")
    paths = " ".join(string(place.get("path")) for place in objects(call.get("locations")))
    detail = string(dig(arguments, "command")) or paths
    if arguments and not detail:
        detail = string(json.dumps(arguments, ensure_ascii=False))
    return one_line(title if detail in title else f"{title}: {detail}", limit)


def output_of(call: Json) -> str:
    texts = [string(dig(part, "content", "text")) for part in objects(call.get("content"))]
    return "\n".join(filter(None, texts)) or string(call.get("rawOutput"))


class Repeats:
    """How many calls in a row were each like an earlier one of the turn, in arguments and in result."""

    def __init__(self) -> None:
        self.in_a_row = 0
        self._seen: set[int] = set()

    def add(self, ended_call: Json) -> None:
        # A terminal is only an id, which is new each time.
        content = [part for part in objects(ended_call.get("content")) if part.get("type") != "terminal"]
        asked = json.dumps(list(map(ended_call.get, _REQUEST_FIELDS)), sort_keys=True)
        got = json.dumps([content, ended_call.get("rawOutput")], sort_keys=True)
        outcome = hash((asked, _NOISE.sub("", got)))
        self.in_a_row = self.in_a_row + 1 if outcome in self._seen else 0
        self._seen.add(outcome)
