"""The words that an edit took out of a file or brought in, which tell a rename from a changed meaning."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_WORD = re.compile(r"[^\W\d]\w*")
_DEFINITION = re.compile(
    r"(?m)\b(?:def|class|fn|func|function|fun|type|struct|enum|interface|record|const|val|module|trait|define)"
    r"\s+(?:\([^()\n]*\)\s*|self\.)?(\w+)|^[ \t]*(\w+)\s*(?::[^=\n]*)?(?:=(?!=)|,$)"
    r"|^[ \t]*(?!return|raise|throw|new|await|else|assert|yield|with|if|not)"
    r"(?:[\w<>\[\]*&:]+ )+\*?(\w+)\s*[(=]"
)


class Shift(NamedTuple):
    lost: frozenset[str] = frozenset()
    gained: frozenset[str] = frozenset()
    undefined: frozenset[str] = frozenset()
    """The lost words that named something which the file defined."""


def words_in(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text))


def shift(old: str, new: str) -> Shift:
    before, after = words_in(old), words_in(new)
    lost = before - after
    lines = (
        (line[:300] for line in old.split("\n") if not lost.isdisjoint(_WORD.findall(line))) if lost else ()
    )
    defined = {name for line in lines for match in _DEFINITION.findall(line) for name in match}
    return Shift(lost, after - before, lost & defined)


def overall(shifts: Iterable[Shift]) -> Shift:
    """A word that only went to another file is not lost."""
    every = list(shifts)
    lost, gained, undefined = (frozenset[str]().union(*(each[index] for each in every)) for index in range(3))
    return Shift(lost - gained, gained - lost, undefined - gained)
