"""The branch of isolated work: the worktree's tree, less the files that the user never published."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from loopd.domain.errors import Refusal
from loopd.domain.text import listed
from loopd.workspace import branches, trees, unstored
from loopd.workspace.checkout import REFS, Checkout, Snapshot
from loopd.workspace.git import split
from loopd.workspace.merge import merge_into
from loopd.workspace.merge_plan import merge_trees
from loopd.workspace.trees import Entry

UNCOMMITTED_SUBJECT = "Uncommitted work from before Loopd started"


@dataclass(frozen=True)
class Start:
    """A checkout as it was when isolated work began."""

    tree: str
    """Everything that the worktree gets."""
    commit: str
    """Where the branch begins: HEAD, or a commit on it that holds `uncommitted`."""
    uncommitted: list[str]
    untracked: dict[str, Entry]


@dataclass(frozen=True)
class Share:
    """The part of a change that gets a commit of its own."""

    message: str
    spans: Sequence[tuple[str, str]]
    """A tree before and a tree after, for each run that made it."""


async def take_start(source: Checkout, head: str) -> Start:
    git, tree = source.git, (await source.snapshot()).tree
    tracked = set(split(await git.run("ls-files", "-z")))
    untracked = {
        path: entry for path, entry in (await trees.entries(git, tree)).items() if path not in tracked
    }
    public = await trees.edited(git, source.state_dir, tree, dict.fromkeys(untracked))
    changes = await trees.differences(git, await branches.tree_of(source, head), public)
    if changes:
        head = await branches.commit_tree(source, tree=public, parent=head, message=UNCOMMITTED_SUBJECT)
    return Start(tree, head, [change.path for change in changes], untracked)


@dataclass(frozen=True)
class WorkBranch:
    """Three refs under `subject` go with it.

    `recorded` is the branch's tree when it last agreed with the worktree, and `whole` the worktree's tree
    then. `untracked` holds the user's untracked files. Each stays off the branch while it is unchanged.
    """

    name: str
    subject: str

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.name}"

    async def begin(self, source: Checkout, start: Start) -> None:
        await branches.set_branch(source, self.name, start.commit)
        empty = await source.git.line("mktree")
        untracked = await trees.edited(source.git, source.state_dir, empty, start.untracked)
        recorded = await branches.tree_of(source, start.commit)
        await self._keep(source, recorded=recorded, whole=start.tree, untracked=untracked)

    async def catch_up(self, worktree: Checkout) -> None:
        """Brings the user's own commits on the branch into the worktree, or the next one would undo them."""
        base, theirs = [await branches.tree_of(worktree, name) for name in (self._ref("recorded"), self.ref)]
        if base == theirs:
            return
        changes = await trees.differences(worktree.git, base, theirs)
        untracked = await self._files(worktree, "untracked")
        published = {
            each.path: untracked[each.path] for each in changes if each.path in untracked and not each.old
        }
        base = await trees.edited(worktree.git, worktree.state_dir, base, published)
        merge = await merge_into(
            worktree, base=base, theirs=theirs, save_as=f"{self.subject}/before-catch-up"
        )
        if merge.conflicts:
            message = (
                f"Your commits on {self.name} conflict with the work in {worktree.root}: "
                f"{listed(merge.conflicts)}. Both are kept. "
                "Make those files the same in both places, and try again."
            )
            raise Refusal("conflict", message)
        # Tracked, so that snapshots hold them whatever their name or size.
        await trees.set_entries(worktree.git, {change.path: change.new for change in changes})
        if published:
            rest = await trees.edited(
                worktree.git, worktree.state_dir, self._ref("untracked"), dict.fromkeys(published)
            )
            await self._keep(worktree, untracked=rest)
        await self._keep(worktree, recorded=theirs)

    async def snapshot(self, worktree: Checkout, ignore: Collection[str]) -> Snapshot:
        """Of the worktree, without the `ignore` paths that the branch lacks."""
        # What the branch has is never left out: that would undo the user's own edits to it.
        left_out = set(ignore) - (await worktree.files(self.ref)).keys() if ignore else set()
        snapshot = await worktree.snapshot(left_out)
        last = await self._tree(worktree, "whole") or self._ref("recorded")
        if await unstored.track_moved(worktree, last, snapshot):
            snapshot = await worktree.snapshot(left_out)
        return snapshot

    async def record(
        self,
        worktree: Checkout,
        snapshot: Snapshot,
        message: str,
        ignore: Collection[str],
        earlier: Sequence[Share] = (),
    ) -> bool:
        """Commits what is new in the worktree's `snapshot`, `earlier` first. False if nothing changed."""
        tip = await branches.commit_of(worktree, self.ref)
        last, on_branch = [await branches.tree_of(worktree, name) for name in (self._ref("recorded"), tip)]
        tree = await self._public(worktree, snapshot.tree)
        if tree == last:
            is_new = snapshot.tree != (await self._tree(worktree, "whole") or last)
            if is_new:
                await self._keep(worktree, whole=snapshot.tree)
            return is_new
        if on_branch not in (last, tree):
            await self.catch_up(worktree)
            snapshot = await self.snapshot(worktree, ignore)
            tree = await self._public(worktree, snapshot.tree)
        if tree != on_branch:
            reached = on_branch
            for share in earlier:
                before, reached = reached, await _with_share(worktree, reached, share, tree)
                if reached != before:
                    tip = await branches.commit_tree(
                        worktree, tree=reached, parent=tip, message=share.message
                    )
            if reached != tree:
                tip = await branches.commit_tree(worktree, tree=tree, parent=tip, message=message)
            await branches.set_branch(worktree, self.name, tip)
        await self._keep(worktree, recorded=tree, whole=snapshot.tree)
        return True

    async def with_untracked(self, checkout: Checkout) -> str:
        """The branch's tree, and those untracked files of the user's that no task changed or removed."""
        tree = await branches.tree_of(checkout, self.ref)
        untracked = await self._files(checkout, "untracked")
        in_worktree = await self._files(checkout, "whole", untracked)
        kept = in_worktree.keys() - (await trees.entries(checkout.git, tree, untracked)).keys()
        return await trees.edited(checkout.git, checkout.state_dir, tree, {p: untracked[p] for p in kept})

    async def _public(self, worktree: Checkout, tree: str) -> str:
        untracked = await self._files(worktree, "untracked")
        # A worker's `git add` must not publish the secrets that `.worktreeinclude` brought.
        included = unstored.included(worktree)
        included -= (await self._files(worktree, "recorded", included)).keys()
        found = await trees.entries(worktree.git, tree, {*untracked, *included})
        private = [path for path, entry in found.items() if path in included or untracked[path] == entry]
        return await trees.edited(worktree.git, worktree.state_dir, tree, dict.fromkeys(private))

    def _ref(self, name: str) -> str:
        return f"{REFS}{self.subject}/{name}"

    async def _tree(self, checkout: Checkout, name: str) -> str | None:
        """Work that the first release isolated has only `recorded`."""
        return await checkout.git.ask("rev-parse", "--verify", "--quiet", self._ref(name))

    async def _files(
        self, checkout: Checkout, name: str, paths: Collection[str] | None = None
    ) -> Mapping[str, Entry]:
        tree = await self._tree(checkout, name) if paths is None or paths else None
        return await trees.entries(checkout.git, tree, paths) if tree else {}

    async def _keep(self, checkout: Checkout, **targets: str) -> None:
        await checkout.keep({f"{self.subject}/{name}": target for name, target in targets.items()})


async def _with_share(checkout: Checkout, tree: str, share: Share, final: str) -> str:
    """Only files that `final` changes are touched, so that no commit shows what the branch leaves out."""
    git, merged, clashed = checkout.git, tree, set[str]()
    for before, after in share.spans:
        merged, conflicts = await merge_trees(checkout, before, merged, after, ())
        clashed |= conflicts
    wanted = {change.path: change.new for change in await trees.differences(git, tree, final)}
    edits = {change.path: change.new for change in await trees.differences(git, tree, merged)}
    edits |= {path: wanted[path] for path in clashed & wanted.keys()}
    return await trees.edited(git, checkout.state_dir, tree, {p: edits[p] for p in edits.keys() & wanted})
