"""A private index that follows the working files, so that a snapshot costs one scan.

The seed is a frozen copy of the user's index, and says which paths are tracked. The private index
starts as another copy, and from then on only the paths that a scan reports are written to it.
"""

import asyncio
import hashlib
import os
import re
import shutil
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from stat import S_ISLNK
from typing import NamedTuple

from loopd.domain.errors import Refusal
from loopd.processes.tasks import together
from loopd.workspace.disk import Disk, version, version_of
from loopd.workspace.git import Git, join, split
from loopd.workspace.trees import SUBMODULE, Entry, set_entries

LARGEST_UNTRACKED_BYTES = 10 * 2**20
_TRIES = 3
# Python writes them at every run, which would never let a verify command see the same tree twice.
_PYTHON_CACHES = "--exclude=__pycache__/"
_MOST_ARGUMENTS = 200
_SIZE = re.compile(rb"([^\0]+)\0(?:  .*\n)*?  size: (\d+).*\n")

Pins = Mapping[str, Entry | None]
"""What to store at some paths, whatever is on disk. None stores nothing."""
CommitOf = Callable[[str], Awaitable[str | None]]


class Written(NamedTuple):
    tree: str
    unstored: dict[str, str]
    """A stamp for each file that isn't stored."""
    passed_over: list[str]
    """Nested repositories that have no commit."""
    converted: dict[str, int]
    """The size of each file that was edited though its blob stayed the same, as with line endings."""


@dataclass
class _Contents:
    """What the private index holds, told as its difference from the seed."""

    listing_digest: bytes
    tracked: set[str] = field(default_factory=set)
    submodules: dict[str, Entry] = field(default_factory=dict)
    outside_sparse: set[str] = field(default_factory=set)
    added: set[str] = field(default_factory=set)
    removed: set[str] = field(default_factory=set)
    doubtful: set[str] = field(default_factory=set)
    """Files that changed while git was reading them."""
    given: dict[str, Entry] = field(default_factory=dict)
    """Entries that weren't read from disk: pins and submodules."""
    sizes: dict[str, int | None] = field(default_factory=dict)
    """On disk, of the files that were read since the seed. None for a doubtful one."""
    tree: str | None = None

    def holds(self, path: str) -> bool:
        return path in self.added or (path in self.tracked and path not in self.removed)

    def note(self, path: str, entry: Entry | None, *, held: bool) -> None:
        self.tree = None
        self.added.discard(path)
        self.removed.discard(path)
        if held and path not in self.tracked:
            self.added.add(path)
        elif not held and path in self.tracked:
            self.removed.add(path)
        if entry:
            self.given[path] = entry
        else:
            self.given.pop(path, None)


class PrivateIndex:
    def __init__(self, git: Git, git_dir: Path, common_dir: Path, folder: Path) -> None:
        self._folder = folder
        self._users_index = git_dir / "index"
        self._objects = common_dir / "objects"
        self._git = git.using(GIT_INDEX_FILE=folder / "index")
        self._seed = git.using(GIT_INDEX_FILE=folder / "seed")
        self._lock = asyncio.Lock()
        self._contents: _Contents | None = None
        self._converted: dict[str, int] = {}
        self._seed_version: object = None
        self._storage_version: object = None

    async def write_tree(self, pins: Pins, commit_of: CommitOf) -> Written:
        """Pinned paths aren't read from disk."""
        async with self._lock:
            tries = 0
            while True:
                # Whatever interrupts an update, the next one starts from the user's index.
                known, self._contents = self._contents, None
                try:
                    contents = await self._seeded(known)
                    written = await self._update(contents, pins, commit_of)
                except OSError as error:
                    message = f"Can't write an index in {self._folder}: {error}. Fix that and try again."
                    raise Refusal("git_failed", message) from None
                except Refusal as refusal:
                    tries += 1
                    if refusal.code != "git_failed" or tries == _TRIES:
                        raise
                else:
                    self._contents, self._storage_version = contents, self._storage(written.tree)
                    return written

    def _storage(self, tree: str) -> object:
        """Changes when another process wrote this index, or git may have pruned objects that it names."""
        is_loose = (self._objects / tree[:2] / tree[2:]).exists()
        return version_of(self._folder / "index"), version_of(self._objects / "pack"), is_loose

    async def _seeded(self, known: _Contents | None) -> _Contents:
        index, seed, disk = self._folder / "index", self._folder / "seed", Disk(self._git.folder)
        if known and (
            self._storage(known.tree or "") != self._storage_version
            or any(map(disk.status, known.outside_sparse))
        ):
            known = None
        users_version = version_of(self._users_index)
        if known and users_version == self._seed_version:
            return known
        self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        _copy_index(self._users_index, seed)
        self._seed_version = users_version
        listing = await self._seed.run("ls-files", "-z", "--stage", "-v")
        contents = _Contents(hashlib.sha256(listing).digest())
        if known and known.listing_digest == contents.listing_digest:
            return known
        (self._folder / "index.lock").unlink(missing_ok=True)
        _copy_index(seed, index)
        await self._adopt(listing, contents, disk)
        return contents

    async def _adopt(self, listing: bytes, contents: _Contents, disk: Disk) -> None:
        """Learns the tracked paths, and clears the flags that would hide edits."""
        assumed, skipped = set(), set()
        for record in split(listing):
            details, _, path = record.partition("\t")
            contents.tracked.add(path)
            if details[0].islower():
                assumed.add(path)
            if details[0] in "Ss":
                skipped.add(path)
            if details.startswith(SUBMODULE, 2):
                contents.submodules[path] = Entry(SUBMODULE, details.split()[2])
        if skipped and await self._git.ask("config", "--type=bool", "core.sparseCheckout") == "true":
            contents.outside_sparse = {path for path in skipped if not disk.status(path)}
            skipped -= contents.outside_sparse
        for option, paths in (("--no-assume-unchanged", assumed), ("--no-skip-worktree", skipped)):
            if paths:
                await self._git.run("update-index", "-z", option, "--stdin", stdin=join(paths))

    async def _update(self, contents: _Contents, pins: Pins, commit_of: CommitOf) -> Written:
        stale, others = await together(
            self._git.run("diff-files", "-z", "--name-only", "--no-renames", "--ignore-submodules=dirty"),
            self._seed.run("ls-files", "-z", "--others", "--exclude-standard", _PYTHON_CACHES),
        )
        untracked = set(split(others))
        repositories = {path[:-1] for path in untracked if path[-1] == "/"} | contents.submodules.keys()
        suspects = {*split(stale), *contents.removed, *contents.doubtful, *(untracked ^ contents.added)}
        suspects = {path.removesuffix("/") for path in suspects} | repositories | contents.given.keys()

        disk = Disk(self._git.folder)
        wanted = dict(pins)
        files: dict[str, os.stat_result] = {}
        unstored: dict[str, str] = {}
        folders = []
        for path in suspects - pins.keys() - contents.outside_sparse:
            tracked = path in contents.tracked
            status = disk.file(path) if tracked or path in untracked else None
            if status is None:
                wanted[path] = None
                if path in repositories and disk.has_folder(path):
                    folders.append(path)
            elif disk.is_readable(path) and (tracked or may_store(path, status)):
                files[path] = status
            else:
                unstored[path] = f"{status.st_size} {status.st_mtime_ns}"
                wanted[path] = None
        for path, commit in zip(folders, await together(*map(commit_of, folders)), strict=True):
            wanted[path] = Entry(SUBMODULE, commit) if commit else contents.submodules.get(path)

        wanted = dict.fromkeys(_displaced(contents, files)) | wanted
        previous = contents.tree
        await self._write(contents, wanted, files)
        contents.tree = contents.tree or await self._git.line("write-tree")
        sizes = {path: status.st_size for path, status in files.items() if path not in contents.doubtful}
        if sizes and contents.tree == previous:
            self._converted = self._converted | await self._resized(contents, sizes)
        contents.sizes |= {path: sizes.get(path) for path in files}
        passed_over = sorted(path for path in folders if not wanted[path])
        return Written(contents.tree, unstored, passed_over, self._converted)

    async def _resized(self, contents: _Contents, sizes: Mapping[str, int]) -> dict[str, int]:
        """Tells an edit that git's conversions hide from a mere touch. The seed has 0 for a size unknown."""
        known = dict(contents.sizes)
        if unread := sorted(sizes.keys() - known.keys()):
            listing = await self._seed.run("ls-files", "-z", "--debug", "--", *unread[:_MOST_ARGUMENTS])
            known |= {os.fsdecode(path): int(size) for path, size in _SIZE.findall(listing) if int(size)}
        return {path: size for path, size in sizes.items() if known.get(path) not in (None, size)}

    async def _write(self, contents: _Contents, wanted: Pins, files: Mapping[str, os.stat_result]) -> None:
        edits = {
            path: entry
            for path, entry in wanted.items()
            if (contents.given.get(path) != entry if entry else contents.holds(path))
        }
        await set_entries(self._git, edits)
        for path, entry in edits.items():
            contents.note(path, entry, held=entry is not None)
        if files:
            options = ("-z", "--add", "--remove", "--replace", "--stdin")
            await self._git.run("update-index", *options, stdin=join(sorted(files)))
        for path in files:
            contents.note(path, None, held=True)
        # A file that vanished meanwhile has left the index, and no scan would report its return.
        disk = Disk(self._git.folder)
        contents.doubtful = {path for path in files if version(disk.file(path)) != version(files[path])}


def _displaced(contents: _Contents, files: Mapping[str, os.stat_result]) -> list[str]:
    """The files of a folder that became a link. Git's scan misses them when the link leads to itself."""
    links = tuple(f"{p}/" for p, status in files.items() if S_ISLNK(status.st_mode) and not contents.holds(p))
    return [path for path in (*contents.tracked, *contents.added) if path.startswith(links)] if links else []


def may_store(path: str, status: os.stat_result) -> bool:
    return status.st_size <= LARGEST_UNTRACKED_BYTES and not path.rpartition("/")[2].startswith(".env")


def _copy_index(source: Path, target: Path) -> None:
    """Keeps the time, by which git spots files that were edited in the second the index was written."""
    target.unlink(missing_ok=True)
    if source.exists():
        with source.open("rb") as reader, target.open("wb") as writer:
            shutil.copyfileobj(reader, writer)
            written = os.fstat(reader.fileno()).st_mtime_ns
        os.utime(target, ns=(written, written))
