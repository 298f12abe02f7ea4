"""Reading and editing git trees, without touching working files."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

from loopd.workspace.git import Git, join, split

SUBMODULE = "160000"
_MOST_ARGUMENTS = 200


class Entry(NamedTuple):
    mode: str
    id: str


class Difference(NamedTuple):
    old_path: str
    path: str
    old: Entry | None
    new: Entry | None


@dataclass(frozen=True)
class Change:
    status: Literal["added", "modified", "deleted", "renamed"]
    path: str
    old_path: str
    old_blob: str | None
    new_blob: str | None


def is_submodule(entry: Entry | None) -> bool:
    return entry is not None and entry.mode == SUBMODULE


def as_change(difference: Difference) -> Change:
    old_path, path, old, new = difference
    blobs = [entry.id if entry and not is_submodule(entry) else None for entry in (old, new)]
    if old and new:
        return Change("modified" if path == old_path else "renamed", path, old_path, *blobs)
    return Change("added" if new else "deleted", path, old_path, *blobs)


async def entries(git: Git, tree: str, paths: Collection[str] | None = None) -> dict[str, Entry]:
    """Every file and submodule, or only those at exactly these paths."""
    if paths is not None and not paths:
        return {}
    named = paths if paths and len(paths) <= _MOST_ARGUMENTS else ()
    found = {}
    for record in split(await git.run("ls-tree", "-r", "-z", "--end-of-options", tree, *named)):
        details, _, path = record.partition("\t")
        if paths is None or path in paths:
            found[path] = Entry(details[:6], details.rpartition(" ")[2])
    return found


async def differences(git: Git, before: str, after: str, *, renames: bool = False) -> list[Difference]:
    if before == after:
        return []
    options = ("-r", "-z", "--ignore-submodules=none", "-M" if renames else "--no-renames")
    fields = iter(split(await git.run("diff-tree", *options, "--end-of-options", before, after, "--")))
    found = []
    for details in fields:
        old_mode, new_mode, old_id, new_id, status = details[1:].split()
        old_path = next(fields)
        path = next(fields) if status[0] == "R" else old_path
        old = Entry(old_mode, old_id) if int(old_mode) else None
        new = Entry(new_mode, new_id) if int(new_mode) else None
        found.append(Difference(old_path, path, old, new))
    return found


async def set_entries(git: Git, edits: Mapping[str, Entry | None]) -> None:
    """Edits the index that `git` uses. None removes a path."""
    removed = [path for path, entry in edits.items() if entry is None]
    if removed:
        await git.run("update-index", "-z", "--force-remove", "--stdin", stdin=join(removed))
    records = [f"{entry.mode} {entry.id}\t{path}" for path, entry in edits.items() if entry]
    if records:
        await git.run("update-index", "-z", "--index-info", stdin=join(records))


@contextmanager
def scratch_folder(state_dir: Path) -> Iterator[Path]:
    state_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
    with TemporaryDirectory(prefix="scratch-", dir=state_dir) as folder:
        yield Path(folder)


async def edited(git: Git, state_dir: Path, tree: str, edits: Mapping[str, Entry | None]) -> str:
    if not edits:
        return tree
    with scratch_folder(state_dir) as folder:
        git = git.using(GIT_INDEX_FILE=folder / "index")
        await git.run("read-tree", tree)
        await set_entries(git, edits)
        return await git.line("write-tree")
