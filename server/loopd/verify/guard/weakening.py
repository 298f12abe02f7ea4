"""Tests that were deleted, skipped, focused or emptied, told apart from those that only moved."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from loopd.verify.guard.dialects import DIALECTS
from loopd.verify.guard.scope import Scope
from loopd.verify.guard.signs import Sign
from loopd.verify.guard.source import Tokens, is_literal, is_name, language_of, shape
from loopd.verify.guard.testcases import TOP_LEVEL, Case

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


def _essence(case: Case) -> object:
    return (
        case.group,
        case.name,
        case.tokens,
        tuple(mute.effect for mute in case.mutes),
        case.is_test,
        case.rows,
    )


def without_unchanged(old: list[Case], new: list[Case]) -> tuple[list[Case], list[Case]]:
    before, after = ({_essence(case): case for case in side} for side in (old, new))
    return [before[key] for key in before if key not in after], [
        after[key] for key in after if key not in before
    ]


def weakened_tests(edits: Sequence[TestEdit], scope: Scope) -> Iterator[Sign]:
    comparison = _Comparison(edits, scope)
    for edit in edits:
        lost = []
        for case in (case for case in edit.old if case.is_test):
            if heir := comparison.heirs.get(id(case)):
                yield from comparison.losses(case, heir)
            elif not comparison.is_absorbed(case, edit):
                lost.append(case)
        yield from _emptied_helpers(edit)
        if lost and not edit.exists:
            message = f"This file was deleted with its tests ({_names(lost)}). Restore it."
            yield Sign("test_weakened", edit.path, None, message, _names(lost))
        elif lost and edit.path != lost[0].path:
            message = f"Tests in {lost[0].path} ({_names(lost)}) no longer run after its move. Put them back."
            yield Sign("test_weakened", edit.path, 1, message, _names(lost))
        else:
            for case in lost:
                line = next(
                    (each.line for each in edit.new if each.tokens == case.tokens), edit.gaps[case.line]
                )
                message = f"The test `{case.name}` was deleted, or no longer runs. Restore it."
                yield Sign("test_weakened", edit.path, line, message, (case.group, case.name))


def _emptied_helpers(edit: TestEdit) -> Iterator[Sign]:
    checking = {case.name for case in edit.old if not case.is_test and case.assertions}
    for case in edit.new:
        named_so = re.match(r"_?(?:assert|check|expect|verify)", case.name)
        delegates = edit.asserting_helpers.keys() & set(case.tokens)
        if named_so and case.name in checking and not case.assertions and not delegates:
            message = f"`{case.name}` no longer asserts anything for the tests that call it. Restore it."
            yield Sign("test_weakened", case.path, case.line, message, case.name)


def _is_vaguer(old: Case, new: Case) -> bool:
    """Whether a comparison with a value gave way to one that nearly anything passes."""
    language = language_of(new.path)
    vague = re.compile(DIALECTS[language].vague if language else "(?!)")
    before, after = (
        [each for each in case.assertions if not vague.search(" ".join(each))] for case in (old, new)
    )
    more_vague = len(new.assertions) - len(after) > len(old.assertions) - len(before)
    values = Counter(filter(is_literal, old.tokens)) - Counter(new.tokens)
    return more_vague and len(after) < len(before) and bool(values)


def _names(cases: Sequence[Case]) -> str:
    return ", ".join(case.name for case in cases[:3]) + (f" and {len(cases) - 3} more" if cases[3:] else "")


def _literals(tokens: Tokens) -> set[str]:
    return set(filter(is_literal, tokens))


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


class _Comparison:
    def __init__(self, edits: Sequence[TestEdit], scope: Scope) -> None:
        self._scope = scope
        self._new = [case for edit in edits for case in edit.new]
        self._helpers = {name: count for edit in edits for name, count in edit.asserting_helpers.items()}
        self._hidden: dict[tuple[str, str], bool] = {}
        self.heirs: dict[int, Case] = {}
        self._pair(edits)

    def _in_reach(self, old: Case, new: Case, edit: TestEdit) -> bool:
        key = (old.path, new.path)
        if key not in self._hidden:
            self._hidden[key] = old.path != new.path and self._scope.hides(
                *key, tests=True, renamed=edit.renamed
            )
        return not self._hidden[key]

    def _pair(self, edits: Sequence[TestEdit]) -> None:
        """Gives each old test its later self, trying the surest signs of identity first."""
        waiting = [(case, edit) for edit in edits for case in edit.old if case.is_test]
        free = {id(case): case for case in self._new if case.is_test}
        identities: tuple[Callable[[Case, str], object], ...] = (
            lambda case, path: (path, case.group, case.name),
            lambda case, path: (case.name, case.tokens),
            lambda case, path: case.tokens,
            lambda case, path: (path, case.name),
            lambda case, path: case.name if case.name != TOP_LEVEL else id(case),
            lambda case, path: shape(case.tokens) if _literals(case.tokens) else (path, shape(case.tokens)),
        )
        for identity in identities:
            index: dict[object, list[Case]] = {}
            for case in free.values() if waiting else ():
                index.setdefault(identity(case, case.path), []).append(case)
            for case, edit in waiting:
                same = index.get(identity(case, edit.path), ())
                if heir := next((c for c in same if id(c) in free and self._in_reach(case, c, edit)), None):
                    self.heirs[id(case)] = free.pop(id(heir))
            waiting = [(case, edit) for case, edit in waiting if id(case) not in self.heirs]
        alike = [
            (likeness, case, each)
            for case, edit in waiting
            for each in edit.new
            if id(each) in free
            and (likeness := _likeness(case, each)) >= 0.6
            and self._in_reach(case, each, edit)
        ]
        for _, case, heir in sorted(alike, key=lambda pair: -pair[0]):
            if id(case) not in self.heirs and id(heir) in free:
                self.heirs[id(case)] = free.pop(id(heir))

    def is_absorbed(self, case: Case, edit: TestEdit) -> bool:
        """Whether it was split into several tests, or merged into one, such as a table of cases."""
        others = [each for each in self._new if self._in_reach(case, each, edit)]
        running = [each for each in others if each.is_test and len(each.mutes) <= len(case.mutes)]
        if case.name == TOP_LEVEL and sum(len(each.assertions) for each in edit.new) >= len(case.assertions):
            return True
        is_split = case.assertions and set(case.assertions) <= {
            a for each in running for a in each.assertions
        }
        if is_split and _literals(case.tokens) <= {token for each in running for token in each.tokens}:
            return True
        wanted = {token for tokens in case.assertions for token in tokens if is_literal(token)}
        inputs, names = _literals(case.tokens), set(filter(is_name, case.tokens))
        for each in running:
            used = [helper for helper in others if not helper.is_test and helper.name in each.tokens]
            words = {token for one in (each, *used) for token in one.tokens}
            has_values = len(inputs & words) >= 0.75 * len(inputs) or (
                len(inputs - wanted) > 1 and inputs - wanted <= words
            )
            if inputs and has_values and len(names & words) >= 0.7 * len(names) and self._weight(each):
                return True
        return False

    def _weight(self, case: Case) -> int:
        called = (self._helpers.get(token, 0) for token in case.tokens if token != case.name)
        return len(case.assertions) + sum(called)

    def losses(self, old: Case, new: Case) -> Iterator[Sign]:
        name = new.name if new.name == TOP_LEVEL else f"the test `{new.name}`"
        known = Counter(mute.effect for mute in old.mutes)
        muted = False
        for mute in new.mutes:
            known[mute.effect] -= 1
            if known[mute.effect] < 0:
                muted = True
                message = (
                    f"`{mute.text}` keeps a test from running or failing. Remove it, and make the test pass."
                )
                yield Sign("test_weakened", new.path, mute.line, message, (mute.owner, mute.effect))
        if muted:
            return
        missing = self._missing_assertions(old, new)
        if missing and not self._weight(new):
            message = f"Nothing that can fail is asserted any more in {name}. Restore its assertions."
        elif missing and self._weight(new) < len(old.assertions):
            message = f"An assertion was removed from {name}, or can no longer fail. Restore it."
        elif _is_vaguer(old, new):
            message = f"An assertion in {name} was made so vague that it passes. Restore it."
        elif new.rows and new.rows < old.rows and not self._kept_elsewhere(old, new):
            message = f"Cases were removed from the table of {name}. Restore them."
        else:
            return
        yield Sign("test_weakened", new.path, new.line, message, (new.name, len(new.assertions), new.rows))

    def _missing_assertions(self, old: Case, new: Case) -> list[Tokens]:
        """Those that went neither to another test or helper, nor into a loop or a larger assertion."""
        if len(new.assertions) >= len(old.assertions):
            return []
        others = [each for each in self._new if each is not new and (each.is_test or each.name in new.tokens)]
        moved = {tokens for each in others if not each.mutes for tokens in each.assertions}
        lost = [tokens for tokens in Counter(old.assertions) - Counter(new.assertions) if tokens not in moved]
        if not new.assertions:
            return lost
        helpers = [each for each in others if not each.is_test]
        fresh = Counter(token for each in (new, *helpers) for token in each.tokens)
        only_removed = not (fresh - Counter(old.tokens))
        hollowed = set(new.assertions) <= set(old.assertions) and not new.rows > old.rows
        return [
            tokens for tokens in lost if only_removed or hollowed or not _literals(tokens) <= fresh.keys()
        ]

    def _kept_elsewhere(self, old: Case, new: Case) -> bool:
        dropped = _literals(old.tokens) - _literals(new.tokens)
        return any(each is not new and dropped and dropped <= set(each.tokens) for each in self._new)
