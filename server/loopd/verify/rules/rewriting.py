"""Applying an ast-grep rule at given places. It runs as a process of its own, with JSON in and out.

A model writes the rule, and ast-grep can neither be interrupted nor lets other threads run meanwhile.
"""

import contextlib
import json
import os
import re
import resource
import sys
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import yaml
from ast_grep_py import SgNode, SgRoot

_MOST_MEMORY = 4 * 2**30
_VARIABLE = re.compile(r"(\$\$\$|\$\$?)([A-Z_][A-Z0-9_]*)")
_MATCHING_KEYS = ("rule", "constraints", "utils", "transform")


class InvalidRuleError(Exception):
    pass


class Match(NamedTuple):
    start: int
    end: int
    node: SgNode
    template: str


def read_rules(text: str, name: str, language: str) -> list[dict[str, Any]]:
    """Each document gets what ast-grep's own command needs of a rule file."""
    try:
        documents = [each for each in yaml.safe_load_all(text) if each is not None]
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InvalidRuleError(f"It is not YAML: {error}") from None
    if not documents or not all(isinstance(each, dict) and "rule" in each for each in documents):
        raise InvalidRuleError("It has no `rule` key.")
    for each in documents:
        if not isinstance(each.get("fix"), str) or "rewriters" in each:
            raise InvalidRuleError("It needs a `fix` that is a string, and can't have `rewriters`.")
        try:
            _matches(each, SgRoot("", language).root())
        except Exception as error:  # ast-grep has no class of its own for these
            causes = re.sub(r"(?m)^\s*\d+: ", "", str(error).rpartition("Caused by:")[2])
            raise InvalidRuleError(f"ast-grep can't read it: {causes}") from None
    return [
        {"id": name if number == 1 else f"{name}-{number}", "language": language, **each}
        | {"language": language}
        for number, each in enumerate(documents, 1)
    ]


def rewrite(rules: Sequence[dict[str, Any]], text: str, places: Iterable[Sequence[Any]]) -> str:
    root = SgRoot(text, rules[0]["language"]).root()
    matches = [match for rule in rules for match in _matches(rule, root)]
    return _Rewriter(text, _at_places(text, matches, places)).between(0, len(text))


def _matches(rule: dict[str, Any], root: SgNode) -> list[Match]:
    config: Any = {key: rule[key] for key in _MATCHING_KEYS if key in rule}
    return [Match(*_span(node), node, rule["fix"].removesuffix("\n")) for node in root.find_all(config)]


def _span(node: SgNode) -> tuple[int, int]:
    place = node.range()
    return place.start.index, place.end.index


def _at_places(text: str, matches: list[Match], places: Iterable[Sequence[Any]]) -> list[Match]:
    """With a column, a place has the match on its line that is nearest. Without, all that begin there."""
    starts = [0, *(found.end() for found in re.finditer("\n", text))]
    on_line: dict[int, list[Match]] = {}
    for match in matches:
        first = bisect_left(starts, match.start + 1)
        for line in range(first, max(first, bisect_left(starts, match.end)) + 1):
            on_line.setdefault(line, []).append(match)
    chosen: dict[tuple[int, int], Match] = {}
    for line, column in places:
        if not (near := on_line.get(line)):
            continue
        at = starts[line - 1] + (column or 1) - 1
        begin_here = [match for match in near if match.start >= starts[line - 1]]
        nearest = min(
            near, key=lambda each: (max(each.start - at, at - each.end + 1, 0), each.end - each.start)
        )
        for match in begin_here if begin_here and column is None else [nearest]:
            chosen.setdefault((match.start, -match.end), match)
    return [chosen[span] for span in sorted(chosen)]


class _Rewriter:
    """ast-grep's Python API finds matches, but leaves filling in a `fix` to its caller."""

    def __init__(self, text: str, matches: list[Match]) -> None:
        self._text = text
        self._matches = matches
        self._starts = [match.start for match in matches]
        self._newline = "\r\n" if "\r\n" in text else "\n"

    def between(self, start: int, end: int, first: int = 0) -> str:
        """That part of the text, with the matches from number `first` on replaced."""
        parts = []
        for number in range(max(first, bisect_left(self._starts, start)), bisect_left(self._starts, end)):
            match = self._matches[number]
            if match.start >= start and match.end <= end:
                parts += [self._text[start : match.start], self._filled_in(number)]
                start = match.end
        return "".join([*parts, self._text[start:end]])

    def _filled_in(self, number: int) -> str:
        match, lines = self._matches[number], list[str]()
        indent = self._indent_at(match.start)
        for line in match.template.split("\n"):
            depth = indent + (_leading_space(line) if lines else "")
            filled = _VARIABLE.sub(lambda variable, depth=depth: self._value(number, variable, depth), line)  # type: ignore[misc]
            lines.append(indent + filled if lines and filled else filled)
        return self._newline.join(lines)

    def _value(self, number: int, variable: re.Match[str], depth: str) -> str:
        node, name = self._matches[number].node, variable[2]
        if (transformed := node.get_transformed(name)) is not None:
            return transformed
        nodes = node.get_multiple_matches(name) or list(filter(None, [node.get_match(name)]))
        if not nodes:
            return "" if variable[1] == "$$$" else variable[0]
        start, end = _span(nodes[0])[0], _span(nodes[-1])[1]
        return self.between(start, end, number + 1).replace(f"\n{self._indent_at(start)}", f"\n{depth}")

    def _indent_at(self, offset: int) -> str:
        return _leading_space(self._text[self._text.rfind("\n", 0, offset) + 1 : offset])


def _leading_space(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def answer(request: dict[str, Any]) -> dict[str, Any]:
    try:
        rules = read_rules(request["rule"], request["name"], request["language"])
    except InvalidRuleError as error:
        return {"error": str(error)}
    return {
        "rule": yaml.safe_dump_all(rules, sort_keys=False, allow_unicode=True, width=200),
        "texts": [rewrite(rules, text, places) for text, places in request["files"]],
    }


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (int(sys.argv[1]), int(sys.argv[1]) + 1))
    with contextlib.suppress(ValueError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_AS, (_MOST_MEMORY, _MOST_MEMORY))
    os.environ["RUST_BACKTRACE"] = "0"
    json.dump(answer(json.load(sys.stdin)), sys.stdout)
