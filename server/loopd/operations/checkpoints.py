"""What checkpoints make possible: diffs, the report, reverting a task and merging kept work."""

import contextlib

from loopd.domain.byproducts import KnownByproducts
from loopd.domain.commit_messages import CommitMessage
from loopd.domain.errors import Refusal
from loopd.domain.evidence import Evidence
from loopd.domain.levels import Circumstances
from loopd.domain.loops.events import LoopTreeSeen, TaskMoved, TaskRunsLanded
from loopd.domain.loops.loop import Loops
from loopd.domain.loops.plan import Task
from loopd.domain.text import listed, one_line, storable
from loopd.engine.loops.appraisal import reappraise, users_changes
from loopd.engine.loops.context import LoopContext
from loopd.engine.loops.judging import asked_for, is_named_by
from loopd.engine.loops.landing import move_work
from loopd.engine.loops.resuming import require_open
from loopd.operations.diffs import changed_tests, diff_of, repository
from loopd.operations.dispatch import Call, handles
from loopd.operations.loop_lookup import context_of, find_loop, find_task
from loopd.protocol.documents import Document, DocumentResult
from loopd.protocol.loops import LOOP_REPORT
from loopd.protocol.morning import GET_CHARTS, ChartParams, Charts
from loopd.protocol.tasks import (
    TASK_DIFF,
    TASK_INTEGRATE,
    TASK_REVERT,
    Diff,
    DiffParams,
    LoopParams,
    TaskParams,
    TaskResult,
)
from loopd.views.charts import charts_of
from loopd.views.loop_info import task_info
from loopd.views.report import render_report, spans_shown
from loopd.workspace.checkout import REFS
from loopd.workspace.diffstats import diffstats

_MOST_LISTED = 20


@handles(TASK_DIFF)
async def task_diff(call: Call, params: DiffParams) -> Diff:
    loop = find_loop(call, params.loop_id)
    checkout = await repository(call, loop.id, loop.site.checkout)
    if checkout is None or not loop.site.base_tree or not loop.last_tree:
        raise Refusal("unsupported", "This loop ran outside git, so it has no checkpoints.")
    title, spans = loop.spec.goal, [(loop.site.base_tree, loop.last_tree)]
    if params.task_id:
        task = find_task(loop, params.task_id)
        runs = [run for run in task.runs if run.files and run.landed] or [
            run for run in task.runs if run.files
        ][-1:]
        title, spans = task.title, [(run.before, run.after) for run in runs if run.before and run.after]
        byproducts = call.state.of(KnownByproducts).of(loop.id)
        spans = [(old, await checkout.with_files_of(old, byproducts, new)) for old, new in spans]
    return await diff_of(checkout, title, spans)


@handles(LOOP_REPORT)
async def report(call: Call, params: LoopParams) -> DocumentResult:
    loop = find_loop(call, params.loop_id)
    checkout = await repository(call, loop.id, loop.site.checkout)
    tests = await changed_tests(checkout, loop.site.base_tree, loop.last_tree)
    lines = await diffstats(checkout, spans_shown(loop)) if checkout else {}
    text = render_report(call.state, loop, tests, lines)
    title = f"Report: {one_line(loop.spec.goal, 40)}"
    return DocumentResult(
        document=Document(id=f"{loop.id}/report.md", title=title, language="markdown", text=text)
    )


@handles(TASK_REVERT)
async def task_revert(call: Call, params: TaskParams) -> TaskResult:
    loop = find_loop(call, params.loop_id)
    task, context = find_task(loop, params.task_id), context_of(call, loop)
    async with call.engine.holding(loop.site.checkout, "reverting a task"):
        require_open(context, f"To undo an applied task: `loopd diff {task.id} | git apply -R`.")
        await call.engine.background.join(loop.id)
        async with context.tree_lock:
            message = await _revert(call, context, task)
        await commit_users_step(context, CommitMessage(f"Revert: {task.title}", task_id=task.id))
        verdict = await reappraise(context, f"You reverted task {task}")
    return TaskResult(task=task_info(task), message=f"{message} {verdict}")


async def commit_users_step(context: LoopContext, message: CommitMessage) -> None:
    with contextlib.suppress(Refusal):  # The files have changed by now, and the next commit will hold that.
        await context.workshop.isolation.record(context.loop.id, message, context.examiner.byproducts.paths)


async def _revert(call: Call, context: LoopContext, task: Task) -> str:
    loop, workdir = context.loop, await context.workdir()
    runs = [run for run in task.runs if run.landed and run.files and run.before and run.after]
    start = reached = (await context.examiner.look(workdir)).tree
    if not (runs and start and reached and workdir.checkout):
        raise Refusal("not_found", f"Task {task} has no changes to revert.")
    await call.engine.journal.commit(*await users_changes(context, call.caller))
    notices, maybe_older = list[str](), set[str]()
    for run in reversed(runs):
        assert run.before and run.after
        maybe_older |= await context.workshop.safekeeping.only_seem_new(workdir, run.before, run.after)
        sparing = {*run.saved_by_user, *maybe_older}
        merge = await move_work(
            context, workdir, run.after, run.before, f"{run.run_id}/before-revert", sparing
        )
        reached, notices = (await context.examiner.look(workdir)).tree or reached, [*notices, merge.notice]
        if not merge.applied:
            if reached != start:
                await move_work(context, workdir, reached, start, f"{run.run_id}/before-rollback")
            message = f"Later changes to {listed(merge.conflicts)} conflict, so nothing was reverted."
            raise Refusal("conflict", message, conflicts=list(map(storable, merge.conflicts)))
    await call.engine.journal.commit(
        TaskRunsLanded(loop_id=loop.id, task_id=task.id, run_ids=[run.run_id for run in runs], landed=False),
        TaskMoved(loop_id=loop.id, task_id=task.id, status="dropped"),
        *await users_changes(context, call.caller, restored=[run.before for run in runs if run.before]),
    )
    changed = [change.path for change in await workdir.checkout.changes(start, reached)]
    spared = sorted({path for run in runs for path in run.saved_by_user})
    sentences = [
        f"Reverted {task}, which changed {listed(changed, _MOST_LISTED) or 'no file'}.",
        spared and f"Left alone, since you saved there while it ran: {listed(spared, _MOST_LISTED)}.",
        maybe_older and f"Left alone, since they may have been there before: {listed(sorted(maybe_older))}.",
        *notices,
        f"The tree from before is saved as {REFS}{loop.id}/{runs[-1].run_id}/before-revert.",
    ]
    return " ".join(sentence for sentence in sentences if sentence and isinstance(sentence, str))


@handles(TASK_INTEGRATE)
async def task_integrate(call: Call, params: TaskParams) -> TaskResult:
    loop = find_loop(call, params.loop_id)
    task, context = find_task(loop, params.task_id), context_of(call, loop)
    if (attempt := loop.attempts.get(task.run_id or "")) and attempt.ending:
        await call.engine.journal.until(lambda: attempt.run_id not in loop.attempts or not loop.armed)
    async with call.engine.holding(loop.site.checkout, "merging a task", subject=loop.id), context.tree_lock:
        if task.run_id or any(attempt.worktree is None for attempt in loop.attempts.values()):
            raise Refusal(
                "task_running", "A worker's run is not over yet. The loop merges its work when it is."
            )
        run = task.runs[-1] if task.runs else None
        if run is None or run.landed or not (run.files and run.before and run.after):
            return TaskResult(task=task_info(task), message=f"Task {task} has nothing left to merge.")
        require_open(context, f"To take it anyway: `loopd diff {task.id} | git apply`.")
        if not loop.armed:
            await call.engine.journal.commit(*await users_changes(context, call.caller))
        workdir = await context.workdir()
        merge = await move_work(context, workdir, run.before, run.after, f"{run.run_id}/before-merge")
        if not merge.applied:
            message = f"It conflicts in {listed(merge.conflicts)}, so nothing was changed."
            raise Refusal("conflict", message, conflicts=list(map(storable, merge.conflicts)))
        sight = await context.examiner.look(workdir)
        guard = context.guard(workdir, Circumstances(task_names=lambda path: is_named_by([task], path)))
        assert guard is not None and sight.tree is not None
        await call.engine.journal.commit(LoopTreeSeen(loop_id=loop.id, tree=sight.tree))
        findings = await guard.findings(sight)
        await call.engine.journal.commit(
            *await guard.record(Evidence(sight, findings=findings), asked_for(task, run.files, findings)),
            TaskRunsLanded(loop_id=loop.id, task_id=task.id, run_ids=[run.run_id], landed=True),
            TaskMoved(loop_id=loop.id, task_id=task.id, status="completed"),
        )
        await commit_users_step(context, CommitMessage(task.title, task_id=task.id))
    return TaskResult(task=task_info(task), message=f"Merged {task}.")


@handles(GET_CHARTS)
async def get_charts(call: Call, params: ChartParams) -> Charts:
    loop = call.state.of(Loops).by_id.get(params.id.removesuffix("/report.md"))
    return Charts(charts=charts_of(loop) if loop else [])
