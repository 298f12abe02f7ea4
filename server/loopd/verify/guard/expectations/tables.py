"""The tables of cases that a test runs through."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from loopd.verify.guard.expectations.assertions import AssertionReader, Place
from loopd.verify.guard.expectations.terms import Terms, flat, inside, is_group, is_word, read_terms, split
from loopd.verify.guard.outline import Block
from loopd.verify.guard.source import Source
from loopd.verify.guard.tokens import Tokens, is_value

_LOOP = re.compile(
    r"\bfor(?:each)?\b[^\n{]*?(?:\b(?:in|of|range)\b|(?<=\w ):)\s*&?(?:(?:self|this)\.)?"
    r"(?:(?:vec!|listOf|List\.of)?[\[(]|(?P<name>\w+)(?=\s*[:{)]|\.(?:items|iter|entries)\())"
    r"|\bforeach\s*\(\$(?P<source>\w+) as|\b(?P<receiver>\w+)\.(?:forEach|each)\b(?!\(\s*\[)"
)
_INLINE_LOOP = re.compile(r"\](?=\s*\.(?:forEach|each)\b)")
_BUILDS_ROWS = re.compile(r"^\s*(?:\*|\.\.\.)|\bfor\b")
_TITLES = {"name", "id", "desc", "description", "title", "label", "reason", "marks", "msg", "message", "Name"}
_PLAIN_LIST = re.compile(r"[\s&\w.!\[\]*<>]*?(?:struct\s*\{(?:[^{}]|\{\})*\}\s*)?[\[({](?!\][\w*\[])")


class Row(NamedTuple):
    cells: tuple[Tokens, ...]
    """The values and constants of each, less titles."""
    place: Place


def tables_of(block: Block, source: Source, reader: AssertionReader) -> list[list[Row] | None]:
    """The rows of each of its tables, or None for one that isn't a plain list in this file."""
    code, dialect = source.code, source.language.dialect
    openings: dict[object, int | None] = {}
    for pattern in (re.compile(dialect.table), _LOOP)[: 1 if block.role == "constant" else 2]:
        for match in pattern.finditer(code, block.start, block.end):
            name = next(filter(None, match.groupdict().values()), None)
            opening = _listed_in(name, match.start(), block, source, reader) if name else match.end() - 1
            if opening is not None or pattern is not _LOOP:
                openings[name if opening is None else opening] = opening
    if block.role == "constant" and (opening := _listed_in(block.name, block.end, block, source, reader)):
        rows = [code[slice(*span)].strip() for span in source.items(opening)]
        if code[opening] != "{" and rows and all(row.endswith((")", "]", "}")) for row in rows):
            openings[opening] = opening
    for match in _INLINE_LOOP.finditer(code, block.start, block.end):
        openings[match.start()] = source.openings.get(match.end())
    is_titled = bool(re.search(r"\bRun\(\w+\.", code[block.start : block.end]))
    tables = [
        None if at is None else list(_rows(source, source.items(at), is_titled)) for at in openings.values()
    ]
    single = re.compile(dialect.row).finditer(code, block.start, block.end)
    spans = [(match.end() - 1, source.closing(match.end() - 1)) for match in single]
    return [*tables, list(_rows(source, spans, is_titled=False))] if spans else tables


def _listed_in(name: str, offset: int, block: Block, source: Source, reader: AssertionReader) -> int | None:
    """The bracket of the plain list that a variable holds, if nothing adds to it."""
    found, code = reader.definitions(name, offset, block.start), source.code
    if len(found) != 1 or re.search(rf"\b{name}\.(?:append|extend|push|add)\b", code):
        return None
    start, end = found[0].value, found[0].end
    opening = _PLAIN_LIST.match(code, start, end)
    if not opening or code[source.closing(opening.end() - 1) : end].strip() not in ("", "as const"):
        return None
    is_call = (
        opening[0][-1] == "("
        and opening[0] != "("
        and not re.search(r"(?:[oO]f|asList|array)\($", opening[0])
    )
    is_built = any(_BUILDS_ROWS.search(code[slice(*span)]) for span in source.items(opening.end() - 1))
    return None if is_call or is_built else opening.end() - 1


def _rows(source: Source, spans: list[tuple[int, int]], is_titled: bool) -> Iterator[Row]:
    seen = set()
    for start, end in spans:
        terms = read_terms(source, start, end)
        cells = split(inside(terms[-1])) if terms and is_group(terms[-1]) else [terms]
        if len(terms) > 2 and is_group(terms[-1]) and terms[1] in (":", "=>") and not is_titled:
            cells.insert(0, terms[:1])
        if is_titled and cells[1:] and len(cells[0]) == 1 and str(cells[0][0])[0] == '"':
            del cells[0]
        start += len(source.code[start:end]) - len(source.code[start:end].lstrip())
        # A row that is there twice counts once, since linters want the second removed.
        if (tokens := flat(terms)) not in seen:
            seen.add(tokens)
            place = Place(
                source.line_at(start), source.lines_of(start, start + len(source.code[start:end].rstrip()))
            )
            yield Row(tuple(filter(None, map(_cell, cells))), place)


def _cell(terms: Terms) -> Tokens:
    is_keyed = terms[1:2] in ((":",), ("=",))
    if is_keyed and terms[0] in _TITLES:
        return ()
    tokens = flat(terms[2:] if is_keyed and is_word(terms[0]) else terms)
    pairs = zip(tokens, [*tokens[1:], ""], strict=False)
    return tuple(
        token
        for token, after in pairs
        if is_value(token) or (token[0].isupper() and after not in (":", "{", "."))
    )
