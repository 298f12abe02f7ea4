"""Sorting problems into kinds that one rule could fix."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from loopd.domain.loops.lessons import Place
from loopd.domain.problems import TEST_ERROR, TEST_FAILED, Problem
from loopd.domain.text import one_line

_SUFFIXES = {
    "Bash": "sh bash",
    "C": "c h",
    "Cpp": "cc cpp cxx hh hpp",
    "CSharp": "cs",
    "Css": "css",
    "Elixir": "ex exs",
    "Go": "go",
    "Haskell": "hs",
    "Hcl": "hcl tf",
    "Html": "htm html",
    "Java": "java",
    "JavaScript": "cjs js jsx mjs",
    "Json": "json",
    "Kotlin": "kt kts",
    "Lua": "lua",
    "Nix": "nix",
    "Php": "php",
    "Python": "py pyi",
    "Ruby": "rb",
    "Rust": "rs",
    "Scala": "scala",
    "Solidity": "sol",
    "Swift": "swift",
    "Tsx": "tsx",
    "TypeScript": "cts mts ts",
    "Yaml": "yaml yml",
}
LANGUAGES = {suffix: language for language, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_PARTICULARS = re.compile(r"""`[^`]*`|'[^']*'|"[^"]*"|\b\d+""")
# Where a tool gives no code, as grep doesn't, the message may be the line itself.
_UNNAMED = "the reported problem"


class Kind(NamedTuple):
    name: str
    language: str

    @property
    def key(self) -> str:
        return f"{self.language} {self.name}"


def kind_of(problem: Problem) -> Kind | None:
    """None for a problem that no rule could fix."""
    language = LANGUAGES.get(problem.path.rpartition(".")[2])
    if language is None or problem.line is None or problem.rule in (TEST_FAILED, TEST_ERROR):
        return None
    return Kind(problem.rule or (_wording(problem.message) if problem.column else _UNNAMED), language)


def places_of(key: str, problems: Iterable[Problem]) -> dict[str, list[Place]]:
    """By file."""
    places: dict[str, list[Place]] = {}
    for problem in problems:
        if problem.line is not None and (kind := kind_of(problem)) and kind.key == key:
            places.setdefault(problem.path, []).append(Place(problem.line, problem.column))
    return places


@lru_cache(maxsize=1024)
def _wording(message: str) -> str:
    return one_line(_PARTICULARS.sub("…", message), 80)
