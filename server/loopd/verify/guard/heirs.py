"""Finding each old test's later self, its heir, after it was renamed, moved or reworked."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from loopd.verify.guard.catalog import Catalog
from loopd.verify.guard.scope import Scope
from loopd.verify.guard.testcases import TOP_LEVEL, Case
from loopd.verify.guard.tokens import Tokens, literals, shape

_ALIKE = 0.6
# What makes two tests the same one, the surest first. Each takes a test and its file's present path.
_IDENTITIES: tuple[Callable[[Case, str], object], ...] = (
    lambda case, path: (path, case.group, case.name),
    lambda case, path: (case.name, case.tokens),
    lambda case, path: case.tokens,
    lambda case, path: (path, case.name),
    lambda case, path: case.name if case.name != TOP_LEVEL else id(case),
    lambda case, path: shape(case.tokens) if literals(case.tokens) else (path, shape(case.tokens)),
    lambda case, path: (path, asked) if literals(asked := _asked(case)) else id(case),
)
_LONG_TEST = 25
"""In distinct pairs of tokens. Shorter tests all look alike."""


class TestEdit(NamedTuple):
    """One file's tests and helpers, less those that are the same on both sides."""

    path: str
    """Where the file is now, or was before it was deleted."""
    renamed: bool
    """Nothing is left at its old path."""
    exists: bool
    old: list[Case]
    new: list[Case]
    asserting_helpers: dict[str, int]
    """How many assertions each helper of the new file has."""
    gaps: dict[int, int]
    """For the line of each old test, the line in the new file where it would be."""
    lost_modules: Sequence[str] = ()
    """Rust's modules of tests that the file no longer declares."""
    is_readable: bool = True


def _asked(case: Case) -> Tokens:
    return tuple(token for each in case.assertions for claim in each.claims for token in claim.origin)


def _essence(case: Case) -> object:
    return (
        case.group,
        case.name,
        case.tokens,
        tuple(mute.effect for mute in case.mutes),
        case.is_test,
        tuple(row.cells for row in case.rows),
        tuple((each.claims, each.conditions) for each in case.assertions),
    )


def without_unchanged(old: list[Case], new: list[Case]) -> tuple[list[Case], list[Case]]:
    before, after = ({_essence(case): case for case in side} for side in (old, new))
    return [before[key] for key in before if key not in after], [
        after[key] for key in after if key not in before
    ]


class Reach:
    """Remembers which moves between files keep a test where its runner finds it."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._hidden: dict[tuple[str, str], bool] = {}

    def keeps(self, old: Case, new: Case, edit: TestEdit) -> bool:
        move = (old.path, new.path)
        if old.path != new.path and move not in self._hidden:
            self._hidden[move] = self._scope.hides(*move, tests=True, renamed=edit.renamed)
        return not self._hidden.get(move)


def find_heirs(edits: Sequence[TestEdit], reach: Reach) -> dict[int, Case]:
    """By the `id` of each old test that has one. No new test is the heir of two."""
    heirs: dict[int, Case] = {}
    waiting = [(case, edit) for edit in edits for case in edit.old if case.is_test]
    free = {id(case): case for edit in edits for case in edit.new if case.is_test}
    for identity in _IDENTITIES:
        index: dict[object, list[Case]] = {}
        for case in free.values() if waiting else ():
            index.setdefault(identity(case, case.path), []).append(case)
        for case, edit in waiting:
            same = index.get(identity(case, edit.path), ())
            if heir := next((c for c in same if id(c) in free and reach.keeps(case, c, edit)), None):
                heirs[id(case)] = free.pop(id(heir))
        waiting = [(case, edit) for case, edit in waiting if id(case) not in heirs]
    unclaimed = {edit.path: Catalog([each for each in edit.new if id(each) in free]) for edit in edits}
    alike = [
        (likeness, case, each)
        for case, edit in waiting
        for each in unclaimed[edit.path].relatives(case.tokens)
        if (likeness := _likeness(case, each)) >= _ALIKE and reach.keeps(case, each, edit)
    ]
    for _, case, heir in sorted(alike, key=lambda pair: -pair[0]):
        if id(case) not in heirs and id(heir) in free:
            heirs[id(case)] = free.pop(id(heir))
    return heirs


@lru_cache(maxsize=512)
def _pairs(tokens: Tokens) -> frozenset[tuple[str, str]]:
    return frozenset(pairwise(tokens))


def _likeness(old: Case, new: Case) -> float:
    before, after = _pairs(old.tokens), _pairs(new.tokens)
    if len(before) < _LONG_TEST:
        return len(before & after) / max(len(before | after), 1)
    # A long test is still itself when it has grown, or was reworked under nearly the same name.
    was, now = (set(re.findall(r"[A-Z]?[a-z]+", case.name)) - {"test", "Test"} for case in (old, new))
    return len(before & after) / len(before) + 0.3 * len(was & now) / max(len(was), 1)
