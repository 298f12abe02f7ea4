"""Giving a loop or goal a worktree and a branch of its own, and bringing its work back."""

import asyncio
import contextlib
import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from loopd.domain.commit_messages import CommitMessage
from loopd.domain.errors import Refusal
from loopd.domain.goals.model import Goals
from loopd.domain.isolation import Isolated, IsolationClosed, Isolations, Origin, Shipping, WorkIsolated
from loopd.domain.loops.events import LoopWarned
from loopd.domain.loops.loop import Loops
from loopd.domain.text import one_line, storable
from loopd.engine.core import Engine, Service
from loopd.engine.workdirs.service import Workdirs
from loopd.engine.workdirs.workdir import Workdir
from loopd.engine.workdirs.worktrees import Worktrees
from loopd.processes.tasks import finish_despite_cancellation
from loopd.workspace import branches
from loopd.workspace.checkout import REFS, Checkout
from loopd.workspace.disk import same_content
from loopd.workspace.environments import command_points_back
from loopd.workspace.merge import Merge, merge_into
from loopd.workspace.setup import copy_unstored
from loopd.workspace.work_branch import Share, WorkBranch, take_start
from loopd.workspace.worktrees import advance_head

log = logging.getLogger(__name__)
LATE_CHANGES = CommitMessage("Changes made after the work stopped")


async def require_commit(checkout: Checkout | None, code: str, need: str) -> tuple[Checkout, str]:
    if checkout is None:
        raise Refusal(code, f"{need} needs git worktrees, and this folder is not in a git repository.")
    commit = (await checkout.head()).commit
    if commit is None:
        raise Refusal(code, f"{need} needs git worktrees, and this repository has no commit yet. Make one.")
    return checkout, commit


def why_not_isolated(workdir: Workdir, command: str | None) -> str | None:
    """If the command would reach from the worktree into the checkout that it was made from."""
    if workdir.source is None or not command:
        return None
    return command_points_back(command, workdir.env, workdir.source, workdir.root)


def require_isolated(workdir: Workdir, *checks: str | None) -> None:
    for check in checks:
        if why := why_not_isolated(workdir, check):
            raise _proves_nothing(why)


def _proves_nothing(why: str) -> Refusal:
    return Refusal("environment_points_back", f"A pass in the worktree would prove nothing. {why}")


def _branch_of(isolated: Isolated) -> WorkBranch:
    return WorkBranch(isolated.branch, isolated.subject)


class Isolation(Service):
    def __init__(self, engine: Engine, workdirs: Workdirs, worktrees: Worktrees) -> None:
        super().__init__(engine)
        self._workdirs = workdirs
        self._worktrees = worktrees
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

    def notes(self, subject: str) -> list[str]:
        return isolated.notes if (isolated := self.of(subject)) else []

    async def create(self, workdir: Workdir, owner: str, title: str, shipping: Shipping) -> Workdir:
        """Returns where to work, which starts as the checkout is, uncommitted work included."""
        subject = workdir.subject
        source, commit = await require_commit(workdir.checkout, "invalid_workdir", "Isolation")
        start, path = await take_start(source, commit), self._worktrees.path(subject)
        origin = Origin(
            branch=(await source.head()).branch,
            commit=commit,
            first_commit=start.commit,
            uncommitted=list(map(storable, start.uncommitted)),
        )
        try:
            async with self._naming:
                if shipping.branch:
                    await branches.require_new_branch(source, shipping.branch)
                isolated = Isolated(
                    subject=subject,
                    owner=owner,
                    source=str(source.root),
                    worktree=str(path),
                    branch=shipping.branch or await branches.free_branch_name(source, title),
                    base_tree=start.tree,
                    shipping=shipping,
                    origin=origin,
                )
                await self.engine.journal.commit(WorkIsolated(isolated=isolated))
                await _branch_of(isolated).begin(source, start)
            twin = await self._worktrees.make(workdir, path, start.tree)
            if why := self._worktrees.why_it_points_back(twin, source.root):
                raise _proves_nothing(why)
        except BaseException:
            await finish_despite_cancellation(self.abandon(subject))
            raise
        return twin

    async def catch_up(self, subject: str) -> None:
        """Brings the user's own commits on the branch into the worktree."""
        if found := await self._worktree_of(subject):
            isolated, worktree = found
            await _branch_of(isolated).catch_up(worktree)

    async def record(
        self,
        subject: str,
        message: CommitMessage,
        ignore: Collection[str] = (),
        earlier: Sequence[tuple[CommitMessage, Sequence[tuple[str, str]]]] = (),
    ) -> None:
        """Commits the worktree's present tree to the branch, if that is any different.

        Each of `earlier` is part of the change, as trees before and after, and gets its own commit first.
        """
        if not (found := await self._worktree_of(subject)):
            return
        isolated, worktree = found
        branch, template = _branch_of(isolated), isolated.shipping.commit_message
        snapshot = await branch.snapshot(worktree, ignore)
        note = await self._tell_of_unstored(isolated, snapshot.unstored)
        text = replace(message, template=template).text(subject, note)
        shares = [Share(replace(each, template=template).text(subject), spans) for each, spans in earlier]
        if await branch.record(worktree, snapshot, text, ignore, shares):
            # Snapshots take ignored paths from HEAD, so there they must stay as they are.
            await self.start_from(subject, (await worktree.snapshot(ignore)).tree)

    async def start_from(self, subject: str, tree: str) -> None:
        """From now on, a worker that discards its changes with git gets this tree back."""
        if found := await self._worktree_of(subject):
            isolated, worktree = found
            try:
                await advance_head(worktree, tree, f"refs/heads/{isolated.branch}")
            except Refusal as refusal:  # Another git holds the index, which is no reason to stop.
                log.warning("can't move HEAD in %s: %s", isolated.worktree, refusal)

    async def _tell_of_unstored(self, isolated: Isolated, paths: Collection[str]) -> str:
        """Returns a note for the commit. Copies of the user's own files are no news."""
        worktree, source = Path(isolated.worktree), Path(isolated.source)
        new = await asyncio.to_thread(
            lambda: [
                storable(path) for path in sorted(paths) if not same_content(worktree / path, source / path)
            ]
        )
        if not new:
            return ""
        text = (
            f"The branch lacks {one_line(', '.join(new))}: Loopd commits no new .env* file, "
            "and none over 10 MB. `loopd apply` copies those that you don't have."
        )
        loop = self.engine.state.of(Loops).by_id.get(isolated.subject)
        if loop and text not in loop.warnings:
            await self.engine.journal.commit(LoopWarned(loop_id=loop.id, text=text))
        return text

    async def apply(self, isolated: Isolated, ignore: Collection[str], *, skip_conflicts: bool) -> Merge:
        """The branch stays. So does the worktree, until all of the work has been applied."""
        await self.record(isolated.subject, LATE_CHANGES, ignore)
        source = await self._open(isolated.source)
        merge = await merge_into(
            source,
            base=isolated.base_tree,
            theirs=await _branch_of(isolated).with_untracked(source),
            save_as=f"{isolated.subject}/before-apply",
            skip_conflicts=skip_conflicts,
        )
        if merge.applied and Path(isolated.worktree).is_dir():
            await copy_unstored(await self._open(isolated.worktree), source)
        if not merge.conflicts:
            notice = await self._close(isolated, source, "applied")
            merge = replace(merge, notice=f"{merge.notice} {notice}".strip())
        return merge

    async def discard(self, isolated: Isolated, ignore: Collection[str]) -> str:
        """Ends the sentence "The work is saved as": with a ref, and any other place that keeps some."""
        source, own = await self._open(isolated.source), f"{isolated.subject}/"
        if await source.git.ask("rev-parse", "--verify", _branch_of(isolated).ref) is None:
            # The user has deleted the branch, perhaps after merging it.
            kept = REFS + own + ("worktree" if Path(isolated.worktree).is_dir() else "recorded")
        else:
            also = ""
            try:
                await self.record(isolated.subject, LATE_CHANGES, ignore)
            except Refusal as refusal:
                if refusal.code != "conflict":
                    raise
                also = f" and {REFS}{own}worktree"
            kept = await branches.delete_branch(source, isolated.branch, save_as=f"{own}discarded") + also
        notice = await self._close(isolated, source, "discarded")
        return kept + (f". {notice.rstrip('.')}" if notice else "")

    async def _close(
        self, isolated: Isolated, source: Checkout, status: Literal["applied", "discarded"]
    ) -> str:
        notice = await self._worktrees.drop(source, Path(isolated.worktree), f"{isolated.subject}/worktree")
        await self.engine.journal.commit(IsolationClosed(subject=isolated.subject, status=status))
        return notice

    async def abandon(self, subject: str) -> None:
        """For work that never started: nothing of it is kept."""
        if isolated := self.of(subject):
            source = await self._open(isolated.source)
            await self._worktrees.drop(source, Path(isolated.worktree), f"{subject}/worktree")
            with contextlib.suppress(Refusal):
                await branches.delete_branch(source, isolated.branch, save_as=f"{subject}/discarded")
            await source.forget(f"{subject}/")
            await self.engine.journal.commit(IsolationClosed(subject=subject, status=None))

    async def _worktree_of(self, subject: str) -> tuple[Isolated, Checkout] | None:
        isolated = self.of(subject)
        if isolated is None or isolated.status != "open" or not Path(isolated.worktree).is_dir():
            return None
        return isolated, await self._open(isolated.worktree)

    async def _open(self, root: str) -> Checkout:
        return await self._workdirs.require_checkout(Path(root))
