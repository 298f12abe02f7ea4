"""The inbox card, the demo, and the steps of a review that only editors had no way to take."""

import asyncio
import contextlib
import os
import shlex
import sys
from pathlib import Path

from loopd.domain.callers import USER
from loopd.domain.commit_messages import CommitMessage
from loopd.domain.errors import Refusal
from loopd.domain.findings import Finding
from loopd.domain.goals.model import Goals
from loopd.domain.inbox import Message, MessagesRead
from loopd.domain.loops.events import LoopTreeSeen, TasksAdded
from loopd.domain.loops.loop import Loops
from loopd.domain.loops.remarks import RemarkQueued
from loopd.domain.review import Reviews
from loopd.domain.seen import MessagesSeen, Seen, kept_messages
from loopd.domain.state import Event
from loopd.domain.text import one_line
from loopd.domain.undoing import without_change
from loopd.engine.loops.appraisal import reappraise, users_changes
from loopd.engine.loops.drafts import draft_tasks
from loopd.engine.loops.landing import move_work
from loopd.engine.loops.resuming import require_open, resume
from loopd.operations.commands import new as new_command
from loopd.operations.diffs import diff_of, repository
from loopd.operations.dispatch import Call, handles
from loopd.operations.loop_lookup import context_of, find_loop
from loopd.operations.review import find_finding
from loopd.protocol import morning as rows
from loopd.protocol.commands import CommandResult, NewParams
from loopd.protocol.loops import ResumeParams
from loopd.protocol.morning import ChartParams, Charts, MessageParams, RemarkParams, SeenParams
from loopd.protocol.review import FindingParams
from loopd.protocol.rows import Done, Params, Result
from loopd.protocol.tasks import Diff, TaskFields, TaskResult
from loopd.views.charts import charts_of
from loopd.views.inbox import is_open_question
from loopd.views.loop_info import task_info
from loopd.views.review import why_no_undo
from loopd.workspace import trees
from loopd.workspace.checkout import REFS, Checkout


@handles(rows.MARK_SEEN)
async def mark_seen(call: Call, params: SeenParams) -> Result:
    named, seen = set(params.model_dump().values()), call.state.of(Seen).is_dismissed
    messages = (each for each in kept_messages(call.state) if {each.id, each.subject} & named)
    if ids := [message.id for message in messages if message.id not in seen]:
        await call.engine.journal.commit(MessagesSeen(ids=ids))
    return Result()


@handles(rows.DISMISS)
async def dismiss(call: Call, params: MessageParams) -> Done:
    messages = kept_messages(call.state)
    alike = {(each.subject, each.kind) for each in messages if each.id == params.message_id}
    if not alike:
        raise Refusal("not_found", "That message is no longer in the inbox.")
    await _dismiss(call, [each for each in messages if (each.subject, each.kind) in alike])
    return Done(message="Dismissed.")


@handles(rows.DISMISS_ALL)
async def dismiss_all(call: Call, params: Params) -> Done:
    await _dismiss(call, kept_messages(call.state))
    return Done(message="Dismissed all messages.")


async def _dismiss(call: Call, messages: list[Message]) -> None:
    if ids := [message.id for message in messages if not is_open_question(call.state, message)]:
        await call.engine.journal.commit(
            MessagesRead(owner=USER, ids=ids), MessagesSeen(ids=ids, dismissed=True)
        )


@handles(rows.START_DEMO)
async def start_demo(call: Call, params: Params) -> CommandResult:
    line = shlex.join([sys.executable, "-P", "-m", "loopd", "demo"])
    return await new_command(call, NewParams(command_line=line, title="Loopd demo", cols=100))


@handles(rows.GET_CHARTS)
async def get_charts(call: Call, params: ChartParams) -> Charts:
    loop = call.state.of(Loops).by_id.get(params.id.removesuffix("/report.md"))
    return Charts(charts=charts_of(loop) if loop else [])


@handles(rows.ADD_REMARK)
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


@handles(rows.SHOW_FINDING)
async def show_finding(call: Call, params: FindingParams) -> Diff:
    subject, finding = find_finding(call, params)
    loop, goal = call.state.of(Loops).by_id.get(subject), call.state.of(Goals).by_id.get(subject)
    base = loop.site.base_tree if loop else goal and goal.contract.base_tree
    latest = loop.last_tree if loop else goal and goal.headway.last_tree
    checkout = await repository(call, subject, call.state.of(Reviews).checkouts[subject])
    if checkout and base and latest:
        span = base, await checkout.with_files_of(latest, [finding.path], base)
        if (diff := await diff_of(checkout, f"Before and after: {finding.path}", [span])).files:
            return diff
    raise Refusal("not_found", "No checkpoint holds that change. The report has all that is known of it.")


@handles(rows.UNDO_FINDING)
async def undo_finding(call: Call, params: FindingParams) -> Done:
    subject, finding = find_finding(call, params)
    if obstacle := why_no_undo(call.state, subject, finding):
        raise Refusal("unsupported", obstacle)
    loop = find_loop(call, subject)
    context, saved_as = context_of(call, loop), f"{finding.id}/before-undo"
    async with call.engine.holding(loop.site.checkout, "undoing a change"):
        await call.engine.background.join(loop.id)
        async with context.tree_lock:
            workdir = await context.workdir()
            await call.engine.journal.commit(*await users_changes(context, call.caller))
            present = (await context.examiner.look(workdir)).tree
            assert workdir.checkout and loop.site.base_tree and present
            _, finding = find_finding(call, params)  # the user's edits may have moved or removed it
            undone = await _undone(workdir.checkout, loop.site.base_tree, present, finding)
            if undone == present:
                raise Refusal("not_found", "No checkpoint holds that change, so undo it by hand.")
            if not (await move_work(context, workdir, present, undone, saved_as)).applied:
                raise Refusal("conflict", f"{finding.path} changed meanwhile, so nothing was undone.")
            await call.engine.journal.commit(LoopTreeSeen(loop_id=loop.id, tree=undone))
        with contextlib.suppress(Refusal):  # The file has changed by now, and the next commit will hold that.
            title = CommitMessage(f"Undo a change to {finding.path}")
            await context.workshop.isolation.record(loop.id, title, context.examiner.byproducts.paths)
        verdict = await reappraise(context, f"You undid a change to {finding.path}")
    kept = f"The files from before are saved as {REFS}{loop.id}/{saved_as}."
    return Done(message=f"Undid the change to {one_line(finding.path)}. {verdict} {kept}")


async def _undone(checkout: Checkout, base: str, present: str, finding: Finding) -> str:
    path = finding.path
    old, new = [(await trees.entries(checkout.git, tree, {path})).get(path) for tree in (base, present)]
    if old is None or new is None or finding.line is None:
        return await checkout.with_files_of(base, [path], present)
    blobs, length = await checkout.read_blobs([old.id, new.id]), max(1, len(finding.after.splitlines()))
    data = await asyncio.to_thread(without_change, blobs[old.id], blobs[new.id], finding.line, length)
    blob = await checkout.git.line("hash-object", "-w", "--no-filters", "--stdin", stdin=data)
    return await trees.edited(checkout.git, checkout.state_dir, present, {path: trees.Entry(new.mode, blob)})
