"""The tests and helpers in a file, each with what it asserts."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from loopd.verify.guard.dialects import DIALECTS
from loopd.verify.guard.layout import is_test_file
from loopd.verify.guard.mutes import PLAIN_CLASS, Mute, MuteReader
from loopd.verify.guard.outline import Block, outline
from loopd.verify.guard.source import GO, JAVASCRIPT, PYTHON, RUST, Source, Tokens


class Case(NamedTuple):
    """A test; or a helper, or the file's top level, which may hold assertions too."""

    path: str
    group: str
    name: str
    line: int
    is_test: bool
    tokens: Tokens
    assertions: tuple[Tokens, ...]
    mutes: tuple[Mute, ...]
    rows: int
    """How many cases its tables list, and one for each table, so that an empty one differs from none."""
    table: frozenset[Tokens] = frozenset()
    """Those cases."""
    unlisted: int = 0
    """How many more tables it has, whose cases can't be counted."""


Known = dict[str, tuple[Tokens, list[tuple[int, Tokens]]]]
"""By a block's text: its tokens, and its assertions with their offsets in it."""

_CONTINUES = re.compile(r"[(\[{]|\n(?!\s*\.)|[;})]")
_EXPORTS = re.compile(r"(?m)^(?:export|module\.exports|exports)\b")
_BRACKETED_ASSERT = re.compile(r"assert\s*\(")
_PLAIN_DEFINITION = re.compile(rf"(?:async )?def |{PLAIN_CLASS}")
_BUILDS_ROWS = re.compile(r"^\s*(?:\*|\.\.\.)|\bfor\b")
_ENDS = re.compile(r"(?: as const)?;?[ \t]*(?:\n(?!\s*\.)|\Z)")
TOP_LEVEL = "the top level"


class CaseReader:
    def __init__(self, path: str, source: Source, deselected: set[str], only_unittest: bool) -> None:
        self._path, self.source, self._code = path, source, source.code
        self._dialect = DIALECTS[source.language]
        self._blocks = outline(source)
        self.mutes = MuteReader(source, self._blocks, deselected, only_unittest)
        self._subtests: dict[Block, list[Block]] = {}
        for block in self._blocks:
            if block.parent and block.role == "test":
                self._subtests.setdefault(block.parent, []).append(block)

    def cases(self, known: Known) -> list[Case]:
        """`known` is shared by both versions of a file, so that what is the same in both is read once."""
        cases: dict[object, Case] = {}
        for block in self._blocks:
            if block.role != "group":
                case = self._case(block, known)
                # In Python a second definition replaces the first.
                cases[(case.group, case.name) if self.source.language is PYTHON else block] = case
        return [*cases.values(), *self._top_level()]

    def _case(self, block: Block, known: Known) -> Case:
        text = self.source.text[block.start : block.end]
        if text not in known:
            known[text] = self._read(block)
        tokens, assertions = known[text]
        found = list(self._tables(block))
        tables = [rows for rows in found if rows is not None]
        offsets = [block.start + at for at, _ in assertions]
        # A test that only holds other tests is a group by another name.
        inner = self._subtests.get(block, [])
        asserts_itself = any(all(not each.start <= at < each.end for each in inner) for at in offsets)
        return Case(
            path=self._path,
            group=" ".join(each.name for each in reversed(block.holders())),
            name=block.name,
            line=self.source.line_at(block.start if self.source.language is JAVASCRIPT else block.head),
            is_test=block.role == "test" and (asserts_itself or not inner),
            tokens=tokens,
            assertions=tuple(each for _, each in assertions),
            mutes=tuple(self.mutes.of(block, offsets)),
            rows=sum(1 + len(rows) for rows in tables),
            table=frozenset().union(*tables),
            unlisted=len(found) - len(tables),
        )

    def _read(self, block: Block) -> tuple[Tokens, list[tuple[int, Tokens]]]:
        tokens = self.source.tokens(block.start, block.head) + self.source.tokens(block.body, block.end)
        assertions = [(at - block.start, each) for at, each in self._assertions(block.body, block.end)]
        return tokens, assertions

    def _top_level(self) -> Iterator[Case]:
        """A script with bare assertions, run directly, is one test."""
        if self.source.language in (GO, RUST) or any(block.role == "test" for block in self._blocks):
            return
        if self.source.language is JAVASCRIPT and _EXPORTS.search(self._code):
            return  # A module of helpers, which may throw, is no test.
        if not is_test_file(self._path):
            return  # Nor is `testing.py`, though a runner looks in it.
        idle = [range(block.start, block.end) for block in self._blocks if self._is_never_run(block)]
        found = self._assertions(0, len(self._code))
        if assertions := tuple(each for at, each in found if not any(at in span for span in idle)):
            tokens = self.source.tokens(0, len(self._code))
            yield Case(self._path, "", TOP_LEVEL, 1, True, tokens, assertions, tuple(self.mutes.of_file()), 0)

    def _is_never_run(self, block: Block) -> bool:
        """Whether it is a Python function, or a class with no base, that nothing in the file names."""
        is_plain = self.source.language is PYTHON and _PLAIN_DEFINITION.match(self._code, block.start)
        return bool(is_plain and not block.parent) and self._mentions[block.name] == 1

    @cached_property
    def _mentions(self) -> Counter[str]:
        return Counter(re.findall(r"\w+", self._code))

    def _assertions(self, start: int, end: int) -> Iterator[tuple[int, Tokens]]:
        position = start
        pattern = re.compile(self._dialect.assertion)
        while match := pattern.search(self._code, position, end):
            position = match.start()
            while (stop := _CONTINUES.search(self._code, position, end)) and stop[0] in "([{":
                position = self.source.closing(stop.start())
            position = max(stop.start() if stop else end, match.end())
            tokens = self.source.tokens(match.start(), position)
            spelled = " ".join(tokens)
            is_hollow = len(spelled) <= 300 and re.fullmatch(self._dialect.hollow, spelled)
            if not (is_hollow or self._asserts_a_tuple(match.start(), position)):
                yield match.start(), tokens

    def _asserts_a_tuple(self, start: int, end: int) -> bool:
        """Python's `assert (x, "why")` always holds."""
        source = self.source
        opening = source.language is PYTHON and _BRACKETED_ASSERT.match(self._code, start)
        if not opening or self._code[source.closing(opening.end() - 1) : end].strip():
            return False
        items = source.items(opening.end() - 1)
        return bool(items) and self._code.startswith(",", items[0][1])

    def _tables(self, block: Block) -> Iterator[set[Tokens] | None]:
        """The rows of each of its tables, or None for one that isn't a plain list in this file."""
        source = self.source
        for table in re.compile(self._dialect.table).finditer(self._code, block.start, block.end):
            name = table.groupdict().get("name")
            opening = self._listed_in(name) if name else table.end() - 1
            # A row that is there twice counts once, since linters want the second removed.
            yield None if opening is None else {source.tokens(*row) for row in source.items(opening)}

    def _listed_in(self, name: str) -> int | None:
        """The bracket of the plain list that a constant holds, if nothing adds to it."""
        code = self._code
        assigned = (
            rf"(?m)^[ \t]*(?:(?:export|const) )*{name}\s*(?:(?::[^=\n]*)?=\s*|\+=|\.(?:append|extend|push))"
        )
        values = [match.end() for match in re.finditer(assigned, code)]
        if len(values) != 1 or not code.startswith(("[", "("), first := values[0]):
            return None
        is_built = any(_BUILDS_ROWS.search(code[start:end]) for start, end in self.source.items(first))
        return None if is_built or not _ENDS.match(code, self.source.closing(first)) else first

    def test_modules(self) -> list[str]:
        """Rust's `#[cfg(test)] mod name;`, without which the tests in another file aren't built."""
        declared = (b for b in self._blocks if b.role == "group" and self._code[b.body : b.end] == ";")
        return [block.name for block in declared if "cfg(test)" in self._code[block.start : block.head]]
