"""Arming, watching, stopping and resuming loops."""

import contextlib
import shutil
from pathlib import Path
from typing import Any

from loopd.domain.errors import Refusal
from loopd.domain.isolation import IsolationClosed
from loopd.domain.loops.events import LoopCleared, LoopRemoved
from loopd.domain.loops.loop import Loop
from loopd.domain.loops.steps import reached_limit, spent_budget
from loopd.domain.runs import Spending
from loopd.domain.text import count, excerpt, one_line, plain
from loopd.engine.documents import Documents
from loopd.engine.isolation import Isolation
from loopd.engine.loops.arming import arm
from loopd.engine.loops.examine import warnings_from
from loopd.engine.loops.pool import Pool
from loopd.engine.loops.resuming import resume
from loopd.engine.loops.service import LoopService
from loopd.engine.sites import Sites
from loopd.engine.worktrees import moved_environment
from loopd.operations.dispatch import Call, handles
from loopd.operations.documents import open_document
from loopd.operations.loop_lookup import context_of, find_loop, find_task, visible_loops
from loopd.operations.server import lists_in_status
from loopd.protocol import loops as rows
from loopd.protocol.documents import DocumentResult
from loopd.protocol.loops import (
    GcParams,
    LogParams,
    LoopResult,
    ResumeParams,
    SetupParams,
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
    ]


@handles(rows.SETUP_LOOP)
async def setup_loop(call: Call, params: SetupParams) -> LoopResult:
    loop = await arm(call.engine, call.caller, params)
    details = [f"Worker: {one_line(str(loop.spec.identity))}", f"Limits: {limits_in_words(loop)}"]
    details += [f"Guarded: {line}" for line in loop.guarded]
    return LoopResult(
        loop=loop_info(call.state, loop), message=f"Armed {loop.id}.", warnings=loop.warnings, details=details
    )


@handles(rows.GET_LOOP)
async def get_loop(call: Call, params: LoopParams) -> LoopResult:
    return LoopResult(loop=loop_info(call.state, find_loop(call, params.loop_id)))


@handles(rows.STOP_LOOP)
async def stop_loop(call: Call, params: LoopParams) -> LoopResult:
    loop = find_loop(call, params.loop_id, prefer_armed=True)
    message = f"Stopped {loop.id}." if loop.armed else f"{loop.id} had already stopped."
    await call.engine.service(LoopService).disarm(loop, "It was stopped on request.")
    return LoopResult(loop=loop_info(call.state, loop), message=" ".join([message, *unmerged_work(loop)[:3]]))


@handles(rows.ADJUST_LOOP)
@handles(rows.RESUME_LOOP)
async def resume_loop(call: Call, params: ResumeParams) -> LoopResult:
    loop = find_loop(call, params.loop_id)
    await resume(call.engine, call.caller, loop, params)
    limit = reached_limit(loop, spent_budget(loop, call.state.of(Spending).of(loop.id)))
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
    loop = find_loop(call, params.loop_id)
    await call.engine.service(LoopService).disarm(loop, "It was cleared.")
    await call.engine.journal.transact(lambda _: [] if loop.armed else [LoopCleared(loop_id=loop.id)])
    isolated = call.engine.service(Isolation).of(loop.id)
    kept = f" Every run's work is saved under {REFS}{loop.id}/." if loop.site.base_tree else ""
    if isolated and isolated.status == "open":
        kept += f" The branch {isolated.branch} is still there to apply or discard."
    return Done(message=f"Cleared {loop.id}.{kept}")


@handles(rows.RUN_VERIFY)
async def run_verify(call: Call, params: VerifyParams) -> VerifyResult:
    loop = find_loop(call, params.loop_id)
    context, attempt = context_of(call, loop), loop.attempts.get(call.caller.run_id or "")
    worktree = attempt.worktree if attempt else None
    env = (
        moved_environment(context.env, Path(loop.site.checkout), Path(worktree)) if worktree else context.env
    )
    bench = await context.bench(worktree)
    spec = loop.spec
    checked = await bench.verify(
        spec.verify_command, env, spec.limits.verify_timeout, fresh=params.fresh, alone=False
    )
    own = await context.bench()  # what a worktree learns of verify's files holds only there
    await call.engine.journal.commit(*warnings_from(loop.id, loop.written_by_verify, own, checked))
    call.engine.changed.emit(None)
    return VerifyResult(
        exit_code=checked.shell.exit_code,
        output=plain(excerpt(checked.shell.output, _OUTPUT_CHARACTERS)),
        cached=not checked.verdict.fresh,
        timed_out=checked.shell.timed_out,
        problems=len(checked.reading.problems),
        log_path=str(call.engine.service(Documents).path(checked.verdict.log)),
    )


@handles(rows.VERIFY_OUTPUT)
async def verify_output(call: Call, params: LoopParams) -> DocumentResult:
    loop = find_loop(call, params.loop_id)
    bench = call.engine.service(LoopService).bench_of(loop)
    assert loop.verdict is not None
    log = (bench and (bench.running_log or (bench.latest and bench.latest.verdict.log))) or loop.verdict.log
    return DocumentResult(
        document=open_document(call.engine, log, f"Verify: {one_line(loop.spec.verify_command, 40)}")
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
    return DocumentResult(
        document=open_document(call.engine, f"{loop.id}/{run_id}.jsonl", f"Transcript: {title}")
    )


@handles(rows.COLLECT_GARBAGE)
async def remove_old_loops(call: Call, params: GcParams) -> Done:
    engine = call.engine
    cutoff = engine.clock.now() - params.days * 86_400

    def is_old(loop: Loop) -> bool:
        return loop.stopped_at is not None and loop.stopped_at <= cutoff

    def holds_work(loop: Loop) -> bool:
        isolated = engine.service(Isolation).of(loop.id)
        return isolated.status == "open" if isolated else bool(unmerged_work(loop))

    checkout = await engine.service(Sites).checkout(call.caller.folder)

    async def remove(loop: Loop) -> bool:
        await engine.jobs.join(loop.id)
        with contextlib.suppress(Refusal, OSError):  # its checkout may be long gone
            await Pool(context_of(call, loop)).clear()
        events = [LoopRemoved(loop_id=loop.id), IsolationClosed(subject=loop.id, status=None)]
        if not await engine.journal.transact(
            lambda _: events if is_old(loop) and not holds_work(loop) else []
        ):
            return False
        engine.service(Documents).remove(loop.id)
        if checkout:
            await checkout.forget(f"{loop.id}/")
        return True

    for leftover in engine.state_dir.glob("scratch-*"):  # of a merge that was killed
        if leftover.stat().st_mtime < min(cutoff, engine.clock.now() - 86_400):
            shutil.rmtree(leftover, ignore_errors=True)
    old = list(filter(is_old, visible_loops(call)))
    kept = [loop.id for loop in old if holds_work(loop)]
    removed = [await remove(loop) for loop in old if loop.id not in kept]
    why = f" Kept {count(len(kept), 'loop')} with work that is not in your tree: {one_line(', '.join(kept))}."
    return Done(message=f"Removed {count(sum(removed), 'loop')}.{why if kept else ''}")
