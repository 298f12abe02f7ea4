"""Seeing changes in a folder that git doesn't look at."""

import contextlib
import hashlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

_MOST_FILES = 20_000
_LARGEST_READ = 2**20
_MOST_BYTES_READ = 64 * 2**20
_NOT_WORK = frozenset({".git", ".loopd", "__pycache__", "node_modules", ".venv"})


def content_stamps(folder: Path, root: Path) -> dict[str, str]:
    """By path from `root`. Small files are read, so that writing the same thing again is nothing new."""
    stamps, read = {}, 0
    for path, status in itertools.islice(files_in(folder), _MOST_FILES):
        stamp = f"{status.st_size} {status.st_mtime_ns}"
        if status.st_size <= _LARGEST_READ and read < _MOST_BYTES_READ and path.is_file():
            with contextlib.suppress(OSError):
                stamp = hashlib.sha256(path.read_bytes()).hexdigest()
                read += status.st_size
        stamps[os.path.relpath(path, root)] = stamp
    return stamps


def files_in(folder: Path) -> Iterator[tuple[Path, os.stat_result]]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(set(folders) - _NOT_WORK)
        for path in (Path(parent, name) for name in sorted(names)):
            with contextlib.suppress(OSError):
                yield path, path.lstat()
