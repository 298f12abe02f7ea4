"""The id and start time of each process that a server has running, kept for the server after it.

A mark in the environment is not proof enough: macOS hides the environment of system programs such as
/bin/sh, and a program that sets its title overwrites it.
"""

import contextlib
from pathlib import Path

import psutil

_FOLDERS: dict[str, Path] = {}
"""By the prefix of the marks that are noted in each."""


def birth_of(pid: int) -> float | None:
    """With its id, this tells a process from every other."""
    try:
        return psutil.Process(pid).create_time()
    except psutil.Error:
        return None


def note_births_in(folder: Path, mark_prefix: str) -> None:
    with contextlib.suppress(OSError):
        folder.mkdir()
    _FOLDERS[mark_prefix] = folder


def note_birth(mark: str, pid: int | None) -> None:
    """None takes the note away. A full disk only leaves the mark as the one proof."""
    for folder in (folder for prefix, folder in _FOLDERS.items() if mark.startswith(prefix)):
        with contextlib.suppress(OSError):
            if pid is None:
                (folder / mark).unlink()
            else:
                (folder / mark).write_text(f"{pid} {birth_of(pid)}")


def noted_leaders(mark_prefix: str) -> set[int]:
    """Those that are still the same processes."""
    leaders = set()
    for note in _notes(mark_prefix):
        with contextlib.suppress(OSError, ValueError):
            pid, birth = note.read_text().split()
            if birth_of(int(pid)) == float(birth):
                leaders.add(int(pid))
    return leaders


def forget_births(mark_prefix: str) -> None:
    for note in _notes(mark_prefix):
        note_birth(note.name, None)


def _notes(mark_prefix: str) -> list[Path]:
    return list(_FOLDERS[mark_prefix].glob(f"{mark_prefix}*")) if mark_prefix in _FOLDERS else []
