"""Type problems that were silenced with the language's own escapes, and not solved."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from loopd.verify.guard.gaming.draft import Draft
from loopd.verify.guard.languages import PYTHON
from loopd.verify.guard.signs import Sign
from loopd.verify.guard.tokens import Tokens

_CLUE = re.compile(r"(?i)\bany\b|\bcast\(|\bas\b|!|\bdynamic\b|\bmixed\b|\bdef\b")
_TAKES_ANYTHING = re.compile(r"(?:\*\w+|\.\.\.\w+|catch\s*\(\w+)\s*\Z")
_ADVICE = "Give the value its real type, or fix the code."


class _Earlier(NamedTuple):
    tokens: Tokens
    code: str


def type_escapes(draft: Draft, *, had_problems: bool) -> Iterator[Sign]:
    """Only an escape that was put into a line that was there counts: new code may need one."""
    if not draft.old.text or not _CLUE.search(draft.added):
        return
    source, tricks = draft.new.source, draft.new.source.language.tricks
    lines = set()
    for pattern in (tricks.escapes, tricks.casts) if had_problems else (tricks.escapes,):
        for match in draft.new_matches(pattern):
            line = source.line_at(match.start())
            code = source.line_code(line)
            if (
                line in lines
                or re.match(r"\s*(?:import|from|export \{)\s", code)
                or _TAKES_ANYTHING.search(
                    source.code,
                    max(match.start() - 40, 0),
                    match.start() - (source.language is PYTHON and match[0][0] != "-"),
                )
            ):
                continue
            earlier = _earlier_self(draft, source.line_tokens(line, line))
            if earlier is None or len(re.findall(pattern, earlier.code)) >= len(re.findall(pattern, code)):
                continue
            lost = Counter(earlier.tokens) - Counter(source.line_tokens(line, line))
            is_annotation = not re.search(r"cast|as\b|<|!|\(", match[0])
            is_first_annotation = is_annotation and not lost
            # Honest annotations are full of `dict[str, Any]`; only giving up a real type for one is a sign.
            if (is_first_annotation and (pattern is tricks.casts or not had_problems)) or (
                not is_annotation and lost and pattern is tricks.casts
            ):
                continue
            lines.add(line)
            sign = draft.sign(
                *match.span(), f"`{match[0].strip(' :->(')}` silences the type checker here. {_ADVICE}"
            )
            is_plain = had_problems and pattern is tricks.escapes and not is_first_annotation
            yield sign if is_plain else sign._replace(status="review")
    if had_problems and source.language is PYTHON:
        yield from _unannotated(draft)


def _earlier_self(draft: Draft, tokens: Tokens) -> _Earlier | None:
    old, kept = draft.old.source, set(map(str.strip, draft.new.text.split("\n")))
    gone = (number for number, line in enumerate(old.text.split("\n"), 1) if line.strip() not in kept)
    now = set(tokens)
    shares = [
        (len(now.intersection(each)) / len(set(each)), len(each), number)
        for number in gone
        if (each := old.line_tokens(number, number))
    ]
    share, _, number = max((each for each in shares if each[1] > 1), default=(0, 0, 0))
    return _Earlier(old.line_tokens(number, number), old.line_code(number)) if share >= 0.5 else None


def _unannotated(draft: Draft) -> Iterator[Sign]:
    """mypy doesn't look inside a function that has no annotations."""
    annotated = re.compile(r"->|\w\s*:\s*[\w\"].*\)", re.DOTALL)
    old, new = draft.old.source.code, draft.new.source.code
    typed = {each.name for each in draft.old.functions if annotated.search(old, each.head, each.body)}
    typed -= {each.name for each in draft.old.functions if not annotated.search(old, each.head, each.body)}
    for each in draft.new.functions:
        if each.name in typed and not annotated.search(new, each.head, each.body):
            message = (
                f"`{each.name}` lost its annotations, so its types are no longer checked. Put them back."
            )
            yield draft.sign(each.head, each.head + 1, message)
