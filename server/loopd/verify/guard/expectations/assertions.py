"""Finding the assertions in a stretch of code, and the values that they rest on."""

import re
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

from loopd.verify.guard.expectations.claims import Claim, Resolve, read_assertion, read_condition
from loopd.verify.guard.expectations.terms import Group, Terms, calls, flat, inside, is_group, read_terms
from loopd.verify.guard.languages import PYTHON
from loopd.verify.guard.outline import Assignment, Block, assignments
from loopd.verify.guard.source import Node, Source
from loopd.verify.guard.tokens import Tokens

_CONTINUES = re.compile(r"[(\[{]|(?<![,\\=+|&.])\n(?!\s*(?:\??\.|->))|[;})\]]")
_FOLLOWS_ITS_SUBJECT = re.compile(
    r"assert_(?:not_)?(?:called|awaited|any_call|has_calls)|\.(?:[sS]hould|must|wont)|should(?:Be|Not|Have|Contain|Start|End|Match)"
)
_MOST_STEPS = 3
_LONGEST_VALUE = 20_000


class Place(NamedTuple):
    line: int
    text: str


class Assertion(NamedTuple):
    offset: int
    tokens: Tokens
    claims: tuple[Claim, ...]
    places: tuple[Place, ...]
    """The statement, then the definitions that it rests on."""
    conditions: int = 0
    """How many branches with no alternative it sits in."""


def branch_parts(node: Node) -> tuple[Node, Node] | None:
    """The condition, and what follows if it holds."""
    children = node.children()
    condition = node.field("condition")
    if condition is None and len(children) > 1:
        # Python's `a if b else c` has its condition in the middle.
        return (
            (children[1], children[0])
            if node.kind == "conditional_expression"
            else (children[0], children[1])
        )
    following = node.field("consequence", "body")
    return (condition, following) if condition and following else None


class AssertionReader:
    def __init__(self, source: Source, blocks: list[Block]) -> None:
        self._source, self._code, self._blocks = source, source.code, blocks
        self._dialect = source.language.dialect
        self.pattern = re.compile(self._dialect.assertion)
        self._is_strict = bool(re.search(r"assert/strict|strict as assert|assert.\)\.strict\b", source.text))
        self._heads = {block.body: block.head for block in blocks if block.role == "helper"}
        self._values: dict[int, Terms] = {}

    @cached_property
    def _definitions(self) -> dict[str, list[Assignment]]:
        found: dict[str, list[Assignment]] = {}
        for each in assignments(self._source):
            for name in each.names:
                found.setdefault(name, []).append(each)
        return found

    @cached_property
    def _shared(self) -> list[Block]:
        """What every test can see: constants, and what set-up code assigns."""
        return [
            b
            for b in self._blocks
            if b.role == "constant"
            or (b.role == "helper" and re.search(self._dialect.set_up, self._code[b.start : b.body]))
        ]

    def definitions(self, name: str, offset: int, start: int) -> list[Assignment]:
        """Those in the block at `start` that come before the offset, or else the shared ones."""
        every = self._definitions.get(name, [])
        start = self._heads.get(start, start)  # A parameter may have a default.
        if local := [each for each in every if start <= each.start and each.end <= offset]:
            return local
        visible = [b for b in self._shared if not b.parent or b.parent.holds(offset)] if every else []
        return [
            each
            for each in every
            if not each.start <= offset < each.end and any(b.holds(each.start) for b in visible)
        ]

    def of(self, block: Block, helpers: Collection[str] = ()) -> list[Assertion]:
        """`helpers` assert something, so a call of one is an assertion too."""
        found = list(self.between(block.body, block.end, helpers))
        for match in re.compile(self._dialect.declared).finditer(self._code, block.start, block.head):
            tokens = self._source.tokens(match.end(), self._end(match.start(), block.head))
            claim = Claim("raises", (), tokens)
            found.append(
                Assertion(match.start(), ("raises", *tokens), (claim,), (self._place(*match.span()),))
            )
        comments = (
            [each for each in self._source.comments if block.holds(each[0])]
            if block.name.startswith("Example")
            else []
        )
        for index, (offset, text) in enumerate(comments):
            if re.match(self._dialect.printed, text):
                output = tuple(f'"{line[2:].strip()}' for _, line in comments[index:])
                claim = Claim("equal", ("output",), output, origin=("output",))
                found.append(Assertion(offset, output, (claim,), (self._place(offset, block.end - 1),)))
        return found

    def between(self, start: int, end: int, helpers: Collection[str] = ()) -> Iterator[Assertion]:
        called = sorted(name for name in helpers if name.isidentifier() and name in self._code[start:end])
        pattern = (
            re.compile(rf"{self._dialect.assertion}|(?<!def )\b(?:{'|'.join(called)})\(")
            if called
            else self.pattern
        )
        position = start
        while match := pattern.search(self._code, position, end):
            position = max(self._end(match.start(), end), match.end())
            # An assertion in a callback counts by itself.
            callback = self._code.find("{", match.end(), position)
            if callback >= 0 and pattern.search(self._code, callback, position):
                position = callback
            if assertion := self._read(match, position, start):
                yield assertion

    def _end(self, position: int, end: int) -> int:
        while (stop := _CONTINUES.search(self._code, position, end)) and stop[0] in "([{":
            position = self._source.closing(stop.start())
        return stop.start() if stop else end

    def _receiver_start(self, position: int, start: int) -> int:
        code = self._code
        while (
            position > start
            and code[position - 1] not in "([{;"
            and (code[position - 1] != "\n" or code[position:].lstrip().startswith("."))
        ):
            position = self._source.openings.get(position, position - 1)
        return max(position, start)

    def _place(self, start: int, end: int) -> Place:
        text = self._code[start:end]
        start += len(text) - len(text.lstrip())
        return Place(self._source.line_at(start), self._source.lines_of(start, end))

    def _read(self, match: re.Match[str], end: int, block_start: int) -> Assertion | None:
        source, at = self._source, match.start()
        start = self._receiver_start(at, block_start) if _FOLLOWS_ITS_SUBJECT.match(match[0]) else at
        terms, tokens = read_terms(source, at, end), source.tokens(start, end)
        is_chained = self._code[at - 1] == "." or self._code[at - 2 : at] == "->"
        if (
            len(tokens) < 80
            and not is_chained
            and "," not in inside(terms[-1] if terms else "")
            and re.fullmatch(self._dialect.hollow, " ".join(tokens))
        ):
            return None
        if (
            source.language is PYTHON
            and terms[:1] == ("assert",)
            and len(terms) == 2
            and is_group(terms[1], "(")
            and "," in inside(terms[1])
        ):
            return None  # A tuple is always true.
        used: dict[int, Assignment] = {}

        def resolve(terms: Terms) -> Terms:
            return self._resolved(terms, at, block_start, used, _MOST_STEPS)

        claims = read_assertion(terms, resolve, read_terms(source, start, at))
        claims = [self._completed(claim, at, resolve) for claim in claims]
        branches = source.around(at, source.language.kinds.branches, block_start)
        if (
            [claim.relation for claim in claims] == ["fails"]
            and branches
            and (parts := branch_parts(branches[0]))
        ):
            condition, following = parts
            negated = following.holds(at) != branches.pop(0).kind.startswith("unless")
            claims = read_condition(
                read_terms(source, condition.start, condition.end), resolve, negated=negated
            )
            start, end = condition.start, condition.end
            tokens = (*source.tokens(start, end), *tokens)
        if not (claims := [claim for claim in claims if not claim.is_hollow]):
            return None
        places = (self._place(start, end), *(self._place(each.start, each.end) for each in used.values()))
        conditions = sum(not re.search(r"\belse\b", self._code[each.start : each.end]) for each in branches)
        return Assertion(at, tokens, tuple(claims), places, conditions)

    def _completed(self, claim: Claim, at: int, resolve: Resolve) -> Claim:
        """With what stands outside the assertion: the block that must raise, or Node's strict mode."""
        holders = self._source.around(at, "with_statement") if claim.relation == "raises" else []
        if holders and not claim.subject and (body := holders[0].field("body")) and at < body.start:
            terms = read_terms(self._source, body.start, body.end)
            origin = resolve(terms)
            return claim._replace(subject=flat(terms), origin=flat(origin), called=frozenset(calls(origin)))
        return claim._replace(verbs=claim.verbs | {"strict"}) if self._is_strict else claim

    def _resolved(
        self, terms: Terms, offset: int, start: int, used: dict[int, Assignment], steps: int
    ) -> Terms:
        result = list(terms)
        for index, term in enumerate(terms if steps else ()):
            before, after = terms[max(index - 1, 0) : index], terms[index + 1 : index + 2]
            if isinstance(term, Group):
                result[index] = Group(term.bracket, self._resolved(term.terms, offset, start, used, steps))
            elif term in self._definitions and before != (".",) and after not in (("=",), (":",)):
                found = self.definitions(term, offset, start)
                if found and (value := self._value(found[-1], after)):
                    used[found[-1].start] = found[-1]
                    result[index] = Group("(", self._resolved(value, found[-1].start, start, used, steps - 1))
        return tuple(result)

    def _value(self, definition: Assignment, following: Terms) -> Terms:
        """Nothing for a function, a module, or a collection of which only a part is used."""
        if definition.end - definition.value > _LONGEST_VALUE or any(
            is_group(each, "(") for each in following
        ):
            return ()
        if definition.value not in self._values:
            self._values[definition.value] = read_terms(self._source, definition.value, definition.end)
        value = self._values[definition.value]
        is_part = (
            following
            and (following[0] == "." or is_group(following[0], "["))
            and value
            and is_group(value[-1], "[{")
        )
        return () if is_part or flat(value[:1]) == ("require",) else value
