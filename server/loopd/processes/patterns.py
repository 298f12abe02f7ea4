"""A user's pattern for lines, on RE2, whose time is linear in the text."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import re2

from loopd.domain.errors import Refusal
from loopd.domain.text import ESCAPES, one_line

_TOKEN = re.compile(
    r"""
      \\Q (?P<quoted> .*? ) (?: \\E | \Z )
    | \[ \^? \]? (?: \[: \^? \w+ :\] | \\. | [^\]] )* \]
    | \\ (?: [pPx] \{ [^}]* \} | [pP] . | x .. | [0-7]{1,3} | . )
    | \( \? (?: P? < [^>]* > | [-\w]* [:)] )
    | \{ [0-9]+ (?: , [0-9]* )? \}
    | .
    """,
    re.VERBOSE | re.DOTALL,
)
_OPERATOR = re.compile(r"[(|)*+?]|\{[0-9]")
_ASSERTIONS = frozenset({"^", "$", r"\b", r"\B"})
_TEXT_ANCHORS = {r"\A": "^", r"\z": "$"}
_LITERAL = re.compile(r"[^\\.\[^$(|)*+?{]|\\[^\w]")
_QUANTIFIER = re.compile(r"[*+?]|\{[0-9]")
_MOST_WORDS = 4
_SHORTEST_WORD = 3
_RAREST_FIRST = "vkwybfgpmucdhlrsnioate9876543210-/:. "


class Pattern:
    def __init__(self, source: str, ignore_case: bool = False) -> None:
        self._options = options = re2.Options()
        options.log_errors = False
        options.never_nl = options.never_capture = True
        options.case_sensitive = not ignore_case
        self._tokens = list(_tokens(source))
        try:
            re2.compile(source.encode(), options)  # so that an error quotes only the user's own text
            self.search = self._compile(["(?m)", *self._tokens]).search
        except re2.error as error:
            reason = one_line(error.args[0].decode(errors="replace"))
            raise Refusal(
                "invalid_pattern",
                f"The pattern `{one_line(source, 80)}` is not valid: {reason}. "
                "Use RE2 syntax, which has no lookaround or backreferences.",
            ) from None

    def may_occur_in(self, raw: bytes) -> bool:
        """Never wrongly false. It rules most output out without the cost of cleaning it first."""
        sieves = self._sieves_for_escapes if b"\x1b" in raw else self._sieves
        return all(any(choice.search(raw) for choice in sieve) for sieve in sieves)

    @cached_property
    def _sieves(self) -> list[list[Any]]:
        return self._make_sieves("{}")

    @cached_property
    def _sieves_for_escapes(self) -> list[list[Any]]:
        return self._make_sieves(f"(?:{{}}(?:{ESCAPES.pattern})*)")

    def _make_sieves(self, character: str) -> list[list[Any]]:
        """First the words that a match needs, which RE2 races to; then the pattern without its assertions.

        Each character is put into the template.
        """

        def loosened(token: str) -> str:
            if token in _ASSERTIONS:
                return "(?:)"
            return token if _OPERATOR.match(token) else character.replace("{}", token, 1)

        words = _needed_words(self._tokens)
        worthwhile = all(words) and len(words) <= (_MOST_WORDS if self._options.case_sensitive else 1)
        sieves = [words, [self._tokens]] if worthwhile else [[self._tokens]]
        try:
            return [[self._compile(list(map(loosened, choice))) for choice in sieve] for sieve in sieves]
        except re2.error:  # it grew too large
            return []

    def _compile(self, tokens: list[str]) -> Any:
        return re2.compile("".join(tokens).encode(), self._options)


def _tokens(source: str) -> Iterator[str]:
    for token in _TOKEN.finditer(source):
        if token["quoted"] is None:
            yield _TEXT_ANCHORS.get(token[0], token[0])
        else:
            yield from map(re2.escape, token["quoted"])


def _needed_words(tokens: list[str]) -> list[list[str]]:
    """For each outermost alternative, characters that all its matches have in a row; perhaps none."""
    if any(token.startswith("(?") and token.endswith(")") for token in tokens):
        return [[]]  # flags change what the characters mean
    branches: list[list[list[str]]] = [[[]]]
    depth = 0
    for token, following in zip(tokens, [*tokens[1:], ""], strict=False):
        depth += token.startswith("(") - (token == ")")
        if depth == 0 and token == "|":
            branches.append([[]])
        elif depth == 0 and _LITERAL.fullmatch(token) and not _QUANTIFIER.match(following):
            branches[-1][-1].append(token)
        else:
            branches[-1].append([])
    return [_from_rarest(max(runs, key=len)) for runs in branches]


def _from_rarest(word: list[str]) -> list[str]:
    """RE2 stops at each place that has a word's first character."""
    endings = [word[start:] for start in range(min(len(word) - _SHORTEST_WORD + 1, len(_RAREST_FIRST)))]
    return min(endings, key=lambda ending: _RAREST_FIRST.find(ending[0][-1]), default=[])
