"""The worktrees in which a loop's tasks run side by side."""

import hashlib
from pathlib import Path

from loopd.domain.loops.attempts import AttemptRebased
from loopd.domain.loops.events import LoopWarned
from loopd.domain.loops.loop import Attempt
from loopd.domain.loops.plan import Task
from loopd.domain.text import one_line, storable
from loopd.engine.loops.context import LoopContext
from loopd.engine.workdirs.workdir import Workdir
from loopd.processes.tasks import a_few_at_a_time
from loopd.workspace.disk import refusing_disk_errors
from loopd.workspace.lent import Lent
from loopd.workspace.setup import copy_delivered
from loopd.workspace.unstored import note_private


def _digest(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:8]


class Pool:
    def __init__(self, context: LoopContext) -> None:
        self._context = context
        self._worktrees = context.workshop.worktrees
        self._folder = self._worktrees.path(f"{context.loop.id}-tasks")
        self._ready: set[Path] = set()

    def choose(self, task: Task) -> str | None:
        """Where the task runs; None for the loop's own tree."""
        loop = self._context.loop
        if task.worktree and task.worktree != loop.site.checkout:
            if Path(task.worktree).is_absolute():
                return task.worktree
            return str(self._folder / f"named-{_digest(task.worktree)}")
        if loop.spec.parallelism == 1:
            return None
        held = {attempt.worktree for attempt in loop.attempts.values() if attempt.needs_its_worktree}
        return next(
            path
            for number in range(1, len(held) + 2)
            if (path := str(self._folder / str(number))) not in held
        )

    async def prepare(self, attempt: Attempt) -> Workdir:
        """Brings the attempt's worktree up to the tree that the attempt starts from."""
        context, loop, own = self._context, self._context.loop, await self._context.workdir()
        assert attempt.worktree is not None and attempt.before is not None
        path, is_new = Path(attempt.worktree), False
        if not path.is_relative_to(self._folder):
            await self._update_users_own(path, attempt)
        elif path in self._ready and path.is_dir():
            await self._worktrees.reset(path, attempt.before)
        else:
            await self._worktrees.make(own, path, attempt.before, for_a_task=True)
            is_new = not self._ready
            self._ready.add(path)
        workdir = await context.workdir(attempt.worktree)
        if own.checkout and workdir.checkout and attempt.before_fingerprint != attempt.before:
            await copy_delivered(
                own.checkout, workdir.checkout
            )  # The loop's folder has files that its tree lacks.
        sight = await context.examiner.look(workdir)
        if sight.tree and sight.fingerprint != attempt.before_fingerprint:
            rebased = AttemptRebased(
                loop_id=loop.id,
                run_id=attempt.run_id,
                before=sight.tree,
                before_fingerprint=sight.fingerprint,
            )
            await context.engine.journal.commit(rebased)
        if is_new and (why := self._worktrees.why_it_points_back(workdir, own.root)):
            text = f"Workers' own test runs may mislead them; the loop judges only the merged tree. {why}"
            await context.engine.journal.commit(LoopWarned(loop_id=loop.id, text=text))
        return workdir

    async def clear(self) -> None:
        """Each run's work is on its checkpoint by now."""
        if not self._folder.is_dir():
            return
        loop = self._context.loop
        source = await self._context.workshop.workdirs.require_checkout(Path(loop.site.checkout))

        async def drop(path: Path) -> None:
            if notice := await self._worktrees.drop(source, path, f"{loop.id}/worktree-{path.name}"):
                await self._context.engine.journal.commit(LoopWarned(loop_id=loop.id, text=notice))

        await a_few_at_a_time(map(drop, sorted(self._folder.iterdir())))
        self._ready.clear()
        self._folder.rmdir()

    async def _update_users_own(self, path: Path, attempt: Attempt) -> None:
        """It is merged into, never reset: whatever else the user has there stays."""
        context, loop = self._context, self._context.loop
        assert loop.site.base_tree is not None and attempt.before is not None
        lent = Lent(
            await context.workshop.workdirs.require_checkout(path),
            refs=f"{loop.id}/lent-{_digest(str(path))}",
            runs=loop.id,
        )
        given, conflicts = await lent.update(
            loop.site.base_tree, attempt.before, f"{loop.id}/{attempt.run_id}/before-update"
        )
        found = await lent.worktree.snapshot(context.examiner.byproducts.paths)
        await lent.begin(attempt.run_id, given, found.tree)
        with refusing_disk_errors():
            note_private(lent.worktree, found)
        if conflicts:
            names = one_line(", ".join(map(storable, conflicts[:5])))
            text = (
                f"Your changes to {names} in {path} conflict with the loop's, so tasks there see only yours."
            )
            await context.engine.journal.commit(LoopWarned(loop_id=loop.id, text=text))
