"""A client's hold on a foreground loop, and what is due when a loop ends."""

import asyncio
import contextlib
from pathlib import Path

from loopd.domain.callers import USER, Caller
from loopd.domain.loops.loop import Loops
from loopd.domain.pull_requests import PullRequests
from loopd.domain.queue import Queue
from loopd.domain.terms import stopped_at
from loopd.engine.services import Services
from loopd.operations.dispatch import HANDLERS, Call, handles
from loopd.operations.loop_lookup import find_entry, find_loop
from loopd.protocol import jobs as rows
from loopd.protocol.jobs import EntryParams, Settled, SettleParams
from loopd.protocol.loops import LOOP_REPORT
from loopd.protocol.rows import Done
from loopd.protocol.tasks import LoopParams
from loopd.views.queue import unstarted_report

_NOTIFYING_SECONDS = 20


def hold(call: Call, loop_id: str) -> None:
    call.peer.push(("hold", loop_id), call.services.terms.hold(loop_id, call.peer.is_gone))


@handles(rows.HOLD_LOOP)
async def hold_loop(call: Call, params: EntryParams) -> Done:
    hold(call, (find_entry(call, params.loop_id) or find_loop(call, params.loop_id)).id)
    return Done(message=f"Holding {params.loop_id}.")


@handles(rows.SETTLE_LOOP)
async def settle_loop(call: Call, params: SettleParams) -> Settled:
    services, result = call.services, Settled(warnings=[], pull_requests=[], pull_request_failed=False)
    if params.loop_id is None:
        await services.terms.given_up_armings()
    else:
        loop_id = (find_entry(call, params.loop_id) or find_loop(call, params.loop_id)).id
        terms, requests = await services.terms.settled(loop_id), call.state.of(PullRequests)
        is_latest = requests.settled.get(loop_id) == stopped_at(call.state, loop_id)
        failure = requests.failures.get(loop_id) if is_latest else None
        result = Settled(
            warnings=list(filter(None, [failure, terms.report_fault])),
            pull_requests=[request.url for request in requests.of(loop_id)],
            pull_request_failed=bool(failure),
        )
    if params.notifications:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(services.notifier.until_tried(), _NOTIFYING_SECONDS)
    return result


async def report_text(services: Services, loop_id: str) -> str:
    """What `--report` writes: the page of `get_loop_report`, or why there is no loop."""
    state = services.engine.state
    if (loop := state.of(Loops).by_id.get(loop_id)) is None:
        entry = state.of(Queue).by_id[loop_id]
        return unstarted_report(entry.spec.goal, entry.reason)
    env = services.engine.environment(loop.id, loop.spec.env)
    call = Call(services, Caller("user", USER, Path(loop.site.workdir), env))
    text: str = (await HANDLERS[LOOP_REPORT.tool](call, LoopParams(loop_id=loop_id))).document.text
    return text
