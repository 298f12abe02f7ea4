"""Looking after the user's stash, which every worktree of a repository shares.

With nothing to stash, a worker's `git stash; git stash pop` takes the user's entry instead of its own.
"""

from dataclasses import dataclass, field

from loopd.domain.text import listed, one_line
from loopd.workspace import trees
from loopd.workspace.checkout import REFS, Checkout
from loopd.workspace.git import LOOPD_IDENTITY, split
from loopd.workspace.merge import merge_into
from loopd.workspace.merge_plan import merge_trees
from loopd.workspace.worktree_records import Record

_SPARE = "stash/"
"""The refs that hold the entries while workers run, so that a crash loses none."""


@dataclass(frozen=True)
class StashEntry:
    commit: str
    parents: tuple[str, ...]
    message: str


@dataclass(eq=False)
class Watch:
    """The stash as one run found it."""

    entries: list[StashEntry]
    gone: set[StashEntry] = field(default_factory=set)
    """Those that left it while the run lasted, whoever took them."""


class Stash:
    """One for each repository. Callers take turns."""

    def __init__(self) -> None:
        self._watches: list[Watch] = []
        self._spared: set[str] = set()
        self._left_by_workers: set[StashEntry] = set()

    async def watch(self, checkout: Checkout) -> Watch:
        """Call it before a worker starts."""
        entries = await _entries(checkout)
        if self._watches:  # An entry that is new and on no branch may be another worker's, soon to be popped.
            known = {entry for watch in self._watches for entry in watch.entries}
            entries = [entry for entry in entries if entry in known or not _is_detached(entry)]
        if new := {entry.commit for entry in entries} - self._spared:
            await checkout.keep({_SPARE + commit: commit for commit in new})
            self._spared |= new
        self._watches.append(watch := Watch(entries))
        return watch

    async def mend(self, watch: Watch, place: Checkout, users: Checkout, before: str) -> list[str]:
        """Call it when the worker has ended in `place`, whose tree was `before`. Returns notices."""
        self._watches.remove(watch)
        present, notices = await _entries(users), []
        for entry in reversed(watch.entries):
            if entry in present:
                continue
            for each in (watch, *self._watches):
                each.gone.add(entry)
            if place.root == users.root or not await _holds_changes(users, entry):
                await _store(users, entry.commit, entry.message)
                notices.append(
                    f'Your stash entry "{one_line(entry.message, 80)}" vanished while a worker ran, '
                    "so Loopd put it back."
                )
        if Record.read(place.git_dir):
            for entry in watch.gone.intersection(watch.entries):
                notices += await _take_out(place, entry, before)
            new = [entry for entry in present if entry not in watch.entries and _is_detached(entry)]
            if new and (await users.head()).branch:
                head = await place.head()
                self._left_by_workers |= {entry for entry in new if entry.parents[0] == head.commit}
        if not self._watches:
            notices += await self._tidy(users)
        return notices

    async def _tidy(self, checkout: Checkout) -> list[str]:
        """An entry that a worker left would be the next that the user pops."""
        notices, left, self._left_by_workers = [], self._left_by_workers, set()
        for number, entry in reversed(list(enumerate(await _entries(checkout) if left else []))):
            if entry in left:
                await checkout.keep({(name := f"stashed-by-workers/{entry.commit[:12]}"): entry.commit})
                await checkout.git.run("stash", "drop", f"stash@{{{number}}}")
                notices.append(f"A worker left an entry in your stash. Loopd moved it to {REFS}{name}.")
        if self._spared:
            await checkout.forget(_SPARE)
            self._spared.clear()
        return notices

    async def recover(self, checkout: Checkout) -> None:
        """Puts back the entries that vanished during a run which a crash cut short."""
        present = {entry.commit for entry in await _entries(checkout)}
        for commit in {name.removeprefix(_SPARE) for name in await checkout.refs(_SPARE)} - present:
            await _store(checkout, commit, await checkout.git.line("log", "-1", "--format=%s", commit, "--"))
        await checkout.forget(_SPARE)


async def _entries(checkout: Checkout) -> list[StashEntry]:
    """The newest first."""
    if not any((checkout.common_dir / name).exists() for name in ("logs/refs/stash", "reftable")):
        return []
    options = ("--walk-reflogs", "-z", "--no-show-signature", "--format=%H %P%n%gs")
    _, output, _ = await checkout.git.attempt("log", *options, "refs/stash", "--")
    records = [record.partition("\n") for record in split(output)]
    return [StashEntry(ids.split()[0], tuple(ids.split()[1:]), message) for ids, _, message in records]


def _is_detached(entry: StashEntry) -> bool:
    return entry.message.partition(":")[0].endswith("(no branch)")


async def _store(checkout: Checkout, commit: str, message: str) -> None:
    git = checkout.git.using(**LOOPD_IDENTITY)
    await git.run("update-ref", "--create-reflog", "-m", message, "refs/stash", commit)


async def _sides(checkout: Checkout, entry: StashEntry) -> tuple[str, str]:
    """The trees without and with its changes. A third parent holds its untracked files."""
    git = checkout.git
    old, new = (
        await git.line("rev-parse", *(f"{c}^{{tree}}" for c in (entry.parents[0], entry.commit)))
    ).split()
    untracked = await trees.entries(git, entry.parents[2]) if entry.parents[2:] else {}
    return old, await trees.edited(git, checkout.state_dir, new, untracked)


async def _holds_changes(checkout: Checkout, entry: StashEntry) -> bool:
    """As it does when the user has popped the entry."""
    (old, new), present = await _sides(checkout, entry), (await checkout.snapshot()).tree
    return await merge_trees(checkout, old, present, new, ()) == (present, set())


async def _take_out(worktree: Checkout, entry: StashEntry, before: str) -> list[str]:
    """Undoes the entry's changes in the files that the run changed."""
    (old, new), present = await _sides(worktree, entry), (await worktree.snapshot()).tree
    changed = {change.path for change in await trees.differences(worktree.git, before, present)}
    changes = [each for each in await trees.differences(worktree.git, old, new) if each.path in changed]
    undone = await trees.edited(
        worktree.git, worktree.state_dir, new, {each.path: each.old for each in changes}
    )
    merge = await merge_into(
        worktree, base=new, theirs=undone, save_as=f"recovered/{present}", skip_conflicts=True
    )
    mixed = [
        each.path for each in changes if each.path in merge.conflicts and await _has_lines_of(worktree, each)
    ]
    return [f"A worker mixed your stashed changes with its own in {listed(mixed)}."] if mixed else []


async def _has_lines_of(worktree: Checkout, change: trees.Difference) -> bool:
    sides = [entry.id if entry else "" for entry in (change.old, change.new)]
    blobs, file = await worktree.read_blobs(filter(None, sides)), worktree.root / change.path
    old, new = (set(blobs.get(side, b"").splitlines()) for side in sides)
    return file.is_file() and not (new - old).isdisjoint(file.read_bytes().splitlines())
