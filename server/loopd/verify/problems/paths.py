"""Turning a path as a tool printed it into a file of the workdir."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

_DEPENDENCY_FOLDERS = frozenset(
    {"node_modules", "site-packages", "dist-packages", "bower_components"}
    | {".venv", ".tox", ".nox", ".git", ".yarn", ".cargo", ".rustup"}
)
# A folder named vendor is the project's own, unless a package manager filled it.
_VENDOR_MARKS = ("modules.txt", "autoload.php", "bundle")


class Files:
    """The files of one workdir. Every answer is remembered, since output names few files many times."""

    def __init__(self, workdir: Path) -> None:
        self.root = os.path.realpath(workdir)
        self._prefix = os.path.join(self.root, "")
        self._found: dict[tuple[str, str], str | None] = {}
        self._real_folders: dict[str, str] = {}

    def find(self, printed: str, folders: Iterable[str]) -> str | None:
        """The path relative to the workdir, from the first of the folders that has such a file."""
        for folder in folders:
            key = (folder, printed)
            if key not in self._found:
                self._found[key] = self._look_up(folder, printed)
            if found := self._found[key]:
                return found
        return None

    def _look_up(self, folder: str, printed: str) -> str | None:
        if printed.startswith("file://"):
            printed = unquote(printed.removeprefix("file://"))
        full = printed if printed.startswith("/") else f"{folder}/{printed}"
        if not os.path.isfile(full):
            return None
        parent, name = os.path.split(full)
        if parent not in self._real_folders:
            self._real_folders[parent] = os.path.realpath(parent)
        real = os.path.join(self._real_folders[parent], name)
        if not real.startswith(self._prefix):
            return None
        relative = real.removeprefix(self._prefix)
        return None if self._is_dependency(relative.split("/")[:-1]) else relative

    def _is_dependency(self, folders: list[str]) -> bool:
        if "vendor" in folders:
            depth = folders.index("vendor") + 1
            vendor = os.path.join(self.root, *folders[:depth])
            crate_marks = [f"{crate}/.cargo-checksum.json" for crate in folders[depth : depth + 1]]
            if any(os.path.exists(f"{vendor}/{mark}") for mark in (*_VENDOR_MARKS, *crate_marks)):
                return True
        return not _DEPENDENCY_FOLDERS.isdisjoint(folders)


def matching(folder: str, pattern: str) -> list[str]:
    return sorted(glob.glob(os.path.join(glob.escape(folder), pattern))) if os.path.isdir(folder) else []


def read_source(file: str) -> str:
    """Empty when it is not a readable file."""
    try:
        return Path(file).read_text(encoding="utf-8", errors="replace") if os.path.isfile(file) else ""
    except OSError:
        return ""
