"""Keeping a worktree of the user's up with a tree that changes, while what else is in it stays."""

from dataclasses import dataclass

from loopd.workspace import trees
from loopd.workspace.branches import tree_of
from loopd.workspace.checkout import REFS, Checkout
from loopd.workspace.merge import merge_into
from loopd.workspace.merge_plan import merge_trees


@dataclass(frozen=True)
class Lent:
    """Each run there leaves two refs under `refs`: the tree that it was `given`, and the one it `found`."""

    worktree: Checkout
    refs: str
    runs: str
    """The refs under which `<run>/after` is the tree that a run left."""

    async def update(self, first_base: str, tree: str, save_as: str) -> tuple[str, list[str]]:
        """Returns as much of `tree` as it was given, and the files that conflict."""
        git, base = self.worktree.git, await self._base() or first_base
        merge = await merge_into(self.worktree, base=base, theirs=tree, save_as=save_as, skip_conflicts=True)
        old = await trees.entries(git, base, merge.conflicts)
        held_back = {path: old.get(path) for path in merge.conflicts}
        return await trees.edited(git, self.worktree.state_dir, tree, held_back), merge.conflicts

    async def begin(self, run: str, given: str, found: str) -> None:
        name = f"{self.refs}/{len(await self.worktree.refs(f'{self.refs}/')):06}/{run}"
        await self.worktree.keep({f"{name}/given": given, f"{name}/found": found})

    async def _base(self) -> str | None:
        """What the last run was given, with its work. Whatever else is in the worktree is the user's."""
        names = await self.worktree.refs(f"{self.refs}/")
        if not names:
            return None
        name = max(names).rpartition("/")[0]
        given, found = [await tree_of(self.worktree, f"{REFS}{name}/{end}") for end in ("given", "found")]
        after = f"{self.runs}/{name.rpartition('/')[2]}/after"
        if after not in await self.worktree.refs(after):
            return given
        left = await tree_of(self.worktree, REFS + after)
        return (await merge_trees(self.worktree, found, given, left, ()))[0]
