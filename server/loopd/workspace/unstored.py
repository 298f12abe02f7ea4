"""Following files that no snapshot stores, without taking the user's secrets anywhere."""

import json
import posixpath
from collections.abc import Iterable
from pathlib import Path

from loopd.workspace import trees
from loopd.workspace.checkout import Checkout, Snapshot
from loopd.workspace.disk import Disk, parents, version, write_whole
from loopd.workspace.git import join, split
from loopd.workspace.index import may_store

_DELIVERED, _PRIVATE, _INCLUDED = "delivered.json", "private.json", "included.json"


def note_delivered(checkout: Checkout, paths: Iterable[str]) -> None:
    """For new files that came from a worker."""
    disk = Disk(checkout.root)
    new = [path for path in paths if (status := disk.file(path)) and not may_store(path, status)]
    if new:
        _write(checkout, _DELIVERED, [*delivered(checkout), *new])


def delivered(checkout: Checkout) -> list[str]:
    """Not those that were edited since: the user may have filled in a key."""
    disk = Disk(checkout.root)
    noted = _read(checkout.private_dir / _DELIVERED)
    return [path for path, then in noted.items() if then and version(disk.file(path)) == tuple(then)]


def note_private(checkout: Checkout, snapshot: Snapshot) -> None:
    """For a worktree of the user's, before a worker starts in it."""
    _write(checkout, _PRIVATE, [*snapshot.unstored, *snapshot.passed_over])


def private(checkout: Checkout) -> set[str]:
    return set(_read(checkout.private_dir / _PRIVATE))


def note_included(worktree: Checkout, paths: Iterable[str]) -> None:
    """For the user's ignored and unstored files that were copied into a worktree."""
    _write(worktree, _INCLUDED, [*included(worktree), *paths])


def included(worktree: Checkout) -> set[str]:
    return set(_read(worktree.private_dir / _INCLUDED))


async def only_tracked(checkout: Checkout, before: str, after: str) -> set[str]:
    """The new files of `after` that snapshots hold only because somebody ran `git add`.

    They may have been there all along, so undoing the change must not delete them.
    """
    changes = await trees.differences(checkout.git, before, after, renames=True)
    disk = Disk(checkout.root)
    added = {each.path: status for each in changes if not each.old and (status := disk.file(each.path))}
    if not added:
        return set()
    git = checkout.git.using(GIT_LITERAL_PATHSPECS="0")
    names = join(f"./{path}" for path in added)
    _, ignored, _ = await git.attempt("check-ignore", "--no-index", "-z", "--stdin", stdin=names)
    too_private_or_large = {path for path, status in added.items() if not may_store(path, status)}
    return too_private_or_large | {path.removeprefix("./") for path in split(ignored)}


def _read(file: Path) -> dict[str, list[int] | None]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (FileNotFoundError, ValueError):
        return {}


def _write(checkout: Checkout, name: str, paths: Iterable[str]) -> None:
    disk = Disk(checkout.root)
    checkout.private_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
    write_whole(checkout.private_dir / name, json.dumps({path: version(disk.file(path)) for path in paths}))


async def track_moved(worktree: Checkout, before: str, snapshot: Snapshot) -> bool:
    """Tracks the unstored files that `before` has in another place. Returns whether there were any."""
    if not snapshot.unstored:
        return False
    git, disk = worktree.git, Disk(worktree.root)
    gone = [change for change in await trees.differences(git, before, snapshot.tree) if not change.new]
    moved = {}
    for path in snapshot.unstored if gone else ():
        name = posixpath.basename(path)
        if not disk.is_readable(path) or await _is_in_submodule(worktree, path):
            continue
        blob = await git.ask("hash-object", "--", path)
        for change in gone:
            # A template that was renamed to `.env` is about to be filled with secrets.
            is_safe = name == posixpath.basename(change.path) or not name.startswith(".env")
            if change.old and change.old.id == blob and is_safe:
                moved[path] = change.old
    await trees.set_entries(git, moved)
    return bool(moved)


async def _is_in_submodule(worktree: Checkout, path: str) -> bool:
    return any([await worktree.submodule(folder) for folder in parents(path)])
