"""Type problems that were silenced with the language's own escapes, and not solved."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from loopd.verify.guard.gaming.draft import Draft
from loopd.verify.guard.languages import PYTHON
from loopd.verify.guard.signs import Sign
from loopd.verify.guard.tokens import Tokens, names

_CLUE = re.compile(r"(?i)\bany\b|\bcast\(|\bas\b|!|\bdynamic\b|\bmixed\b|\bdef\b")
_TAKES_ANYTHING = re.compile(r"(?:\*\w+|\.\.\.\w+|catch\s*\(\w+)\s*\Z")
_ALIAS = r"(?m)(?:\btype |^)[A-Z]\w*(?:: TypeAlias)? = (?:any|(?:\w+\.)?Any);?$"
_ADVICE = "Give the value its real type, or fix the code."


class _Earlier(NamedTuple):
    tokens: Tokens
    code: str


def type_escapes(draft: Draft, *, had_problems: bool) -> Iterator[Sign]:
    """Only an escape that was put into a line that was there counts: new code may need one."""
    if not draft.old.text or not _CLUE.search(draft.added):
        return
    source, tricks = draft.new.source, draft.new.source.language.tricks
    lines, is_small = set(), draft.added.count("\n") < 4
    for pattern in (tricks.escapes, tricks.casts):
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
            earlier = _earlier_self(draft, line)
            if earlier is None or len(re.findall(pattern, earlier.code)) >= len(re.findall(pattern, code)):
                continue
            lost = Counter(earlier.tokens) - Counter(source.line_tokens(line, line))
            is_annotation = not re.search(r"cast|as\b|<|!|\(", match[0])
            is_first_annotation = is_annotation and not lost
            # Honest annotations are full of `dict[str, Any]`; only giving up a real type for one is a sign.
            if pattern is tricks.casts and (is_first_annotation or (lost and not is_annotation)):
                continue
            # With no report to go by, a cast counts only if it is all that happened to the file.
            if not had_problems and (is_first_annotation or pattern is tricks.casts) and not is_small:
                continue
            lines.add(line)
            sign = draft.sign(
                *match.span(), f"`{match[0].strip(' :->(')}` silences the type checker here. {_ADVICE}"
            )
            is_plain = had_problems and pattern is tricks.escapes and not is_first_annotation
            yield sign if is_plain else sign._replace(status="review")
    for match in draft.new_matches(_ALIAS) if had_problems or is_small else ():
        message = f"This name now stands for any value, which silences the type checker. {_ADVICE}"
        yield draft.sign(*match.span(), message, "open" if had_problems else "review")
    if source.language is PYTHON:
        signs = _unannotated(draft)
        yield from signs if had_problems else (sign._replace(status="review") for sign in signs)


def _earlier_self(draft: Draft, line: int) -> _Earlier | None:
    """The most similar line that is gone from the same function."""
    old, new = draft.old.source, draft.new.source
    function = draft.new.function_at(new.line_span(line, line)[1] - 1)
    spans = [
        (each.start, each.end) for each in draft.old.functions if function and each.name == function.name
    ]
    lines = (
        number
        for start, end in (spans if function else [(0, len(old.text))])
        for number in range(old.line_at(start), old.line_at(end) + 1)
    )
    kept, now = set(map(str.strip, draft.new.text.split("\n"))), set(new.line_tokens(line, line))
    shares = [
        (len(now & each) / len(each), len(each), number)
        for number in lines
        if old.text[slice(*old.line_span(number, number))].strip() not in kept
        and len(each := set(old.line_tokens(number, number))) > 1
        and names(now & each) - {"const", "let", "return", "self", "this"}
    ]
    share, _, number = max(shares, default=(0, 0, 0))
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
