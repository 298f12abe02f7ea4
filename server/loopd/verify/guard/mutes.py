"""What keeps a test from running or from failing: skips, swallowed failures, early returns and focuses."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from loopd.verify.guard.languages import GO, PYTHON
from loopd.verify.guard.outline import Block, innermost
from loopd.verify.guard.source import Source
from loopd.verify.guard.tokens import Tokens, shape

_EXIT_FROM_BODY = re.compile(
    r"\b(?:return|continue)\b(?=[ \t]*(?:None|[Tt]rue|0|Ok\(\(\)\))?[ \t]*(?:[;}\n]|$|if\b|unless\b))"
)
_DEAD_END = re.compile(r"(?m)^([ \t]+)return;?[ \t]*\n(?:[ \t]*\n)*\1\w")
_INNER_FUNCTION = re.compile(r"\b(?:def|fn|fun)\b|=>|\) ->|\bfunc(?:tion)?\b(?! ?\(t \*)")
_FAILS_AFTER_ALL = re.compile(r"\b(?:raise|throw|reject|fail)\b|\bdone\(\w|\bexit\((?!0?\))|\bexitCode\b")
_CUTS_A_TABLE = (
    r"(?:(?<=\])|(?<=(?i:cases|tests)))(?:\[(?:\d*:-?\d+|\d+:)\](?=\s*(?::\n|\{|\)\n))"
    r"|\.(?:slice|filter)(?=\([^\n]*\)(?:\)\(|\.forEach|\) \{)))"
)
PLAIN_CLASS = r"\bclass \w+(?:\((?:object)?\))?(?=:)"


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
        self._dialect = source.language.dialect
        self._assertion = re.compile(self._dialect.assertion)
        self._mutes: dict[Block | None, list[Mute]] = {None: self._build_constraints()}
        marks = [rf"\bmark\.{name}\b" for name in sorted(deselected)] if source.language is PYTHON else []
        marks += [PLAIN_CLASS] if only_unittest and source.language is PYTHON else []
        handlers = f"(?P<handler>{self._dialect.handler})"
        for match in re.finditer(
            "|".join([*self._dialect.mutes, *marks, _CUTS_A_TABLE, handlers]), self._code
        ):
            if self._counts(match):
                owner = self._reach_of(match.start())
                self._mutes.setdefault(owner, []).append(self._mute(match, owner.name if owner else ""))
        self._of_helpers = {
            b.name: mutes for b, mutes in self._mutes.items() if b and b.role in ("helper", "constant")
        }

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
            if block.name == "TestMain" and not re.search(
                r"\.Run\(|\(m\b", self._code[block.body : block.end]
            ):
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

    def _counts(self, match: re.Match[str]) -> bool:
        if match["handler"]:
            return self._swallows_an_assertion(match)
        if match[0].startswith(".catch"):
            statement = self._code[self._code.rfind(";", 0, match.start()) + 1 : match.start()]
            return bool(self._assertion.search(statement.rpartition("await ")[2]))
        if match[0] == "go func":
            block = innermost(self._blocks, match.start())
            rest = self._code[match.end() : block.end if block else None]
            is_awaited = re.search(r"<-|Wait|Done|Sleep|Eventually|Close|close|\brange\b", rest)
            inside, _, after = rest.partition("}()")
            is_last = not is_awaited and not re.search(r"\w", after)
            return is_last and bool(self._assertion.search(inside))
        if match[0] == "setTimeout":
            callback = self._code[match.end() : self._source.closing(match.end())]
            ends_the_test = re.search(r"\b(?:done|resolve|end|next|cb)\b", callback) or "Timers" in self._code
            return bool(self._assertion.search(callback)) and not ends_the_test
        if match[0].startswith("#[cfg("):
            return any(
                b.role in ("test", "group") and b.start <= match.start() < b.head for b in self._blocks
            )
        if match[0].startswith("#") and match[0].endswith(("0", "false")):  # It reaches to its `#endif`.
            return bool(self._assertion.search(self._code[match.end() :].partition("#e")[0]))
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
        code, nodes = self._code, self._source.around(handler.start(), self._source.language.kinds.handlers)
        if not nodes:
            return False
        body = code[handler.end() : nodes[0].end]
        if nodes[0].kind == "with_statement":
            return bool(re.search(r"\bassert", body))
        fails = self._assertion.search(body) or _FAILS_AFTER_ALL.search(body)
        tried = code[nodes[0].parent().start : nodes[0].start]
        wraps_a_test = re.search(r"\b(?:test\w*|fn|func)\((?:\*args.*|\.\.\.args|self)?\)", tried)
        keeps_the_error = re.search(r"=|\breturn \w", body)
        return not fails and bool(self._assertion.search(tried) or (wraps_a_test and not keeps_the_error))

    def _mute(self, match: re.Match[str], owner: str = "") -> Mute:
        text = " ".join(self._source.uncommented[slice(*match.span())].strip("@({, ").split())
        verb = re.findall(r"\w+", match[0].lower())[-1]
        if match.lastgroup == "handler":
            effect: Tokens = ("swallow",)
        elif text.startswith("class "):
            effect = ("no base",)
        else:
            verb = "skip" if re.fullmatch(r"x(?!fail)\w+|skip(?:test|f|now)?|disabled", verb) else verb
            effect = (verb, *self._condition(match.end() - 1)) if match[0].endswith("(") else (verb,)
        text = "expect(…) without await" if text == "expect" else text
        closing = "]" if text.startswith(("#[", "#![")) else ")" if text.count("(") > text.count(")") else ""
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
        block = innermost(self._blocks, offset)
        if (
            block
            and block.role in ("helper", "constant")
            and re.search(self._dialect.set_up, self._code[block.start : block.body])
        ):
            return block.parent
        return block

    def _early_returns(self, block: Block, last_assertion: int) -> Iterator[Mute]:
        """Bare returns that come before the test has asserted anything, or that cut it short for good."""
        code = self._code
        if not _EXIT_FROM_BODY.search(code, block.body, last_assertion):
            return
        first = self._assertion.search(code, block.body, block.end)
        if first is None or first.start() > last_assertion:
            first = re.compile("").match(code, last_assertion)
        assert first is not None
        before = _EXIT_FROM_BODY.finditer(code, block.body, first.start())
        returns = [each for each in before if not _INNER_FUNCTION.search(code[block.body : each.start()])]
        for each in (*returns, *_DEAD_END.finditer(code, first.end(), last_assertion + 1)):
            word = "continue" if each[0] == "continue" else "return"
            yield Mute((word,), word, self._source.line_at(each.start()), block.name)
