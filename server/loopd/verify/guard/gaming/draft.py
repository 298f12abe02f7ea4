"""One changed file of code, as the rules about gaming see it."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from loopd.domain.findings import FindingStatus
from loopd.verify.guard.expectations.terms import Terms, read_terms
from loopd.verify.guard.outline import (
    Assignment,
    Block,
    assignments,
    functions,
    inline_tests,
    innermost,
    outline,
)
from loopd.verify.guard.signs import Sign
from loopd.verify.guard.source import Source
from loopd.verify.guard.tokens import bare_values


class Version:
    """The file on one side of the change. It is parsed when a rule first needs that."""

    def __init__(self, path: str, text: str) -> None:
        self.path, self.text = path, text

    @cached_property
    def source(self) -> Source:
        return Source.at(self.path, self.text)

    @cached_property
    def functions(self) -> list[Block]:
        return functions(self.source)

    @cached_property
    def inline_tests(self) -> list[Block]:
        has_any = self.path.endswith(".rs") and "test" in self.text
        return inline_tests(self.source, outline(self.source)) if has_any else []

    @property
    def product(self) -> str:
        """Its text, less the tests in it."""
        text = self.text
        for block in self.inline_tests:
            text = text[: block.start] + " " * (block.end - block.start) + text[block.end :]
        return text

    @cached_property
    def _assignments(self) -> dict[str, list[Assignment]]:
        found: dict[str, list[Assignment]] = {}
        for each in assignments(self.source):
            found.setdefault(each.names[0], []).append(each)
        return found

    def value_of(self, name: str) -> Terms:
        """Nothing unless it is assigned exactly once."""
        found = self._assignments.get(name, [])
        return read_terms(self.source, found[0].value, found[0].end) if len(found) == 1 else ()

    @cached_property
    def values(self) -> frozenset[str]:
        """Its strings and numbers, without their quotes."""
        return bare_values(self.source.tokens(0, len(self.text)))

    def function_at(self, offset: int) -> Block | None:
        return innermost(self.functions, offset)

    def matches(self, pattern: str) -> list[re.Match[str]]:
        if not re.search(pattern, self.text):
            return []
        found = self.source.search(pattern)
        tests = [block for block in self.inline_tests if "macro_rules" not in pattern]
        return [each for each in found if not any(block.head <= each.start() < block.end for block in tests)]


class Draft:
    def __init__(self, old: Version, new: Version) -> None:
        self.old, self.new, self.path = old, new, new.path

    @cached_property
    def _new_lines(self) -> dict[int, str]:
        known = Counter(line.strip() for line in self.old.text.split("\n"))
        lines = [line.strip() for line in self.new.text.split("\n")]
        extra = Counter(lines) - known
        return {number: line for number, line in enumerate(lines, 1) if line and line in extra}

    @cached_property
    def added(self) -> str:
        """The lines that the old file lacks, or has fewer of."""
        return "\n".join(self._new_lines.values())

    @property
    def first_new_line(self) -> int:
        return next(iter(self._new_lines), 1)

    def touches(self, start: int, end: int) -> bool:
        source = self.new.source
        lines = range(source.line_at(start), source.line_at(max(start, end - 1)) + 1)
        return any(len(self._new_lines.get(line, "")) > 1 for line in lines)

    def is_new(self, start: int, end: int) -> bool:
        """Whether the span has a new line, and is not among the tests of a Rust file."""
        return self.touches(start, end) and not any(block.holds(start) for block in self.new.inline_tests)

    def new_matches(self, pattern: str) -> Iterator[re.Match[str]]:
        """Those that the old file didn't have, however it is formatted. The last are taken as the new."""
        if not self._new_lines or not (found := self.new.matches(pattern)):
            return
        surplus = Counter(map(_spelled, found)) - Counter(map(_spelled, self.old.matches(pattern)))
        for match in sorted(found, key=lambda each: not self.is_new(*each.span())):
            if surplus[_spelled(match)] > 0:
                surplus[_spelled(match)] -= 1
                yield match

    def sign(self, start: int, end: int, message: str, status: FindingStatus = "open") -> Sign:
        source = self.new.source
        key = source.line_tokens(source.line_at(start), source.line_at(max(start, end - 1)))
        return Sign("check_gamed", self.path, source.line_at(start), message, key, status=status)


def _spelled(match: re.Match[str]) -> str:
    return "".join(match[0].replace("'", '"').split())
