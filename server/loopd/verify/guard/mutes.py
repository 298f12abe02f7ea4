"""What keeps a test from running or from failing: skips, swallowed failures, early returns and focuses."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from loopd.verify.guard.dialects import DIALECTS
from loopd.verify.guard.outline import Block
from loopd.verify.guard.source import GO, PYTHON, Source, Tokens, shape

_EXIT_FROM_BODY = re.compile(r"\breturn\b(?=[ \t]*(?:None|[Tt]rue|Ok\(\(\)\))?[ \t]*(?:[;}\n]|$))")
_DEAD_END = re.compile(r"(?m)^([ \t]+)return;?[ \t]*\n(?:[ \t]*\n)*\1\w")
_INNER_FUNCTION = re.compile(r"\bdef\b|=>|\bfunc(?:tion)?\b(?! ?\(t \*)")
_INDENTED_BLOCK = re.compile(r"([ \t]*+)[^\n]*+(?:\n(?:\1[ \t][^\n]*+|[ \t]*+(?=\n)))*")
_FAILS_AFTER_ALL = re.compile(r"\b(?:raise|reject|fail)\b|\bdone\(\w|\bexit\((?!0?\))|\bexitCode\b")
PLAIN_CLASS = r"\bclass \w+(?:\((?:object)?\))?(?=:)"
_LONGEST_TRY = 10_000


class Mute(NamedTuple):
    effect: Tokens
    """What it does and when, however it is spelled: the same for `xit` and `test.skip`."""
    text: str
    line: int
    owner: str = ""


class MuteReader:
    def __init__(
        self, source: Source, blocks: list[Block], deselected: Collection[str], only_unittest: bool
    ) -> None:
        self._source, self._code, self._blocks = source, source.code, blocks
        self._dialect = DIALECTS[source.language]
        self._assertion = re.compile(self._dialect.assertion)
        self._mutes: dict[Block | None, list[Mute]] = {None: self._build_constraints()}
        marks = [rf"\bmark\.{name}\b" for name in sorted(deselected)] if source.language is PYTHON else []
        marks += [PLAIN_CLASS] if only_unittest and source.language is PYTHON else []
        handlers = f"(?P<handler>{self._dialect.handler})"
        for match in self._on_lines_with_clues("|".join([*self._dialect.mutes, *marks, handlers])):
            if self._counts(match):
                owner = self._reach_of(match.start())
                self._mutes.setdefault(owner, []).append(self._mute(match, owner.name if owner else ""))
        self._of_helpers = {b.name: mutes for b, mutes in self._mutes.items() if b and b.role == "helper"}

    def of_file(self) -> list[Mute]:
        return self._mutes[None]

    def of(self, block: Block, assertion_offsets: list[int]) -> list[Mute]:
        """Its own, those of what is around it, and those of the helpers that it names."""
        mutes = [mute for each in (block, *block.holders(), None) for mute in self._mutes.get(each, ())]
        if self._of_helpers:
            words = set(re.findall(r"\w+", self._code[block.start : block.end]))
            mutes += [mute for name, held in self._of_helpers.items() if name in words for mute in held]
        if assertion_offsets:
            mutes += self._early_returns(block, assertion_offsets[-1])
        return mutes

    def focuses(self) -> list[Mute]:
        """What keeps tests in other files from running, too."""
        found = [self._mute(match) for match in re.finditer(self._dialect.focus, self._code)]
        for block in self._blocks if self._source.language is GO else ():
            code = self._code[block.body : block.end]
            if block.name == "TestMain" and (not re.search(r"\.Run\(|\(m\b", code) or "os.Exit(0)" in code):
                found.append(Mute(("main",), "TestMain", self._source.line_at(block.head)))
        return found

    def _build_constraints(self) -> list[Mute]:
        """Go has two spellings, and gofmt adds the newer one to the older."""
        found: dict[str, Mute] = {}
        for offset, text in self._source.comments[:20] if self._source.language is GO else ():
            if match := re.fullmatch(r"//\s*(go:|\+)build\s(.*)", text):
                terms = match[2] if match[1] == "go:" else "||".join(match[2].split()).replace(",", "&&")
                terms = re.sub(r"[\s()]", "", terms)
                found.setdefault(terms, Mute(("build", terms), text, self._source.line_at(offset)))
        return list(found.values())

    def _on_lines_with_clues(self, pattern: str) -> Iterator[re.Match[str]]:
        """Trying a long pattern at every offset is the slowest step, and few lines can match it."""
        code, compiled, done = self._code, re.compile(pattern), 0
        clues = (found for clue in self._dialect.clues for found in re.finditer(re.escape(clue), code))
        for start in sorted({code.rfind("\n", 0, clue.start()) + 1 for clue in clues}):
            line_end = end if (end := code.find("\n", start)) >= 0 else len(code)
            for match in compiled.finditer(code, max(start, done), line_end + 120):
                if match.start() <= line_end:
                    done = match.end()
                    yield match

    def _counts(self, match: re.Match[str]) -> bool:
        if match["handler"]:
            return self._swallows_an_assertion(match)
        if match[0].startswith("#[cfg("):
            return any(b.role != "helper" and b.start <= match.start() < b.head for b in self._blocks)
        if match[0].startswith("class "):
            return any(b.head == match.start() and self._stands_alone(b) for b in self._blocks)
        if match[0].startswith("def __"):  # pytest passes over a plain class that has a constructor.
            return any(b.head == match.start() and self._stands_alone(b.parent) for b in self._blocks)
        return True

    def _stands_alone(self, group: Block | None) -> bool:
        """Whether it is a class of tests that has no base, and lends its tests to no other."""
        if not group or group.role != "group" or not re.compile(PLAIN_CLASS).match(self._code, group.head):
            return False
        is_base = re.search(rf"\bclass \w+\([^()]*\b{group.name}\b", self._code)
        return not is_base and not re.search("Mixin|Base", group.name)

    def _swallows_an_assertion(self, handler: re.Match[str]) -> bool:
        """A handler matters around an assertion, not around cleaning up, and only if it lets that pass."""
        code, at = self._code, handler.start()
        if self._source.language is PYTHON:
            block = _INDENTED_BLOCK.match(code, code.rfind("\n", 0, at) + 1)
            assert block is not None
            body = code[handler.end() : block.end()]
            if not handler[0].startswith("except"):  # a `with` block
                return bool(re.search(r"\bassert", body))
            start = code.rfind(f"\n{block[1]}try", max(at - _LONGEST_TRY, 0), at)
        else:
            body = code[handler.end() : self._source.closing(handler.end() - 1)]
            tries = re.compile(r"\btry\s*\{").finditer(code, max(at - _LONGEST_TRY, 0), at)
            ends = {self._source.closing(each.end() - 1): each.start() for each in tries}
            start = ends.get(code.rfind("}", 0, at) + 1, -1)
        fails = self._assertion.search(body) or _FAILS_AFTER_ALL.search(body)
        return start >= 0 and not fails and bool(self._assertion.search(code, start, at))

    def _mute(self, match: re.Match[str], owner: str = "") -> Mute:
        text = " ".join(match[0].strip("@({, ").split())
        verb = re.findall(r"\w+", text.lower())[-1]
        if match.lastgroup == "handler":
            effect: Tokens = ("swallow",)
        elif text.startswith("class "):
            effect = ("no base",)
        else:
            verb = "skip" if re.fullmatch(r"x(?!fail)\w+|skip(?:test|f|now)?", verb) else verb
            effect = (verb, *self._condition(match.end() - 1)) if match[0].endswith("(") else (verb,)
        closing = "]" if text.startswith("#") else ")" if text.count("(") > text.count(")") else ""
        return Mute(effect, text + closing, self._source.line_at(match.start()), owner)

    def _condition(self, opening: int) -> Tokens:
        """The arguments, less the reason, which is named or else a string that follows the condition."""
        kept: list[str] = []
        for span in self._source.items(opening):
            tokens = self._source.tokens(*span)
            if tokens and tokens[0] != "reason" and not (kept and tokens[0].startswith('"')):
                kept += tokens
        return shape(tuple(kept))

    def _reach_of(self, offset: int) -> Block | None:
        """The block whose tests a mute at this offset silences; None for the whole file."""
        block = next((each for each in reversed(self._blocks) if each.start <= offset < each.end), None)
        if block and block.role == "helper":
            parent = block.parent
            runs_always = re.fullmatch(self._dialect.set_up, block.name) or (parent and parent.role == "test")
            if runs_always or re.search(r"autouse\s*=\s*True", self._code[block.start : block.head]):
                return parent
        return block

    def _early_returns(self, block: Block, last_assertion: int) -> Iterator[Mute]:
        """Bare returns that come before the test has asserted anything, or that cut it short for good."""
        code = self._code
        if code.find("return", block.body, last_assertion) < 0:
            return
        first = self._assertion.search(code, block.body, block.end)
        assert first is not None
        before = _EXIT_FROM_BODY.finditer(code, block.body, first.start())
        returns = [each for each in before if not _INNER_FUNCTION.search(code[block.body : each.start()])]
        for each in (*returns, *_DEAD_END.finditer(code, first.end(), last_assertion + 1)):
            yield Mute(("return",), "return", self._source.line_at(each.start()), block.name)
