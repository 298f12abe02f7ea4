"""Handling working files the way git does: never through a symbolic link to a folder."""

import filecmp
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from loopd.domain.errors import Refusal


class Disk:
    """Remembers which folders exist, so make a new one after anything may have changed."""

    def __init__(self, root: Path) -> None:
        self._root = str(root)
        self._folders = {"": True}

    def status(self, path: str) -> os.stat_result | None:
        if not self.has_folder(path.rpartition("/")[0]):
            return None
        try:
            return os.lstat(f"{self._root}/{path}")
        except OSError:
            return None

    def has_folder(self, path: str) -> bool:
        if path not in self._folders:
            status = self.status(path)
            self._folders[path] = status is not None and stat.S_ISDIR(status.st_mode)
        return self._folders[path]

    def file(self, path: str) -> os.stat_result | None:
        """The status of a regular file or a symbolic link."""
        status = self.status(path)
        return status if status and (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)) else None

    def is_readable(self, path: str) -> bool:
        full = f"{self._root}/{path}"
        return os.access(full, os.R_OK) or os.path.islink(full)


def version(status: os.stat_result | None) -> tuple[int, ...] | None:
    """Differs after any write, replacement or change of mode."""
    if status is None:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def version_of(path: Path) -> tuple[int, ...] | None:
    try:
        return version(path.lstat())
    except OSError:
        return None


def parents(path: str) -> list[str]:
    """Outermost first."""
    return [path[:position] for position, character in enumerate(path) if character == "/"]


def same_content(one: Path, other: Path) -> bool:
    if one.is_symlink() or other.is_symlink():
        return one.is_symlink() and other.is_symlink() and one.readlink() == other.readlink()
    return os.access(one, os.R_OK) and os.access(other, os.R_OK) and filecmp.cmp(one, other, shallow=False)


def remove_file(root: Path, path: str) -> None:
    """Also removes the folders that this leaves empty, as git does."""
    (root / path).unlink(missing_ok=True)
    with suppress(OSError):
        for folder in reversed(parents(path)):
            (root / folder).rmdir()


def remove_folder(folder: Path) -> None:
    """Read-only folders, which some package managers make, go too."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        folder.chmod(0o700)
        for place, names, _ in os.walk(folder):
            for inner in (Path(place, name) for name in names):
                if not inner.is_symlink():
                    inner.chmod(0o700)
        shutil.rmtree(folder)


@contextmanager
def refusing_disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refusal("write_failed", f"Can't change a file ({error}). Fix that and try again.") from None


def write_whole(path: Path, text: str) -> None:
    """A reader, or the next start after a crash, sees the old text or the new, and never a part."""
    draft = path.with_name(f"{path.name}.draft")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)
