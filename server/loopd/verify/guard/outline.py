"""The tests, groups, helpers and constants in a file, by where they start and end."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from loopd.verify.guard.languages import RUST
from loopd.verify.guard.source import Node, Source

Role = Literal["test", "group", "helper", "constant"]
_DEEPEST = 12
"""Unclosed brackets nest every block in the one before, which would cost quadratic time."""
_NAME = re.compile(r"(?:operator\s*)?[=!]=|[^\W\d]\w*(?=[?!]?\s*(?:\(|$))|`[^`]+`")
_ASSIGNS = re.compile(r"(?<![=!<>])[:+]?=(?![=>~])\s*")
_DECLARATORS = {"const", "let", "var", "val", "mut", "static", "pub", "private", "self", "this", "_"}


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

    def holds(self, offset: int) -> bool:
        return self.start <= offset < self.end


class Assignment(NamedTuple):
    names: list[str]
    start: int
    value: int
    end: int


@lru_cache(maxsize=4)
def outline(source: Source) -> list[Block]:
    """In the order of the file, so that a block comes after those that hold it."""
    found = [*_classes(source), *_declared_by_macros(source), *_declared_by_calls(source)]
    taken = {block.end for block in found if block.role == "test"}
    found += [block for block in (*functions(source), *_constants(source)) if block.end not in taken]
    blocks: list[Block] = []
    enclosing: list[Block] = []
    for block in sorted(found, key=lambda block: (block.start, -block.end)):
        enclosing = [each for each in enclosing if each.end > block.start]
        parent = enclosing[-1] if enclosing else None
        is_local = parent and parent.role != "group"
        is_subtest = block.role in ("test", "group") and source.language.dialect.test_call
        if len(enclosing) < _DEEPEST and (not is_local or is_subtest):
            block.parent = parent
            blocks.append(block)
            enclosing.append(block)
    return blocks


def innermost(blocks: list[Block], offset: int) -> Block | None:
    """The blocks are in the order of the file."""
    earlier = reversed(range(bisect_right(blocks, offset, key=lambda block: block.start)))
    return next((blocks[index] for index in earlier if blocks[index].holds(offset)), None)


def inline_tests(source: Source, blocks: list[Block]) -> list[Block]:
    """The parts of a Rust file that are built only for its tests."""
    marked = (b for b in blocks if b.role == "test" or "cfg(test)" in source.code[b.start : b.head])
    return list(marked) if source.language is RUST else []


def assignments(source: Source) -> Iterator[Assignment]:
    for node in source.nodes(source.language.kinds.assignments):
        if sign := _ASSIGNS.search(source.code, node.start, node.end):
            target = re.sub(r":\s[^,{}]*$|\[\d*\]", "", source.code[node.start : sign.start()])
            found = [name for name in re.findall(r"\w+", target) if name not in _DECLARATORS]
            if found and not re.search(r"(?<!self)(?<!this)(?:\.|->)|\w\[", target):
                end = node.end - source.code.endswith(";", 0, node.end)
                values = source.items_between(sign.end(), end) if "," in target else []
                if len(values) == len(found) > 1:
                    yield from (
                        Assignment([name], node.start, *span)
                        for name, span in zip(found, values, strict=True)
                    )
                else:
                    yield Assignment(found if "," in target else found[:1], node.start, sign.end(), end)


def _constants(source: Source) -> Iterator[Block]:
    lambdas = {node.start for node in source.nodes(source.language.kinds.lambdas)}
    for each in assignments(source):
        if each.value not in lambdas:
            yield Block("constant", each.names[0], each.start, each.start, each.value, each.end)


@lru_cache(maxsize=4)
def functions(source: Source) -> list[Block]:
    """Also those that are local, and lambdas that are given a name."""
    return sorted(_functions(source), key=lambda block: block.start)


def _functions(source: Source) -> Iterator[Block]:
    language, code = source.language, source.code
    comments = {offset + len(text): text for offset, text in source.comments if text.startswith("/**")}
    for node in source.nodes(language.kinds.functions):
        block = _definition(source, node)
        documented = comments.get(
            len(source.text[max(node.start - 80, 0) : node.start].rstrip()) + max(node.start - 80, 0), ""
        )
        if re.search(
            language.dialect.test,
            code[block.start : block.body] + " ".join(re.findall(r"@test\b", documented)),
        ):
            block.role = "test"
        yield block
    for node in source.nodes(language.kinds.lambdas):
        before = code[max(node.start - 80, 0) : node.start]
        if named := re.search(r"(\w+)\s*(?::[^=\n]*)?=\s*\Z", before):
            start, body = node.start - len(before) + named.start(), node.field("body") or node
            yield Block("helper", named[1], start, start, body.start, node.end)


def _definition(source: Source, node: Node) -> Block:
    code, children = source.code, node.children()
    body = node.field("body") or next(
        (each for each in children[-1:] if re.search("body|clause", each.kind)), None
    )
    inner = node.field("name", "declarator", "operator") or next(
        (each for each in children if each.kind.endswith("identifier")), node
    )
    name = _NAME.search(code[inner.start : inner.end])
    start, first = node.start, node.parsed
    if node.parent().kind == "decorated_definition":
        start = node.parent().start
    while (previous := first.prev()) and previous.kind() in ("attribute_item", "line_comment"):
        first = previous
        start = Node.of(first).start if first.kind() == "attribute_item" else start
    head = inner.start if code[node.start] in "@[#" else node.start
    return Block(
        "helper", name[0].strip("`") if name else "", start, head, body.start if body else node.end, node.end
    )


def _classes(source: Source) -> Iterator[Block]:
    code, suite = source.code, source.language.dialect.suite
    bases = set(re.findall(r"\w+", " ".join(re.findall(r"\bclass \w+\(([^()]*)", code)))) if suite else ()
    for node in source.nodes(source.language.kinds.groups):
        block = _definition(source, node)
        if block.name in bases or re.search(suite, code[block.head : block.body]):
            block.role = "group"
        yield block


def _declared_by_macros(source: Source) -> Iterator[Block]:
    code = source.code
    for match in re.finditer(source.language.dialect.test_macro, code):
        start, end = match.end() - len(match[0].lstrip()), source.closing(match.end() - 1)
        arguments = source.items(match.end() - 1)
        if following := re.compile(r"\s*\{").match(code, end):
            title = ".".join(token.lstrip('"') for token in source.tokens(match.end(), end))
            yield Block(
                "test", title.replace("DISABLED_", ""), start, start, end, source.closing(following.end() - 1)
            )
        elif "!" in match[0]:
            yield Block("test", code[slice(*arguments[0])].strip(), start, start, arguments[0][1], end)


def _declared_by_calls(source: Source) -> Iterator[Block]:
    """A chain such as `it.each(rows)(title, body)` is several calls with one start."""
    pattern = source.language.dialect.test_call
    chains: dict[int, list[Node]] = {}
    for call in source.calls(pattern) if pattern else ():
        chains.setdefault(call.start, []).append(call)
    for start, calls in chains.items():
        spelled = re.compile(r"[\w.\s]*").match(source.code, start)
        assert spelled is not None
        callee, end = spelled[0], calls[0].end
        call, callback = next(
            ((each, found) for each in calls if (found := _callback(source, each))), (calls[0], None)
        )
        arguments = call.field("arguments")
        opening = arguments.start if arguments else start + len(callee)
        head = opening if source.code[opening - 1] in ')"' else start
        title = source.tokens(opening, min(end, opening + 400))[:1]
        body = (callback.field("body") or callback).start if callback else end
        if re.search(r"(?i)before|after|setup", callee.split()[0] if callee.strip() else ""):
            yield Block("helper", "beforeEach", start, start, body, end)
        elif (
            title
            and (callback or (title[0][0] == '"' and len(calls) < 3))
            and not re.search(r"\.(?:step|extend|use)", callee)
        ):
            role: Role = (
                "group" if re.match(r"(?i)[\w.]*(?:describe|context|suite|feature)", callee) else "test"
            )
            yield Block(role, title[0].lstrip('"'), start, head, body, end)


def _callback(source: Source, call: Node) -> Node | None:
    """The lambda among its arguments, or after them."""
    kinds, level = source.language.kinds.lambdas.split(), call.children()[1:]
    for _ in range(3):
        if found := next((each for each in level if each.kind in kinds), None):
            return found
        wrappers = (each for each in level if re.search("argument|suffix|annotated", each.kind))
        level = [child for each in wrappers for child in each.children()]
    return None
