"""Tests that were deleted, skipped, focused or emptied, told apart from those that only moved."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from loopd.verify.guard.dialects import DIALECTS
from loopd.verify.guard.heirs import Reach, TestEdit, find_heirs
from loopd.verify.guard.scope import Scope
from loopd.verify.guard.signs import Sign
from loopd.verify.guard.source import Tokens, is_literal, is_name, language_of, literals
from loopd.verify.guard.testcases import TOP_LEVEL, Case


def weakened_tests(edits: Sequence[TestEdit], scope: Scope) -> Iterator[Sign]:
    reach = Reach(scope)
    heirs, comparison = find_heirs(edits, reach), _Comparison(edits, reach)
    for edit in edits:
        lost = []
        for case in (case for case in edit.old if case.is_test):
            if heir := heirs.get(id(case)):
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


def _is_split(old: Case, parts: Sequence[Case]) -> bool:
    assertions = {assertion for part in parts for assertion in part.assertions}
    has_assertions = bool(old.assertions) and assertions.issuperset(old.assertions)
    return has_assertions and literals(old.tokens) <= {token for part in parts for token in part.tokens}


def _values(case: Case) -> set[str]:
    return literals(case.tokens).union(*map(literals, case.table))


def _names(cases: Sequence[Case]) -> str:
    return ", ".join(case.name for case in cases[:3]) + (f" and {len(cases) - 3} more" if cases[3:] else "")


class _Comparison:
    def __init__(self, edits: Sequence[TestEdit], reach: Reach) -> None:
        self._reach = reach
        self._new = [case for edit in edits for case in edit.new]
        self._helpers = {name: count for edit in edits for name, count in edit.asserting_helpers.items()}

    def is_absorbed(self, case: Case, edit: TestEdit) -> bool:
        """Whether it was split into several tests, or merged into one, such as a table of cases."""
        others = [each for each in self._new if self._reach.keeps(case, each, edit)]
        running = [each for each in others if each.is_test and len(each.mutes) <= len(case.mutes)]
        if case.name == TOP_LEVEL and sum(len(each.assertions) for each in edit.new) >= len(case.assertions):
            return True
        return _is_split(case, running) or any(self._takes_in(case, each, others) for each in running)

    def _takes_in(self, old: Case, new: Case, others: Sequence[Case]) -> bool:
        """Whether the new test, with its helpers, has most of the old one's values and names."""
        helpers = [each for each in others if not each.is_test and each.name in new.tokens]
        words = {token for each in (new, *helpers) for token in each.tokens}
        values, names = literals(old.tokens), set(filter(is_name, old.tokens))
        inputs = values.difference(*old.assertions)
        has_values = len(values & words) >= 0.75 * len(values) or (len(inputs) > 1 and inputs <= words)
        return bool(values and has_values and len(names & words) >= 0.7 * len(names) and self._weight(new))

    def _weight(self, case: Case) -> int:
        """How many assertions it makes, with those of the helpers that it calls."""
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
                if mute.effect == ("no base",):
                    message = f"`{mute.text}` is no `TestCase`, so unittest doesn't run it. Restore its base."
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
        elif 0 < new.rows < old.rows and new.unlisted <= old.unlisted and not self._rows_moved(old, new):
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
        return [tokens for tokens in lost if only_removed or hollowed or not literals(tokens) <= fresh.keys()]

    def _rows_moved(self, old: Case, new: Case) -> bool:
        elsewhere = {
            row for each in self._new if each.name != new.name and not each.mutes for row in each.table
        }
        if old.table - new.table and old.table - new.table <= elsewhere:
            return True
        dropped = _values(old) - _values(new)
        return any(each is not new and dropped and dropped <= set(each.tokens) for each in self._new)
