"""Watching, stopping and resuming loops."""

import contextlib
import shutil
from typing import Any

from loopd.domain.caps import DAY_SECONDS, Caps
from loopd.domain.errors import Refusal
from loopd.domain.isolation import IsolationClosed
from loopd.domain.loops.events import LoopCleared, LoopRemoved
from loopd.domain.loops.limits import reached_limit
from loopd.domain.loops.loop import Loop
from loopd.domain.runs import Spending
from loopd.domain.text import count, excerpt, one_line, plain
from loopd.engine.loops.context import what_was_learnt
from loopd.engine.loops.pool import Pool
from loopd.engine.loops.resuming import resume
from loopd.operations.dispatch import Call, handles
from loopd.operations.documents import open_document
from loopd.operations.loop_lookup import context_of, find_entry, find_loop, find_task, visible_loops
from loopd.operations.queue import cancel_if_queued, clear_entry, entry_result, queued_loops, resume_entry
from loopd.operations.server import lists_in_status
from loopd.protocol import loops as rows
from loopd.protocol.documents import DocumentResult
from loopd.protocol.loops import (
    GcParams,
    LogParams,
    LoopResult,
    ResumeParams,
    VerifyParams,
    VerifyResult,
)
from loopd.protocol.rows import Done
from loopd.protocol.tasks import LoopParams
from loopd.views.loop_info import limits_in_words, loop_info, unmerged_work
from loopd.workspace.checkout import REFS

_OUTPUT_CHARACTERS = 16_000


@lists_in_status("loops")
def overview(call: Call) -> list[dict[str, Any]]:
    return [
        loop_info(call.state, loop).model_dump(mode="json")
        for loop in visible_loops(call)
        if not loop.cleared
    ] + queued_loops(call)


@handles(rows.GET_LOOP)
async def get_loop(call: Call, params: LoopParams) -> LoopResult:
    if entry := find_entry(call, params.loop_id):
        return entry_result(call, entry)
    return LoopResult(loop=loop_info(call.state, find_loop(call, params.loop_id)))


@handles(rows.STOP_LOOP)
async def stop_loop(call: Call, params: LoopParams) -> LoopResult:
    if entry := await cancel_if_queued(call, params.loop_id):
        return entry_result(call, entry, f"Took {entry.id} out of the queue.")
    loop = find_loop(call, params.loop_id, prefer_armed=True)
    message = f"Stopped {loop.id}." if loop.armed else f"{loop.id} had already stopped."
    await call.services.loops.disarm(loop, "It was stopped on request.")
    return LoopResult(loop=loop_info(call.state, loop), message=" ".join([message, *unmerged_work(loop)[:3]]))


@handles(rows.ADJUST_LOOP)
@handles(rows.RESUME_LOOP)
async def resume_loop(call: Call, params: ResumeParams) -> LoopResult:
    if entry := find_entry(call, params.loop_id):
        return await resume_entry(call, entry, params)
    loop = find_loop(call, params.loop_id)
    await resume(context_of(call, loop), call.caller, params)
    limit = reached_limit(loop, call.state.of(Spending).of(loop.id), call.state.of(Caps))
    return LoopResult(
        loop=loop_info(call.state, loop),
        message=f"Resumed {loop.id}.",
        warnings=[f"No worker will start, because {limit}. Raise it to go on."] if limit else [],
        details=[f"Limits: {limits_in_words(loop)}"],
    )


@handles(rows.RESUME_NOW)
async def resume_now(call: Call, params: LoopParams) -> LoopResult:
    loop = find_loop(call, params.loop_id, prefer_armed=True)
    if loop.wait is None:
        raise Refusal("not_waiting", f"The loop {loop.id} is {loop.status}, not waiting.")
    return await resume_loop(call, ResumeParams(loop_id=loop.id))


@handles(rows.CLEAR_LOOP)
async def clear_loop(call: Call, params: LoopParams) -> Done:
    if entry := await cancel_if_queued(call, params.loop_id):
        return await clear_entry(call, entry)
    loop = find_loop(call, params.loop_id)
    await call.services.loops.disarm(loop, "It was cleared.")
    await call.engine.journal.transact(lambda _: [] if loop.armed else [LoopCleared(loop_id=loop.id)])
    isolated = call.services.isolation.of(loop.id)
    kept = f" Every run's work is saved under {REFS}{loop.id}/." if loop.site.base_tree else ""
    if isolated and isolated.status == "open":
        kept += f" The branch {isolated.branch} is still there to apply or discard."
    return Done(message=f"Cleared {loop.id}.{kept}")


@handles(rows.RUN_VERIFY)
async def run_verify(call: Call, params: VerifyParams) -> VerifyResult:
    loop = find_loop(call, params.loop_id)
    context, attempt = context_of(call, loop), loop.attempts.get(call.caller.run_id or "")
    worktree = attempt.worktree if attempt else None
    examiner = context.examiner_in(worktree)
    [check] = context.checks()
    result = await examiner.try_out(await context.workdir(worktree), check, fresh=params.fresh)
    await call.engine.journal.transact(
        lambda state: what_was_learnt(state, loop.id, context.examiner, known_flaky=loop.checking.flaky)
    )
    call.engine.changed.emit(None)
    return VerifyResult(
        exit_code=result.exit_code,
        output=plain(excerpt(result.output, _OUTPUT_CHARACTERS)),
        cached=not result.fresh,
        timed_out=result.timed_out,
        problems=len(result.reading.problems) + result.reading.unlisted,
        log_path=str(call.services.documents.path(result.log)),
    )


@handles(rows.VERIFY_OUTPUT)
async def verify_output(call: Call, params: LoopParams) -> DocumentResult:
    loop = find_loop(call, params.loop_id)
    examiner, latest = call.services.loops.examiner_of(loop), call.services.loops.latest(loop)
    assert loop.checking.verdict is not None
    log = (examiner and examiner.running_log) or (latest or loop.checking.verdict).log
    return DocumentResult(
        document=open_document(
            call.services.documents, log, f"Verify: {one_line(loop.spec.verify_command, 40)}"
        )
    )


@handles(rows.LOOP_TRANSCRIPT)
async def transcript(call: Call, params: LogParams) -> DocumentResult:
    loop = find_loop(call, params.loop_id)
    run_id, title = loop.last_run, one_line(loop.spec.goal, 40)
    if params.task_id:
        task = find_task(loop, params.task_id)
        run_id, title = task.run_id or (task.runs[-1].run_id if task.runs else None), one_line(task.title, 40)
    if run_id is None:
        raise Refusal("not_found", "No agent has run for it yet.")
    documents, fixers_log = call.services.documents, f"{loop.id}/{run_id}.log"
    name = fixers_log if documents.path(fixers_log).exists() else f"{loop.id}/{run_id}.jsonl"
    return DocumentResult(document=open_document(documents, name, f"Transcript: {title}"))


@handles(rows.COLLECT_GARBAGE)
async def remove_old_loops(call: Call, params: GcParams) -> Done:
    engine = call.engine
    cutoff = engine.clock.now() - params.days * DAY_SECONDS

    def is_old(loop: Loop) -> bool:
        return loop.stopped_at is not None and loop.stopped_at <= cutoff

    def holds_work(loop: Loop) -> bool:
        isolated = call.services.isolation.of(loop.id)
        return isolated.status == "open" if isolated else bool(unmerged_work(loop))

    checkout = await call.services.workdirs.checkout(call.caller.folder)

    async def remove(loop: Loop) -> bool:
        await engine.background.join(loop.id)
        with contextlib.suppress(Refusal, OSError):  # its checkout may be long gone
            await Pool(context_of(call, loop)).clear()
        events = [LoopRemoved(loop_id=loop.id), IsolationClosed(subject=loop.id, status=None)]
        if not await engine.journal.transact(
            lambda _: events if is_old(loop) and not holds_work(loop) else []
        ):
            return False
        call.services.documents.remove(loop.id)
        if checkout:
            await checkout.forget(f"{loop.id}/")
        return True

    for leftover in engine.state_dir.glob("scratch-*"):  # of a merge that was killed
        if leftover.stat().st_mtime < min(cutoff, engine.clock.now() - DAY_SECONDS):
            shutil.rmtree(leftover, ignore_errors=True)
    old = list(filter(is_old, visible_loops(call)))
    kept = [loop.id for loop in old if holds_work(loop)]
    removed = [await remove(loop) for loop in old if loop.id not in kept]
    why = f" Kept {count(len(kept), 'loop')} with work that is not in your tree: {one_line(', '.join(kept))}."
    return Done(message=f"Removed {count(sum(removed), 'loop')}.{why if kept else ''}")
