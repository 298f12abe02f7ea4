"""Telling code from comments and strings, in files that may not parse."""

import ast
import posixpath
import re
import warnings
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property

_DOUBLE = r'"(?:[^"\\\n]++|\\.)*"'
_SINGLE = r"'(?:[^'\\\n]++|\\.)*'"
_SLASHES = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
# Only what comes before a slash tells a regular expression from a division.
_BEFORE_JS_REGEX = r"(?:(?<=[(,=:!&|?\[])|(?<=[(,=:!&|?\[] )|(?<==> )|(?<=return ))"
_JS_REGEX = _BEFORE_JS_REGEX + r"/(?:[^/\\\n\[]|\\.|\[(?:[^\]\\\n]|\\.){0,80}\]){1,300}/"


@dataclass(frozen=True)
class Language:
    name: str
    suffixes: tuple[str, ...]
    comment: str
    string: str

    @cached_property
    def lexer(self) -> re.Pattern[str]:
        return re.compile(rf"""(?=[#/"'`r])(?<!\\)(?:(?P<comment>{self.comment})|{self.string})""", re.DOTALL)


PYTHON = Language(
    "python",
    (".py", ".pyi"),
    r"#[^\n]*",
    r'"""(?:[^"\\]++|\\.|"(?!""))*"""|' + r"'''(?:[^'\\]++|\\.|'(?!''))*'''|" + f"{_DOUBLE}|{_SINGLE}",
)
JAVASCRIPT = Language(
    "javascript",
    (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte", ".astro"),
    _SLASHES,
    rf"{_DOUBLE}|{_SINGLE}|`(?:[^`\\]++|\\.)*`|{_JS_REGEX}",
)
GO = Language("go", (".go",), _SLASHES, rf"{_DOUBLE}|{_SINGLE}|`[^`]*`")
RUST = Language(
    "rust",
    (".rs",),
    _SLASHES,
    r'r(?P<fence>#*)".*?"(?P=fence)|"(?:[^"\\]++|\\.)*"|' + r"'(?:[^'\\\n]|\\[^\n][^'\n]{0,8})'",
)
C = Language("c", (".c", ".h", ".cc", ".cpp", ".hpp"), _SLASHES, f"{_DOUBLE}|{_SINGLE}")
SHELL = Language("shell", (".sh", ".bash", ".zsh"), r"(?<!\S)#[^\n]*", f"{_DOUBLE}|'[^'\n]*'")

_BY_SUFFIX = {suffix: each for each in (PYTHON, JAVASCRIPT, GO, RUST, C, SHELL) for suffix in each.suffixes}
# Formatters add and drop commas, semicolons and parentheses, so those aren't tokens.
_TOKEN = re.compile(r'"_*"|\w+|[^\s,;()\\]')
_COMMA_OR_BRACKET = re.compile(r"[,(\[{]")
# Type statements and parameters, `except A, B:`, t-strings, and an f-string that holds its own quote.
_NEWER_PYTHON = re.compile(
    r'(?m)^[ \t]*+(?:type \w+ ?[=\[]|(?:async def|def|class) \w+\[|except [\w.]+,)|\bt"|\bf"_*+"[\w"]'
)
_KEPT_IN_SHAPE = {"True", "False", "true", "false", "None", "null", "nil", "not", "or", "and"}

Tokens = tuple[str, ...]


def language_of(path: str) -> Language | None:
    return _BY_SUFFIX.get(posixpath.splitext(path)[1])


def is_literal(token: str) -> bool:
    return token[0] == '"' or token[0].isdigit()


def literals(tokens: Tokens) -> set[str]:
    return set(filter(is_literal, tokens))


def is_name(token: str) -> bool:
    return token.isidentifier() and token not in _KEPT_IN_SHAPE


def shape(tokens: Tokens) -> Tokens:
    """What is left of code when everything in it is renamed."""
    return tuple("_" if is_name(token) else token for token in tokens)


def parse_python(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


class Source:
    """`code` is as long as `text`, with comments blanked and each string turned into `"___"`."""

    def __init__(self, text: str, language: Language) -> None:
        self.text = text
        self.language = language
        self.comments: list[tuple[int, str]] = []
        self.code = language.lexer.sub(self._mask, text)

    def _mask(self, match: re.Match[str]) -> str:
        if match["comment"] is None:
            return f'"{"_" * (len(match[0]) - 2)}"'
        self.comments.append((match.start(), match[0]))
        return " " * len(match[0])

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def line_at(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset)

    def line_code(self, line: int) -> str:
        start = self._line_starts[line - 1]
        return self.code[start : start + 1000].partition("\n")[0]

    def line_tokens(self, first: int, last: int) -> Tokens:
        starts = self._line_starts
        if first > len(starts):
            return ()
        start = starts[max(first, 1) - 1]
        end = starts[last] if last < len(starts) else len(self.text)
        return self.tokens(start, min(end, start + 1000))

    def located_tokens(self, start: int, end: int) -> list[tuple[str, int]]:
        """A string is one token: a double quote, then its content, whichever way it was quoted."""
        return [
            ('"' + self._content(match) if match[0][0] == '"' else match[0], match.start())
            for match in _TOKEN.finditer(self.code, start, end)
        ]

    def _content(self, match: re.Match[str]) -> str:
        return self.text[match.start() : match.end()].strip("\"'`").replace("\\", "")

    def tokens(self, start: int, end: int) -> Tokens:
        return tuple(token for token, _ in self.located_tokens(start, end))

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

    def closing(self, opening: int) -> int:
        """The offset just after the bracket that closes the one at `opening`."""
        return self._brackets[0].get(opening, len(self.code))

    def items(self, opening: int) -> list[tuple[int, int]]:
        """Where each argument or element in the bracket at `opening` starts and ends."""
        spans: list[tuple[int, int]] = []
        start = position = opening + 1
        end = self.closing(opening) - 1
        while mark := _COMMA_OR_BRACKET.search(self.code, position, end):
            if mark[0] == ",":
                spans.append((start, mark.start()))
                start = position = mark.end()
            else:
                position = self.closing(mark.start())
        return [*spans, (start, end)] if self.code[start:end].strip() else spans

    def parses(self) -> bool:
        """As far as can be told. The project may use a newer Python than the one that runs Loopd."""
        if self.language is not PYTHON:
            return self._brackets[1]
        return parse_python(self.text) is not None or (
            self._brackets[1] and bool(_NEWER_PYTHON.search(self.code))
        )
