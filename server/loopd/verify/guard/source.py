"""A parsed file. The parser tells code from comments and strings, and finds where each construct ends."""

import ast
import re
import warnings
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import astuple
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

from loopd.verify.guard.languages import PYTHON, Language, language_of
from loopd.verify.guard.tokens import Tokens, string_token, word_token

if TYPE_CHECKING:
    from ast_grep_py import SgNode

TOKEN = (
    r'"_*"|(?:(?<![\w)\]])(?<![\w)\]] )-|(?<=return )-)?'
    r"(?:\d\w*(?:\.\d\w*)?|(?<![\w.)\]])\.\d\w*)(?:(?<=[eE])[-+]\d+)?"
    r"|\w+|[=!]==?|[<>:]=|&&|\|\||[=-]>|::|=~"
)
# Formatters add and drop commas, semicolons and parentheses, so those aren't tokens.
_TOKEN = re.compile(rf"{TOKEN}|[^\s,;()\\]")
_COMMA_OR_BRACKET = re.compile(r"[,(\[{]")
_EMBEDDED = re.compile(r"(?s)(?:<script\b[^>]*>|\A---\n)(.*?)(?:</script>|\n---|\Z)")


class Node(NamedTuple):
    start: int
    end: int
    parsed: "SgNode"

    @classmethod
    def of(cls, parsed: "SgNode") -> "Node":
        place = parsed.range()
        return cls(place.start.index, place.end.index, parsed)

    @property
    def kind(self) -> str:
        return self.parsed.kind()

    def field(self, *names: str) -> "Node | None":
        """The first of these that it has."""
        return next((Node.of(found) for name in names if (found := self.parsed.field(name))), None)

    def children(self) -> list["Node"]:
        return [Node.of(each) for each in self.parsed.named_children() if "comment" not in each.kind()]

    def parent(self) -> "Node":
        return Node.of(self.parsed.parent() or self.parsed)

    def holds(self, offset: int) -> bool:
        return self.start <= offset < self.end


def parse_python(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


@cache
def _wanted_kinds(language: Language, grammar: str) -> list[str]:
    kinds = set(" ".join(astuple(language.kinds)).split()) - set(language.kinds.calls.split())
    return sorted({"ERROR", *kinds} - ({"jsx_text"} if grammar == "typescript" else set()))


def _scripts_only(text: str) -> str:
    """A component of Vue, Svelte or Astro, with all but its scripts blanked."""
    kept = list(re.sub(r"[^\n]", " ", text))
    for match in _EMBEDDED.finditer(text):
        kept[slice(*match.span(1))] = match[1]
    return "".join(kept)


class Source:
    """`code` is as long as `text`, with comments blanked and each string turned into `"___"`."""

    def __init__(self, text: str, language: Language, path: str = "") -> None:
        from ast_grep_py import SgRoot  # It is large, and an idle server has no use for it.

        self.text = _scripts_only(text) if path.endswith((".vue", ".svelte", ".astro")) else text
        self.language = language
        grammar = language.grammars.get(f".{path.rpartition('.')[2]}", next(iter(language.grammars.values())))
        self._root = SgRoot(self.text, grammar).root()
        self._nodes: dict[str, list[Node]] = {}
        for found in self._root.find_all(any=[{"kind": kind} for kind in _wanted_kinds(language, grammar)]):
            if found.is_named():
                self._nodes.setdefault(found.kind(), []).append(Node.of(found))
        self._ordered: dict[str, list[Node]] = {}
        self.comments: list[tuple[int, str]] = []
        self.code, self.uncommented = self._masked()

    @classmethod
    def at(cls, path: str, text: str) -> "Source":
        """For a path whose suffix names a language."""
        language = language_of(path)
        assert language is not None
        return cls(text, language, path)

    def _masked(self) -> tuple[str, str]:
        text, kinds, position = self.text, self.language.kinds, 0
        code: list[str] = []
        uncommented: list[str] = []
        for node in self.nodes(f"{kinds.comments} {kinds.strings}"):
            piece, between = text[node.start : node.end], text[position : node.start]
            if "comment" in node.kind and (node.start >= position or text[node.start - 1] == "{"):
                self.comments.append((node.start, piece.rstrip("\n")))
            if node.start < position or len(piece) < 2:
                continue
            blank = re.sub(r"[^\n]", " ", piece) if "comment" in node.kind else None
            code += between, blank or f'"{"_" * (len(piece) - 2)}"'
            uncommented += between, blank or piece
            position = node.end
        return "".join(code) + text[position:], "".join(uncommented) + text[position:]

    def nodes(self, kinds: str) -> list[Node]:
        """Of kinds that the language names, outermost first."""
        if kinds not in self._ordered:
            found = (node for kind in kinds.split() for node in self._nodes.get(kind, ()))
            self._ordered[kinds] = sorted(found, key=lambda node: (node.start, -node.end))
        return self._ordered[kinds]

    def around(self, offset: int, kinds: str, within: int = 0) -> list[Node]:
        """The nodes that hold the offset and start at or after `within`, innermost first."""
        nodes = self.nodes(kinds)
        first, last = (bisect_right(nodes, at, key=lambda node: node.start) for at in (within - 1, offset))
        return [node for node in reversed(nodes[first:last]) if offset < node.end]

    def calls(self, start: str) -> list[Node]:
        """Those whose text starts with the pattern."""
        kinds = self.language.kinds.calls.split()
        found = self._root.find_all(any=[{"kind": kind} for kind in kinds], regex=f"^(?:{start})")
        return list(map(Node.of, found))

    def search(self, pattern: str) -> Iterator[re.Match[str]]:
        """Matches that start in code, and may go on into strings."""
        found = re.finditer(pattern, self.uncommented)
        return (match for match in found if not self.around(match.start(), self.language.kinds.strings))

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def line_at(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset)

    def line_span(self, first: int, last: int) -> tuple[int, int]:
        starts, size = self._line_starts, len(self.text)
        start = starts[max(first, 1) - 1] if first <= len(starts) else size
        return start, starts[last] - 1 if last < len(starts) else size

    def lines_of(self, start: int, end: int) -> str:
        """The whole lines that the span touches."""
        return self.text[slice(*self.line_span(self.line_at(start), self.line_at(max(start, end - 1))))]

    def line_code(self, line: int) -> str:
        start, end = self.line_span(line, line)
        return self.code[start : min(end, start + 1000)]

    def line_tokens(self, first: int, last: int) -> Tokens:
        start, end = self.line_span(first, last)
        return self.tokens(start, min(end, start + 1000))

    def token(self, match: re.Match[str]) -> str:
        """For a match in `code`."""
        return string_token(self.text[slice(*match.span())]) if match[0][0] == '"' else word_token(match[0])

    def located_tokens(self, start: int, end: int) -> list[tuple[str, int]]:
        return [(self.token(match), match.start()) for match in _TOKEN.finditer(self.code, start, end)]

    def tokens(self, start: int, end: int) -> Tokens:
        return tuple(map(self.token, _TOKEN.finditer(self.code, start, end)))

    @cached_property
    def _brackets(self) -> tuple[dict[int, int], bool]:
        ends, opened, balanced = {}, [], True
        for match in re.finditer(r"[()\[\]{}]", self.code):
            if match[0] in "([{":
                opened.append(match.start())
            elif opened:
                ends[opened.pop()] = match.end()
            else:
                balanced = False
        return ends, balanced and not opened

    @cached_property
    def openings(self) -> dict[int, int]:
        """By the offset just after each closing bracket."""
        return {end: start for start, end in self._brackets[0].items()}

    def closing(self, opening: int) -> int:
        """The offset just after the bracket that closes the one at `opening`."""
        return self._brackets[0].get(opening, len(self.code))

    def items(self, opening: int) -> list[tuple[int, int]]:
        """Where each argument or element in the bracket at `opening` starts and ends."""
        return self.items_between(opening + 1, self.closing(opening) - 1)

    def items_between(self, start: int, end: int) -> list[tuple[int, int]]:
        spans, position = [], start
        while mark := _COMMA_OR_BRACKET.search(self.code, position, end):
            if mark[0] == ",":
                spans.append((start, mark.start()))
                start = position = mark.end()
            else:
                position = self.closing(mark.start())
        return [*spans, (start, end)] if self.code[start:end].strip() else spans

    def unparsed(self) -> list[tuple[int, int]]:
        """The spans that the parser could make nothing of. An unclosed bracket spoils the whole file."""
        if not self._brackets[1]:
            return [(0, len(self.text))]
        errors = [] if self.language.has_macros else [*self.nodes("ERROR"), *self._missing()]
        if errors and self.language is PYTHON and parse_python(self.text):
            return []
        return [(node.start, node.end) for node in errors]

    def _missing(self) -> Iterator[Node]:
        """The parser makes up an empty token where one is missing."""
        empty = self._root.find_all(regex="^$")
        return (Node.of(each) for each in empty if not each.is_named() or each.kind() == "string_end")
