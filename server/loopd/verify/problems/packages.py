"""The packages of a JavaScript workspace, by the names that its task runners print."""

import json
import os
from typing import Any

import yaml

from loopd.verify.problems.paths import matching, read_source


class Packages:
    def __init__(self, root: str) -> None:
        self._root = root
        self._workspaces: dict[str, dict[str, str]] = {}

    def around(self, folder: str) -> dict[str, str]:
        """Each package's folder by its name and path, in the workspace at `folder` or else the root."""
        if folder not in self._workspaces:
            own = _members(folder)
            self._workspaces[folder] = own or (self.around(self._root) if folder != self._root else {})
        return self._workspaces[folder]

    def folder(self, name: str, near: str) -> str | None:
        members = self.around(near)
        if name.startswith("..."):  # pnpm cuts a long path from the left
            fitting = {folder for folder in members.values() if folder.endswith(name[3:])}
            return fitting.pop() if len(fitting) == 1 else None
        return members.get(name.removeprefix("./"))


def _members(folder: str) -> dict[str, str]:
    manifest = _document(f"{folder}/package.json")
    patterns = _document(f"{folder}/pnpm-workspace.yaml").get("packages") or manifest.get("workspaces")
    if isinstance(patterns, dict):
        patterns = patterns.get("packages")
    if not isinstance(patterns, list):
        return {}
    members = {".": folder, "//": folder}  # as pnpm and Turborepo call the top
    for pattern in (pattern for pattern in patterns if isinstance(pattern, str)):
        for expanded in {pattern.replace("**", stars) for stars in ("*", "*/*", "*/*/*")}:
            for file in matching(folder, f"{expanded}/package.json"):
                package = os.path.normpath(os.path.dirname(file))
                if "node_modules" not in (path := os.path.relpath(package, folder)):
                    members[path] = members[str(_document(file).get("name", path))] = package
    return members


def _document(file: str) -> dict[str, Any]:
    if not (text := read_source(file).lstrip("\ufeff")):
        return {}
    try:
        document = json.loads(text) if file.endswith(".json") else yaml.safe_load(text)
    except (ValueError, RecursionError, yaml.YAMLError):
        return {}
    return document if isinstance(document, dict) else {}
