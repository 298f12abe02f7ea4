"""What an assertion claims, in terms that are the same for every language and assertion library."""

import re
from collections.abc import Callable, Iterator
from http import HTTPStatus
from typing import Literal, NamedTuple

from loopd.verify.guard.expectations.terms import (
    Group,
    Term,
    Terms,
    calls,
    flat,
    inside,
    is_group,
    is_word,
    split,
    unwrapped,
)
from loopd.verify.guard.tokens import Tokens, is_value, names, number, values, word_set, words_of

Relation = Literal[
    "equal", "near", "part", "above", "below", "either", "type", "holds", "raises", "fails", "other"
]
Resolve = Callable[[Terms], Terms]
"""Puts the values of variables and constants in place of their names."""


class Claim(NamedTuple):
    relation: Relation
    subject: Tokens
    expected: Tokens = ()
    """With its variables resolved."""
    negated: bool = False
    margin: float = 0
    """The tolerance of `near`. For a bound, 1 if the bound itself passes."""
    verbs: frozenset[str] = frozenset()
    origin: Tokens = ()
    """The subject with its variables resolved."""
    called: frozenset[tuple[str, str]] = frozenset()
    """The receiver and name of each call in the origin."""

    @property
    def is_circular(self) -> bool:
        return self.relation in ("equal", "near") and not self.negated and self.origin == self.expected

    @property
    def is_hollow(self) -> bool:
        """Whether nothing that the code does can make it fail."""
        if self.relation == "either":
            return "always" in self.verbs
        if (self.relation, self.expected, self.margin) == ("above", ("0",), 1):
            return bool({"len", "length", "size"} & set(self.subject))
        is_constant = bool(self.subject) and not names(self.subject + self.expected)
        return (
            is_constant
            and self.relation not in ("fails", "raises", "other")
            and '"' not in self.subject[0][:1]
        )


# The first row whose words a matcher has decides. `a+b` needs both words.
_RELATIONS: tuple[tuple[Relation, str], ...] = (
    ("raises", "raises raise throw throws thrown rejects panics warns exception should+panic fails+with"),
    ("near", "almost approx approximately close isclose allclose near within delta epsilon"),
    ("above", "greater gt gte ge above least positive"),
    ("below", "less lt lte le below most negative"),
    ("type", "instance isinstance instanceof kind type callable assignable"),
    (
        "part",
        "contain contains include includes match matches regex regexp in starts ends start end prefix suffix",
    ),
    ("part", "startswith endswith subset superset property key like substring count+equal any+order"),
    ("equal", "equal equals eq eql same streq strne identical snapshot ne diff length len size"),
)
_IMPLIED = {
    "nil": "null",
    "null": "null",
    "none": "null",
    "undefined": "undefined",
    "empty": "[",
    "zero": "0",
}
_NEGATIONS = {"not", "no", "ne", "neq", "strne", "refute", "wont", "never", "isnt", "doesnt"}
_BARE = word_set(
    "assert assertions expect require check verify ok that should must to be is t debug static refute not"
    " true false truthy falsy falsey test boost ck mu cu cr assume message msg wont defined"
)
_FAILS = re.compile(
    r"(?:(?:t|tb|b|f|tt) (?:errorf?|fatalf?)|(?:\w+ )?(?:fail|flunk|panic|unreachable)|add failure)(?: now)?"
)
_COMPARISONS: dict[str, Relation] = {
    **dict.fromkeys(("==", "===", "!=", "!==", "is"), "equal"),
    **dict.fromkeys(("in", "=~"), "part"),
    **dict.fromkeys((">", ">="), "above"),
    **dict.fromkeys(("<", "<="), "below"),
    "instanceof": "type",
}
_OPPOSITE: dict[Relation, Relation] = {"above": "below", "below": "above"}
_OPPOSITE_PREDICATES: dict[Term, str] = {"is_err": "is_ok", "is_none": "is_some"}
_DEFAULT_MARGIN = 1e-6
_NAMES_THE_EXPECTED = re.compile(r"(?i)^(?:want|exp(?:ect|$)|golden)")


def read_assertion(terms: Terms, resolve: Resolve, receiver: Terms = ()) -> list[Claim]:
    """`receiver` is what stands before a matcher such as `.should`."""
    reader = _Reader(resolve)
    if (
        terms[:1] == ("assert",)
        and terms[1:2] not in ((".",), ("!",))
        and not (len(terms) == 2 and is_group(terms[1], "("))
    ):
        return list(reader.condition(next(iter(split(terms[1:], (",", ":"))), ()), negated=False))
    return list(reader.matcher(terms, [receiver] if receiver else []))


def read_condition(terms: Terms, resolve: Resolve, *, negated: bool) -> list[Claim]:
    return list(_Reader(resolve).condition(terms, negated=negated))


def _relation(verbs: list[str]) -> Relation | None:
    return next(
        (
            relation
            for relation, row in _RELATIONS
            if any(set(each.split("+")) <= set(verbs) for each in row.split())
        ),
        None,
    )


def _chain(terms: Terms) -> tuple[list[str], list[Terms], int]:
    """The words of a matcher's names, all their arguments, and how many calls in a chain took those."""
    verbs: list[str] = []
    operands: list[Terms] = []
    takers = 0
    for index, term in enumerate(terms):
        previous = terms[index - 1] if index else "."
        if isinstance(term, Group) and term.bracket != "[":
            operands += split(term.terms) if term.bracket == "(" else [(term,)]
            is_subject = term.bracket == "(" and terms[index + 1 : index + 2] == (".",)
            takers += bool(term.terms) * (term.bracket != "<") * (1 + is_subject)
        elif (
            isinstance(term, str)
            and term.isidentifier()
            and previous in (".", "to", "not_to", "to_not", "should")
        ):
            verbs += words_of(term)
        elif term not in (".", "!", ":"):
            rest = terms[index:]  # Ruby and Kotlin need no parentheses.
            return verbs, operands + split(rest[: rest.index("do")] if "do" in rest else rest), takers + 1
    return verbs, operands, takers


class _Reader:
    def __init__(self, resolve: Resolve) -> None:
        self._resolve = resolve

    def condition(self, terms: Terms, *, negated: bool) -> Iterator[Claim]:
        terms = unwrapped(terms)
        for operators, is_disjunction in ((("or", "||"), True), (("and", "&&"), False)):
            if len(parts := split(terms, operators)) > 1:
                if is_disjunction == negated:
                    yield from (claim for part in parts for claim in self.condition(part, negated=negated))
                else:
                    always = {"false", "0"} if negated else {"true", "1"}
                    verbs = ["always"] if _covers_all(parts, always) else []
                    yield self._claim("either", terms, (), False, verbs)._replace(margin=len(parts))
                return
        if terms[:1] in (("not",), ("!",)):
            start = next(index for index, term in enumerate([*terms, ""]) if term not in ("not", "!"))
            yield from self.condition(terms[start:], negated=negated ^ bool(start % 2))
        elif (
            len(
                found := [i for i, term in enumerate(terms) if isinstance(term, str) and term in _COMPARISONS]
            )
            in (1, 2)
            and "for" not in terms
        ):
            for before, at, after in zip([-1, *found], found, [*found[1:], len(terms)], strict=False):
                left, operator, right = terms[before + 1 : at], str(terms[at]), terms[at + 1 : after]
                for pair in (
                    _side_by_side(left, right) if operator == "==" and not negated else [(left, right)]
                ):
                    yield self._comparison(pair[0], operator, pair[1], negated)
        else:
            yield self._predicate(terms, negated)

    def _comparison(self, left: Terms, operator: str, right: Terms, negated: bool) -> Claim:
        negated ^= operator[0] == "!" or left[-1:] == ("not",) or right[:1] == ("not",)
        left, right = (tuple(term for term in side if term != "not") for side in (left, right))
        verbs = ["equal"] * ("=" in operator) + ["strict"] * (len(operator) == 3)
        if right == ('"',) and any(name == "Diff" for _, name in calls(self._resolve(left))):
            return self._predicate(unwrapped(self._resolve(left)), negated)
        if operator == "in" and self._likely_expected(left) <= self._likely_expected(right):
            verbs.append("among")
        return self._compare(_COMPARISONS[operator], [left, right], negated, verbs)

    def _predicate(self, terms: Terms, negated: bool) -> Claim:
        """A call such as `a.contains(b)` or `isclose(a, b)` is a comparison too."""
        if terms[:2] == ("matches", "!") and len(operands := split(inside(terms[-1]))) > 1:
            return self._compare("equal", operands[:2], negated, [], ordered=True)
        if len(terms) > 2 and terms[-2] in _OPPOSITE_PREDICATES:
            return self._predicate((*terms[:-2], _OPPOSITE_PREDICATES[terms[-2]], terms[-1]), not negated)
        if len(terms) > 1 and is_group(terms[-1], "(") and is_word(terms[-2]):
            verbs, arguments = words_of(str(terms[-2])), split(inside(terms[-1]))
            operands = arguments if arguments[1:] else [terms[:-3], *arguments]
            relation = _relation(verbs)
            if relation and relation != "raises" and len(verbs) < 3 and len(operands) > 1 and all(operands):
                return self._compare(relation, operands, negated, verbs)
        is_failure = not negated and terms in (("false",), ("0",))
        return self._claim("fails" if is_failure else "holds", terms, (), negated, [])

    def matcher(self, terms: Terms, receiver: list[Terms]) -> Iterator[Claim]:
        verbs, operands, takers = _chain(terms)
        operands = receiver + (operands[1:] if operands[:1] in ([("t",)], [("tb",)]) else operands)
        if "that" in verbs and takers == 1 and operands[1:] and is_word(operands[-1][0]):
            more, arguments, _ = _chain(operands[-1])
            verbs, operands, takers = verbs + more, [operands[-2], *arguments], 2
        if verbs[:1] in (["raise"], ["throw"]) or (_FAILS.fullmatch(" ".join(verbs)) and not receiver):
            yield Claim("fails", ())
            return
        if verbs[:1] == ["verify"]:  # Once is Mockito's default.
            operands = [each for each in operands if flat(each) != ("times", "1")]
        if verbs[-1:] == ["times"] and operands[-1:] == [("1",)]:
            verbs, operands = [*verbs[:-1], "once"], operands[:-1]
        if verbs[-1:] == ["property"] and len(operands) == 3 and _is_message(operands[1]):
            member = (".", str(operands[1][0])[1:] or "_")
            verbs, operands = [*verbs[:-1], "equal"], [operands[0] + member, operands[2]]
        negated = bool(sum(verb in _NEGATIONS for verb in verbs) % 2)
        is_fluent = bool(receiver) or takers > 1
        relation = _relation(verbs)
        implied = next((_IMPLIED[verb] for verb in verbs if verb in _IMPLIED), None)
        if not operands:
            yield self._claim(relation if relation == "raises" else "other", (), (), negated, verbs)
        elif relation == "raises":
            yield self._raising(
                operands,
                negated,
                verbs,
                is_fluent=is_fluent or (verbs[0] == "expect" != verbs[-1] and "exception" not in verbs),
            )
        elif implied and not (relation and operands[1:] and is_fluent):
            yield self._compare(
                "equal",
                [operands[0], (Group("[", ()),) if implied == "[" else (implied,)],
                negated,
                verbs,
                ordered=True,
            )
        elif verbs[-1:] == ["error"] and not relation:
            yield self._compare("equal", [operands[0], ("null",)], not negated, verbs, ordered=True)
        elif "defined" in verbs or verbs[-2:] in (["to", "exist"], ["should", "exist"]):
            yield self._compare("equal", [operands[0], ("undefined",)], not negated, verbs, ordered=True)
        elif operands[1:] and (
            relation or (set(verbs) <= _BARE and (is_fluent or verbs in (["t", "is"], ["t", "not"])))
        ):
            if operands[1][0] in _COMPARISONS:  # RSpec's `be > 3`
                yield from self.condition(operands[0] + operands[1], negated=negated)
            else:
                yield self._compare(relation or "equal", operands, negated, verbs, ordered=is_fluent)
        elif set(verbs) <= _BARE and verbs != ["expect"]:
            negated ^= bool({"false", "falsy", "falsey"} & set(verbs))
            tested = next((each for each in operands if len(each) > 1 or str(each[0])[0] != '"'), operands[0])
            yield from (
                each._replace(verbs=each.verbs | set(verbs))
                for each in self.condition(tested, negated=negated)
            )
        else:
            given = tuple(term for each in operands[is_fluent:] for term in each)
            yield self._claim("other", operands[0] if is_fluent else (), given, negated, verbs)

    def _raising(self, operands: list[Terms], negated: bool, verbs: list[str], *, is_fluent: bool) -> Claim:
        def describes_the_error(operand: Terms) -> bool:
            is_code = any(True for _ in calls(operand)) or {"=>", "->", "lambda", "function", "func"} & set(
                flat(operand)
            )
            return not is_code and any(token[0] == '"' or token[0].isupper() for token in flat(operand))

        expected = operands[1:] if is_fluent else list(filter(describes_the_error, operands))
        subject = tuple(term for each in operands if each not in expected for term in each)
        return self._claim("raises", subject, sum(expected, ()), negated, verbs)

    def _compare(
        self,
        relation: Relation,
        operands: list[Terms],
        negated: bool,
        verbs: list[str],
        *,
        ordered: bool = False,
    ) -> Claim:
        if "of" in verbs and relation == "near" and len(operands) == 3:  # `within(margin).of(value)`
            operands = [operands[0], operands[2], operands[1]]
        if (
            not ordered
            and len(operands) > 2
            and _is_message(operands[0])
            and verbs[-1:] == ["equals"]
            and " " not in "".join(flat(operands[2])[:1])
        ):
            operands = operands[1:]  # JUnit 4 takes its message first.
        subject, expected, *rest = map(unwrapped, operands)
        if not ordered and self._likely_expected(subject) > self._likely_expected(expected):
            subject, expected, relation = expected, subject, _OPPOSITE.get(relation, relation)
        wrapper = unwrapped(self._resolve(expected))
        if (
            relation == "equal"
            and wrapper[-2:-1] in (("approx",), ("Approx",), ("closeTo",))
            and inside(wrapper[-1])
        ):
            relation, (expected, *rest) = "near", split(inside(wrapper[-1]))
        margins = [found for each in rest if (found := self._margin(each, verbs)) is not None]
        if relation == "near" or (
            relation == "equal" and margins and not ordered and verbs[-1] in ("equals", "equal")
        ):
            return self._claim("near", subject, expected, negated, verbs)._replace(
                margin=max(margins, default=0.005 if verbs[-3:] == ["be", "close", "to"] else _DEFAULT_MARGIN)
            )
        if relation in _OPPOSITE:
            inclusive = bool({"equal", "ge", "le", "gte", "lte", "least", "most"} & set(verbs))
            claim = self._claim(_OPPOSITE[relation] if negated else relation, subject, expected, False, verbs)
            sides = _sides_of_a_distance(unwrapped(self._resolve(subject)))
            if claim.relation == "below" and sides and (margin := self._margin(expected, [])) is not None:
                return self._compare("near", sides, False, [])._replace(margin=margin)
            return claim._replace(margin=float(inclusive ^ negated))
        if {"length", "len", "size"} & set(verbs):
            subject = ("len", Group("(", subject))
        claim = self._claim(relation, subject, expected + (sum(rest, ()) if ordered else ()), negated, verbs)
        if relation == "equal" and claim.expected in (("true",), ("false",)):
            inner = list(self.condition(subject, negated=negated ^ (claim.expected == ("false",))))
            return (
                inner[0]._replace(verbs=inner[0].verbs | claim.verbs | {"exactly"})
                if len(inner) == 1
                else claim
            )
        return claim

    def _margin(self, terms: Terms, verbs: list[str]) -> float | None:
        tokens = flat(self._resolve(terms))
        found = next((value for token in tokens if (value := number(token)) is not None), None)
        if found is None or any(token[0] == '"' for token in tokens):
            return None
        named = set(flat(terms)[:1]) if "=" in terms else set()
        counts_digits = named & {"places", "decimal", "precision"} or (
            not named
            and found >= 0
            and found.is_integer()
            and (
                {"almost"} & set(verbs) or verbs[-3:] == ["be", "close", "to"] or verbs == ["assert", "equal"]
            )
        )
        return 0.5 * 10.0 ** -max(min(found, 99), -99) if counts_digits else abs(found)

    def _likely_expected(self, terms: Terms) -> tuple[bool, bool, bool, bool, float]:
        resolved = self._resolve(terms)
        tokens = flat(resolved)
        is_named_so = any(_NAMES_THE_EXPECTED.search(token) for token in flat(terms)) or "approx" in tokens
        computes = any(name[0].islower() for _, name in calls(resolved))
        constants = len(values(tokens)) + sum(token[0].isupper() for token in tokens)
        is_fraction = len(tokens) == 1 and not (number(tokens[0]) or 0.0).is_integer()
        is_limit = is_fraction or bool(re.search(r"(?i)\b(?:tol|eps|delta)", " ".join(flat(terms)[:1])))
        return not names(flat(terms)), is_limit, is_named_so, not computes, constants / max(len(tokens), 1)

    def _claim(
        self, relation: Relation, subject: Terms, expected: Terms, negated: bool, verbs: list[str]
    ) -> Claim:
        origin, value = self._resolve(subject), _with_status_codes(flat(self._resolve(expected)))
        return Claim(
            relation,
            flat(subject),
            value,
            negated,
            0,
            frozenset(verbs),
            flat(origin),
            frozenset(calls(origin)),
        )


def _is_message(terms: Terms) -> bool:
    return len(terms) == 1 and isinstance(terms[0], str) and is_value(terms[0]) and terms[0][0] == '"'


def _sides_of_a_distance(terms: Terms) -> list[Terms]:
    """The `a` and `b` of `abs(a - b)` or `(a - b).abs()`."""
    groups = [inside(term) for term in terms if inside(term)]
    is_distance = len(groups) == 1 and len(terms) < 5 and {"abs", "Abs", "fabs"} & set(terms)
    sides = split(groups[0], ("-",)) if is_distance else []
    return sides if len(sides) == 2 else []


def _side_by_side(left: Terms, right: Terms) -> list[tuple[Terms, Terms]]:
    """`(a, b) == (1, 2)` makes two claims."""
    if len(left) == len(right) == 1 and is_group(left[0], "(") and is_group(right[0], "("):
        some, others = split(inside(left[0])), split(inside(right[0]))
        if len(some) == len(others) > 1:
            return list(zip(some, others, strict=True))
    return [(left, right)]


def _covers_all(parts: list[Terms], always: set[str]) -> bool:
    """Whether one of the alternatives always holds, or two are each other's opposite."""
    stated = {
        tuple("==" if term == "!=" else term for term in part if term not in ("not", "!")) for part in parts
    }
    return len(stated) < len(set(parts)) or any(len(part) == 1 and part[0] in always for part in parts)


def _with_status_codes(tokens: Tokens) -> Tokens:
    """`HTTPStatus.OK`, `http.StatusOK` and `status.HTTP_200_OK` are all 200."""
    words = words_of(" ".join(tokens)) if len(tokens) < 6 and not values(tokens) else []
    name = "_".join(
        word for word in words if word not in ("http", "status", "code", "codes", "value")
    ).upper()
    return (str(HTTPStatus[name].value),) if "status" in words and name in HTTPStatus.__members__ else tokens
