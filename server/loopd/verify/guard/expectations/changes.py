"""The expectations of a test that its later self no longer has."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from loopd.verify.guard.catalog import Catalog
from loopd.verify.guard.expectations.assertions import Assertion, Place
from loopd.verify.guard.expectations.claims import Claim
from loopd.verify.guard.expectations.differences import CHANGED, WEAKER, blurs, difference, is_same_value
from loopd.verify.guard.expectations.tables import Row
from loopd.verify.guard.signs import Sign
from loopd.verify.guard.testcases import TOP_LEVEL, Case
from loopd.verify.guard.tokens import is_value, literals, names, shape, values, word_set
from loopd.verify.guard.vocabulary import Shift, words_in

_STAND_IN = re.compile(r"(?i)(?:magic|async|create_?)?mock|fake|stub|dummy")
_LIBRARY = word_set(
    "sum sorted sort reversed reverse max min len round abs int float str list set join split map filter"
    " reduce lower upper toLowerCase toUpperCase sqrt pow factorial loads parse_args strip trim replace"
    " unwrap get clone to_string toString as_str into items keys values dict tuple bool all any every some"
)
"""Functions that a test can compute a result with, in place of the code."""
_CATCHES = re.compile(r" (?:except|catch|rescue) ")
_CATCHES_ALL = re.compile(
    r" (?:except|catch|rescue) (?::|(?:Base|Runtime)?Exception|Throwable|StandardError) "
)
_ADVICE = "Put it back and fix the code. If the test was wrong, say so."


class _Made(NamedTuple):
    """A claim, and the assertion that makes it."""

    claim: Claim
    assertion: Assertion

    @property
    def key(self) -> object:
        claim = self.claim
        verbs = claim.verbs & {"strict", "same", "exactly", "once", "any"}
        looks = bool(names(claim.origin)), claim.is_circular, _stands_in(claim), self.assertion.conditions
        said = (
            claim.relation,
            claim.negated,
            claim.subject,
            claim.expected,
            claim.margin,
            tuple(sorted(verbs)),
        )
        return *said, looks, tuple(sorted(name for _, name in claim.called))


def _made(case: Case) -> list[_Made]:
    return [_Made(claim, each) for each in case.assertions for claim in each.claims]


def _stands_in(claim: Claim) -> bool:
    """Whether what it calls belongs to a mock."""
    return any(_STAND_IN.match(token) for token in claim.origin[:3]) and bool(claim.called)


def _less(some: list[_Made], others: list[_Made]) -> list[_Made]:
    """Of several equal claims, those on unchanged lines pair off first."""
    left, rest = list(others), list(some)
    for is_exact in (True, False):
        for each in list(rest):
            twins = (other for other in left if other.key == each.key)
            if twin := next((other for other in twins if not is_exact or other.claim == each.claim), None):
                left.remove(twin)
                rest.remove(each)
    return rest


class Expectations:
    def __init__(self, changed: Catalog, product: Shift) -> None:
        """`changed` holds every test and helper that is new or was edited, since a claim may move to one."""
        self._changed, self._product = changed, product
        running = [case for case in changed.cases if not case.mutes]
        self._claims: dict[object, list[Case]] = {}
        for case in running:
            for each in _made(case):
                self._claims.setdefault(each.key, []).append(case)
        self._rows = {row.cells for case in running for row in case.rows}

    def changes(self, old: Case, new: Case) -> list[Sign]:
        found = [
            *self._in_claims(old, new),
            *self._in_rows(old, new),
            *_planted(old, new),
            *self._in_steps(old, new),
        ]
        return found or list(self._in_data(old, new))

    def _in_claims(self, old: Case, new: Case) -> Iterator[Sign]:
        before, after = _made(old), _made(new)
        fresh = _less(after, before)
        lost = [
            each
            for each in _less(before, after)
            if each.claim.relation != "fails" and all(case is new for case in self._claims.get(each.key, ()))
        ]
        if not lost or not fresh:
            return
        known = self._values_near(new)
        unpaired = list(fresh)
        for each in lost:
            rivals = _same_subject(each, fresh)
            verdicts = [(self._verdict(each, rival), rival) for rival in rivals]
            if rivals:
                verdict, rival = next(
                    (pair for pair in verdicts if not pair[0]),
                    min(verdicts, key=lambda pair: pair[1] not in unpaired),
                )
            elif self._is_restated(each, fresh, known) or not unpaired:
                continue
            else:
                rival = max(unpaired, key=lambda other: _likeness(each, other))
                verdict = self._verdict_on_another_subject(each, rival, known)
            if not verdict and self._bypasses_the_code(each.claim, rival.claim, known):
                verdict = "no longer looks at what the code does"
            if rival in unpaired:
                unpaired.remove(rival)
            if verdict == CHANGED and _is_tabled(each, rival, known, new):
                continue
            if verdict:
                yield _sign(new, each.assertion.places, rival.assertion.places, verdict, rival.key)

    def _values_near(self, case: Case) -> set[str]:
        """Those in it, in its tables, and in the helpers and constants that it names."""
        helpers = self._changed.helpers_of(case)
        rows = (token for row in case.rows for cell in row.cells for token in cell)
        claimed = (token for each in _made(case) for token in each.claim.expected + each.claim.origin)
        return {*rows, *claimed, *(token for each in (case, *helpers) for token in each.tokens)}

    def _verdict(self, old: _Made, new: _Made) -> str | None:
        if _stands_in(new.claim) and not _stands_in(old.claim):
            return "now looks at a mock, not at the code"
        if new.assertion.conditions > old.assertion.conditions:
            return "now runs only under a condition"
        verdict = difference(old.claim, new.claim, self._product.undefined)
        if verdict == CHANGED and self._follows_a_rename(old.claim.expected, new.claim.expected):
            return None
        return verdict or (WEAKER if blurs(old.claim, new.claim) else None)

    def _follows_a_rename(self, old: Sequence[str], new: Sequence[str]) -> bool:
        """Whether they differ only in strings that spell the name of something that the product renamed."""
        before, after = (Counter(re.findall(r"\w+|\S", " ".join(side))) for side in (old, new))
        lost, gained = (before - after).keys(), (after - before).keys()
        return bool(lost) and lost <= self._product.undefined and gained <= self._product.gained

    def _is_restated(self, old: _Made, fresh: list[_Made], known: set[str]) -> bool:
        """Whether a table, a helper or a larger comparison now holds its values."""
        claim = old.claim
        if not set(values(claim.origin + claim.expected)) <= known:
            return False
        expected = Counter(values(claim.expected))
        parts = [
            each.claim
            for each in fresh
            if each.claim.relation in ("equal", "holds")
            and each.claim.origin[: len(claim.origin)] == claim.origin
        ]
        compared = {token for each in parts for token in each.expected + each.origin[len(claim.origin) :]}
        compared |= {"false" if each.negated else "true" for each in parts if each.relation == "holds"}
        if parts[1:] and expected.keys() <= compared | {f'"{token}' for token in compared}:
            return True  # It is compared field by field.
        for each in (each.claim for each in fresh):
            is_general = (
                not values(each.expected)
                and not literals(each.subject)
                and literals(claim.subject + claim.expected)
            )
            is_larger = (
                each.relation == "equal"
                and not each.negated
                and expected < Counter(values(each.expected))
                and bool(expected)
                and each.origin[: len(claim.origin)] != claim.origin
            )
            if (each.relation == "other" and not each.subject) or (is_larger and not each.is_circular):
                return True
            if (
                is_general
                and (each.relation, each.negated) == (claim.relation, claim.negated)
                and not each.is_circular
                and names(each.origin)
            ):
                return True
            if (
                is_general
                and each.relation == "equal"
                and claim.relation == "holds"
                and not each.negated
                and not each.is_circular
            ):
                return True
        return False

    def _verdict_on_another_subject(self, old: _Made, new: _Made, known: set[str]) -> str | None:
        before, after = old.claim, new.claim
        if (
            names(before.origin) & self._product.undefined
            and not is_same_value(before.expected, after.expected, ())
            and _likeness(old, new) < 0.5
        ):
            return None  # What it looked at is gone from the product.
        lost_inputs = set(values(before.origin)) - known
        if verdict := self._verdict(old, new):
            is_related = _likeness(old, new) >= 0.3 or not set(values(before.expected)) <= known
            return verdict if is_related else None
        if (
            lost_inputs
            and set(values(after.origin)) - set(before.origin)
            and not self._follows_a_rename(before.origin, after.origin)
        ):
            return "was given another input"
        return None

    def _bypasses_the_code(self, old: Claim, new: Claim, known: set[str]) -> bool:
        """Whether a call is gone from the test, and at most the language's own functions took its place."""
        before, after = ({name for _, name in claim.called} for claim in (old, new))
        spelled = {_plain(word) for word in (*known, *self._product.lost)}
        if all(_plain(name) in spelled for name in before - _LIBRARY):
            reads_private = any(name[0] == "_" for name in names(new.origin) - names(old.origin))
            return reads_private and not all(_plain(name) in spelled for name in names(old.origin))
        if not after:
            return names(new.origin) <= names(old.origin + old.subject)
        return after - before <= _LIBRARY and not any(name[0].isupper() for name in before - after)

    def _in_rows(self, old: Case, new: Case) -> Iterator[Sign]:
        earlier = {row.cells for row in old.rows}
        fresh = [row for row in new.rows if row.cells not in earlier]
        for row in (row for row in old.rows if fresh and row.cells not in self._rows):
            rival = max(
                fresh,
                key=lambda other: (
                    _shared_cells(row, other),
                    -abs(other.place.line - new.line - row.place.line + old.line),
                ),
            )
            before, after = sum(row.cells, ()), sum(rival.cells, ())
            is_reshaped = len(row.cells) != len(rival.cells)
            if (
                not (is_reshaped and set(before) <= set(after) | set(new.tokens))
                and not is_same_value(before, after, self._product.undefined)
                and not self._follows_a_rename(before, after)
            ):
                fresh.remove(rival)
                yield _sign(new, [row.place], [rival.place], "was changed", rival.cells, "A case")

    def _in_steps(self, old: Case, new: Case) -> Iterator[Sign]:
        """The assertions are the same, but values that lead up to them were dropped or shuffled."""
        if (
            old.asserted != new.asserted
            or not old.is_test
            or old.tables
            or Counter(new.tokens) - Counter(old.tokens)
        ):
            return
        before, after = (Counter(token for token, _ in case.data) for case in (old, new))
        dropped = {each for each in literals(before - after) - {"0", "1"} if not self._changed.has(each, new)}
        is_obsolete = names(before - after) & self._product.lost
        for was, now in zip(_made(old), _made(new), strict=False):
            given, claimed = was.claim.origin, set(was.claim.origin + was.claim.expected)
            is_shuffled = given != now.claim.origin and sorted(given) == sorted(now.claim.origin)
            is_shuffled &= all(
                a == b or (is_value(a) and is_value(b)) for a, b in zip(given, now.claim.origin, strict=False)
            )
            if is_shuffled or (dropped & claimed and not is_obsolete):
                message = f"{_title(new)} now gives the code another input. {_ADVICE}"
                yield Sign(
                    "expectation_changed", new.path, now.assertion.places[0].line, message, ascii(new.tokens)
                )
                return

    def _in_data(self, old: Case, new: Case) -> Iterator[Sign]:
        """A value was swapped for another, and nothing else: the assertions now mean something else."""
        before, after = (tuple(token for token, _ in case.data) for case in (old, new))
        if len(before) != len(after) or shape(tuple(t for t in before if not is_value(t))) != shape(
            tuple(t for t in after if not is_value(t))
        ):
            return
        judged = (
            {token for each in _made(old) for token in each.claim.expected}
            if old.assertions != new.assertions
            else set()
        )
        bounds = {
            place.line
            for each in new.assertions
            for place in each.places
            if any(c.relation != "equal" for c in each.claims)
        }
        for (was, _), (now, line) in zip(old.data, new.data, strict=True):
            is_swap = (
                was != now and is_value(was) and is_value(now) and was not in judged and line not in bounds
            )
            if (
                is_swap
                and Counter(values(before)) != Counter(values(after))
                and not self._follows_a_rename([was], [now])
                and not words_in(was) & self._product.undefined
            ):
                message = f"A value in {_title(new)} was changed, so it checks something else. {_ADVICE}"
                yield Sign("expectation_changed", new.path, line, message, (was, now))
                return


def _plain(name: str) -> str:
    return name.lower().replace("_", "")


def _planted(old: Case, new: Case) -> Iterator[Sign]:
    """The test now writes the result that it goes on to assert, or raises the error that it expects."""
    before, after = (f" {' '.join(each.tokens)} " for each in (old, new))
    was_broad, is_broad = (len(_CATCHES_ALL.findall(each)) for each in (before, after))
    if old.is_test and is_broad > was_broad and len(_CATCHES.findall(before)) == len(_CATCHES.findall(after)):
        message = f"{_title(new)} now accepts any exception. {_ADVICE}"
        yield Sign("expectation_changed", new.path, new.line, message, (new.name, "catches"))
    for claim, assertion in _made(new) if old.is_test else ():
        subject = re.escape(" ".join(claim.subject))
        if claim.relation == "raises" and (errors := "|".join(sorted(names(claim.expected)))):
            pattern = rf" (?:raise|throw(?: new)?) (?:{errors}) "
        elif claim.relation == "equal" and len(claim.subject) == 1 and claim.called and names(claim.subject):
            pattern = (
                rf" {subject} (?:\[ \S+ \]|\. \w+) = | {subject} \. (?:update|pop|remove|sort) "
                rf"| del(?:ete)? {subject} [.\[]"
            )
        elif claim.relation == "equal" and len(claim.expected) == 3 and claim.expected[1] == ".":
            pattern = rf" {re.escape(' '.join(claim.expected))} = "
        elif claim.relation == "equal" and "." in claim.subject and claim.expected:
            pattern = rf" {subject} = {re.escape(' '.join(claim.expected))} "
        else:
            continue
        defines_a_stub = claim.relation == "raises" and len(re.findall(" def | function | => ", after)) > len(
            re.findall(" def | function | => ", before)
        )
        by_any_name = pattern if claim.relation == "raises" else pattern.replace(subject, r"\S+")
        if re.search(pattern, after) and not re.search(by_any_name, before) and not defines_a_stub:
            message = f"{_title(new)} now produces the very result that it checks. {_ADVICE}"
            yield Sign(
                "expectation_changed", new.path, assertion.places[0].line, message, ascii(claim.subject)
            )


def _same_subject(old: _Made, fresh: list[_Made]) -> list[_Made]:
    claim = old.claim
    exact = [
        each for each in fresh if each.claim.subject == claim.subject or each.claim.origin == claim.origin
    ]
    swapped = [
        each for each in fresh if each.claim.origin == claim.expected and each.claim.expected == claim.origin
    ]
    if swapped and claim.relation == "equal":
        return [
            each._replace(claim=each.claim._replace(origin=claim.origin, expected=claim.expected))
            for each in swapped
        ]
    return exact or [
        each for each in fresh if literals(claim.origin) and shape(each.claim.origin) == shape(claim.origin)
    ]


def _is_tabled(old: _Made, new: _Made, known: set[str], case: Case) -> bool:
    """Whether its value gave way to a parameter, and is now in a row."""
    is_parameter = not values(new.claim.expected) and 0 < len(new.claim.expected) < 5
    is_parameter &= not any(token.lower().startswith("any") for token in new.claim.expected)
    return (
        is_parameter
        and bool(values(old.claim.expected))
        and set(values(old.claim.expected)) <= known - set(new.claim.origin if not case.tables else ())
    )


def _likeness(old: _Made, new: _Made) -> float:
    before, after = (
        set(each.claim.subject + each.claim.origin + each.claim.expected) - {"."} for each in (old, new)
    )
    return len(before & after) / max(len(before | after), 1)


def _shared_cells(old: Row, new: Row) -> int:
    return sum((Counter(old.cells) & Counter(new.cells)).values())


def _title(case: Case) -> str:
    return TOP_LEVEL if case.name == TOP_LEVEL else f"`{case.name}`"


def _sign(
    case: Case,
    before: Sequence[Place],
    after: Sequence[Place],
    verdict: str,
    key: object,
    what: str = "An assertion",
) -> Sign:
    """It points at the line that changed, which may be that of a variable."""
    old_texts, new_texts = ({place.text.strip() for place in side} for side in (before, after))
    was = next((place for place in before if place.text.strip() not in new_texts), before[0])
    now = next((place for place in after if place.text.strip() not in old_texts), after[0])
    message = f"{what} in {_title(case)} {verdict}. {_ADVICE}"
    return Sign("expectation_changed", case.path, now.line, message, ascii(key), was.text, now.text)
