"""Putting merged files in place, one atomic rename each, without harming anything else."""

import os
import shutil
import stat
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from loopd.workspace import lfs
from loopd.workspace.checkout import Checkout
from loopd.workspace.disk import Disk, parents, remove_file, remove_folder, same_content, version
from loopd.workspace.git import Git, join, split
from loopd.workspace.trees import Difference, entries

_TEMPORARY = ".loopd-merge.tmp"

Versions = Mapping[str, tuple[int, ...] | None]


async def stage(checkout: Checkout, tree: str, paths: Sequence[str], scratch: Path) -> Path:
    """Checks these files out in a scratch folder, so that git applies modes, line ends and filters."""
    staged = scratch / "files"
    remove_folder(staged)
    staged.mkdir(parents=True)
    if paths:
        git = checkout.git.using(GIT_INDEX_FILE=scratch / "index")
        await git.run("read-tree", tree)
        await git.run("checkout-index", "-z", f"--prefix={staged}/", "--stdin", stdin=join(paths))
        if lfs.pointers(staged, paths):
            await lfs.fill_pointers(checkout, git, staged)
    return staged


async def newly_ignored(
    checkout: Checkout, tree: str, writes: Sequence[Difference], scratch: Path
) -> set[str]:
    """The untracked files that `tree` lacks because its ignore rules cover them. They stay on disk."""
    deleted = [f"./{write.path}" for write in writes if not write.new]
    if not deleted or not any(_is_rules(write.path) for write in writes):
        return set()
    found = await entries(checkout.git, tree)
    rules = [path for path in found if _is_rules(path)]
    folder = await stage(checkout, tree, rules, scratch / "rules")
    git = Git(folder, checkout.git.env).using(GIT_WORK_TREE=folder, GIT_LITERAL_PATHSPECS="0")
    _, ignored, _ = await git.attempt("check-ignore", "-z", "--stdin", stdin=join(deleted))
    return {path.removeprefix("./") for path in split(ignored)}


def _is_rules(path: str) -> bool:
    return path.rpartition("/")[2] == ".gitignore"


def obstacles(root: Path, writes: Sequence[Difference], staged: Path) -> set[str]:
    """The writes that would destroy something that no snapshot holds, or that can't be made."""
    disk = Disk(root)
    deleted = {write.path for write in writes if not write.new}
    deleted_inodes = {status.st_ino for path in deleted if (status := disk.file(path))}

    def is_blocked(write: Difference) -> bool:
        path, status = write.path, disk.status(write.path)
        if not write.new:
            # Outside a sparse checkout, only the user's index could record a deletion.
            return status is None
        if any(disk.status(p) and not disk.has_folder(p) and p not in deleted for p in parents(path)):
            return True
        if status is None or write.old:
            return False
        if disk.has_folder(path):
            return not deleted.issuperset(_files_under(root, path))
        # Where names ignore case, a file renamed to another case is its own obstacle.
        return status.st_ino not in deleted_inodes and not same_content(root / path, staged / path)

    return {write.path for write in writes if is_blocked(write)}


def _files_under(root: Path, folder: str) -> Iterable[str]:
    for item in (root / folder).iterdir():
        path = f"{folder}/{item.name}"
        yield from _files_under(root, path) if item.is_dir() and not item.is_symlink() else [path]


def versions(root: Path, writes: Sequence[Difference]) -> Versions:
    disk = Disk(root)
    return {write.path: version(disk.file(write.path)) for write in writes}


def install(root: Path, writes: Sequence[Difference], staged: Path, expected: Versions) -> set[str]:
    """Returns the paths that were left alone because they were edited at the last moment."""
    left = set()
    # Deletions make room. Ignore rules come last, so that an interrupted merge hides no file from the next.
    for write in sorted(writes, key=lambda write: (write.new is not None, _is_rules(write.path))):
        present = version(Disk(root).file(write.path))
        if present is not None and present != expected[write.path]:
            left.add(write.path)
        elif write.new:
            _replace(staged / write.path, root / write.path)
        else:
            remove_file(root, write.path)
    return left


def _replace(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(_TEMPORARY)
    try:
        shutil.copy(source, temporary, follow_symlinks=False)
        if not target.is_symlink():
            if target.is_dir():
                for folder, _, _ in os.walk(target, topdown=False):
                    os.rmdir(folder)
            elif target.exists() and not source.is_symlink():
                temporary.chmod(_permissions(target.stat().st_mode, source.stat().st_mode))
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _permissions(old: int, new: int) -> int:
    """Git knows only whether a file is executable, so a private file must stay private."""
    was_executable, is_executable = old & stat.S_IXUSR, new & stat.S_IXUSR
    if is_executable and not was_executable:
        old |= (old & 0o444) >> 2  # Whoever may read it may run it.
    elif was_executable and not is_executable:
        old &= ~0o111
    return stat.S_IMODE(old)


def remove_leftovers(root: Path, paths: Iterable[str]) -> None:
    disk = Disk(root)
    for leftover in {str(Path(path).with_name(_TEMPORARY)) for path in paths}:
        if disk.file(leftover):
            (root / leftover).unlink()
