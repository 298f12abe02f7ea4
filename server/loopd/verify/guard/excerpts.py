"""The lines that a finding is about, as they were and as they are."""

import zlib
from difflib import SequenceMatcher
from typing import NamedTuple

from loopd.verify.guard.signs import Sign
from loopd.verify.guard.tree import decode

_MOST_COMPARED = 3000
_SHORT = 8


class Hunk(NamedTuple):
    line: int
    """Where it starts in the new file."""
    before: list[str]
    after: list[str]

    def distance(self, line: int) -> int:
        return max(self.line - line, line - (self.line + max(len(self.after), 1) - 1), 0)


def hunks(old: str, new: str) -> list[Hunk]:
    before, after = (text.removesuffix("\n").split("\n") if text else [] for text in (old, new))
    head = _shared_start(before, after)
    tail = _shared_start(before[head:][::-1], after[head:][::-1])
    before, after = before[head : len(before) - tail], after[head : len(after) - tail]
    if max(len(before), len(after)) > _MOST_COMPARED:
        return [Hunk(head + 1, before, after)]
    changes = (each for each in SequenceMatcher(None, before, after).get_opcodes() if each[0] != "equal")
    return [
        Hunk(head + start + 1, before[first:last], after[start:end]) for _, first, last, start, end in changes
    ]


def _shared_start(some: list[str], others: list[str]) -> int:
    pairs = enumerate(zip(some, others, strict=False))
    return next((index for index, (one, other) in pairs if one != other), min(len(some), len(others)))


def describe(data: bytes) -> str:
    text = decode(data)
    return f"({len(data):,} bytes, with the checksum {zlib.crc32(data):08x})" if text is None else text


def with_excerpt(sign: Sign, changes: list[Hunk]) -> Sign:
    """Of the change that is nearest to its line, unless its rule knew better."""
    if not changes or sign.before or sign.after:
        return sign
    line = sign.line or 0
    hunk = min(changes, key=lambda each: each.distance(line))
    skipped = line - hunk.line if not hunk.distance(line) and len(hunk.after) > _SHORT else 0
    before = hunk.before[skipped:] if len(hunk.before) == len(hunk.after) else hunk.before
    return sign._replace(before="\n".join(before), after="\n".join(hunk.after[skipped:]))
