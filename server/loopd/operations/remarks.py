"""A remark on a line of a loop's diff becomes its next task."""

import os
from pathlib import Path

from loopd.domain.errors import Refusal
from loopd.domain.loops.events import TasksAdded
from loopd.domain.loops.remarks import RemarkQueued
from loopd.domain.state import Event
from loopd.domain.text import one_line
from loopd.engine.loops.drafts import draft_tasks
from loopd.engine.loops.resuming import require_open, resume
from loopd.operations.dispatch import Call, handles
from loopd.operations.loop_lookup import context_of, find_loop
from loopd.protocol.loops import ResumeParams
from loopd.protocol.morning import ADD_REMARK, RemarkParams
from loopd.protocol.tasks import TaskFields, TaskResult
from loopd.views.loop_info import task_info


@handles(ADD_REMARK)
async def add_remark(call: Call, params: RemarkParams) -> TaskResult:
    loop = find_loop(call, params.loop_id)
    context, root = context_of(call, loop), Path(loop.site.checkout)
    require_open(context)
    if not Path(os.path.normpath(root / params.path)).is_relative_to(root):
        raise Refusal("invalid_path", f"{one_line(params.path)} is not in the loop's checkout.")
    path = os.path.relpath(root / params.path, loop.site.workdir)
    quote = f"\n\nThat line reads: {one_line(params.quote, 500)}" if params.quote.strip() else ""
    fields = TaskFields(
        title=one_line(f"{path}:{params.line}: {params.text}", 200),
        description=f"The user reviewed the changes, and says of line {params.line} of {path}:\n\n"
        f"{params.text[:90_000]}{quote}",
        files=[path],
    )

    def add(_: object) -> list[Event]:
        find_loop(call, loop.id)  # it may have been removed while this waited its turn
        tasks = draft_tasks(loop.plan, [fields], "user", root)
        return [TasksAdded(loop_id=loop.id, tasks=tasks), RemarkQueued(loop_id=loop.id, task_id=tasks[0].id)]

    _, queued = await call.engine.journal.transact(add)
    assert isinstance(queued, RemarkQueued)
    message = "Your remark is the next task, and the loop goes on."
    try:
        if not loop.armed:
            await resume(context, call.caller, ResumeParams(loop_id=loop.id))
    except Refusal as refusal:
        message = f"Your remark is the next task, but the loop can't go on yet. {refusal.message}"
    return TaskResult(task=task_info(loop.plan.tasks[queued.task_id]), message=message)
