"""Merging a tree into a checkout's working files. The index and the branch are never touched."""

import asyncio
import json
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from loopd.processes.tasks import finish_despite_cancellation
from loopd.workspace import conversions, merge_files, trees, unstored
from loopd.workspace.branches import tree_of
from loopd.workspace.checkout import Checkout, below
from loopd.workspace.disk import Disk, refusing_disk_errors, write_whole
from loopd.workspace.merge_plan import merge_trees
from loopd.workspace.set_aside import SetAside
from loopd.workspace.trees import Difference, Entry, is_submodule


@dataclass(frozen=True)
class Merge:
    applied: bool
    conflicts: list[str]
    changed: list[str]
    notice: str = ""
    """For the user, when files were set aside before they were replaced."""


class _Journal:
    """The writes of a checkout's latest merge, by which a repeated call knows its own earlier work."""

    def __init__(self, checkout: Checkout, request: list[str]) -> None:
        self._file = checkout.private_dir / "merge.json"
        self._request = request
        try:
            request_then, self.before, writes = json.loads(self._file.read_bytes())
        except (FileNotFoundError, ValueError):
            request_then, self.before, writes = None, "", []
        merge_files.remove_leftovers(checkout.root, (path for path, _, _ in writes))
        self.writes = [
            Difference(path, path, old and Entry(*old), new and Entry(*new))
            for path, old, new in (writes if request_then == request else [])
        ]

    def record(self, before: str, writes: list[Difference]) -> None:
        write_whole(self._file, json.dumps([self._request, before, [write[1:] for write in writes]]))


@dataclass
class _Plan:
    """The part of a merge that falls to one repository: the checkout, or a submodule under `prefix`."""

    checkout: Checkout
    prefix: str
    journal: _Journal
    before: str
    is_resumed: bool
    conflicts: set[str]
    changes: list[Difference]
    writes: list[Difference]
    """The changes that are still to be made on disk: fewer, when an interrupted call made some."""
    staged: Path
    versions: merge_files.Versions
    irreplaceable: list[str]
    """The files among the writes whose bytes git could not give back."""


async def merge_into(
    checkout: Checkout,
    *,
    base: str,
    theirs: str,
    save_as: str,
    skip_conflicts: bool = False,
    ignore: Collection[str] = (),
) -> Merge:
    """Changes to `ignore` paths are left out. Calling it again after an interruption finishes the merge."""
    with refusing_disk_errors(), ExitStack() as scratch:
        plans = await _plan(checkout, "", base, theirs, save_as, ignore, scratch)
        # With a submodule half merged, only the tree that the first call saved shows it as it was.
        if not (any(plan.is_resumed for plan in plans[1:]) and save_as in await checkout.refs(save_as)):
            await checkout.keep({save_as: plans[0].before})
        conflicts = {plan.prefix + path for plan in plans for path in plan.conflicts}
        if conflicts and not skip_conflicts:
            return Merge(False, sorted(conflicts), [])
        aside = SetAside(checkout.state_dir, checkout.root)
        conflicts |= await finish_despite_cancellation(asyncio.to_thread(_install, plans, aside))
        added = {plan.prefix + change.path for plan in plans for change in plan.changes if not change.old}
        unstored.note_delivered(checkout, added - conflicts)
    changed = {plan.prefix + change.path for plan in plans for change in plan.changes}
    return Merge(
        skip_conflicts or not conflicts, sorted(conflicts), sorted(changed - conflicts), aside.notice
    )


def _install(plans: list[_Plan], aside: SetAside) -> set[str]:
    for plan in plans:
        for path in plan.irreplaceable:
            aside.copy(plan.checkout.root / path)
        plan.journal.record(plan.before, plan.changes)
    return {
        plan.prefix + path
        for plan in plans
        for path in merge_files.install(plan.checkout.root, plan.writes, plan.staged, plan.versions)
    }


async def _plan(
    checkout: Checkout,
    prefix: str,
    base: str,
    theirs: str,
    save_as: str,
    ignore: Collection[str],
    scratch: ExitStack,
) -> list[_Plan]:
    git, root = checkout.git, checkout.root
    journal = _Journal(checkout, [base, theirs, save_as])
    present = (await checkout.snapshot(ignore)).tree
    ours = await _without_own_writes(checkout, present, journal)

    theirs, links = await _without_submodules(checkout, base, theirs, set(ignore))
    own_links = await trees.entries(git, present, {link.path for link in links})
    inner: list[_Plan] = []
    unmergeable = set()
    for link in links:
        if own_links.get(link.path) == link.new:
            continue
        if found := await _submodule_trees(checkout, link):
            submodule, old, new = found
            inside = below(link.path, ignore)
            inner += await _plan(submodule, f"{prefix}{link.path}/", old, new, save_as, inside, scratch)
        else:
            unmergeable.add(link.path)

    folder = scratch.enter_context(trees.scratch_folder(checkout.state_dir))
    # Each round holds back the writes that the one before found unsafe, until no more turn up.
    blocked: set[str] = set()
    while True:
        merged, conflicts = await merge_trees(checkout, base, ours, theirs, blocked)
        changes = await trees.differences(git, ours, merged)
        writes = changes
        if ours != present:
            involved = {change.path for change in (*changes, *journal.writes)}
            writes = [w for w in await trees.differences(git, present, merged) if w.path in involved]
        spared = await merge_files.newly_ignored(checkout, merged, changes, folder)
        writes = [write for write in writes if write.path not in spared]
        staged = await merge_files.stage(checkout, merged, [w.path for w in writes if w.new], folder)
        versions = merge_files.versions(root, writes)
        # Edits up to here show in a second snapshot; later ones show in the versions.
        edits = await trees.differences(git, present, (await checkout.snapshot(ignore)).tree)
        unsafe = merge_files.obstacles(root, writes, staged) | (versions.keys() & {e.path for e in edits})
        if unsafe <= blocked:
            break
        blocked |= unsafe
    writes = [write for write in writes if write.path not in unsafe]
    plan = _Plan(
        checkout,
        prefix,
        journal,
        before=ours,
        is_resumed=ours != present,
        conflicts=conflicts | unmergeable,
        changes=[change for change in changes if change.path not in spared],
        writes=writes,
        staged=staged,
        versions=versions,
        irreplaceable=await conversions.fit_to_disk(checkout, present, writes, staged, folder / "present"),
    )
    return [plan, *inner]


async def _without_submodules(
    checkout: Checkout, base: str, theirs: str, ignored: set[str]
) -> tuple[str, list[Difference]]:
    """`theirs` without its changes to submodules and ignored paths; and the changes to submodules."""
    apart = [
        change
        for change in await trees.differences(checkout.git, base, theirs)
        if change.path in ignored or is_submodule(change.old) or is_submodule(change.new)
    ]
    rest = await trees.edited(checkout.git, checkout.state_dir, theirs, {c.path: c.old for c in apart})
    return rest, [change for change in apart if change.path not in ignored]


async def _without_own_writes(checkout: Checkout, present: str, journal: _Journal) -> str:
    """A half-made rename, for one, would otherwise conflict with itself."""
    found = await trees.entries(checkout.git, present, {write.path for write in journal.writes})
    undo = {write.path: write.old for write in journal.writes if found.get(write.path) == write.new}
    if undo and await checkout.git.ask("cat-file", "-t", journal.before):
        # Files that left the tree only because the merge brought an ignore rule for them.
        disk, written = Disk(checkout.root), {write.path for write in journal.writes}
        for change in await trees.differences(checkout.git, journal.before, present):
            if not change.new and change.path not in written and disk.file(change.path):
                undo[change.path] = change.old
    return await trees.edited(checkout.git, checkout.state_dir, present, undo)


async def _submodule_trees(checkout: Checkout, link: Difference) -> tuple[Checkout, str, str] | None:
    """None when a submodule was added or removed, or when its commits aren't at hand."""
    submodule = await checkout.submodule(link.path)
    if not (submodule and link.old and link.new and link.old.mode == link.new.mode):
        return None
    if not (await submodule.real_commit(link.old.id) and await submodule.real_commit(link.new.id)):
        return None
    return submodule, await tree_of(submodule, link.old.id), await tree_of(submodule, link.new.id)
