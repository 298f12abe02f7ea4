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
_MOST_SEPARATE_BRANCHES = 4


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
        return not sieves or any(sieve.search(raw) for sieve in sieves)

    @cached_property
    def _sieves(self) -> list[Any]:
        return self._make_sieves("{}")

    @cached_property
    def _sieves_for_escapes(self) -> list[Any]:
        return self._make_sieves(f"(?:{{}}(?:{ESCAPES.pattern})*)")

    def _make_sieves(self, character: str) -> list[Any]:
        """The pattern without its assertions, and with each of its characters put into a template."""

        def loosened(token: str) -> str:
            if token in _ASSERTIONS:
                return "(?:)"
            return token if _OPERATOR.match(token) else character.replace("{}", token, 1)

        try:
            return [self._compile(list(map(loosened, branch))) for branch in self._branches()]
        except re2.error:  # it grew too large
            return []

    def _branches(self) -> list[list[str]]:
        """RE2 races to a literal start, but walks through a choice of them: `A|B` is quicker as two."""
        branches: list[list[str]] = [[]]
        for token in self._tokens:
            if token == "|":
                branches.append([])
            elif branches[-1] or token not in _ASSERTIONS:
                branches[-1].append(token)
        separable = (
            self._options.case_sensitive
            and len(branches) <= _MOST_SEPARATE_BRANCHES
            and not any(token.startswith("(") for token in self._tokens)
            and all(len(branch) > 1 and "".join(branch[:2]).isalnum() for branch in branches)
        )
        return branches if separable else [self._tokens]

    def _compile(self, tokens: list[str]) -> Any:
        return re2.compile("".join(tokens).encode(), self._options)


def _tokens(source: str) -> Iterator[str]:
    for token in _TOKEN.finditer(source):
        if token["quoted"] is None:
            yield _TEXT_ANCHORS.get(token[0], token[0])
        else:
            yield from map(re2.escape, token["quoted"])
