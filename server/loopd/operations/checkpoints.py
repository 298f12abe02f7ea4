"""What checkpoints make possible: diffs, the report, reverting a task and merging kept work."""

from loopd.domain.errors import Refusal
from loopd.domain.loops.events import TaskMoved, TaskRunsLanded
from loopd.domain.text import one_line, storable
from loopd.engine.loops.authorship import (
    asked_for,
    guard_from_now,
    outside_changes,
    present_findings,
    publication,
)
from loopd.engine.loops.landing import land, move_work
from loopd.engine.loops.resuming import require_open
from loopd.operations.diffs import changed_tests, diff_of, repository
from loopd.operations.dispatch import Call, handles
from loopd.operations.loop_lookup import context_of, find_loop, find_task
from loopd.protocol.documents import Document, DocumentResult
from loopd.protocol.loops import LOOP_REPORT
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
from loopd.views.loop_info import task_info
from loopd.views.report import render_report
from loopd.workspace.checkout import REFS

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
        spans = [(old, await checkout.with_files_of(old, loop.written_by_verify, new)) for old, new in spans]
    return await diff_of(checkout, title, spans)


@handles(LOOP_REPORT)
async def report(call: Call, params: LoopParams) -> DocumentResult:
    loop = find_loop(call, params.loop_id)
    checkout = await repository(call, loop.id, loop.site.checkout)
    tests = await changed_tests(checkout, loop.site.base_tree, loop.last_tree)
    text = render_report(call.state, loop, tests)
    title = f"Report: {one_line(loop.spec.goal, 40)}"
    return DocumentResult(
        document=Document(id=f"{loop.id}/report.md", title=title, language="markdown", text=text)
    )


@handles(TASK_REVERT)
async def task_revert(call: Call, params: TaskParams) -> TaskResult:
    loop = find_loop(call, params.loop_id)
    task, context = find_task(loop, params.task_id), context_of(call, loop)
    async with call.engine.holding(loop.site.checkout, "reverting a task"), context.tree_lock:
        require_open(call.engine, loop, f"To undo an applied task: `loopd diff {task.id} | git apply -R`.")
        spans = [
            (run, run.before, run.after)
            for run in task.runs
            if run.landed and run.files and run.before and run.after
        ]
        bench = await context.bench()
        start = await bench.snapshot()
        if not spans or start is None or bench.checkout is None:
            raise Refusal("not_found", f"Task {task} has no changes to revert.")
        reached = start
        for run, before, after in reversed(spans):
            conflicts = await move_work(
                context, run.run_id, after, before, "revert", sparing=run.saved_by_user
            )
            reached = await bench.snapshot(reuse=True) or reached
            if conflicts:
                if reached.tree != start.tree:
                    await move_work(context, run.run_id, reached.tree, start.tree, "rollback")
                message = f"Later changes to {', '.join(conflicts[:5])} conflict, so nothing was reverted."
                raise Refusal("conflict", message, conflicts=conflicts)
        runs = [run for run, _, _ in spans]
        await call.engine.journal.commit(
            TaskRunsLanded(
                loop_id=loop.id, task_id=task.id, run_ids=[run.run_id for run in runs], landed=False
            ),
            TaskMoved(loop_id=loop.id, task_id=task.id, status="dropped"),
            *await outside_changes(context, call.caller, loop.spec),
        )
        changed = [storable(change.path) for change in await bench.checkout.changes(start.tree, reached.tree)]
    message = f"Reverted {task}, which changed {_listed(changed) or 'no file'}."
    if spared := sorted({path for run in runs for path in run.saved_by_user}):
        message += f" Left alone, since you saved there while it ran: {_listed(spared)}."
    message += f" The tree from before is saved as {REFS}{loop.id}/{runs[-1].run_id}/before-revert."
    return TaskResult(task=task_info(task), message=message)


def _listed(paths: list[str]) -> str:
    more = f" and {len(paths) - _MOST_LISTED:,} more" if len(paths) > _MOST_LISTED else ""
    return one_line(", ".join(paths[:_MOST_LISTED]), 2000) + more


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
        require_open(call.engine, loop, f"To take it anyway: `loopd diff {task.id} | git apply`.")
        if not loop.armed:
            await call.engine.journal.commit(*await outside_changes(context, call.caller, loop.spec))
        if conflicts := await land(context, run.run_id, run.before, run.after):
            message = f"It conflicts in {', '.join(conflicts[:5])}, so nothing was changed."
            raise Refusal("conflict", message, conflicts=conflicts)
        findings = await present_findings(context, [task])
        await call.engine.journal.commit(
            publication(loop, findings),
            *await guard_from_now(context, asked_for(task, run.files, findings), findings),
            TaskRunsLanded(loop_id=loop.id, task_id=task.id, run_ids=[run.run_id], landed=True),
            TaskMoved(loop_id=loop.id, task_id=task.id, status="completed"),
        )
    return TaskResult(task=task_info(task), message=f"Merged {task}.")
