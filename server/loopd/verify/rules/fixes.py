"""Finding, in a file's diff, the edits that each removed problems of one kind."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from loopd.domain.loops.lessons import Place, VerifiedFix
from loopd.domain.problems import Problem
from loopd.domain.text import one_line, storable
from loopd.verify.rules.kinds import Kind, kind_of

_HEADER = re.compile(r"@@ -(\d+)(,0)?")
_NEAR_LINES = 3
_MOST_LINES = 30
_MOST_CHARACTERS = 3000


class _Piece(NamedTuple):
    """The old lines from `start` up to `end` became `new`."""

    start: int
    end: int
    new: list[str]

    @property
    def growth(self) -> int:
        return len(self.new) - (self.end - self.start)


def fixes_in(
    path: str, blob: str, text: str, diff: str, before: Sequence[Problem], after: Sequence[Problem]
) -> Iterator[tuple[Kind, VerifiedFix]]:
    """`text` is the file before `diff`. The problems are those of this file."""
    lines, pieces = text.split("\n"), list(_pieces(diff))
    by_line: dict[int, list[Problem]] = {}
    for problem in before:
        by_line.setdefault(problem.line or 0, []).append(problem)
    reported, remaining = sorted(by_line.keys() - {0}), {(kind_of(each), each.line) for each in after}
    shifts = list(accumulate((piece.growth for piece in pieces), initial=0))
    for line, group in groupby(range(len(pieces)), lambda number: _nearest(reported, pieces[number])):
        numbers = list(group)
        own = pieces[numbers[0] : numbers[-1] + 1]
        if line is None:
            continue
        start, end = min(line, own[0].start), max(line + 1, own[-1].end)
        problems = [each for number in range(start, end) for each in by_line.get(number, ())]
        kind, *other_kinds = {kind_of(problem) for problem in problems}
        old = lines[start - 1 : end - 1]
        new = list(old)
        for piece in reversed(own):
            new[piece.start - start : piece.end - start] = piece.new
        first = start + shifts[numbers[0]]
        stayed = any((kind, number) in remaining for number in range(first, first + len(new)))
        neighbours = pieces[max(0, numbers[0] - 1) : numbers[0]] + pieces[numbers[-1] + 1 : numbers[-1] + 2]
        is_shared = any(piece.start < end and piece.end > start for piece in neighbours)
        is_long = max(len(old), len(new)) > _MOST_LINES or len("".join(old + new)) > _MOST_CHARACTERS
        if kind and not (other_kinds or stayed or is_shared or is_long):
            fix = VerifiedFix(
                path=storable(path),
                line=start,
                old="\n".join(old),
                new="\n".join(new),
                message=one_line(problems[0].message, 300),
                blob=blob,
                places=[Place(each.line or line, each.column) for each in problems],
            )
            yield kind, fix


def _pieces(diff: str) -> Iterator[_Piece]:
    """Where as many lines came as went, each line is a piece of its own."""
    line = 0
    rows = (row for row in diff.partition("\n@@")[2].join(("@@", "")).split("\n") if row[:1] != "\\")
    for is_change, group in groupby(rows, lambda row: row[:1] in ("+", "-")):
        if not is_change:
            for row in group:
                header = _HEADER.match(row)
                line = int(header[1]) + bool(header[2]) if header else line + 1
            continue
        block = list(group)
        new = [row[1:] for row in block if row[0] == "+"]
        gone = len(block) - len(new)
        if gone == len(new):
            yield from (_Piece(number, number + 1, [text]) for number, text in enumerate(new, line))
        else:
            yield _Piece(line, line + gone, new)
        line += gone


def _nearest(reported: Sequence[int], piece: _Piece) -> int | None:
    """The reported line that the piece is about. Of two as near, the one above it."""
    index = bisect_left(reported, piece.start)
    distances = [
        (max(piece.start - line, line - max(piece.start, piece.end - 1), 0), line)
        for line in reported[max(0, index - 1) : index + 1]
    ]
    return min(distances)[1] if distances and min(distances)[0] <= _NEAR_LINES else None
