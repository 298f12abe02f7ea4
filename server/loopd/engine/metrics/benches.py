"""The two worktrees in which trees are verified and measured side by side.

No worker is ever in them, so nothing that a worker leaves outside its tree can sway a measurement.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from loopd.domain.errors import Refusal
from loopd.domain.evidence import Check, Evidence
from loopd.domain.loops.plan import Task
from loopd.engine.checking.examine import Examiner
from loopd.engine.checking.guarding import WorkGuard
from loopd.engine.loops.context import LoopContext
from loopd.engine.loops.pool import Pool
from loopd.engine.workdirs.workdir import Workdir

# The names are equally long, since a path can end up in what is measured.
_NAMES = ("a", "b")
_CLOCK_SLACK = 0.02


@dataclass(frozen=True)
class Bench:
    tree: str
    workdir: Workdir
    examiner: Examiner
    evidence: Evidence

    async def rewritten(self) -> list[str]:
        """The files of the tree that have changed since it was verified."""
        changes = await self.workdir.differences(self.evidence.sight, await self.examiner.look(self.workdir))
        return [path for path, is_new in changes.items() if not is_new]


class Benches:
    def __init__(self, context: LoopContext, folder: Path) -> None:
        self._context = context
        self._paths = [folder / name for name in _NAMES]
        self._held: dict[Path, Bench] = {}
        self._filled_at: dict[Path, float] = {}

    async def holding(self, tree: str, *, beside: str) -> Bench:
        """Verify has run there, since it may build what the metric measures."""
        for path, bench in self._held.items():
            if bench.tree == tree and path.is_dir() and not await bench.rewritten():
                return bench
        return await self.examine(tree, self._context.checks(), beside=beside)

    async def examine(
        self, tree: str, checks: Sequence[Check], guard: WorkGuard | None = None, *, beside: str
    ) -> Bench:
        """On a bench that does not hold the tree `beside`."""
        path = min(self._paths, key=lambda each: each in self._held and self._held[each].tree == beside)
        self._held.pop(path, None)
        workdir, examiner = await self._fill(path, tree), Examiner(self._context.examiner.byproducts.paths)
        self._held[path] = Bench(tree, workdir, examiner, await examiner.examine(workdir, checks, guard))
        return self._held[path]

    async def _fill(self, path: Path, tree: str) -> Workdir:
        context, clock = self._context, self._context.engine.clock
        worktrees, own = context.workshop.worktrees, await context.workdir()
        if path in self._filled_at and path.is_dir():
            # Python's bytecode cache can't tell two versions of one size that were written in one second.
            await clock.sleep_until(math.floor(self._filled_at[path]) + 1 + _CLOCK_SLACK)
            await worktrees.reset(path, tree)
        elif why := worktrees.why_it_points_back(await worktrees.make(own, path, tree), own.root):
            raise Refusal("environment_points_back", f"A try can't be measured apart from the best. {why}")
        self._filled_at[path] = clock.now()
        return await context.workdir(str(path))


class TryPool(Pool):
    """Even a lone worker gets a worktree. The benches stand among those, and are cleared with them."""

    def __init__(self, context: LoopContext) -> None:
        super().__init__(context)
        self.benches = Benches(context, self._folder)

    def choose(self, task: Task) -> str:
        return super().choose(task) or str(self._folder / "1")
