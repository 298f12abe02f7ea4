"""The tests and helpers in a file, each with what it asserts."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

from loopd.verify.guard.expectations.assertions import Assertion, AssertionReader
from loopd.verify.guard.expectations.tables import Row, tables_of
from loopd.verify.guard.languages import GO, JAVASCRIPT, PYTHON, RUST, C
from loopd.verify.guard.layout import is_test_file
from loopd.verify.guard.mutes import PLAIN_CLASS, Mute, MuteReader
from loopd.verify.guard.outline import Block, functions, inline_tests, outline
from loopd.verify.guard.source import Source
from loopd.verify.guard.tokens import Tokens, is_value


class Case(NamedTuple):
    """A test; or a helper, a constant or the file's top level, which may hold assertions and values too."""

    path: str
    group: str
    name: str
    line: int
    is_test: bool
    tokens: Tokens
    assertions: tuple[Assertion, ...]
    mutes: tuple[Mute, ...]
    tables: tuple[list[Row] | None, ...] = ()
    """None stands for a table whose cases can't be counted."""
    data: tuple[tuple[str, int], ...] = ()
    """The tokens of its body with their lines; a value that only explains or paces the test is left out."""
    has_hollow_assertion: bool = False
    text: str = ""

    @property
    def rows(self) -> list[Row]:
        return [row for table in self.tables for row in table or ()]

    @property
    def words(self) -> set[str]:
        return {*self.tokens, *(token for row in self.rows for cell in row.cells for token in cell)}

    @property
    def asserted(self) -> list[Tokens]:
        return [each.tokens for each in self.assertions]


_EXPORTS = re.compile(r"(?m)^(?:export|module\.exports|exports)\b")
_PLAIN_DEFINITION = re.compile(rf"(?:async )?def |{PLAIN_CLASS}")
_INCIDENTAL = re.compile(
    r"(?i)time_?out|sleep|delay|wait|port\b|retr(?:y|ies)|\blog|print|\.Run\(|subTest|require\(|import|patch|mock\(|skip|reason"
    r"|\b(?:name|desc\w*|title|id)\s*[:=]|\.(?:Error|Fatal)f?\(|\A\s*\"_*\"?\s*\Z"
)
TOP_LEVEL = "the top level"


class CaseReader:
    def __init__(
        self,
        path: str,
        source: Source,
        deselected: Collection[str] = (),
        only_unittest: bool = False,
        *,
        only_helpers: bool = False,
        is_run: bool = False,
    ) -> None:
        """`only_helpers` is for a file that tests import, but in which no runner looks for tests."""
        self._only_helpers, self._is_run = only_helpers, is_run
        self._path, self.source, self._code = path, source, source.code
        self.blocks = outline(source)
        self._assertions = AssertionReader(source, self.blocks)
        self._mute_options = deselected, only_unittest
        self._subtests: dict[Block, list[Block]] = {}
        for block in self.blocks:
            if block.parent and block.role == "test":
                self._subtests.setdefault(block.parent, []).append(block)

    @cached_property
    def mutes(self) -> MuteReader:
        return MuteReader(self.source, self.blocks, *self._mute_options)

    @cached_property
    def readable(self) -> list[Block]:
        """The blocks that make cases. In Rust, a file's other functions are the product."""
        blocks = [block for block in self.blocks if block.role != "group"]
        if self.source.language is RUST and not is_test_file(self._path):
            inline = inline_tests(self.source, self.blocks)
            blocks = [block for block in blocks if any(each.holds(block.start) for each in inline)]
        if self.source.language.dialect.last_definition_wins:
            by_name = {
                (b.parent, b.name) if self._code.startswith(("def", "async def"), b.head) else b: b
                for b in blocks
            }
            return list(by_name.values())
        return blocks

    @cached_property
    def helpers(self) -> dict[str, int]:
        """How many assertions each helper has, of those that have any."""
        find = self._assertions.pattern.findall
        counts = {b.name: len(find(self._code, b.body, b.end)) for b in self.readable if b.role == "helper"}
        return {name: count for name, count in counts.items() if count}

    @cached_property
    def fingerprints(self) -> dict[Block, object]:
        """Two blocks with the same fingerprint make the same case, so neither has to be read."""
        text = self.source.text
        constants = {b.name: text[b.start : b.end] for b in self.readable if b.role == "constant"}
        found: dict[Block, object] = {}
        for block in self.readable:
            words = set(re.findall(r"\w+", self._code[block.start : block.end]))
            named = tuple(constants[name] for name in sorted(words & constants.keys()))
            effects = tuple(mute.effect for mute in self._mutes_of(block, []))
            found[block] = (self._group(block), block.role, text[block.start : block.end], named, effects)
        return found

    def cases(self, unchanged: Collection[object] = ()) -> list[Case]:
        """Less those whose fingerprint is among the `unchanged`."""
        blocks = [b for b in self.readable if not unchanged or self.fingerprints[b] not in unchanged]
        return [*map(self.case, blocks), *self._top_level()]

    @staticmethod
    def _group(block: Block) -> str:
        return " ".join(each.name for each in reversed(block.holders()))

    def line_of(self, block: Block) -> int:
        return self.source.line_at(block.start if self.source.language is JAVASCRIPT else block.head)

    def case(self, block: Block) -> Case:
        source = self.source
        assertions = self._assertions.of(block, self.helpers.keys() - {block.name})
        # A test that only holds other tests is a group by another name.
        inner = self._subtests.get(block, [])
        apart = [*inner, *self._never_called(block)] if assertions else inner
        assertions = [each for each in assertions if not any(other.holds(each.offset) for other in apart)]
        return Case(
            path=self._path,
            group=self._group(block),
            name=block.name,
            line=self.line_of(block),
            text=source.lines_of(block.start, block.end),
            is_test=block.role == "test" and not self._only_helpers and bool(assertions or not inner),
            tokens=source.tokens(block.start, block.head) + source.tokens(block.body, block.end),
            assertions=tuple(assertions),
            mutes=tuple(self._mutes_of(block, [each.offset for each in assertions])),
            tables=tuple(tables_of(block, source, self._assertions)),
            data=()
            if inner
            else self._data(
                block.start if block.role == "test" and block.head > block.start else block.body,
                block,
                assertions,
            ),
            has_hollow_assertion=not assertions
            and bool(self._assertions.pattern.search(self._code, block.body, block.end)),
        )

    def _never_called(self, test: Block) -> Iterator[Block]:
        """Plain functions in a test that nothing in the file names."""
        may_define = test.role == "test" and re.search(r"\bdef |=>", self._code[test.body : test.end])
        for each in functions(self.source) if may_define else ():
            if test.body <= each.start < test.end and self._mentions[each.name] == 1:
                head = self._code[max(each.start - 6, 0) : each.body]
                is_plain = re.search(r"\bdef \w+\((?!self|cls)|\bconst \w+ =", head) and "@" not in head
                if is_plain and each.role != "test":
                    yield each

    def _mutes_of(self, block: Block, assertion_offsets: list[int]) -> list[Mute]:
        mutes = self.mutes.of(block, assertion_offsets)
        if self.source.language is C and block.role == "test" and self._is_called_by_hand(block):
            mutes.append(Mute(("uncalled",), block.name, self.line_of(block), block.name))
        return mutes

    def _is_called_by_hand(self, block: Block) -> bool:
        """Whether it is a plain function that nothing calls, in a file whose `main` lists its tests."""
        return (
            self._mentions[block.name] == 1
            and self._mentions["main"] > 0
            and block.name in self._code[block.head : block.body].partition("(")[0]
        )

    def _data(self, start: int, block: Block, assertions: list[Assertion]) -> tuple[tuple[str, int], ...]:
        source = self.source
        located = source.located_tokens(start, block.head) + source.located_tokens(
            max(start, block.body), block.end
        )
        spoken = {token for each in assertions for token in each.tokens}
        spoken -= {
            token for each in assertions for claim in each.claims for token in claim.origin + claim.expected
        }
        found = []
        for token, offset in located:
            line = source.line_at(offset)
            is_incidental = is_value(token) and (
                token in spoken or _INCIDENTAL.search(source.line_code(line))
            )
            if not is_incidental:
                found.append((token, line))
        return tuple(found)

    def _top_level(self) -> Iterator[Case]:
        """A script with bare assertions, run directly, is one test."""
        if self.source.language in (GO, RUST) or any(block.role == "test" for block in self.blocks):
            return
        if self.source.language is JAVASCRIPT and _EXPORTS.search(self._code):
            return  # A module of helpers, which may throw, is no test.
        is_program = self.source.language in (PYTHON, JAVASCRIPT) or self._mentions["main"] or not self.blocks
        if not (is_test_file(self._path) or self._is_run) or not is_program:
            return  # Nor is `testing.py`, though a runner looks in it.
        idle = [block for block in self.blocks if self._is_never_run(block)]
        found = self._assertions.between(0, len(self._code), self.helpers)
        if assertions := tuple(each for each in found if not any(block.holds(each.offset) for block in idle)):
            tokens = self.source.tokens(0, len(self._code))
            yield Case(self._path, "", TOP_LEVEL, 1, True, tokens, assertions, tuple(self.mutes.of_file()))

    def _is_never_run(self, block: Block) -> bool:
        """Whether it is a Python function, or a class with no base, that nothing in the file names."""
        is_plain = self.source.language is PYTHON and _PLAIN_DEFINITION.match(self._code, block.start)
        return bool(is_plain and not block.parent) and self._mentions[block.name] == 1

    @cached_property
    def _mentions(self) -> Counter[str]:
        return Counter(re.findall(r"\w+", self._code))

    def test_modules(self) -> list[str]:
        """Rust's `mod name;` for tests, without which the tests in another file aren't built."""
        declared = (
            b
            for b in self.blocks
            if b.role == "group" and self._code[b.end - 1] == ";" and self.source.language is RUST
        )
        return [
            b.name
            for b in declared
            if "cfg(test)" in self._code[b.start : b.head] or is_test_file(self._path)
        ]
