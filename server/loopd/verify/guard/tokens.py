"""Code as a run of tokens, which is the same however the code is formatted."""

import re
from collections.abc import Iterable

Tokens = tuple[str, ...]
"""A string is one token: a double quote, then its content, whichever way it was quoted."""

CONSTANTS = {"true", "false", "null", "undefined"}
_SPELLINGS = {"True": "true", "False": "false", "TRUE": "true", "FALSE": "false"} | dict.fromkeys(
    ("None", "nil", "NULL", "nullptr"), "null"
)
_OPERATOR_WORDS = {"not", "or", "and", "in", "is"}
_QUOTES = re.compile(r"""\A(?:[A-Za-z@$]{0,3}#*(?=["'`])|:)?(?:"{3}|'{3}|["'`])?|(?:"{3}|'{3}|["'`])#*\Z""")
_NUMBER = re.compile(r"(-?(?:0x[\da-f]+|[\d.]+(?:e[-+]?\d+)?))(?:[uif]\d+|[ui]size|[ulfdmn]*)")


def string_token(text: str) -> str:
    content = re.sub(r"\n[ \t]+", "\n", _QUOTES.sub("", text))
    return '"' + content.replace("\\n", "\n").replace("\\", "")


def word_token(text: str) -> str:
    """Every spelling of a number, and of true, false and null, gives one token."""
    if text in _SPELLINGS:
        return _SPELLINGS[text]
    if (
        text.isidentifier()
        or len(text) > 40
        or not (match := _NUMBER.fullmatch(text.replace("_", "").lower()))
    ):
        return text
    try:
        value = int(match[1], 0) if re.fullmatch(r"-?(?:0x\w+|[1-9]\d*)", match[1]) else float(match[1])
    except ValueError:
        return text
    return str(value).removesuffix(".0")


def number(token: str) -> float | None:
    try:
        return float(token) if is_literal(token) else None
    except ValueError:
        return None


def is_literal(token: str) -> bool:
    return token[:1] == '"' or token.lstrip("-")[:1].isdigit()


def is_value(token: str) -> bool:
    return is_literal(token) or token in CONSTANTS


def is_name(token: str) -> bool:
    return token.isidentifier() and token not in CONSTANTS and token not in _OPERATOR_WORDS


def literals(tokens: Iterable[str]) -> set[str]:
    return set(filter(is_literal, tokens))


def values(tokens: Iterable[str]) -> Tokens:
    return tuple(filter(is_value, tokens))


def names(tokens: Iterable[str]) -> set[str]:
    return set(filter(is_name, tokens))


def shape(tokens: Tokens) -> Tokens:
    """What is left of code when everything in it is renamed."""
    return tuple("_" if is_name(token) else token for token in tokens)


def words_of(name: str) -> list[str]:
    """`assertNotEqual`, `assert_not_equal` and `ASSERT_NOT_EQUAL` all give the same three."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def bare_values(tokens: Iterable[str]) -> frozenset[str]:
    """A program may print the number that a test expects as text."""
    return frozenset(token.removeprefix('"').strip() for token in tokens if is_value(token))
