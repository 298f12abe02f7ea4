"""The commands that a project seems to be checked with, for when nobody has named one."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from fnmatch import fnmatchcase

from loopd.verify.guard.layout import is_in_test_folder, is_sample
from loopd.verify.guard.make import JUSTFILES, MAKEFILES
from loopd.verify.guard.settings import read_settings, within
from loopd.verify.guard.tools import TOOLS, Tool
from loopd.verify.guard.tree import Tree, is_under, join

_CHECKS = r"(?:verify|check|tests?|lint|typecheck|type-check|ci)"
_MANIFESTS = {"package.json": "npm run", "composer.json": "composer run"}
_RECIPE_FILES = dict.fromkeys(MAKEFILES, "make") | dict.fromkeys(JUSTFILES, "just")
_IMPLIED_BY = {
    "go.mod": "go test ./...",
    "Cargo.toml": "cargo test; cargo clippy",
    "pom.xml": "mvn test",
    "conftest.py": "pytest",
}
_MOST_PROJECTS = 50


def configured_commands(tree: Tree, folder: str) -> list[str]:
    """For the project in the folder and for those below it. Each starts in the folder."""
    files = tree.base.blobs
    manifests = (
        path
        for path in files
        if path.endswith(("/package.json", "/pyproject.toml", "/go.mod", "/composer.json"))
    )
    inner = {
        posixpath.dirname(path)
        for path in manifests
        if is_under(path, folder)
        and not is_sample(path)
        and not is_in_test_folder(path)
        and not re.search(r"(?:^|/)(?:docs?|examples?|bench\w*|perf[\w-]*)/", path)
    }
    commands = ["pytest"] if any(path.endswith(".py") for path in files) else []
    for each in [
        folder,
        *sorted(inner - {folder}, key=lambda path: (path.count("/"), path))[:_MOST_PROJECTS],
    ]:
        place = shlex.quote(posixpath.relpath(each or ".", folder or "."))
        commands += [f"cd {place} && {command}" for command in _commands_in(tree, each)]
    return commands


def _commands_in(tree: Tree, folder: str) -> Iterator[str]:
    present = {posixpath.basename(path) for path in tree.base.children(folder)}
    for name in sorted(present):
        path = join(folder, name)
        if name in _MANIFESTS:
            scripts = (
                key[1]
                for key in read_settings(path, tree.text(path) or "") or {}
                if key[:1] == ("scripts",) and key[1:]
            )
            yield from (f"{_MANIFESTS[name]} {script}" for script in scripts if re.fullmatch(_CHECKS, script))
        elif name in _RECIPE_FILES:
            targets = re.findall(rf"(?m)^({_CHECKS})\s*:(?!=)", tree.text(path) or "")
            yield from (f"{_RECIPE_FILES[name]} {target}" for target in targets)
        elif name in _IMPLIED_BY:
            yield _IMPLIED_BY[name]
        elif name.endswith((".sln", ".slnx", ".csproj")):
            yield "dotnet test"
    yield from (tool.name for tool in TOOLS if _is_configured(tool, tree, folder, present))


def _is_configured(tool: Tool, tree: Tree, folder: str, present: set[str]) -> bool:
    if any(fnmatchcase(name, glob) for glob in tool.files for name in present):
        return True
    shared = (
        (join(folder, name), keys)
        for glob, keys in tool.sections.items()
        for name in present
        if fnmatchcase(name, glob)
    )
    return any(
        within(key, keys) for path, keys in shared for key in read_settings(path, tree.text(path) or "") or {}
    )
