"""Giving a loop or goal a worktree and a branch of its own, and bringing its work back."""

import asyncio
import contextlib
from collections.abc import Collection, Mapping
from pathlib import Path

from loopd.domain.errors import Refusal
from loopd.domain.goals.model import Goals
from loopd.domain.isolation import Isolated, IsolationClosed, Isolations, WorkIsolated
from loopd.domain.loops.loop import Loops
from loopd.engine.core import Engine, Service
from loopd.engine.sites import Sites
from loopd.engine.worktrees import drop_worktree, make_worktree, moved_environment, worktrees_dir
from loopd.processes.tree import finish_despite_cancellation
from loopd.workspace import branches
from loopd.workspace.checkout import REFS, Checkout
from loopd.workspace.environments import points_back
from loopd.workspace.merge import Merge, merge_into
from loopd.workspace.setup import copy_unstored


async def require_commit(engine: Engine, folder: Path, code: str, need: str) -> tuple[Checkout, str]:
    checkout = await engine.service(Sites).checkout(folder)
    if checkout is None:
        raise Refusal(code, f"{need} needs git worktrees, and {folder} is not in a git repository.")
    commit = (await checkout.head()).commit
    if commit is None:
        raise Refusal(code, f"{need} needs git worktrees, and this repository has no commit yet. Make one.")
    return checkout, commit


class Isolation(Service):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._naming = asyncio.Lock()

    async def recover(self) -> None:
        """A crash during set-up leaves a worktree and a branch that no loop or goal has."""
        state = self.engine.state
        started = state.of(Loops).by_id.keys() | state.of(Goals).by_id.keys()
        for isolated in list(state.of(Isolations).by_subject.values()):
            if isolated.status == "open" and isolated.subject not in started:
                with contextlib.suppress(Refusal, OSError):
                    await self.abandon(isolated.subject)

    def of(self, subject: str) -> Isolated | None:
        return self.engine.state.of(Isolations).by_subject.get(subject)

    def environment(self, subject: str, env: Mapping[str, str]) -> Mapping[str, str]:
        """For work in the subject's worktree, if it has one."""
        isolated = self.of(subject)
        return moved_environment(env, Path(isolated.source), Path(isolated.worktree)) if isolated else env

    async def create(
        self, subject: str, owner: str, title: str, folder: Path, env: Mapping[str, str]
    ) -> Path:
        """Returns the folder to work in, which starts as the checkout is, uncommitted work included."""
        source, commit = await require_commit(self.engine, folder, "invalid_workdir", "Isolation")
        tree = (await source.snapshot()).tree
        path = worktrees_dir(self.engine) / subject
        if tree != await branches.tree_of(source, commit):
            message = "Uncommitted work from before Loopd started"
            commit = await branches.commit_tree(source, tree=tree, parent=commit, message=message)
        try:
            async with self._naming:
                branch = await branches.free_branch_name(source, title)
                isolated = Isolated(
                    subject=subject,
                    owner=owner,
                    source=str(source.root),
                    worktree=str(path),
                    branch=branch,
                    base_tree=tree,
                )
                await self.engine.journal.commit(WorkIsolated(isolated=isolated))
                await branches.set_branch(source, branch, commit)
            await source.keep({f"{subject}/recorded": tree})
            await make_worktree(self.engine, subject, source, path, tree, env)
            if why := points_back(self.environment(subject, env), source.root, path):
                raise Refusal("environment_points_back", f"A pass in the worktree would prove nothing. {why}")
        except BaseException:
            await finish_despite_cancellation(self.abandon(subject))
            raise
        workdir = path / folder.relative_to(source.root)
        workdir.mkdir(parents=True, exist_ok=True)
        return workdir

    async def record(self, subject: str, message: str, ignore: Collection[str] = ()) -> None:
        """Commit the worktree's present tree to the branch, if that is any different."""
        isolated = self.of(subject)
        if isolated is None or isolated.status != "open" or not Path(isolated.worktree).is_dir():
            return
        worktree = await self._open(isolated.worktree)
        # What was there from the start is never left out: that would undo the user's own edits to it.
        ignore = set(ignore) - (await worktree.files(isolated.base_tree)).keys() if ignore else ()
        tree, tip = (await worktree.snapshot(ignore)).tree, f"refs/heads/{isolated.branch}"
        # Compared with what was last recorded too, so that the user's own commits on the branch stand.
        if tree not in [
            await branches.tree_of(worktree, name) for name in (tip, f"{REFS}{subject}/recorded")
        ]:
            commit = await branches.commit_tree(worktree, tree=tree, parent=tip, message=message)
            await branches.set_branch(worktree, isolated.branch, commit)
        await worktree.keep({f"{subject}/recorded": tree})

    async def apply(self, isolated: Isolated, ignore: Collection[str], *, skip_conflicts: bool) -> Merge:
        """The branch stays. So does the worktree, until all of the work has been applied."""
        await self.record(isolated.subject, "Changes made after the work stopped", ignore)
        source = await self._open(isolated.source)
        merge = await merge_into(
            source,
            base=isolated.base_tree,
            theirs=await branches.tree_of(source, f"refs/heads/{isolated.branch}"),
            save_as=f"{isolated.subject}/before-apply",
            skip_conflicts=skip_conflicts,
        )
        if merge.applied and Path(isolated.worktree).is_dir():
            await copy_unstored(await self._open(isolated.worktree), source)
        if not merge.conflicts:
            await drop_worktree(self.engine, source, Path(isolated.worktree), f"{isolated.subject}/worktree")
            await self.engine.journal.commit(IsolationClosed(subject=isolated.subject, status="applied"))
        return merge

    async def discard(self, isolated: Isolated, ignore: Collection[str]) -> str:
        """Returns the ref that keeps the work."""
        await self.record(isolated.subject, "Changes made after the work stopped", ignore)
        source = await self._open(isolated.source)
        kept = await branches.delete_branch(source, isolated.branch, save_as=f"{isolated.subject}/discarded")
        await drop_worktree(self.engine, source, Path(isolated.worktree), f"{isolated.subject}/worktree")
        await self.engine.journal.commit(IsolationClosed(subject=isolated.subject, status="discarded"))
        return kept

    async def abandon(self, subject: str) -> None:
        """For work that never started: nothing of it is kept."""
        if isolated := self.of(subject):
            source = await self._open(isolated.source)
            await drop_worktree(self.engine, source, Path(isolated.worktree), f"{subject}/worktree")
            with contextlib.suppress(Refusal):
                await branches.delete_branch(source, isolated.branch, save_as=f"{subject}/discarded")
            await source.forget(f"{subject}/")
            await self.engine.journal.commit(IsolationClosed(subject=subject, status=None))

    async def _open(self, root: str) -> Checkout:
        checkout = await self.engine.service(Sites).checkout(Path(root))
        if checkout is None:
            raise Refusal("invalid_workdir", f"{root} is no longer a git checkout.")
        return checkout
