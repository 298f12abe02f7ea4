"""The configuration and ignore files of the tools that verify reaches."""

import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from loopd.verify.guard import hooks, shell
from loopd.verify.guard.languages import GO, JAVASCRIPT, PYTHON, language_of
from loopd.verify.guard.layout import is_sample, is_tooling
from loopd.verify.guard.reach import local_imports
from loopd.verify.guard.settings import (
    Settings,
    read_settings,
    within,
)
from loopd.verify.guard.source import Source
from loopd.verify.guard.tools import Tool
from loopd.verify.guard.trail import Trail, Use
from loopd.verify.guard.tree import is_under, join, upwards

WHOLE_FILE = ("*",)
_REFERS_TO_FILE = ("extends", "extend", "*.extend", "references")


def _is_named(path: str, glob: str) -> bool:
    """The names are compared too, so that a `*` in the glob can't match a folder."""
    return fnmatchcase(f"/{path}", f"*/{glob}") and fnmatchcase(
        posixpath.basename(path), posixpath.basename(glob)
    )


def _references(path: str, text: str, settings: Settings) -> list[str]:
    """The names of the files that a configuration file extends or imports."""
    folder = posixpath.dirname(path)
    values = [value for key in settings if within(key, _REFERS_TO_FILE) for value in settings[key]]
    names = [join(folder, re.sub(r'^\{"path": "(.*?)".*', r"\1", value)) for value in values]
    if language_of(path) is JAVASCRIPT:
        names += [each for each in local_imports(Source.at(path, text), folder) if "src/" not in each]
    return names


def governed_folder(path: str) -> str:
    """The folder in which a configuration file holds."""
    return re.sub(r"(?:^|/)\.(?:cargo|config|mvn)$", "", posixpath.dirname(path))


class Configuration:
    def __init__(self, trail: Trail) -> None:
        self.trail = trail
        self.tree = trail.tree
        self.tools = dict.fromkeys(use.tool for use in trail.uses)
        self._named: dict[str, list[Use]] = {}
        """Files that an option names, or that another configuration file pulls in."""
        self.files: dict[Use, dict[str, Settings]] = {
            use: self._read(use) for use in dict.fromkeys(trail.uses)
        }
        """For each use of a tool, the files that steer it at arming, with their settings."""
        self.plugins = hooks.pytest_plugins(self.files, self.tree)
        self._owners: dict[str, list[tuple[Tool, tuple[str, ...]]]] = {}

    def _read(self, use: Use) -> dict[str, Settings]:
        named = shell.option_values(list(use.arguments), use.tool.options)
        pending = [*self._usual_files(use), *self._claim(use, (join(use.folder, name) for name in named))]
        found: dict[str, Settings] = {}
        while pending:
            path = pending.pop()
            if path in found or path not in self.tree:
                continue
            text = self.tree.text(path) or ""
            keys = self._keys(use.tool, path) or WHOLE_FILE
            settings = read_settings(path, text) or {}
            own = {key: values for key, values in settings.items() if within(key, keys)}
            if own or keys == WHOLE_FILE:
                found[path] = own
            pending += self._claim(use, _references(path, text, own))
        return found

    def _usual_files(self, use: Use) -> list[str]:
        """Where the tool looks for its configuration, whether or not a file is there."""
        tool, folders = use.tool, list(upwards(use.folder))
        names = [name for name in (*tool.files, *tool.sections) if not re.search(r"[*\[]", name)]
        paths = [join(folder, name) for folder in folders for name in names]
        if len(names) < len(tool.files) + len(tool.sections):
            near = (path for folder in folders for path in self.tree.base.children(folder))
            paths += [
                path for path in near if any(_is_named(path, name) for name in (*tool.files, *tool.sections))
            ]
        return paths

    def _claim(self, use: Use, names: Iterable[str]) -> list[str]:
        """Notes the files that these names mean as the tool's, and returns them."""
        meant = (path for name in names for path in (name, f"{name}.json", join(name, "tsconfig.json")))
        paths = [path for path in meant if path in self.tree and not path.endswith("package.json")]
        for path in paths:
            self._named.setdefault(path, []).append(use)
        return paths

    @staticmethod
    def _keys(tool: Tool, path: str) -> tuple[str, ...]:
        if any(_is_named(path, name) for name in tool.files):
            return WHOLE_FILE
        return next((keys for name, keys in tool.sections.items() if _is_named(path, name)), ())

    def _applies(self, use: Use, path: str, nested: bool) -> bool:
        folder = governed_folder(path)
        below = nested and is_under(folder, use.folder) and not is_sample(path[len(use.folder) :])
        return below or is_under(use.folder, folder)

    def owners(self, path: str) -> list[tuple[Tool, tuple[str, ...]]]:
        """The tools that read the file, each with the keys that are its own."""
        if path not in self._owners:
            owners = {use.tool: self._keys(use.tool, path) or WHOLE_FILE for use in self._named.get(path, ())}
            for tool in self.tools:
                if (keys := self._keys(tool, path)) and any(
                    self._applies(use, path, tool.nested) for use in self.files if use.tool is tool
                ):
                    owners[tool] = keys
            self._owners[path] = list(owners.items())
        return self._owners[path]

    def ignoring(self, path: str) -> list[Tool]:
        """The tools that take the file as a list of paths to pass over."""
        name = posixpath.basename(path)
        uses = (use for use in self.files if name in use.tool.ignore_files)
        return [use.tool for use in uses if self._applies(use, path, nested=True)]

    def shadowed(self, path: str) -> str | None:
        """What a new file at this path would hide: a tool's module, or a folder of a Go module."""
        if (
            path.endswith("/go.mod")
            and path not in self.tree
            and not is_sample(path)
            and not is_tooling(path)
        ):
            folder = posixpath.dirname(path)
            inside = any(use.tool.language is GO and is_under(folder, use.folder) for use in self.files)
            return folder if inside and folder in self.tree.base.folders else None
        match = re.fullmatch(r"(?:(.*?)/)??(\w+)(?:/__init__|/__main__)?\.py", path)
        if not match or path in self.tree:
            return None
        folder, name = match[1] or "", match[2]
        uses = [use for use in self.files if use.folder == folder and use.tool.language is PYTHON]
        shadows = any(name in (use.tool.name, "sitecustomize", "usercustomize", "_pytest") for use in uses)
        return name if shadows else None

    def runs(self, path: str) -> bool:
        """Whether it is a script of the check, which is compared word for word."""
        return ("script", path) in self.trail.parts

    def may_hold_hooks(self, path: str) -> bool:
        return hooks.is_hook_file(path, self.tools) or path in self.trail.test_scripts or path in self.plugins

    def watches(self, path: str) -> bool:
        return bool(
            self.may_hold_hooks(path)
            or path.endswith(".gitignore")
            or self.owners(path)
            or self.ignoring(path)
            or self.shadowed(path)
        )
