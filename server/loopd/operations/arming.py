"""Starting a loop, now or when its turn in the queue comes."""

from collections.abc import Iterator
from functools import partial

from loopd.domain.caps import Caps
from loopd.domain.errors import Refusal
from loopd.domain.inbox import Offer
from loopd.domain.jobs import Job
from loopd.domain.loops.loop import Loop, Loops
from loopd.domain.state import Event
from loopd.domain.terms import Terms, TermsSet
from loopd.domain.text import count, one_line
from loopd.engine.core import new_id
from loopd.engine.loops.arming import arm
from loopd.engine.unattended.terms import terms_for
from loopd.operations.dispatch import Call, handles
from loopd.operations.queue import entry_result
from loopd.operations.terms import hold
from loopd.protocol import loops as rows
from loopd.protocol.loops import LoopResult, SetupParams
from loopd.views.loop_info import limits_in_words, loop_info
from loopd.views.metric_cards import metric_details
from loopd.views.queue import unstarted_report
from loopd.views.sandbox import sandbox_info, sandbox_lines


@handles(rows.SETUP_LOOP)
async def setup_loop(call: Call, params: SetupParams) -> LoopResult:
    return await start_loop(call, params, None)


async def start_loop(call: Call, params: SetupParams, job: Job | None) -> LoopResult:
    loop_id, terms = new_id("loop"), terms_for(call.caller.folder, params, job)
    if terms.foreground:
        hold(call, loop_id)
    noted: list[Event] = [TermsSet(loop_id=loop_id, terms=terms)] * (terms != Terms())
    async with call.services.terms.arming(loop_id, terms, partial(unstarted_report, params.goal)):
        return await (_enqueue if params.queue else _arm_now)(call, params, loop_id, noted)


async def _arm_now(call: Call, params: SetupParams, loop_id: str, noted: list[Event]) -> LoopResult:
    await call.engine.journal.commit(*noted)
    try:
        return _armed(call, await arm(call.services.loops, call.caller, params, loop_id))
    except Refusal as refusal:
        if refusal.code == "already active":
            offer = Offer(title="Queue it", tool="setup_loop", args={"queue": True})
            refusal.details.setdefault("offers", []).append(offer.model_dump())
        raise


async def _enqueue(call: Call, params: SetupParams, loop_id: str, noted: list[Event]) -> LoopResult:
    entry = await call.services.queue.add(call.caller, params, loop_id, noted)
    await call.services.queue.attend(entry)
    if loop := call.state.of(Loops).by_id.get(loop_id):
        return _armed(call, loop)
    result = entry_result(call, entry)
    return result.model_copy(update={"message": f"Queued {loop_id}. {result.loop.reason}"})


def _armed(call: Call, loop: Loop) -> LoopResult:
    details = [f"Worker: {one_line(str(loop.spec.identity))}", f"Limits: {limits_in_words(loop)}"]
    details += metric_details(loop)
    details += sandbox_lines(sandbox_info(loop.spec.settings, isolated=loop.site.isolated))
    details += [f"Guarded: {line}" for line in loop.guarded]
    return LoopResult(
        loop=loop_info(call.state, loop),
        message=f"Armed {loop.id}.",
        warnings=[*loop.warnings, *_cap_warnings(loop, call.state.of(Caps))],
        details=details,
    )


def _cap_warnings(loop: Loop, caps: Caps) -> Iterator[str]:
    if spent := caps.spent():
        yield f"No worker will start, because {spent}."
    if caps.max_iterations and (loop.spec.limits.max_iterations or 0) > caps.max_iterations:
        yield f"It stops at your cap of {count(caps.max_iterations, 'iteration')} (caps.max_iterations)."
