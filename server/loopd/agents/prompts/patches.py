"""Diffs, made small enough for a prompt."""

import re

from loopd.agents.prompts.parts import as_many_as_fit
from loopd.domain.text import plain

_NOISE = re.compile(r"^(?:diff --git |index [0-9a-f]+\.\.).*\n", re.MULTILINE)
_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? ", re.MULTILINE)
_LONGEST_LINE = 300


def shown_patch(patch: str, characters: int) -> str:
    """In a fence that no line of it can close."""
    lines = _NOISE.sub("", plain(patch[: 8 * characters])).rstrip("\n").split("\n")
    kept = as_many_as_fit((line[:_LONGEST_LINE] for line in lines), characters)
    text = "\n".join(kept + ["[… the rest is left out]"] * (len(kept) < len(lines)))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    return f"{fence}diff\n{text}\n{fence}"


def around(patch: str, line: int | None, characters: int) -> str:
    """Of one file's patch: all of it if it is small, or else from the hunk that is nearest to the line."""
    hunks = list(_HUNK.finditer(patch))
    if len(patch) <= characters or not hunks or line is None:
        return patch

    def distance(hunk: re.Match[str]) -> int:
        first = int(hunk[1])
        return max(first - line, line - (first + int(hunk[2] or 1) - 1), 0)

    nearest = min(hunks, key=distance)
    end = next((hunk.start() for hunk in hunks if hunk.start() > nearest.start()), len(patch))
    return patch[: hunks[0].start()] + patch[nearest.start() : end]
