"""Giving a worktree its own copy of the checkout's virtualenvs and `node_modules`.

They are copied, not linked, so that what a worker installs stays in the worktree, and so that an editable
install can be made to point at the worktree's code.
"""

import asyncio
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from urllib.parse import quote

from loopd.processes.tasks import finish_despite_cancellation
from loopd.workspace.checkout import Checkout
from loopd.workspace.disk import refusing_disk_errors, remove_folder
from loopd.workspace.git import split

_UNFINISHED = ".loopd-copying"
_LARGEST_SCRIPT_BYTES = 2**20
_PYTHON_FILES_WITH_PATHS = ("*.pth", "*.egg-link", "__editable__*.py", "_editable*.py", "*/direct_url.json")
_FILES_WITH_PATHS = (
    "bin/*",
    ".bin/*",
    *(f"lib/*/site-packages/{name}" for name in _PYTHON_FILES_WITH_PATHS),
)


async def installed_in(checkout: Checkout) -> list[str]:
    """The ignored folders that hold installed packages."""
    options = ("-z", "--others", "--ignored", "--exclude-standard", "--directory")
    folders = [path[:-1] for path in split(await checkout.git.run("ls-files", *options)) if path[-1] == "/"]
    return [
        path
        for path in folders
        if path.rpartition("/")[2] == "node_modules" or os.path.isfile(checkout.root / path / "pyvenv.cfg")
    ]


async def fit_within(root: Path, folders: Iterable[str], most_bytes: int) -> bool:
    def fits() -> bool:
        total = 0
        for entry in (entry for folder in folders for entry in _entries(root / folder)):
            if (total := total + entry.stat(follow_symlinks=False).st_size) > most_bytes:
                return False
        return True

    with refusing_disk_errors():
        return await asyncio.to_thread(fits)


async def copy_installed(source: Path, target: Path, folder: str) -> None:
    """Leaves a folder that the worktree has already, unless an earlier copy of it was cut short."""
    copy = target / folder

    def make() -> None:
        if (copy / _UNFINISHED).exists():
            remove_folder(copy)
        if os.path.lexists(copy) or not copy.parent.is_dir():
            return
        copy.mkdir()
        (copy / _UNFINISHED).touch()
        shutil.copytree(source / folder, copy, symlinks=True, dirs_exist_ok=True)
        _relocate(copy, source, target)
        (copy / _UNFINISHED).unlink()

    with refusing_disk_errors():
        await finish_despite_cancellation(asyncio.to_thread(make))


def _entries(folder: Path | str) -> Iterator[os.DirEntry[str]]:
    for entry in list(os.scandir(folder)):
        yield entry
        if entry.is_dir(follow_symlinks=False):
            yield from _entries(entry.path)


def _relocate(copy: Path, source: Path, target: Path) -> None:
    """Launchers, editable installs and linked packages name the checkout by its whole path."""
    for link in (Path(entry.path) for entry in _entries(copy) if entry.is_symlink()):
        if link.readlink().is_relative_to(source):
            twin = target / link.readlink().relative_to(source)
            if os.path.lexists(twin):
                link.unlink()
                link.symlink_to(twin)
    moved = _mover(source, target)
    for file in (file for pattern in _FILES_WITH_PATHS for file in copy.glob(pattern)):
        if not file.is_symlink() and file.is_file() and file.stat().st_size <= _LARGEST_SCRIPT_BYTES:
            text = file.read_bytes()
            if b"\0" not in text and (new := moved(text)) != text:
                file.write_bytes(new)


def _mover(source: Path, target: Path) -> Callable[[bytes], bytes]:
    old, new = bytes(source), bytes(target)
    spellings = {quote(old).encode(): quote(new).encode(), old: new}
    pattern = re.compile(rb"(?:%s)(?=[/\"'\r\n:]|$)" % b"|".join(map(re.escape, spellings)))
    return lambda text: pattern.sub(lambda match: spellings[match[0]], text)
