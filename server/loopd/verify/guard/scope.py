"""Which files the tools look at, as far as their arguments and settings tell."""

import posixpath
import re
from typing import NamedTuple

from loopd.verify.guard import shell
from loopd.verify.guard.configuration import Configuration
from loopd.verify.guard.layout import is_hidden_by_move
from loopd.verify.guard.policy import Globs
from loopd.verify.guard.settings import within
from loopd.verify.guard.source import language_of
from loopd.verify.guard.tools import Tool
from loopd.verify.guard.trail import Use
from loopd.verify.guard.tree import is_under, join

_EXCLUDES = re.compile(r"(?i)exclude$|ignorePatterns$|norecursedirs$|ignore-paths$")
_EXCLUDE_OPTIONS = ("--ignore", "--ignore-glob", "--exclude", "--extend-exclude", "--ignore-pattern")
_TAKE_A_SUBCOMMAND = {"go", "cargo", "ruff", "playwright", "deno"}
_TEST_RUNNERS = {
    "pytest",
    "unittest",
    "jest",
    "vitest",
    "mocha",
    "ava",
    "playwright",
    "bun test",
    "go",
    "cargo",
}


class _View(NamedTuple):
    tool: Tool
    roots: list[str]
    excluded: list[Globs]

    def sees(self, path: str) -> bool:
        inside = any(is_under(path, root) for root in self.roots)
        return inside and not any(path in globs for globs in self.excluded)


class Scope:
    def __init__(self, configuration: Configuration) -> None:
        self.configuration = configuration
        self._views = [self._view(use) for use in configuration.files if use.tool.language]
        self.tools = {
            " ".join([use.tool.name, *use.arguments[:n]]) for use in configuration.files for n in (0, 1)
        }
        """By name, and by name and subcommand."""
        self.deselected = self._deselected_markers()

    def _view(self, use: Use) -> _View:
        tree, arguments = self.configuration.tree, list(use.arguments)
        named = shell.operands(arguments, (*use.tool.options, *_EXCLUDE_OPTIONS, "--cov", "-m", "-k"))
        if use.tool.name in _TAKE_A_SUBCOMMAND:
            del named[:1]
        configured: list[str] = []
        excluded = [Globs(shell.option_values(arguments, _EXCLUDE_OPTIONS), use.folder)]
        for path, settings in self.configuration.files[use].items():
            folder = posixpath.dirname(path)
            for key, values in settings.items():
                words = [
                    re.sub(r"<rootDir>/|[\^$\\]", "", word) for value in values for word in value.split()
                ]
                if within(key, use.tool.roots):
                    configured += self._existing(folder, words)
                elif key and _EXCLUDES.search(key[-1]):
                    excluded.append(Globs([word.strip("/") for word in words], folder))
        for name in use.tool.ignore_files:
            excluded.append(Globs.of_file(tree.text(join(use.folder, name)) or "", use.folder))
        roots = self._existing(use.folder, named) or configured or [use.folder]
        return _View(use.tool, roots, excluded)

    def _existing(self, folder: str, words: list[str]) -> list[str]:
        tree = self.configuration.tree
        paths = (join(folder, re.sub(r"::.*|\.\.\.$|[^/]*[*{].*", "", word)) for word in words)
        return [path for path in paths if path in tree or path in tree.base.folders]

    def _deselected_markers(self) -> set[str]:
        texts: list[str] = []
        for use, files in self.configuration.files.items():
            if use.tool.name == "pytest":
                texts += use.arguments
                texts += [" ".join(values) for settings in files.values() for values in settings.values()]
        negated = re.findall(r"\bnot\s+(\w+|\([^)]*\))", " ".join(texts))
        return set(re.findall(r"\w+", " ".join(negated)))

    def hides(self, old: str, new: str, *, tests: bool, renamed: bool) -> bool:
        """Whether code that moves between these files leaves the sight of a tool, or of a test runner."""
        if is_hidden_by_move(old, new):
            return True
        views = [view for view in self._views if view.tool.language is language_of(old)]
        views = [view for view in views if not tests or view.tool.name in _TEST_RUNNERS]
        # A tool that is given the file by name fails when that is gone, so nothing is hidden from it.
        before = {view.tool for view in views if view.sees(old) and not (renamed and old in view.roots)}
        return bool(before - {view.tool for view in views if view.sees(new)})
