"""The tests, groups and helpers in a file, by where they start and end."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from loopd.verify.guard.source import GO, JAVASCRIPT, PYTHON, RUST, Source

Role = Literal["test", "group", "helper"]
_DEEPEST = 12
"""Unclosed brackets nest every block in the one before, which would cost quadratic time."""


@dataclass(eq=False)
class Block:
    role: Role
    name: str
    start: int
    """Where its decorators or attributes begin."""
    head: int
    body: int
    end: int
    parent: "Block | None" = None

    def holders(self) -> list["Block"]:
        """The blocks around it, innermost first."""
        return [self.parent, *self.parent.holders()] if self.parent else []


def outline(source: Source) -> list[Block]:
    """In the order of the file, so that a block comes after those that hold it."""
    reader = {PYTHON: _python, JAVASCRIPT: _javascript, GO: _go, RUST: _rust}.get(source.language)
    blocks: list[Block] = []
    enclosing: list[Block] = []
    for block in sorted(reader(source), key=lambda block: block.start) if reader else ():
        enclosing = [each for each in enclosing if each.end > block.start]
        if len(enclosing) < _DEEPEST:
            block.parent = enclosing[-1] if enclosing else None
            blocks.append(block)
            enclosing.append(block)
    return blocks


_PYTHON_LINE = re.compile(
    r"(?m)^([ \t]*+)(?:(?:async\s+)?(def|class)\s+(\w+)"
    r"|(\w+)(?=\s*(?::[^=\n]*)?\+?=|\.(?:append|extend))|([^\s)\]}]))"
)


def _python(source: Source) -> Iterator[Block]:
    code = source.code
    enclosing: list[tuple[int, Block]] = []
    bases = set(re.findall(r"\w+", " ".join(re.findall(r"\bclass \w+\(([^()]*)", code))))
    decorated: tuple[int, int] | None = None
    for match in _PYTHON_LINE.finditer(code):
        indent, keyword, head = len(match[1]), match[2], match.end(1)
        if decorated and indent > decorated[0]:
            continue
        while enclosing and enclosing[-1][0] >= indent:
            enclosing.pop()[1].end = match.start()
        if match[5] == "@":
            decorated = decorated or (indent, head)
            continue
        start, decorated = decorated[1] if decorated else head, None
        if any(block.role != "group" for _, block in enclosing) or not (keyword or (match[4] and not indent)):
            continue
        name, body = match[3] or match[4], match.end()
        if code[body : body + 1] == "(":
            body = source.closing(body)
        role: Role = "test" if keyword == "def" and name.startswith("test") else "helper"
        if keyword == "class":
            # A class with a base may be a TestCase, and one named as a base or mixin lends its tests.
            collected = re.match(r"Test|.*(?:Mixin|Base)|Base", name) or re.search(
                "Test|Case|Base", code[match.end() : body]
            )
            role = "group" if collected or name in bases else "helper"
        elif role == "test" and re.search(r"@[\w.]*fixture", code[start:head]):
            role = "helper"
        block = Block(role, name, start, head, code.find(":", body) + 1 if keyword else body, len(code))
        enclosing.append((indent, block))
        yield block


_JS_BLOCK = re.compile(
    r"(?<![\w.$])(?:(?P<call>[xf]?(?:it|test|describe)|x?context|x?specify|suite|Deno\.test"
    r"|t(?:ap)?\.test|before(?:Each|All)?)"
    r"(?P<chain>(?:\s*\.\s*\w+|\[\"_*\"\])*)\s*(?P<table>\"_*\")?\s*\("
    r"|function\s+(?P<function>\w+)\s*\(|(?:const|let)\s+(?P<constant>\w+)\s*=\s*(?:async\s*)?\()"
)
_JS_OPENING = re.compile(r"\s*\(")
_JS_FUNCTION_BODY = re.compile(r"[^{;\n]{0,80}\{|\s*=>[^\n]*")
_JS_CALLBACK = re.compile(r"=>|\bfunction\b[^{]*")


def _javascript(source: Source) -> Iterator[Block]:
    code = source.code
    for match in _JS_BLOCK.finditer(code):
        start, opening = match.start(), match.end() - 1
        end = source.closing(opening)
        if not match["call"]:
            if body := _JS_FUNCTION_BODY.match(code, end):
                last = source.closing(body.end() - 1) if body[0].endswith("{") else body.end()
                yield Block("helper", match["function"] or match["constant"], start, start, end, last)
            continue
        head = start
        if match["chain"] and (second := _JS_OPENING.match(code, end)):
            head = opening = second.end() - 1
            end = source.closing(opening)
        spelled = match["call"] + match["chain"]
        title = source.tokens(opening, min(end, opening + 400))[:1]
        callback = _JS_CALLBACK.search(code, opening, end)
        if re.search(r"before|after", spelled):
            yield Block("helper", "beforeEach", start, start, opening, end)
        elif title and (callback or title[0][0] == '"') and not re.search(r"\.(?:step|extend|use)", spelled):
            role: Role = "group" if re.search("describe|context|suite", spelled) else "test"
            yield Block(role, title[0].lstrip('"'), start, head, callback.end() if callback else end, end)


def _go(source: Source) -> Iterator[Block]:
    for match in re.finditer(r"(?m)^func\s*(?:\([^)]*\)\s*)?(\w+)[^(\n]*\(", source.code):
        body = source.code.find("{", source.closing(match.end() - 1))
        is_test = re.match(r"(?:Test|Fuzz|Example)(?![a-z])", match[1]) and match[1] != "TestMain"
        if body >= 0:
            yield Block(
                "test" if is_test else "helper",
                match[1],
                match.start(),
                match.start(),
                body,
                source.closing(body),
            )


_RUST_ITEM = re.compile(r"#\[|\b(?:pub(?:\([^)]*\))?\s+)?(?:async\s+)?(fn|mod)\s+(\w+)[^{;]{0,2000}+([{;])")
_RUST_TEST = re.compile(r"#\[\s*(?:\w+::)*(?:\w*test|test_case|quickcheck)\b")


def _rust(source: Source) -> Iterator[Block]:
    code = source.code
    start, after = 0, 0
    for match in _RUST_ITEM.finditer(code):
        if not after or code[after : match.start()].strip():
            start = match.start()
        after = 0 if match[1] else source.closing(match.start() + 1)
        if match[1]:
            body = match.end() - 1
            is_test = _RUST_TEST.search(code, start, match.start())
            role: Role = "group" if match[1] == "mod" else "test" if is_test else "helper"
            end = source.closing(body) if match[3] == "{" else match.end()
            yield Block(role, match[2], start, match.start(), body, end)
