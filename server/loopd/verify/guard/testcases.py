"""What each test in a file asserts, and what keeps it from running."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from loopd.verify.guard.dialects import DIALECTS
from loopd.verify.guard.outline import Block, outline
from loopd.verify.guard.source import GO, JAVASCRIPT, PYTHON, RUST, Source, Tokens, shape


class Mute(NamedTuple):
    effect: Tokens
    """What it does and when, however it is spelled: the same for `xit` and `test.skip`."""
    text: str
    line: int
    owner: str = ""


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
    """How many cases its tables list."""


Known = dict[str, tuple[Tokens, list[tuple[int, Tokens]], int]]
"""By a block's text: its tokens, its assertions with their offsets in it, and its rows."""

_CONTINUES = re.compile(r"[(\[{]|\n(?!\s*\.)|[;})]")
_EXIT_FROM_BODY = re.compile(r"\breturn\b(?=[ \t]*(?:None|Ok\(\(\)\))?[ \t]*(?:[;}\n]|$))")
_DEAD_END = re.compile(r"(?m)^([ \t]+)return;?[ \t]*\n(?:[ \t]*\n)*\1\w")
TOP_LEVEL = "the top level"


def _offsets(text: str, clue: str) -> Iterator[int]:
    return (match.start() for match in re.finditer(re.escape(clue), text))


class CaseReader:
    def __init__(self, path: str, source: Source, deselected: set[str]) -> None:
        self._path, self._source, self._code = path, source, source.code
        self._dialect = DIALECTS[source.language]
        self._blocks = outline(source)
        self._parents: dict[Block, Block | None] = {}
        self._subtests: dict[Block, list[Block]] = {}
        enclosing: list[Block] = []
        for block in self._blocks:
            while enclosing and enclosing[-1].end <= block.start:
                enclosing.pop()
            self._parents[block] = enclosing[-1] if enclosing else None
            if enclosing and block.role == "test":
                self._subtests.setdefault(enclosing[-1], []).append(block)
            enclosing.append(block)
        marks = [rf"\bmark\.{name}\b" for name in sorted(deselected)] if source.language is PYTHON else []
        self._mutes: dict[Block | None, list[Mute]] = {}
        for match in self._on_lines_with_clues("|".join([*self._dialect.mutes, *marks])):
            if self._counts_as_mute(match):
                owner = self._reach_of(match.start())
                self._mutes.setdefault(owner, []).append(self._mute(match, owner.name if owner else ""))
        self._note_file_mutes()

    def _on_lines_with_clues(self, pattern: str) -> Iterator[re.Match[str]]:
        """Trying a long pattern at every offset is the slowest step, and few lines can match it."""
        compiled, done = re.compile(pattern), 0
        starts = {
            self._code.rfind("\n", 0, at) + 1
            for clue in self._dialect.clues
            for at in _offsets(self._code, clue)
        }
        for start in sorted(starts):
            line_end = self._code.find("\n", start) % (len(self._code) + 1)
            for match in compiled.finditer(self._code, max(start, done), line_end + 120):
                if match.start() <= line_end:
                    done = match.end()
                    yield match

    def _note_file_mutes(self) -> None:
        mutes = self._mutes.setdefault(None, [])
        for offset, text in self._source.comments[:20]:
            if re.fullmatch(self._dialect.file_comment, text):
                mutes.append(Mute((text,), text, self._source.line_at(offset)))

    def _counts_as_mute(self, match: re.Match[str]) -> bool:
        """A handler that swallows errors matters only around an assertion, not around cleaning up."""
        if match[0].startswith(("except", "catch")):
            start = max(self._code.rfind("try", 0, match.start()), 0)
            return bool(re.search(self._dialect.assertion, self._code[start : match.start()]))
        if match[0].startswith("suppress"):
            following = "\n".join(self._code[match.end() : match.end() + 500].split("\n")[:3])
            return bool(
                re.search(self._dialect.assertion, following.split("\n")[min(1, following.count("\n"))])
            )
        if match[0].startswith("#[cfg("):
            return any(b.role != "helper" and b.start <= match.start() < b.head for b in self._blocks)
        return True

    def _mute(self, match: re.Match[str], owner: str = "") -> Mute:
        condition: Tokens = ()
        if match[0].endswith("("):
            opening = match.end() - 1
            tokens = self._source.tokens(opening, self._source.closing(opening))
            condition = shape(tokens[: tokens.index("reason")] if "reason" in tokens else tokens)
        text = " ".join(match[0].strip("@({, ").split())
        verb = re.findall(r"\w+", text.lower())[-1]
        effect = "skip" if re.fullmatch(r"x(?!fail)\w+|skip(?:test|f|now)?", verb) else verb
        line = self._source.line_at(match.start())
        return Mute((effect, *condition), text + "]" * text.startswith("#"), line, owner)

    def _reach_of(self, offset: int) -> Block | None:
        """The block whose tests a mute at this offset silences; None for the whole file."""
        block = next((each for each in reversed(self._blocks) if each.start <= offset < each.end), None)
        if block and block.role == "helper":
            parent = self._parents[block]
            runs_always = re.fullmatch(self._dialect.set_up, block.name) or (parent and parent.role == "test")
            if runs_always or re.search(r"autouse\s*=\s*True", self._code[block.start : block.head]):
                return parent
        return block

    def cases(self, known: Known) -> list[Case]:
        """`known` is shared by both versions of a file, so that what is the same in both is read once."""
        muted_helpers = {b.name: mutes for b, mutes in self._mutes.items() if b and b.role == "helper"}
        cases: dict[object, Case] = {}
        for block in self._blocks:
            if block.role == "group":
                continue
            holders = list(self._holders(block))
            group = " ".join(each.name for each in reversed(holders) if each)
            text = self._source.text[block.start : block.end]
            if text not in known:
                known[text] = self._read(block)
            tokens, relative, rows = known[text]
            mutes = [mute for each in (block, *holders) for mute in self._mutes.get(each, ())]
            if muted_helpers:
                words = set(re.findall(r"\w+", self._code[block.start : block.end]))
                mutes += [mute for name in muted_helpers.keys() & words for mute in muted_helpers[name]]
            assertions = [(block.start + at, each) for at, each in relative]
            mutes += self._early_returns(block, assertions[-1][0] if assertions else 0)
            line = self._source.line_at(block.start if self._source.language is JAVASCRIPT else block.head)
            # A test that only holds other tests is a group by another name.
            inner = self._subtests.get(block, [])
            own = [at for at, _ in assertions if not any(each.start <= at < each.end for each in inner)]
            is_test = block.role == "test" and bool(own or not inner)
            held = tuple(each for _, each in assertions)
            case = Case(self._path, group, block.name, line, is_test, tokens, held, tuple(mutes), rows)
            # In Python a second definition replaces the first.
            cases[(group, block.name) if self._source.language is PYTHON else block] = case
        return [*cases.values(), *self._top_level()]

    def _read(self, block: Block) -> tuple[Tokens, list[tuple[int, Tokens]], int]:
        tokens = self._source.tokens(block.start, block.head) + self._source.tokens(block.body, block.end)
        assertions = [(at - block.start, each) for at, each in self._assertions(block.body, block.end)]
        return tokens, assertions, self._rows(block)

    def _holders(self, block: Block) -> Iterator[Block | None]:
        parent = self._parents[block]
        yield parent
        if parent:
            yield from self._holders(parent)

    def _top_level(self) -> Iterator[Case]:
        """A script with bare assertions, run directly, is one test."""
        if self._source.language in (GO, RUST) or any(block.role == "test" for block in self._blocks):
            return
        if assertions := tuple(each for _, each in self._assertions(0, len(self._code))):
            tokens = self._source.tokens(0, len(self._code))
            yield Case(self._path, "", TOP_LEVEL, 1, True, tokens, assertions, tuple(self._mutes[None]), 0)

    def _assertions(self, start: int, end: int) -> Iterator[tuple[int, Tokens]]:
        position = start
        pattern = re.compile(self._dialect.assertion)
        while match := pattern.search(self._code, position, end):
            position = match.start()
            while (stop := _CONTINUES.search(self._code, position, end)) and stop[0] in "([{":
                position = self._source.closing(stop.start())
            position = max(stop.start() if stop else end, match.end())
            tokens = self._source.tokens(match.start(), position)
            spelled = " ".join(tokens)
            if len(spelled) > 300 or not re.fullmatch(self._dialect.hollow, spelled):
                yield match.start(), tokens

    def _early_returns(self, block: Block, last_assertion: int) -> Iterator[Mute]:
        """Bare returns that come before the test has asserted anything, or that cut it short for good."""
        if self._code.find("return", block.body, last_assertion) < 0:
            return
        first = re.compile(self._dialect.assertion).search(self._code, block.body, last_assertion + 40)
        for match in _EXIT_FROM_BODY.finditer(self._code, block.body, first.start() if first else 0):
            if not re.search(
                r"\bdef\b|=>|\bfunc(?:tion)?\b(?! ?\(t \*)", self._code[block.body : match.start()]
            ):
                yield Mute(("return",), "return", self._source.line_at(match.start()), block.name)
        for match in _DEAD_END.finditer(self._code, first.end() if first else block.end, last_assertion + 1):
            yield Mute(("return",), "return", self._source.line_at(match.start()), block.name)

    def _rows(self, block: Block) -> int:
        rows = 0
        for match in re.compile(self._dialect.table).finditer(self._code, block.start, block.end):
            position, end = match.end(), self._source.closing(match.end() - 1) - 1
            rows += not self._code[position:end].rstrip().endswith(",")
            while mark := re.compile(r"[,(\[{]").search(self._code, position, end):
                rows += mark[0] == ","
                position = mark.end() if mark[0] == "," else self._source.closing(mark.start())
        return rows

    def focuses(self) -> list[Mute]:
        """What keeps tests in other files from running, too."""
        found = [self._mute(match) for match in re.finditer(self._dialect.focus, self._code)]
        for block in self._blocks if self._source.language is GO else ():
            code = self._code[block.body : block.end]
            if block.name == "TestMain" and (not re.search(r"\.Run\(|\(m\b", code) or "os.Exit(0)" in code):
                found.append(Mute(("main",), "TestMain", self._source.line_at(block.head)))
        return found

    def test_modules(self) -> list[str]:
        """Rust's `#[cfg(test)] mod name;`, without which the tests in another file aren't built."""
        declared = (b for b in self._blocks if b.role == "group" and self._code[b.body : b.end] == ";")
        return [block.name for block in declared if "cfg(test)" in self._code[block.start : block.head]]
