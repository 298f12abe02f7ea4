"""Moving attempts' work into the loop's tree, and out again."""

import filecmp
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from loopd.domain.evidence import Sight
from loopd.domain.loops.assessment import Contribution
from loopd.domain.loops.attempts import AttemptsMoved
from loopd.domain.loops.events import LoopWarned
from loopd.domain.loops.loop import Attempt, Loop
from loopd.domain.text import listed, one_line
from loopd.engine.loops.context import LoopContext
from loopd.engine.workdirs.workdir import Workdir
from loopd.processes.tasks import finish_despite_cancellation
from loopd.workspace.batches import Span
from loopd.workspace.checkout import REFS
from loopd.workspace.merge import Merge
from loopd.workspace.setup import copy_unstored


def where_it_is_kept(loop: Loop, attempt: Attempt) -> str:
    return f"The work is kept on {REFS}{loop.id}/{attempt.run_id}/after."


async def move_work(
    context: LoopContext,
    workdir: Workdir,
    base: str,
    theirs: str,
    save_as: str,
    sparing: Collection[str] = (),
) -> Merge:
    """Writes a change into the loop's tree, but for verify's byproducts and the files `sparing`."""
    merge = await workdir.merge(base, theirs, save_as, {*context.examiner.byproducts.paths, *sparing})
    if merge.notice:
        await context.engine.journal.commit(LoopWarned(loop_id=context.loop.id, text=merge.notice))
    return merge


class Landing:
    """It lives as long as one driver, since a crash or a fault can come between a merge and its record."""

    def __init__(self, context: LoopContext) -> None:
        self._context = context
        self._merged: set[str] = set()
        """The runs whose work is known to be in the tree. Merging one again changes nothing."""

    async def bring_in(
        self, workdir: Workdir, attempts: Sequence[Attempt]
    ) -> tuple[list[Contribution], Sight | None]:
        """Also returns the folder as it is then, if that is known."""
        context, loop = self._context, self._context.loop
        self._merged.intersection_update(loop.attempts)
        sight, context.left_by_worker = context.left_by_worker, None
        outside = [
            attempt
            for attempt in attempts
            if loop.holds_claim(attempt)
            and attempt.run_id not in self._merged
            and (attempt.worktree or not attempt.in_tree)
        ]
        conflicts: dict[str, str] = {}
        if outside:  # It is recorded as the workers' even if the loop is stopped meanwhile.
            conflicts, sight = await finish_despite_cancellation(self._merge_all(workdir, outside))
        batch = [
            Contribution(attempt, workdir.relative(attempt.ending.files), conflicts.get(attempt.run_id))
            for attempt in attempts
            if attempt.ending
        ]
        return batch, sight

    async def take_out(self, workdir: Workdir, batch: Sequence[Contribution], half: int = 0) -> Sight | None:
        """Returns the folder as it is then; None if later changes are in the way, and nothing was changed."""
        context, attempts = self._context, [work.attempt for work in batch]
        present = (await context.examiner.look(workdir)).tree
        if present is None:
            return None
        undoing = {each.run_id: (span[1], span[0]) for each in reversed(attempts) if (span := _span(each))}
        tree, undone = await _merged(workdir, present, undoing)
        if len(undone) < len(attempts):
            return None

        async def move() -> Sight | None:
            self._merged.difference_update(attempt.run_id for attempt in attempts)
            merge = await move_work(
                context, workdir, present, tree, f"{attempts[0].run_id}/before-setting-aside"
            )
            return await self._record(workdir, attempts, in_tree=False, half=half) if merge.applied else None

        return await finish_despite_cancellation(move())

    async def _merge_all(self, workdir: Workdir, attempts: list[Attempt]) -> tuple[dict[str, str], Sight]:
        loop, conflicts = self._context.loop, {}
        for attempt in attempts:
            if attempt.worktree and attempt.ending and attempt.ending.left_unstored:
                await self._carry_unstored(workdir, attempt.worktree)
        together = await self._merge_together(workdir, attempts) if attempts[1:] else []
        for attempt in (each for each in attempts if each.run_id not in together):
            if (span := _span(attempt)) is None:
                conflicts[attempt.run_id] = "Its worktree was lost before the work could be merged."
            elif span[0] != span[1]:
                merge = await move_work(self._context, workdir, *span, f"{attempt.run_id}/before-merge")
                if not merge.applied:
                    conflicts[attempt.run_id] = (
                        f"Its work conflicted with newer changes in {listed(merge.conflicts)}: "
                        f"redo it on this tree. {where_it_is_kept(loop, attempt)}"
                    )
        merged = [attempt for attempt in attempts if attempt.run_id not in conflicts]
        if clashed := [each for each in attempts if each.run_id in conflicts and each.in_tree]:
            await self._record(workdir, clashed, in_tree=False)
        sight = await self._record(workdir, merged, in_tree=True)
        self._merged.update(attempt.run_id for attempt in merged)
        return conflicts, sight

    async def _merge_together(self, workdir: Workdir, attempts: list[Attempt]) -> list[str]:
        """Most of a merge's time goes into the files, so those that fit together are written at once."""
        present = (await self._context.examiner.look(workdir)).tree
        assert present is not None
        spans = {attempt.run_id: span for attempt in attempts if (span := _span(attempt))}
        tree, fitting = await _merged(workdir, present, spans)
        if tree == present:
            return fitting
        merge = await move_work(self._context, workdir, present, tree, f"{fitting[0]}/before-merge")
        return fitting if merge.applied else []

    async def _record(
        self, workdir: Workdir, attempts: list[Attempt], *, in_tree: bool, half: int = 0
    ) -> Sight:
        sight = await self._context.examiner.look(workdir)
        assert sight.tree is not None
        run_ids = [attempt.run_id for attempt in attempts]
        await self._context.engine.journal.commit(
            AttemptsMoved(
                loop_id=self._context.loop.id, run_ids=run_ids, in_tree=in_tree, tree=sight.tree, half=half
            )
        )
        return sight

    async def _carry_unstored(self, workdir: Workdir, worktree: str) -> None:
        """New files that no tree holds, such as `.env.example`."""
        context = self._context
        source = await context.workshop.workdirs.checkout(Path(worktree)) if Path(worktree).is_dir() else None
        if source is None or workdir.checkout is None:
            return
        snapshot = await source.snapshot()
        await copy_unstored(source, workdir.checkout)
        warnings = []
        if unmerged := _differing(source.root, workdir.root, snapshot.unstored):
            warnings.append(
                f"A worker's version of {one_line(', '.join(unmerged))} was not merged: Loopd doesn't store "
                "or overwrite such files unless git tracks them. "
                f"It ends up in {context.engine.state_dir / 'set-aside'}."
            )
        if snapshot.passed_over:
            warnings.append(
                f"A worker made {one_line(', '.join(snapshot.passed_over))} a git repository with no commit. "
                "It was copied once, and later work in it is not merged. Remove its .git folder."
            )
        await context.engine.journal.commit(
            *(LoopWarned(loop_id=context.loop.id, text=text) for text in warnings)
        )


async def _merged(workdir: Workdir, tree: str, spans: Mapping[str, Span]) -> tuple[str, list[str]]:
    """The tree with all the runs' work that fits in, and the ids of those runs."""
    tree, taken = await workdir.with_plain_edits(tree, list(spans.values()))
    fitting = []
    for (run_id, (before, after)), is_in in zip(spans.items(), taken, strict=True):
        if merged := tree if is_in else await workdir.merged_tree(before, tree, after):
            tree = merged
            fitting.append(run_id)
    return tree, fitting


def _span(attempt: Attempt) -> Span | None:
    after = attempt.ending.after if attempt.ending else None
    return (attempt.before, after) if attempt.before and after else None


def _differing(worktree: Path, root: Path, names: Iterable[str]) -> list[str]:
    both = (name for name in names if (worktree / name).is_file() and (root / name).is_file())
    return [name for name in both if not filecmp.cmp(worktree / name, root / name, shallow=False)]
