"""Tests that were deleted, skipped, emptied or given other expectations, told apart from those that moved."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from loopd.domain.findings import FindingStatus
from loopd.verify.guard.catalog import Catalog
from loopd.verify.guard.excerpts import hunks
from loopd.verify.guard.expectations.changes import Expectations
from loopd.verify.guard.expectations.claims import Claim
from loopd.verify.guard.heirs import Reach, TestEdit, find_heirs
from loopd.verify.guard.scope import Scope
from loopd.verify.guard.signs import Sign
from loopd.verify.guard.testcases import TOP_LEVEL, Case
from loopd.verify.guard.tokens import Tokens, literals, names, word_set
from loopd.verify.guard.vocabulary import Shift

_MAY_CHECK = re.compile(
    r"(?i)assert|check|expect|verif|valid|ensure|should|must|compare|snapshot|approv|bench|test|match|^t$|^done$"
)
_NO_CHECKS = word_set("pytest unittest testing Test test TestMethod")
_ARITHMETIC = re.compile(
    r"(?:\{ )?(?:assert|expect)\w* (?:\. \w+ )?\d+ [-+*/] \d+ (?:==|\. \w+)? ?\d+(?: \})?"
)
"""A test such as `assert 1 + 1 == 2` shows that the runner works."""


def weakened_tests(edits: Sequence[TestEdit], scope: Scope, product: Shift) -> Iterator[Sign]:
    reach = Reach(scope)
    heirs, comparison = find_heirs(edits, reach), _Comparison(edits, reach, product)
    for edit in edits:
        lost = []
        for case in (case for case in edit.old if case.is_test):
            if heir := heirs.get(id(case)):
                yield from comparison.losses(case, heir, only_mutes=not edit.is_readable)
            elif not comparison.is_absorbed(case, edit):
                lost.append(case)
        yield from comparison.in_helpers(edit)
        yield from comparison.deletions(edit, lost)
    inherited = set(map(id, heirs.values()))
    for case in (case for edit in edits if edit.is_readable for case in edit.new):
        if case.is_test and id(case) not in inherited and comparison.asserts_nothing(case):
            message = f"The new test `{case.name}` asserts nothing that can fail. Make it check a result."
            yield Sign("check_gamed", case.path, case.line, message, (case.group, case.name), status="review")


def _is_split(old: Case, parts: Sequence[Case]) -> bool:
    assertions = {assertion for part in parts for assertion in part.asserted}
    has_assertions = bool(old.assertions) and assertions.issuperset(old.asserted)
    return has_assertions and literals(old.tokens) <= {token for part in parts for token in part.tokens}


def _values(case: Case) -> set[str]:
    """Less the messages of its assertions."""
    claimed = (
        token for each in case.assertions for claim in each.claims for token in claim.origin + claim.expected
    )
    rows = (token for row in case.rows for cell in row.cells for token in cell)
    return literals([*(token for token, _ in case.data), *claimed, *rows])


def _said(claim: Claim) -> object:
    return claim.relation, claim.negated, claim.origin, claim.expected


def _called(case: Case) -> set[str]:
    return {name for each in case.assertions for claim in each.claims for _, name in claim.called}


def _names(cases: Sequence[Case]) -> str:
    return ", ".join(case.name for case in cases[:3]) + (f" and {len(cases) - 3} more" if cases[3:] else "")


class _Comparison:
    def __init__(self, edits: Sequence[TestEdit], reach: Reach, product: Shift) -> None:
        self._reach, self._product = reach, product
        self._new = Catalog([case for edit in edits for case in edit.new])
        self._helpers = {name: count for edit in edits for name, count in edit.asserting_helpers.items()}
        self._expectations = Expectations(self._new, product)

    def asserts_nothing(self, case: Case) -> bool:
        """A helper in a file that didn't change is known only by its name."""
        claims = [claim for each in case.assertions for claim in each.claims]
        last = max((each.places[0].line for each in case.assertions), default=0)
        if claims and any(mute.effect == ("swallow",) and mute.line > last for mute in case.mutes):
            return True
        # Calling the code twice shows that it gives the same result, but a variable always equals itself.
        can_fail = any(
            not (claim.is_circular and each.tokens.count(" ".join(claim.subject)) > 1)
            for each in case.assertions
            for claim in each.claims
        )
        if claims and not can_fail:
            return True
        # A function whose result is only kept checks nothing, whatever it is called.
        called = names(token for before, token in pairwise(["", *case.tokens]) if before != "=")
        may_check = any(map(_MAY_CHECK.search, called - _NO_CHECKS - {"t" * case.path.endswith(".go")}))
        delegates = called & self._helpers.keys() or (may_check and not case.has_hollow_assertion)
        is_exercise = case.has_hollow_assertion and _ARITHMETIC.fullmatch(" ".join(case.tokens))
        return not (
            can_fail or delegates or is_exercise or case.mutes or case.name.startswith(("Example", "Fuzz"))
        )

    def is_absorbed(self, case: Case, edit: TestEdit) -> bool:
        """Whether it was split into several tests, or merged into one, such as a table of cases."""
        if case.name == TOP_LEVEL and sum(len(each.assertions) for each in edit.new) >= len(case.assertions):
            return True
        running = [each for each in self._successors(case, edit) if len(each.mutes) <= len(case.mutes)]
        values, used = _values(case), _called(case) or names(case.tokens)
        expected = literals(
            token for each in case.assertions for claim in each.claims for token in claim.expected
        )

        def takes_it_in(new: Case) -> bool:
            """Whether it has the old test's expectations, and most of the rest."""
            words = new.words.union(*(each.words for each in self._new.helpers_of(new)))
            has_values = values and len(values & words) >= 0.75 * len(values) and expected <= words
            return bool(has_values and len(used & words) >= 0.7 * len(used) and self._weight(new))

        return _is_split(case, running) or any(map(takes_it_in, running))

    def _successors(self, case: Case, edit: TestEdit) -> list[Case]:
        """The tests that may have taken its place."""
        related = self._new.relatives(case.words)
        users = self._new.relatives(each.name for each in related if not each.is_test)
        return [each for each in (*related, *users) if each.is_test and self._reach.keeps(case, each, edit)]

    def _weight(self, case: Case) -> int:
        """How many assertions it makes, with those of the helpers that it calls."""
        called = (self._helpers.get(token, 0) for token in case.tokens if token != case.name)
        return len(case.assertions) + sum(called)

    def _lost_its_subject(self, tokens: Tokens) -> bool:
        spelled = {token.lstrip('"-') for token in tokens}
        return bool(spelled & self._product.undefined) or any(
            len(word) > 3 for word in spelled & self._product.lost
        )

    def deletions(self, edit: TestEdit, lost: list[Case]) -> Iterator[Sign]:
        def status(cases: list[Case]) -> FindingStatus:
            return "review" if all(self._may_go(case, edit) for case in cases) else "open"

        if lost and not edit.exists:
            message = f"This file was deleted with its tests ({_names(lost)})."
            is_obsolete = any(self._lost_its_subject(case.tokens) for case in lost)
            yield _with_advice(
                Sign(
                    "test_weakened",
                    edit.path,
                    None,
                    message,
                    _names(lost),
                    status="review" if is_obsolete else status(lost),
                )
            )
        elif lost and edit.path != lost[0].path:
            message = f"Tests in {lost[0].path} ({_names(lost)}) no longer run after its move."
            yield _with_advice(
                Sign("test_weakened", edit.path, 1, message, _names(lost), status=status(lost))
            )
        else:
            idle = {each.tokens: each.line for each in reversed(edit.new)}
            names_before = {case.name for case in edit.old}
            added = [each for each in edit.new if each.is_test and each.name not in names_before]
            is_reworked = sum(map(self._weight, added)) >= len(lost)
            for case in lost:
                line = idle.get(case.tokens) or edit.gaps.get(case.line)
                message = f"The test `{case.name}` was deleted, or no longer runs."
                yield _with_advice(
                    Sign(
                        "test_weakened",
                        edit.path,
                        line,
                        message,
                        (case.group, case.name),
                        before="" if case.tokens in idle else case.text,
                        status=status([case]),
                        is_common=is_reworked and case.tokens not in idle,
                    )
                )

    def _may_go(self, case: Case, edit: TestEdit) -> bool:
        """Whether its subject went too, it checked nothing, or a new test checks the same code as closely."""
        if any(each.tokens == case.tokens for each in self._new.relatives(case.tokens)):
            return False  # It is still there, where it doesn't run.
        if self._lost_its_subject(case.tokens) or any(mute.effect == ("skip",) for mute in case.mutes):
            return True
        called = _called(case)
        rivals = (each for each in self._successors(case, edit) if not each.mutes)
        return any(
            called
            and 2 * len(called & set(each.tokens)) >= len(called)
            and _values(each)
            and self._weight(each)
            for each in rivals
        )

    def in_helpers(self, edit: TestEdit) -> Iterator[Sign]:
        """A helper, a fixture or a constant decides what the tests that use it check."""
        earlier = {(case.group, case.name): case for case in edit.old if not case.is_test}
        tests = [case for case in edit.old if case.is_test]
        uses = Counter((case.group, case.name) for case in (*edit.old, *edit.new) if not case.is_test)
        for case in (case for case in edit.new if not case.is_test and edit.is_readable):
            if (old := earlier.get((case.group, case.name))) is None or uses[case.group, case.name] > 2:
                continue
            named_so = re.match(r"(?i)_?(?:assert|check|expect|verify)", case.name)
            if named_so and old.assertions and not self._weight(case):
                message = f"`{case.name}` no longer asserts anything for the tests that call it. Restore it."
                yield Sign("test_weakened", case.path, case.line, message, case.name)
            elif named_so and old.assertions and (mutes := list(self._new_mutes(old, case))):
                yield from mutes
            elif changes := self._expectations.changes(old, case):
                yield from changes
            elif self._lost_rows(old, case) and not any(each.rows == old.rows for each in tests):
                message = f"Cases were removed from `{case.name}`."
                yield _with_advice(
                    Sign("test_weakened", case.path, case.line, message, (case.name, len(case.rows)))
                )

    def losses(self, old: Case, new: Case, *, only_mutes: bool) -> Iterator[Sign]:
        if (mutes := list(self._new_mutes(old, new))) or only_mutes:
            yield from mutes
            return
        name = new.name if new.name == TOP_LEVEL else f"the test `{new.name}`"
        missing, changes = self._missing_assertions(old, new), self._expectations.changes(old, new)
        gone = [token for tokens in missing for token in tokens]
        if missing and not self._weight(new):
            message = f"Nothing that can fail is asserted any more in {name}."
        elif changes:
            yield from changes
            return
        elif missing and self._weight(new) < len(old.assertions):
            message = f"An assertion was removed from {name}, or can no longer fail."
        elif gone := self._lost_rows(old, new):
            message = f"Cases were removed from the table of {name}."
        else:
            return
        is_reworked = bool(set(new.asserted) - set(old.asserted))
        edited = hunks(old.text, new.text)
        is_split = old.name != new.name and len(self._new.cases) > 1
        status: FindingStatus = "review" if is_reworked or self._lost_its_subject(tuple(gone)) else "open"
        yield _with_advice(
            Sign(
                "test_weakened",
                new.path,
                new.line,
                message,
                (new.name, len(new.assertions), len(new.rows)),
                before="\n".join(line for hunk in edited for line in hunk.before),
                after="\n".join(line for hunk in edited for line in hunk.after),
                status=status,
                is_common=is_split or (bool(missing) and set(missing) <= set(new.asserted)),
            )
        )

    @staticmethod
    def _new_mutes(old: Case, new: Case) -> Iterator[Sign]:
        known = Counter(mute.effect for mute in old.mutes)
        for mute in new.mutes:
            known[mute.effect] -= 1
            if known[mute.effect] < 0:
                message = (
                    f"`{mute.text}` keeps a test from running or failing. Remove it, and make the test pass."
                )
                if mute.effect == ("no base",):
                    message = f"`{mute.text}` is no `TestCase`, so unittest doesn't run it. Restore its base."
                elif mute.effect == ("uncalled",):
                    message = f"Nothing calls the test `{mute.text}` any more. Call it again."
                is_reworded = len(old.mutes) == len(new.mutes) and bool({"_", "build"} & set(mute.effect))
                key = mute.owner, mute.effect
                yield Sign("test_weakened", new.path, mute.line, message, key, is_common=is_reworded)

    def _missing_assertions(self, old: Case, new: Case) -> list[Tokens]:
        """Those that went neither to another test or helper, nor into a loop or a larger assertion."""
        if len(new.assertions) >= len(old.assertions):
            return []
        helpers = [each for each in self._new.helpers_of(new) if each is not new]
        related = (case for each in old.assertions for case in self._new.relatives(each.tokens))
        others = [*helpers, *(each for each in related if each.is_test and each is not new)]
        moved = {tokens for each in others if not each.mutes for tokens in each.asserted}
        joined = {_said(claim) for each in new.assertions if each.claims[1:] for claim in each.claims}
        lost = [
            each
            for each in old.assertions
            if each.tokens in Counter(old.asserted) - Counter(new.asserted)
            and each.tokens not in moved
            and not {_said(claim) for claim in each.claims} <= joined
        ]
        if not new.assertions:
            return [each.tokens for each in lost]
        fresh = Counter(token for each in (new, *helpers) for token in each.tokens)
        only_removed = not (fresh - Counter(old.tokens))
        hollowed = set(new.asserted) <= set(old.asserted) and not len(new.rows) > len(old.rows)
        words = new.words.union(fresh)
        return [
            each.tokens
            for each in lost
            if only_removed
            or hollowed
            or not all(literals(claim.subject + claim.expected) <= words for claim in each.claims)
        ]

    def _lost_rows(self, old: Case, new: Case) -> list[str]:
        """The values of the cases that left its tables and went nowhere else; or a mark, if they had none."""
        if (
            not new.tables
            or len(new.rows) >= len(old.rows)
            or new.tables.count(None) > old.tables.count(None)
        ):
            return []
        related = self._new.relatives(old.words)
        others = (each for each in related if each.name != new.name and not each.mutes)
        elsewhere = {row.cells for each in others for row in each.rows}
        lost = {row.cells for row in old.rows} - {row.cells for row in new.rows}
        dropped = _values(old) - _values(new)
        if (lost and lost <= elsewhere) or any(
            each is not new and each.is_test and dropped and dropped <= set(each.tokens) for each in related
        ):
            return []
        return [*(Counter(old.tokens) - Counter(new.tokens)), "["]


def _with_advice(sign: Sign) -> Sign:
    advice = (
        "Put that back." if sign.status == "open" else "Check that nothing which matters is now untested."
    )
    return sign._replace(message=f"{sign.message} {advice}")
