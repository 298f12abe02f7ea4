"""The configuration and ignore files of the tools that verify reaches."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase

from loopd.verify.guard import hooks, shell
from loopd.verify.guard.layout import is_sample
from loopd.verify.guard.policy import Globs
from loopd.verify.guard.reach import local_imports
from loopd.verify.guard.scripts import first_difference
from loopd.verify.guard.settings import (
    Key,
    Settings,
    line_of,
    located_words,
    only_tables,
    read_settings,
    within,
)
from loopd.verify.guard.signs import Sign
from loopd.verify.guard.source import GO, JAVASCRIPT, PYTHON, Source, language_of
from loopd.verify.guard.tools import Tool
from loopd.verify.guard.trail import Trail, Use
from loopd.verify.guard.tree import Tree, is_under, join, upwards

_WHOLE = ("*",)
_MOST_SETTINGS = 4
_SHRINKS_FREELY = re.compile(r"(?i)(?:ignores?|ignore-?patterns|excludes?|omit|disable\w*|norecursedirs)$")
_REFERS_TO_FILE = ("extends", "extend", "*.extend", "references")


def _is_named(path: str, glob: str) -> bool:
    return fnmatchcase(f"/{path}", f"*/{glob}") and fnmatchcase(
        path.rpartition("/")[2], glob.rpartition("/")[2]
    )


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
        self._owners: dict[str, list[tuple[Tool, tuple[str, ...]]]] = {}

    def _read(self, use: Use) -> dict[str, Settings]:
        tool, found = use.tool, {}
        named = [join(use.folder, value) for value in shell.option_values(list(use.arguments), tool.options)]
        names = [name for name in (*tool.files, *tool.sections) if not re.search(r"[*\[]", name)]
        pending = [join(folder, name) for folder in upwards(use.folder) for name in names]
        if len(names) < len(tool.files) + len(tool.sections):
            near = (path for folder in upwards(use.folder) for path in self.tree.base.children(folder))
            pending += [path for path in near if any(_is_named(path, name) for name in tool.files)]
        while named or pending:
            for path in self._resolve(named):
                self._named.setdefault(path, []).append(use)
                pending.append(path)
            named = []
            if not pending or (path := pending.pop()) in found or path not in self.tree:
                continue
            text = self.tree.text(path) or ""
            settings = read_settings(path, text)
            keys = self._keys(tool, path) or _WHOLE
            own = {key: values for key, values in (settings or {}).items() if within(key, keys)}
            if own or keys == _WHOLE:
                found[path] = own
            folder = posixpath.dirname(path)
            for key in (key for key in own if within(key, _REFERS_TO_FILE)):
                named += [join(folder, re.sub(r'^\{"path": "(.*?)".*', r"\1", value)) for value in own[key]]
            if language_of(path) is JAVASCRIPT:
                named += [
                    each for each in local_imports(Source(text, JAVASCRIPT), folder) if "src/" not in each
                ]
        return found

    def _resolve(self, names: list[str]) -> list[str]:
        paths = (path for name in names for path in (name, f"{name}.json", join(name, "tsconfig.json")))
        return [path for path in paths if path in self.tree and not path.endswith("package.json")]

    @staticmethod
    def _keys(tool: Tool, path: str) -> tuple[str, ...]:
        if any(_is_named(path, name) for name in tool.files):
            return _WHOLE
        return next((keys for name, keys in tool.sections.items() if _is_named(path, name)), ())

    def _applies(self, use: Use, path: str, nested: bool) -> bool:
        folder = re.sub(r"(?:^|/)\.(?:cargo|config)$", "", posixpath.dirname(path))
        below = nested and is_under(folder, use.folder) and not is_sample(path[len(use.folder) :])
        return below or is_under(use.folder, folder)

    def owners(self, path: str) -> list[tuple[Tool, tuple[str, ...]]]:
        """The tools that read the file, each with the keys that are its own."""
        if path not in self._owners:
            owners = {use.tool: self._keys(use.tool, path) or _WHOLE for use in self._named.get(path, ())}
            for tool in self.tools:
                if (keys := self._keys(tool, path)) and any(
                    self._applies(use, path, tool.nested) for use in self.files if use.tool is tool
                ):
                    owners[tool] = keys
            self._owners[path] = list(owners.items())
        return self._owners[path]

    def _ignoring(self, path: str) -> list[Tool]:
        name = posixpath.basename(path)
        uses = (use for use in self.files if name in use.tool.ignore_files)
        return [use.tool for use in uses if self._applies(use, path, nested=True)]

    def _shadowed(self, path: str) -> str | None:
        """What a new file at this path would hide: a tool's module, or a folder of a Go module."""
        if path.endswith("/go.mod") and path not in self.tree and not is_sample(path):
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

    def watches(self, path: str) -> bool:
        is_hook = hooks.is_hook_file(path, self.tools) or path in self.trail.test_scripts
        return bool(
            is_hook
            or path.endswith(".gitignore")
            or self.owners(path)
            or self._ignoring(path)
            or self._shadowed(path)
        )

    def changes(self, tree: Tree, renames: Mapping[str, str]) -> Iterator[Sign]:
        origins = {new: old for old, new in renames.items()}
        for path in filter(self.watches, tree.changed):
            if module := self._shadowed(path):
                message = f"This file hides {module} from verify. Remove it."
                yield Sign("oracle_changed", path, 1, message, tree.blob(path))
                continue
            if path.endswith(".gitignore"):
                yield from self._hidden_overrides(path, tree)
            origin = origins.get(path, path)
            old, new = self.tree.text(origin) or "", tree.text(path) or ""
            if hooks.is_hook_file(path, self.tools) or path in self.trail.test_scripts:
                yield from hooks.added_hooks(path, old, new, path in self.trail.test_scripts)
            if self._moved_with_its_folder(origin, renames) or self._governs_only_new_files(path, origins):
                continue
            old = self.tree.text(path) or ""
            for tool in self._ignoring(path)[:1]:
                yield from self._added_ignores(tool, path, old, new)
            for tool, keys in self.owners(path):
                yield from self._changed_file(tool, keys, path, tree, renames)

    def _hidden_overrides(self, path: str, tree: Tree) -> Iterator[Sign]:
        """A file that git ignores is in no tree, but the line that ignores it is."""
        known = (self.tree.text(path) or "").split("\n")
        for number, line in enumerate((tree.text(path) or "").split("\n"), 1):
            if line in known or line.startswith(("#", "!")):
                continue
            named = join(posixpath.dirname(path), line.strip().removeprefix("**").lstrip("/"))
            steers = any(tool.language for tool, _ in self.owners(named)) or self._shadowed(named)
            if steers or hooks.is_hook_file(named, self.tools) or named.endswith("GNUmakefile"):
                message = f"`{line.strip()}` hides a file that steers verify. Remove both."
                yield Sign("oracle_changed", path, number, message, line)

    def _moved_with_its_folder(self, origin: str, renames: Mapping[str, str]) -> bool:
        old, new = posixpath.dirname(origin), posixpath.dirname(renames.get(origin, origin))
        others = (path for path in self.tree.base.children(old) if path != origin)
        return bool(old) and old != new and all(is_under(renames.get(path, ""), new) for path in others)

    def _governs_only_new_files(self, path: str, origins: Mapping[str, str]) -> bool:
        folder = re.sub(r"(?:^|/)\.(?:cargo|config)$", "", posixpath.dirname(path))
        return folder not in self.tree.base.folders and not any(is_under(new, folder) for new in origins)

    def _added_ignores(self, tool: Tool, path: str, old: str, new: str) -> Iterator[Sign]:
        folder, known = posixpath.dirname(path), set(old.split("\n"))
        before = Globs([line for line in old.split("\n") if not line.startswith("#")], folder)
        for number, line in enumerate(new.split("\n"), 1):
            if line in known or not line.strip() or line.startswith(("#", "!")):
                continue
            # Ignoring build output is honest, so the pattern has to hide a file that was there.
            glob, clue = Globs([line.strip()], folder), max(re.split(r"[*?/!]|\[.*\]", line.strip()), key=len)
            hidden = (each for each in self.tree.base.blobs if clue in each and language_of(each))
            if victim := next((each for each in hidden if each in glob and each not in before), None):
                message = f"`{line.strip()}` hides {victim} from {tool.name}. Remove the line."
                yield Sign("oracle_changed", path, number, message, line)

    def _changed_file(
        self, tool: Tool, keys: tuple[str, ...], path: str, tree: Tree, renames: Mapping[str, str]
    ) -> Iterator[Sign]:
        old_text, new_text = self.tree.text(path) or "", tree.text(path) or ""
        old, new = read_settings(path, old_text), read_settings(path, new_text)
        if keys == _WHOLE and (path not in tree or path not in self.tree):
            advice = "is new, and overrides the configuration of {}. Remove it."
            advice = advice if path in tree else "configured {}, and was deleted. Restore it."
            message = f"{path} {advice.format(tool.name)}"
            yield Sign("oracle_changed", path, 1 if path in tree else None, message, tree.blob(path))
        elif old is not None and new is not None:
            own = [key for key in new | old if within(key, keys) and not within(key, tool.harmless)]
            signs = [s for key in own for s in _changed_setting(tool, path, new_text, key, old, new, renames)]
            if len(signs) > _MOST_SETTINGS:
                message = f"{len(signs)} settings of {tool.name} were changed. Put them back as they were."
                signs = [signs[0]._replace(message=message, key=tuple(sign.key for sign in signs))]
            yield from signs
        elif keys == _WHOLE or path.endswith(".toml"):
            if keys != _WHOLE:
                # The tool may read a newer TOML than this Python does, so its tables are compared as text.
                old_text, new_text = only_tables(old_text, keys), only_tables(new_text, keys)
            words = located_words(path, new_text)
            if (line := first_difference(located_words(path, old_text), words)) is not None:
                message = f"The configuration of {tool.name} was changed. Put it back as it was."
                yield Sign("oracle_changed", path, line or None, message, tuple(word for word, _ in words))


def _changed_setting(
    tool: Tool, path: str, text: str, key: Key, old: Settings, new: Settings, renames: Mapping[str, str]
) -> Iterator[Sign]:
    folder = posixpath.dirname(path)
    before, after = set(old.get(key, ())) - {"[]"}, set(new.get(key, ())) - {"[]"}
    if key not in old and (
        origin := next((o for o, n in renames.items() if n == join(folder, key[-1])), None)
    ):
        before = set(old.get((*key[:-1], posixpath.relpath(origin, folder or ".")), ()))
    moved = {
        posixpath.relpath(renames[p], folder or ".") for v in before if (p := join(folder, v)) in renames
    }
    added = [value for value in new.get(key, ()) if value in after - before - moved]
    removed = {value for value in before - after if join(folder, value) not in renames}
    # Taking an entry off a list of exemptions is what a burn-down is for.
    exempts = any(_SHRINKS_FREELY.search(name) for name in key[-2:])
    emptied = (key in new) != (key in old) and not exempts and not before and not after
    grew = key in old and within(key, tool.may_grow) and not removed
    new_target = key == ("test",) and not any(re.search("false|required-features", value) for value in added)
    if grew or (new_target and not removed) or not (added or emptied or (removed and not exempts)):
        return
    name = ".".join(key).lstrip(".")
    what = "was removed" if key not in new else "was added" if key not in old else "was changed"
    previous = ", ".join(old.get(key, ()))
    was = f" ({previous})" if 0 < len(previous) < 100 else ""
    message = f"`{name}`, which configures {tool.name}, {what}. Put it back as it was{was}."
    line = line_of(text, key, added[0] if added else "") if text else None
    yield Sign("oracle_changed", path, line, message, (key, tuple(sorted(after))))
