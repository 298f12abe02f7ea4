"""Moving a run's work into the loop's tree, and out again."""

import filecmp
from collections.abc import Collection, Iterable
from pathlib import Path

from loopd.domain.loops.events import LoopTreeSeen, LoopWarned
from loopd.domain.loops.judge import Evidence, regression
from loopd.domain.loops.loop import Attempt, Loop
from loopd.domain.text import one_line, storable
from loopd.engine.loops.bench import Bench
from loopd.engine.loops.context import LoopContext
from loopd.processes.tree import finish_despite_cancellation
from loopd.workspace.checkout import REFS
from loopd.workspace.merge import merge_into
from loopd.workspace.setup import copy_unstored


async def move_work(
    context: LoopContext,
    run_id: str,
    base: str,
    theirs: str,
    purpose: str,
    including: Collection[str] = (),
    sparing: Collection[str] = (),
) -> list[str]:
    """Bring a change into the loop's tree. Returns the conflicts; with any, nothing is written.

    Verify's own files are left out, but for those `including`. So are the files `sparing`.
    """
    bench = await context.bench()
    assert bench.checkout is not None
    save_as = f"{context.loop.id}/{run_id}/before-{purpose}"
    merge = await merge_into(
        bench.checkout,
        base=base,
        theirs=theirs,
        save_as=save_as,
        ignore=bench.byproducts.paths.difference(including).union(sparing),
    )
    await bench.snapshot()
    return [] if merge.applied else list(map(storable, merge.conflicts))


async def land(context: LoopContext, run_id: str, before: str, after: str) -> list[str]:
    """Merge a worker's work, and record that it is a worker's even if the loop is stopped meanwhile."""

    async def merge() -> list[str]:
        bench = await context.bench()
        base, written = await _over_byproducts(bench, before, after)
        conflicts = await move_work(context, run_id, base, after, "merge", written)
        if not conflicts and (snapshot := await bench.snapshot(reuse=True)):
            bench.byproducts.note_edits(written)
            await context.engine.journal.commit(LoopTreeSeen(loop_id=context.loop.id, tree=snapshot.tree))
        return conflicts

    return await finish_despite_cancellation(merge())


async def _over_byproducts(bench: Bench, before: str, after: str) -> tuple[str, set[str]]:
    """A base from which a worker's versions of verify's files replace verify's own; and those files."""
    checkout, byproducts = bench.checkout, bench.byproducts
    assert checkout is not None
    doubtful = byproducts.paths - byproducts.renewed
    written = doubtful and doubtful.intersection(each.path for each in await checkout.changes(before, after))
    if not written:
        return before, set()
    present = await checkout.snapshot(byproducts.paths - written)
    return await checkout.with_files_of(
        present.tree, written.difference(byproducts.edited()), before
    ), written


def _kept(loop: Loop, attempt: Attempt) -> str:
    return f"The work is kept on {REFS}{loop.id}/{attempt.run_id}/after."


async def merge_attempt(context: LoopContext, attempt: Attempt) -> str | None:
    if attempt.worktree is None or not context.loop.holds_claim(attempt):
        return None
    after = attempt.ending.after if attempt.ending else None
    if attempt.before is None or after is None:
        return "Its worktree was lost before the work could be merged."
    await _carry_unstored(context, attempt.worktree)
    if after == attempt.before:
        return None
    if conflicts := await land(context, attempt.run_id, attempt.before, after):
        names = ", ".join(conflicts[:5])
        kept = _kept(context.loop, attempt)
        return f"Its work conflicted with newer changes in {names}: redo it on this tree. {kept}"
    return None


async def _carry_unstored(context: LoopContext, worktree: str) -> None:
    """New files that no tree holds, such as `.env.example`."""
    if context.folder_in(worktree).is_dir():
        source, target = await context.bench(worktree), await context.bench()
        snapshot = await source.snapshot(reuse=True)
        if source.checkout and target.checkout and snapshot and (snapshot.unstored or snapshot.passed_over):
            await copy_unstored(source.checkout, target.checkout)
            await target.snapshot()
            await _warn_of_unmerged(context, source.checkout.root, target.checkout.root, snapshot.unstored)
            if snapshot.passed_over:
                names = one_line(", ".join(snapshot.passed_over))
                text = (
                    f"A worker made {names} a git repository with no commit. "
                    "It was copied once, and later work in it is not merged. Remove its .git folder."
                )
                await context.engine.journal.commit(LoopWarned(loop_id=context.loop.id, text=text))


async def _warn_of_unmerged(context: LoopContext, worktree: Path, root: Path, names: Iterable[str]) -> None:
    def differs(name: str) -> bool:
        return (
            (worktree / name).is_file()
            and (root / name).is_file()
            and not filecmp.cmp(worktree / name, root / name, shallow=False)
        )

    if unmerged := [name for name in names if differs(name)]:
        text = (
            f"A worker's version of {one_line(', '.join(unmerged))} was not merged: Loopd doesn't store "
            "or overwrite such files unless git tracks them. "
            f"It ends up in {context.engine.state_dir / 'set-aside'}."
        )
        await context.engine.journal.commit(LoopWarned(loop_id=context.loop.id, text=text))


async def set_aside_if_worse(context: LoopContext, attempt: Attempt, evidence: Evidence) -> str | None:
    """Only work that was done in a worktree; what a worker does in the user's checkout stays there."""
    loop, after = context.loop, attempt.ending.after if attempt.ending else None
    if not (attempt.worktree or loop.site.isolated) or not (
        attempt.before and after and loop.holds_claim(attempt)
    ):
        return None
    worse = regression(loop, loop.task_of(attempt), evidence)
    if worse is None or await move_work(context, attempt.run_id, after, attempt.before, "setting-aside"):
        return None
    return f"{worse} It was set aside. {_kept(loop, attempt)}"
