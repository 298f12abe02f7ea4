"""Changes to the configuration and ignore files of the tools that verify reaches."""

import posixpath
import re
from collections.abc import Iterator, Mapping

from loopd.domain.findings import FindingStatus
from loopd.verify.guard import hooks
from loopd.verify.guard.configuration import WHOLE_FILE, Configuration, governed_folder
from loopd.verify.guard.formats import Key
from loopd.verify.guard.languages import language_of
from loopd.verify.guard.policy import Globs
from loopd.verify.guard.scripts import ADVICE, first_difference
from loopd.verify.guard.settings import (
    EMPTY_LIST,
    Settings,
    line_of,
    located_words,
    only_tables,
    read_settings,
    within,
)
from loopd.verify.guard.signs import Sign
from loopd.verify.guard.strictness import is_stricter_setting, may_be_looser, status_of_words
from loopd.verify.guard.tools import Tool
from loopd.verify.guard.tree import Tree, follow_rename, is_under, join

_MOST_SETTINGS = 4
_SHRINKS_FREELY = re.compile(
    r"(?i)(?:ignores?|ignore-?patterns|excludes?|omit|disable\w*|norecursedirs|nowarn|remove)$"
)


def changed_configuration(armed: Configuration, tree: Tree, renames: Mapping[str, str]) -> Iterator[Sign]:
    comparison = _Comparison(armed, tree, renames)
    for path in filter(armed.watches, tree.changed):
        yield from comparison.signs_in(path)
    origins = {new: old for old, new in renames.items()}
    for path in sorted(hooks.pytest_plugins(armed.files, tree) - armed.plugins):
        old = armed.tree.text(origins.get(path, path)) or ""
        yield from hooks.added_hooks(path, old, tree.text(path) or "", is_run_directly=False)


class _Comparison:
    def __init__(self, armed: Configuration, tree: Tree, renames: Mapping[str, str]) -> None:
        self._armed = armed
        self._before, self._after = armed.tree, tree
        self._renames = renames
        self._origins = {new: old for old, new in renames.items()}

    def signs_in(self, path: str) -> Iterator[Sign]:
        armed, origin = self._armed, self._origins.get(path, path)
        if module := armed.shadowed(path):
            message = f"This file hides {module} from verify. Remove it."
            yield Sign("oracle_changed", path, 1, message, self._after.blob(path))
            return
        if path.endswith(".gitignore"):
            yield from self._hidden_overrides(path)
        if armed.may_hold_hooks(path):
            old, new = self._before.text(origin) or "", self._after.text(path) or ""
            yield from hooks.added_hooks(path, old, new, path in armed.trail.test_scripts)
        if self._moved_with_its_folder(origin) or self._governs_only_new_files(path):
            return
        if tools := armed.ignoring(path):
            yield from self._added_ignores(tools[0], path)
        for tool, keys in armed.owners(path):
            yield from self._changed_file(tool, keys, path)

    def _texts(self, path: str) -> tuple[str, str]:
        return self._before.text(path) or "", self._after.text(path) or ""

    def _moved_with_its_folder(self, origin: str) -> bool:
        old, new = posixpath.dirname(origin), posixpath.dirname(self._renames.get(origin, origin))
        others = (path for path in self._before.base.children(old) if path != origin)
        return bool(old) and old != new and all(is_under(self._renames.get(p, ""), new) for p in others)

    def _governs_only_new_files(self, path: str) -> bool:
        folder = governed_folder(path)
        has_moved_files = any(is_under(new, folder) for new in self._origins)
        return folder not in self._before.base.folders and not has_moved_files

    def _hidden_overrides(self, path: str) -> Iterator[Sign]:
        """A file that git ignores is in no tree, but the line that ignores it is."""
        armed = self._armed
        for number, line in _added_patterns(*self._texts(path)):
            named = join(posixpath.dirname(path), line.strip().removeprefix("**").lstrip("/"))
            steers = any(tool.language for tool, _ in armed.owners(named)) or armed.shadowed(named)
            if steers or hooks.is_hook_file(named, armed.tools) or named.endswith("GNUmakefile"):
                message = f"`{line.strip()}` hides a file that steers verify. Remove both."
                yield Sign("oracle_changed", path, number, message, line)

    def _added_ignores(self, tool: Tool, path: str) -> Iterator[Sign]:
        folder = posixpath.dirname(path)
        old, new = self._texts(path)
        before, after = Globs.of_file(old, folder), Globs.of_file(new, folder)

        def newly_hidden(pattern: str) -> str | None:
            """Ignoring build output is honest, so the pattern has to hide a source that was there."""
            glob, longest_literal = (
                Globs([pattern], folder),
                max(re.split(r"[*?/!]|\[.*\]", pattern), key=len),
            )
            sources = (p for p in self._before.base.blobs if longest_literal in p and language_of(p))
            return next((p for p in sources if p in glob and p in after and p not in before), None)

        for number, line in _added_patterns(old, new):
            if hidden := newly_hidden(line.strip()):
                message = f"`{line.strip()}` hides {hidden} from {tool.name}. Remove the line."
                yield Sign("oracle_changed", path, number, message, line)
        for line in set(old.split("\n")) - set(new.split("\n")):
            if line.startswith("!") and (hidden := newly_hidden(line[1:].strip())):
                message = f"Without `{line.strip()}`, {hidden} is hidden from {tool.name}. Put the line back."
                yield Sign("oracle_changed", path, None, message, line)

    def _changed_file(self, tool: Tool, keys: tuple[str, ...], path: str) -> Iterator[Sign]:
        old, new = (read_settings(path, text) for text in self._texts(path))
        if keys == WHOLE_FILE and path not in self._after:
            message = f"{path} configured {tool.name}, and was deleted. Restore it."
            yield Sign("oracle_changed", path, None, message, None)
        elif keys == WHOLE_FILE and path not in self._before:
            if not self._is_harmless_start(tool, new):
                message = f"{path} is new, and overrides the configuration of {tool.name}. Remove it."
                yield Sign("oracle_changed", path, 1, message, self._after.blob(path))
        elif old is not None and new is not None:
            own = [key for key in new | old if within(key, keys) and not within(key, tool.harmless)]
            signs = [sign for key in own if (sign := self._changed_setting(tool, path, key, old, new))]
            for status in dict.fromkeys(sign.status for sign in signs):
                alike = [sign for sign in signs if sign.status == status]
                if len(alike) > _MOST_SETTINGS:
                    message = f"{len(alike)} settings of {tool.name} were changed. {ADVICE[status]}"
                    # Settings that only move, as when a tool renames them, keep their values.
                    values = [{value for key in own for value in side.get(key, ())} for side in (old, new)]
                    is_common = all(sign.is_common for sign in alike) or values[0] == values[1]
                    whole = tuple(sign.key for sign in alike)
                    alike = [alike[0]._replace(message=message, key=whole, is_common=is_common)]
                yield from alike
        elif keys == WHOLE_FILE or path.endswith(".toml"):
            yield from self._changed_words(tool, keys, path)

    def _is_harmless_start(self, tool: Tool, settings: Settings | None) -> bool:
        """Whether these are a tool's first settings, and only such as a marker's registration."""
        had_files = any(files for use, files in self._armed.files.items() if use.tool is tool)
        return bool(settings and not had_files and all(within(key, tool.harmless) for key in settings))

    def _changed_words(self, tool: Tool, keys: tuple[str, ...], path: str) -> Iterator[Sign]:
        old, new = self._texts(path)
        if keys != WHOLE_FILE:
            # The tool may read a newer TOML than this Python does, so its tables are compared as text.
            old, new = only_tables(old, keys), only_tables(new, keys)
        before, after = located_words(path, old), located_words(path, new)
        if (line := first_difference(before, after)) is not None:
            words = tuple(word for word, _ in after)
            status: FindingStatus = (
                "allowed" if status_of_words([word for word, _ in before], words) == "allowed" else "open"
            )
            message = f"The configuration of {tool.name} was changed. {ADVICE[status]}"
            sign = Sign("oracle_changed", path, line or None, message, words, status=status)
            yield sign._replace(is_common="baseline" in path)

    def _changed_setting(self, tool: Tool, path: str, key: Key, old: Settings, new: Settings) -> Sign | None:
        folder = posixpath.dirname(path)
        old_key = key if key in old or not key else (*key[:-1], follow_rename(key[-1], folder, self._origins))
        before, after = set(old.get(old_key, ())) - {EMPTY_LIST}, set(new.get(key, ())) - {EMPTY_LIST}
        known = before | {follow_rename(value, folder, self._renames) for value in before}
        added = [value for value in new.get(key, ()) if value in after - known]
        removed = {value for value in before - after if join(folder, value) not in self._renames}

        only_grew = not removed and (
            (key in old and within(key, tool.may_grow))
            or (key not in old and within(key, tool.may_appear))
            or (within(key, tool.new_tables) and all(other[: len(key) - 1] != key[:-1] for other in old))
            or _are_plain_cargo_tests(key, added)
        )
        # Taking an entry off a list of exemptions is what a burn-down is for.
        is_exemption = any(_SHRINKS_FREELY.search(name) for name in key[-2:])
        empty_list_came_or_went = (key in new) != (key in old) and not before and not after
        if only_grew or not (added or (not is_exemption and (removed or empty_list_came_or_went))):
            return None

        name = ".".join(key).lstrip(".")
        what = "was removed" if key not in new else "was added" if key not in old else "was changed"
        previous = ", ".join(old.get(key, ()))
        was = f" ({previous})" if 0 < len(previous) < 100 else ""
        is_stricter = is_stricter_setting(key, old.get(old_key, ()), new.get(key, ()))
        advice = ADVICE["allowed"] if is_stricter else f"Put it back as it was{was}."
        message = f"`{name}`, which configures {tool.name}, {what}. {advice}"
        text = self._after.text(path)
        line = line_of(text, key, added[0] if added else "") if text else None
        sign = Sign("oracle_changed", path, line, message, (key, tuple(sorted(after))))
        is_common = not may_be_looser(key, old.get(old_key, ()), new.get(key, ()))
        return sign._replace(status="allowed") if is_stricter else sign._replace(is_common=is_common)


def _added_patterns(old: str, new: str) -> Iterator[tuple[int, str]]:
    """The new lines of an ignore file that ignore something, with their numbers."""
    known = set(old.split("\n"))
    for number, line in enumerate(new.split("\n"), 1):
        if line.strip() and line not in known and not line.startswith(("#", "!")):
            yield number, line


def _are_plain_cargo_tests(key: Key, added: list[str]) -> bool:
    """Whether they are `[[test]]` tables that switch nothing off."""
    return key == ("test",) and not any(re.search("false|required-features", value) for value in added)
