"""The worktrees in which a loop's tasks run side by side."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from loopd.domain.errors import Refusal
from loopd.domain.loops.events import AttemptRebased, LoopWarned
from loopd.domain.loops.loop import Attempt
from loopd.domain.loops.plan import Task
from loopd.domain.text import one_line, storable
from loopd.engine.loops.context import LoopContext
from loopd.engine.sites import Sites
from loopd.engine.worktrees import drop_worktree, make_worktree, moved_environment, worktrees_dir
from loopd.workspace.checkout import Checkout
from loopd.workspace.disk import refusing_disk_errors
from loopd.workspace.environments import points_back
from loopd.workspace.lent import Lent
from loopd.workspace.setup import copy_delivered
from loopd.workspace.unstored import note_private
from loopd.workspace.worktrees import reset_worktree


def _digest(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:8]


class Pool:
    def __init__(self, context: LoopContext) -> None:
        self._context = context
        self._folder = worktrees_dir(context.engine) / f"{context.loop.id}-tasks"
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
        held = {attempt.worktree for attempt in loop.attempts.values()}
        return next(
            path
            for number in range(1, len(held) + 2)
            if (path := str(self._folder / str(number))) not in held
        )

    async def prepare(self, attempt: Attempt) -> Mapping[str, str]:
        """Bring the attempt's worktree up to the loop's tree. Returns the environment to work in."""
        context, loop = self._context, self._context.loop
        source = (await context.bench()).checkout
        assert source is not None and attempt.worktree is not None and attempt.before is not None
        path = Path(attempt.worktree)
        if not path.is_relative_to(self._folder):
            await self._update_users_own(path, attempt)
        elif path in self._ready and path.is_dir():
            await reset_worktree(await self._open(path), attempt.before)
        else:
            await make_worktree(context.engine, loop.id, source, path, attempt.before, context.env)
            self._ready.add(path)
        if attempt.before_fingerprint != attempt.before:  # The loop's folder has files that its tree lacks.
            await copy_delivered(source, await self._open(path))
        context.folder_in(attempt.worktree).mkdir(parents=True, exist_ok=True)
        snapshot = await (await context.bench(attempt.worktree)).snapshot()
        if snapshot and snapshot.fingerprint != attempt.before_fingerprint:
            rebased = AttemptRebased(
                loop_id=loop.id,
                run_id=attempt.run_id,
                before=snapshot.tree,
                before_fingerprint=snapshot.fingerprint,
            )
            await context.engine.journal.commit(rebased)
        env = moved_environment(context.env, source.root, path)
        if loop.iterations <= loop.spec.parallelism and (why := points_back(env, source.root, path)):
            text = f"Workers' own test runs may mislead them; the loop judges only the merged tree. {why}"
            await context.engine.journal.commit(LoopWarned(loop_id=loop.id, text=text))
        return env

    async def clear(self) -> None:
        """Each run's work is on its checkpoint by now."""
        if not self._folder.is_dir():
            return
        context = self._context
        source = await self._open(Path(context.loop.site.checkout))
        for path in sorted(self._folder.iterdir()):
            await drop_worktree(context.engine, source, path, f"{context.loop.id}/worktree-{path.name}")
            context.benches.pop(context.folder_in(str(path)), None)
        self._ready.clear()
        self._folder.rmdir()

    async def _update_users_own(self, path: Path, attempt: Attempt) -> None:
        """It is merged into, never reset: whatever else the user has there stays."""
        context, loop = self._context, self._context.loop
        assert loop.site.base_tree is not None and attempt.before is not None
        lent = Lent(await self._open(path), refs=f"{loop.id}/lent-{_digest(str(path))}", runs=loop.id)
        given, conflicts = await lent.update(
            loop.site.base_tree, attempt.before, f"{loop.id}/{attempt.run_id}/before-update"
        )
        context.folder_in(attempt.worktree).mkdir(parents=True, exist_ok=True)
        found = await (await context.bench(attempt.worktree)).snapshot()
        assert found is not None
        await lent.begin(attempt.run_id, given, found.tree)
        with refusing_disk_errors():
            note_private(lent.worktree, found)
        if conflicts:
            names = one_line(", ".join(map(storable, conflicts[:5])))
            text = (
                f"Your changes to {names} in {path} conflict with the loop's, so tasks there see only yours."
            )
            await context.engine.journal.commit(LoopWarned(loop_id=loop.id, text=text))

    async def _open(self, path: Path) -> Checkout:
        checkout = await self._context.engine.service(Sites).checkout(path)
        if checkout is None:
            raise Refusal("invalid_workdir", f"{path} is no longer a git worktree.")
        return checkout
