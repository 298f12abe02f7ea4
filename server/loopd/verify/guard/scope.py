"""Which files the tools look at, as far as their arguments and settings tell."""

import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

from loopd.verify.guard import shell
from loopd.verify.guard.configuration import Configuration
from loopd.verify.guard.languages import JAVASCRIPT, RUST, language_of
from loopd.verify.guard.layout import is_hidden_by_move, is_test_file, looks_shelved
from loopd.verify.guard.policy import Globs
from loopd.verify.guard.settings import within
from loopd.verify.guard.tools import Tool
from loopd.verify.guard.trail import Use
from loopd.verify.guard.tree import is_under, join, upwards

_EXCLUDES = re.compile(r"(?i)exclude$|ignorePatterns$|norecursedirs$|ignore-paths$")
_EXCLUDE_OPTIONS = ("--ignore", "--ignore-glob", "--exclude", "--extend-exclude", "--ignore-pattern")
_TAKE_A_SUBCOMMAND = {"go", "cargo", "ruff", "playwright", "deno", "manage.py test", "dotnet"}
_TEST_NAME_OPTIONS = ("-p", "--pattern")
_TEST_RUNNERS = {
    "pytest",
    "unittest",
    "manage.py test",
    "jest",
    "vitest",
    "mocha",
    "ava",
    "playwright",
    "bun test",
    "go",
    "cargo",
    *("rspec", "rake", "phpunit"),
}


class _View(NamedTuple):
    tool: Tool
    roots: list[str]
    excluded: list[Globs]
    test_names: list[str]
    descends: bool

    def sees(self, path: str) -> bool:
        inside = any(is_under(path, root) for root in self.roots)
        return inside and not any(path in globs for globs in self.excluded)

    def collects(self, path: str) -> bool:
        """Whether the runner takes it for a file of tests, by its name or because it is given it."""
        named = any(fnmatchcase(posixpath.basename(path), glob) for glob in self.test_names)
        return bool(self.test_names) and path.endswith(".py") and (named or path in self.roots)

    def follows(self, old: str, new: str) -> bool:
        """Whether it surely sees the new file as it saw the old one."""
        if self.tool.language is RUST and re.search(r"(?:^|/)(?:tests|benches|examples)/", new):
            return False  # Cargo looks only at the top of these.
        # Settings written in JavaScript aren't read, and most often name a folder at the top.
        top = max((root for root in self.roots if is_under(old, root)), key=len, default="")
        same_top = len({path[len(top) :].strip("/").partition("/")[0] for path in (old, new)}) == 1
        is_known = self.tool.language is not JAVASCRIPT or same_top or posixpath.dirname(old) == top
        return self.descends and is_known and self.sees(new)


def _modules_in(name: str) -> list[str]:
    """The files that a dotted name, such as `tests.models.Case.test_a`, may start with."""
    parts = name.split(".")
    return ["/".join(parts[:length]) + ".py" for length in range(1, len(parts) + 1)]


class Scope:
    def __init__(self, configuration: Configuration) -> None:
        self.configuration = configuration
        self._views = [self._view(use) for use in configuration.files if use.tool.language]
        self.tools = {
            " ".join([use.tool.name, *use.arguments[:n]]) for use in configuration.files for n in (0, 1)
        }
        """By name, and by name and subcommand."""
        self.runs_doctests = any(
            "doctest" in word for command in configuration.trail.started for word in command.words
        ) or "doctest" in ascii(list(configuration.files.values()))
        self.deselected = self._deselected_markers()
        self.only_unittest = {view.tool.name for view in self._views if view.test_names} == {"unittest"}

    def _view(self, use: Use) -> _View:
        tree, arguments = self.configuration.tree, list(use.arguments)
        valued = (*use.tool.options, *_EXCLUDE_OPTIONS, "--cov", "-m", "-k")
        test_names: list[str] = []
        if use.tool.test_names and use.tool.name != "pytest":
            valued += (*_TEST_NAME_OPTIONS, "-t", "--top-level-directory")
            test_names = shell.option_values(arguments, _TEST_NAME_OPTIONS)
        named = shell.operands(arguments, valued)
        if use.tool.name == "unittest":
            named += [module for word in named for module in _modules_in(word)]
        if use.tool.name in ("mvn", "gradle", "rake", "ctest"):
            named = []  # These take the names of tasks.
        if use.tool.name in _TAKE_A_SUBCOMMAND:
            del named[:1]
        configured: list[str] = []
        patterns: list[str] = []
        excluded = [Globs(shell.option_values(arguments, _EXCLUDE_OPTIONS), use.folder)]
        for path, settings in self.configuration.files[use].items():
            folder = posixpath.dirname(path)
            for key, values in settings.items():
                words = [
                    re.sub(r"<rootDir>/|[\^$\\]", "", word) for value in values for word in value.split()
                ]
                if within(key, use.tool.roots):
                    configured += self._existing(folder, words)
                    patterns += words
                elif key[-1:] == ("python_files",):
                    test_names += map(posixpath.basename, words)
                elif key and _EXCLUDES.search(key[-1]):
                    excluded.append(Globs([word.strip("/") for word in words], folder))
        for name in use.tool.ignore_files:
            excluded.append(Globs.of_file(tree.text(join(use.folder, name)) or "", use.folder))
        roots = self._existing(use.folder, named) or configured or [use.folder]
        is_flat = any("*" in word and "**" not in word for word in (*named, *patterns))
        is_flat |= use.tool.name == "go" and not any(word.endswith("...") for word in named)
        descends = (use.tool.descends or "--recursive" in arguments) and not is_flat
        return _View(use.tool, roots, excluded, test_names or list(use.tool.test_names), descends)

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

    def holds_tests(self, path: str) -> bool:
        return is_test_file(path) or any(view.collects(path) and view.sees(path) for view in self._views)

    def test_files(self, paths: Iterable[str]) -> list[str]:
        """Quick even in a very large tree, since few names look like those of tests."""
        has_own_names = any(view.test_names != list(view.tool.test_names) for view in self._views)
        named = {root for view in self._views for root in view.roots}
        likely = (path for path in paths if has_own_names or "est" in path or "spec" in path or path in named)
        return list(filter(self.holds_tests, likely))

    def packages_to_discover(self, path: str) -> list[str]:
        """The `__init__.py` files without which unittest doesn't find this file of tests."""
        views = (v for v in self._views if v.tool.name == "unittest" and v.collects(path) and v.sees(path))
        top = max((root for v in views for root in v.roots if is_under(path, root)), key=len, default=path)
        folders = (each for each in upwards(posixpath.dirname(path)) if len(each) > len(top))
        return [f"{folder}/__init__.py" for folder in folders]

    def hides(self, old: str, new: str, *, tests: bool, renamed: bool) -> bool:
        """Whether code that moves between these files leaves the sight of a tool, or of a test runner."""
        if is_hidden_by_move(old, new):
            return True
        views = [view for view in self._views if view.tool.language is language_of(old)]
        views = [view for view in views if not tests or view.tool.name in _TEST_RUNNERS]
        seeing = [view for view in views if view.sees(old)]
        # A tool that is given the file by name fails when that is gone, so nothing is hidden from it.
        before = [view for view in seeing if not (renamed and old in view.roots)]
        if looks_shelved(old, new):
            sure = {view.tool for view in views if view.follows(old, new)}
            if not seeing or any(view.tool not in sure for view in before):
                return True
        if tests:
            collecting = {view.tool for view in before if view.collects(old)}
            views = [view for view in views if view.collects(new) or view.tool not in collecting]
        return bool({view.tool for view in before} - {view.tool for view in views if view.sees(new)})
