"""Setting one key in a JSON file that may have comments, while every other byte stays as it is."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from loopd.domain.jsonc import without_comments, without_last_commas

_GAP = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    key_at: int
    start: int
    end: int


def parse(text: str, *, comments: bool, last_commas: bool) -> Any:
    """Raises ValueError, with the line and column."""
    text = without_comments(text) if comments else text
    return json.loads(without_last_commas(text) if last_commas else text)


def with_value(text: str, path: Sequence[str], value: object) -> str:
    """The text is valid, and whatever the path passes through is an object."""
    uncommented = without_comments(text)
    bare = without_last_commas(uncommented)
    start, rest = bare.index("{"), list(path)
    members, close = _members(bare, start)
    first = min((member.key_at for member in members.values()), default=None)
    step = (first is not None and _indent_at(text, first)) or "  "
    while rest[0] in members:
        member = members[rest.pop(0)]
        if not rest:
            written = _written(text, value, step, _indent_at(text, member.key_at))
            return text[: member.start] + written + text[member.end :]
        start = member.start
        members, close = _members(bare, start)
    for key in reversed(rest[1:]):
        value = {key: value}
    outer, newline = _indent_at(text, start), _newline(text)
    last = max(members.values(), default=None)
    is_on_own_line = last is not None and "\n" in text[start : last.key_at]
    indent = _indent_at(text, last.key_at) if last and is_on_own_line else outer + step
    # After any comments, which belong to what they follow.
    at = len(text[:close].rstrip())
    added = f"{newline}{indent}{json.dumps(rest[0])}: {_written(text, value, step, indent)}"
    closing = text[at:close] + ("" if "\n" in text[at:close] else newline + outer)
    if last is None or "," in uncommented[last.end : close]:
        return text[:at] + added + closing + text[close:]
    return f"{text[: last.end]},{text[last.end : at]}{added}{closing}{text[close:]}"


def _members(bare: str, start: int) -> tuple[dict[str, _Member], int]:
    """Of the object that opens at `start`, and where it closes."""

    def past_gap(at: int) -> int:
        gap = _GAP.match(bare, at)
        return gap.end() if gap else at

    members, at = {}, past_gap(start + 1)
    while bare[at] != "}":
        key, after_key = _DECODER.raw_decode(bare, at)
        _, end = _DECODER.raw_decode(bare, past_gap(after_key))
        members[key] = _Member(at, past_gap(after_key), end)
        at = past_gap(end)
    return members, at


def _indent_at(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _written(text: str, value: object, step: str, indent: str) -> str:
    return json.dumps(value, indent=step, ensure_ascii=False).replace("\n", _newline(text) + indent)
