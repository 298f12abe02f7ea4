"""Reading and changing a loop's plan."""

import asyncio
from pathlib import Path
from typing import Any

from loopd.domain.errors import Refusal
from loopd.domain.inbox import Offer
from loopd.domain.loops.attempts import AttemptReported
from loopd.domain.loops.events import TaskEdited, TaskMoved, TaskNoted, TasksAdded
from loopd.domain.loops.loop import Loop
from loopd.domain.loops.plan import CLOSED, Plan, Task
from loopd.domain.state import Event
from loopd.domain.text import one_line
from loopd.engine.loops.drafts import draft_tasks, imported_tasks, resolve_worktree
from loopd.operations.dispatch import Call, handles
from loopd.operations.loop_lookup import find_loop, find_task, own_attempt
from loopd.plans import read_plan
from loopd.protocol import tasks as rows
from loopd.protocol.rows import LOOP_WORKERS
from loopd.protocol.tasks import (
    CreateParams,
    ListParams,
    PlanParams,
    PlanPreview,
    TaskList,
    TaskParams,
    TaskResult,
    UpdateParams,
)
from loopd.views.loop_info import task_info

_MOST_FOR_A_WORKER = 200
_NOTE_LENGTH = 2000


@handles(rows.TASK_LIST)
async def task_list(call: Call, params: ListParams) -> TaskList:
    plan = find_loop(call, params.loop_id).plan
    tasks = [task for task in plan.tasks.values() if params.status in (None, task.status)]
    shown = tasks
    if call.caller.role in LOOP_WORKERS and len(tasks) > _MOST_FOR_A_WORKER:
        shown = sorted(tasks, key=lambda task: task.status in CLOSED)[:_MOST_FOR_A_WORKER]
    return TaskList(tasks=list(map(task_info, shown)), counts=plan.counts(), omitted=len(tasks) - len(shown))


@handles(rows.TASK_CREATE)
async def task_create(call: Call, params: CreateParams) -> TaskResult:
    loop = find_loop(call, params.loop_id)
    by_agent = call.caller.role in LOOP_WORKERS
    _keep_secrets_out(call, params)
    if by_agent and (params.worktree or params.check):
        raise Refusal("forbidden", "Only the loop's owner can give a task a worktree or a check.")

    def add(_: object) -> list[Event]:
        find_loop(call, loop.id)  # it may have been removed while this waited its turn
        tasks = draft_tasks(loop.plan, [params], "agent" if by_agent else "user", Path(loop.site.checkout))
        title = tasks[0].title.casefold()
        given_up = loop.plan.having("failed", "blocked", "dropped") if by_agent else ()
        if twin := next((task for task in given_up if task.title.casefold() == title), None):
            raise Refusal(
                "invalid_tasks", f"Task {twin} is {twin.status} already. Find another way, or add nothing."
            )
        return [TasksAdded(loop_id=loop.id, tasks=tasks)]

    [added] = await call.engine.journal.transact(add)
    assert isinstance(added, TasksAdded)
    task = loop.plan.tasks[added.tasks[0].id]
    return _with_next_step(loop, task, f"Added {task}.")


def _with_next_step(loop: Loop, task: Task, message: str) -> TaskResult:
    if loop.armed or task.status != "pending":
        return TaskResult(task=task_info(task), message=message)
    more = {"finish_plan": True} if loop.outcome == "oracle_too_weak" else {}
    offer = Offer(title="Resume", tool="resume_loop", args={"loop_id": loop.id, **more})
    return TaskResult(task=task_info(task), message=f"{message} Resume the loop to run it.", offers=[offer])


@handles(rows.TASK_UPDATE)
async def task_update(call: Call, params: UpdateParams) -> TaskResult:
    loop = find_loop(call, params.loop_id)
    is_worker = call.caller.role in LOOP_WORKERS
    _keep_secrets_out(call, params)
    if params.task_id is None and not is_worker:
        raise Refusal("invalid_arguments", "The argument `task_id` is required.")
    task = find_task(loop, params.task_id or own_attempt(call, loop).task_id)

    def update(_: object) -> list[Event]:
        events = _edits(loop, task, params)
        if is_worker:
            events += _workers_report(call, loop, task, params, edits=bool(events))
        elif params.status == "running":
            raise Refusal("invalid_arguments", "Only the loop starts a task. Set it `pending` to queue it.")
        elif params.status:
            attempts = 0 if params.status == "pending" else None
            events.append(
                TaskMoved(loop_id=loop.id, task_id=task.id, status=params.status, attempts=attempts)
            )
        if params.failed_approach:
            note = one_line(call.redact(params.failed_approach), _NOTE_LENGTH)
            events.append(TaskNoted(loop_id=loop.id, task_id=task.id, note=note, run_id=call.caller.run_id))
        return events

    await call.engine.journal.transact(update)
    info = task_info(task)
    if is_worker and task.run_id == call.caller.run_id and params.status:
        info.status = params.status
        return TaskResult(task=info, message="Noted. The host checks it when your run ends.")
    return _with_next_step(loop, task, f"Task {task} is {task.status}.")


def _keep_secrets_out(call: Call, params: CreateParams | UpdateParams) -> None:
    """Of what an agent writes. A user's own words are stored as they are."""
    if call.caller.run_id:
        for name in ("title", "description"):
            if text := getattr(params, name):
                setattr(params, name, call.redact(text))


def _edits(loop: Loop, task: Task, params: UpdateParams) -> list[Event]:
    fields: dict[Any, Any] = params.model_dump(
        include={"title", "description", "needs", "files"}, exclude_none=True
    )
    if params.title:
        fields["title"] = one_line(params.title, 300)
    if params.check is not None:
        fields["check"] = params.check.strip() or None
    if params.worktree:
        fields["worktree"] = resolve_worktree(params.worktree, Path(loop.site.checkout))
    if params.needs is not None:
        loop.plan.check_needs({task.id: params.needs})
    fields = {name: value for name, value in fields.items() if value != getattr(task, name)}
    return [TaskEdited(loop_id=loop.id, task_id=task.id, fields=fields)] if fields else []


def _workers_report(call: Call, loop: Loop, task: Task, params: UpdateParams, *, edits: bool) -> list[Event]:
    attempt = own_attempt(call, loop)
    if (
        params.worktree
        or params.check is not None
        or ((edits or params.status == "dropped") and task.origin != "agent")
    ):
        raise Refusal(
            "forbidden",
            "A worker can edit or drop only a task that an agent wrote. Report `blocked` instead.",
        )
    if params.status is None or (params.status == "running" and task.id == attempt.task_id):
        return []
    if params.status == "dropped" and task.id != attempt.task_id:
        return [TaskMoved(loop_id=loop.id, task_id=task.id, status="dropped")]
    if task.id != attempt.task_id:
        raise Refusal("forbidden", f"A worker reports only on its own task, `{attempt.task_id}`.")
    # An agent's own task that it finds needless is as good as done.
    status = "completed" if params.status in ("dropped", "running") else params.status
    return [AttemptReported.model_validate({"loop_id": loop.id, "run_id": attempt.run_id, "status": status})]


@handles(rows.TASK_RETRY)
async def task_retry(call: Call, params: TaskParams) -> TaskResult:
    return await task_update(
        call, UpdateParams(loop_id=params.loop_id, task_id=params.task_id, status="pending")
    )


@handles(rows.TASK_DROP)
async def task_drop(call: Call, params: TaskParams) -> TaskResult:
    return await task_update(
        call, UpdateParams(loop_id=params.loop_id, task_id=params.task_id, status="dropped")
    )


@handles(rows.PREVIEW_PLAN)
async def preview_plan(call: Call, params: PlanParams) -> PlanPreview:
    path = call.caller.folder / Path(params.path).expanduser()
    file = await asyncio.to_thread(read_plan, path, ordered=not params.any_order)
    plan = Plan()
    for task in draft_tasks(plan, [], "user", call.caller.folder, imported_tasks(file)):
        plan.add(task)
    return PlanPreview(
        format=file.format,
        tasks=list(map(task_info, plan.tasks.values())),
        counts=plan.counts(),
        goal=file.goal,
        verify_command=file.verify_command,
        prose=file.prose,
        warnings=file.warnings,
    )
