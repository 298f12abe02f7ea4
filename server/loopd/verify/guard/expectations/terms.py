"""An expression as tokens in nested brackets.

Assertions are read in this one form for every language, since grammars leave the inside of a macro unparsed.
"""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from loopd.verify.guard.languages import RUST
from loopd.verify.guard.source import TOKEN, Source
from loopd.verify.guard.tokens import Tokens, is_name


class Group(NamedTuple):
    bracket: str
    terms: "Terms"


Term = str | Group
Terms = tuple[Term, ...]

_TYPE_ARGUMENTS = r"(?<=[\w:])<[A-Za-z][\w.,:?\[\]<> *&|]{0,200}>(?=\s*[({:.])"
_NOISE = r"\b(?:self|this)(?:\.|->|::)|\b(?:await|new)\b|[$@&\\;](?!&)|\?(?=\.)"
_PIECE = rf"(?P<types>{_TYPE_ARGUMENTS})|(?P<noise>{_NOISE})|{TOKEN}|\S"
_SYMBOL = r"(?P<symbol>(?<![\w:)\]\"]):[a-z_]\w*[?!]?)|(?P<mark>(?<=\w)[?!](?!=))"
_DEEPEST = 40
_CLOSING = {"(": ")", "[": "]", "{": "}", "<": ">"}


def read_terms(source: Source, start: int, end: int) -> Terms:
    pattern = re.compile(f"{_SYMBOL}|{_PIECE}" if source.language.has_symbols else _PIECE)
    levels: list[tuple[str, list[Term]]] = [("", [])]

    def close() -> None:
        bracket, terms = levels.pop()
        levels[-1][1].append(Group(bracket, tuple(terms)))

    for match in pattern.finditer(source.code, start, end):
        piece, terms = match[0], levels[-1][1]
        if match.lastgroup == "types":
            terms.append(Group("<", tuple(re.findall(r"\w+", piece))))
        elif match.lastgroup == "symbol":
            terms.append(f'"{piece[1:]}')
        elif piece in "([{" and len(levels) < _DEEPEST:
            levels.append((piece, []))
        elif piece in ")]}" and levels[1:]:
            close()
            if source.language is RUST and levels[-1][1][-2:-1] == ["expect"]:  # Its argument is a message.
                levels[-1][1][-2:] = ["unwrap", Group("(", ())]
        elif not match.lastgroup:
            terms.append(
                "."
                if piece == "::" or (piece == "->" and source.code[match.end() :][:1].isalpha())
                else source.token(match)
            )
    while levels[1:]:
        close()
    return tuple(levels[0][1])


def split(terms: Terms, separators: Collection[str] = (",",)) -> list[Terms]:
    parts: list[list[Term]] = [[]]
    for term in terms:
        if isinstance(term, str) and term in separators:
            parts.append([])
        else:
            parts[-1].append(term)
    return [tuple(part) for part in parts if part]


def unwrapped(terms: Terms) -> Terms:
    """Without the parentheses that only surround it."""
    while len(terms) == 1 and is_group(terms[0], "(") and "," not in inside(terms[0]):
        terms = inside(terms[0])
    return terms


def is_group(term: Term, brackets: str = "([{<") -> bool:
    return isinstance(term, Group) and term.bracket in brackets


def inside(term: Term) -> Terms:
    return term.terms if isinstance(term, Group) else ()


def is_word(term: Term) -> bool:
    return isinstance(term, str) and is_name(term)


def flat(terms: Terms) -> Tokens:
    """The entries of a map come in one order, whichever they were written in."""
    tokens: list[str] = []
    for term in terms:
        if isinstance(term, str):
            tokens.append(term)
            continue
        items = split(term.terms)
        is_map = term.bracket != "(" and all(item[1:2] in ((":",), ("=>",), ("=",)) for item in items)
        inner = sorted(map(flat, items)) if is_map else map(flat, items)
        brackets = ((), ()) if term.bracket == "(" else ((term.bracket,), (_CLOSING[term.bracket],))
        tokens += (*brackets[0], *(token for item in inner for token in item), *brackets[1])
    return tuple(tokens)


def calls(terms: Terms) -> Iterator[tuple[str, str]]:
    """The receiver, which may be empty, and the name of each call."""
    for index, term in enumerate(terms):
        if isinstance(term, Group):
            yield from calls(term.terms)
        elif is_name(term) and any(is_group(each, "(<") for each in terms[index + 1 : index + 2]):
            chain = terms[max(index - 3, 0) : index - 1] if terms[index - 1 : index] == (".",) else ()
            yield next((str(each) for each in reversed(chain) if is_word(each)), ""), term
