"""Three-way merges of trees, in which whatever conflicts is held back and the rest stays whole."""

import re
from collections.abc import Collection, Iterable

from loopd.processes.tasks import together
from loopd.workspace import trees
from loopd.workspace.checkout import Checkout
from loopd.workspace.disk import parents
from loopd.workspace.git import LOOPD_IDENTITY, require_recent_git, split
from loopd.workspace.trees import Difference, Entry

# Git moves a file that is in a folder's way to `path~<commit>`.
_MOVED_ASIDE = re.compile(r"~[0-9a-f]{40,64}$")


async def merge_trees(
    checkout: Checkout, base: str, ours: str, theirs: str, blocked: Collection[str]
) -> tuple[str, set[str]]:
    """The merged tree and the conflicts. It is as `ours` wherever they or `blocked` paths are involved."""
    git = checkout.git
    conflicts, fresh = set(blocked), set(blocked)
    # Each round takes their side of the newest conflicts back to the base, and merges again.
    while True:
        if fresh:
            own, incoming = await together(
                trees.differences(git, base, ours, renames=True),
                trees.differences(git, base, theirs, renames=True),
            )
            involved = _involved(fresh, [*own, *incoming])
            undo: dict[str, Entry | None] = {}
            for change in incoming:
                if change.path in involved:
                    undo[change.path] = None
                    undo[change.old_path] = change.old
            if not undo:  # No change of theirs can be blamed, so all are held back.
                return ours, conflicts | {change.path for change in incoming}
            theirs = await trees.edited(git, checkout.state_dir, theirs, undo)
        merged, fresh = await _merge_once(checkout, base, ours, theirs)
        if not fresh:
            return merged, conflicts
        conflicts |= fresh


def _involved(paths: Iterable[str], changes: list[Difference]) -> set[str]:
    """With both ends of their renames, and the files that they swap places with as folders."""
    involved = set(paths)
    while True:
        known = len(involved)
        folders = {folder for path in involved for folder in parents(path)}
        for change in changes:
            ends = (change.old_path, change.path)
            if any(end in involved or end in folders or involved.intersection(parents(end)) for end in ends):
                involved.update(ends)
        if len(involved) == known:
            return involved


async def _merge_once(checkout: Checkout, base: str, ours: str, theirs: str) -> tuple[str, set[str]]:
    if theirs in (base, ours):
        return ours, set()
    if ours == base:
        return theirs, set()
    await require_recent_git(checkout.root)
    # Git 2.39 can't be told the merge base, so it gets a history in which to find it.
    git = checkout.git.using(**LOOPD_IDENTITY)
    root = await git.line("commit-tree", "-m", "base", base)
    sides = await together(
        *(git.line("commit-tree", "-p", root, "-m", "side", side) for side in (ours, theirs))
    )
    options = ("--write-tree", "-z", "--name-only", "--no-messages")
    code, output, errors = await git.attempt("merge-tree", *options, *sides)
    fields = split(output)
    conflicts = {_MOVED_ASIDE.sub("", path) for path in fields[1:] if path}
    if code and not conflicts:
        raise git.failure("merge-tree", errors)
    return fields[0], conflicts
