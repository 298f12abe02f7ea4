"""Loops that wait in the queue, and a client's hold on a foreground loop."""

import asyncio
import contextlib
from pathlib import Path
from typing import Any

from loopd.domain.callers import USER, Caller
from loopd.domain.errors import Refusal
from loopd.domain.loops.loop import Loops
from loopd.domain.pull_requests import PullRequests
from loopd.domain.queue import Entry, Queue, QueueEntryCleared, waiting
from loopd.domain.terms import stopped_at
from loopd.domain.text import one_line
from loopd.engine.services import Services
from loopd.operations.dispatch import HANDLERS, Call, handles
from loopd.operations.loop_lookup import find_entry, find_loop, not_a_loop
from loopd.protocol import jobs as rows
from loopd.protocol.jobs import EntryParams, QueueList, Settled, SettleParams
from loopd.protocol.loops import LOOP_REPORT, LoopResult
from loopd.protocol.rows import Done, Params
from loopd.protocol.tasks import LoopParams
from loopd.views.jobs import entry_in_words
from loopd.views.queue import entry_as_loop, entry_info, unstarted_report

_NOTIFYING_SECONDS = 20
_CANCELLED = "It was taken out of the queue."


def queued_loops(call: Call) -> list[dict[str, Any]]:
    entries = [entry for entry in waiting(call.state) if call.caller.sees(entry.owner)]
    return [entry_as_loop(call.state, entry).model_dump(mode="json") for entry in entries]


def entry_result(call: Call, entry: Entry, message: str = "") -> LoopResult:
    """If its turn came and no loop was armed, this raises the refusal that it got."""
    if entry.fate not in (None, "cancelled"):
        raise not_a_loop(entry)
    return LoopResult(loop=entry_as_loop(call.state, entry), message=message)


async def cancel_if_queued(call: Call, loop_id: str | None) -> Entry | None:
    """None for a loop that has started, even if it did so just now."""
    if entry := find_entry(call, loop_id):
        await call.services.queue.cancel(entry, _CANCELLED)
    return find_entry(call, loop_id)


async def clear_entry(call: Call, entry: Entry) -> Done:
    await call.services.terms.settled(entry.id)
    await call.engine.journal.commit(QueueEntryCleared(loop_id=entry.id))
    return Done(message=f"Cleared {entry.id}.")


async def resume_entry(call: Call, entry: Entry, params: LoopParams) -> LoopResult:
    """It only hands over the API keys that a restart lost."""
    if not entry.missing_keys or params.model_fields_set - {"loop_id"}:
        raise not_a_loop(entry)
    await call.services.queue.give_keys(entry, call.caller)
    return entry_result(call, entry, f"{entry.id} is back in the queue.")


@handles(rows.LIST_QUEUE)
async def list_queue(call: Call, params: Params) -> QueueList:
    entries = [entry for entry in call.state.of(Queue).by_id.values() if call.caller.sees(entry.owner)]
    lines = [f"{one_line(each.spec.goal, 60)}  {entry_in_words(call.state, each)}" for each in entries]
    return QueueList(
        entries=[entry_info(call.state, entry) for entry in entries],
        message="\n".join(lines) or "Nothing is queued.",
    )


@handles(rows.CANCEL_ENTRY)
async def cancel_queued_loop(call: Call, params: EntryParams) -> Done:
    if (entry := await cancel_if_queued(call, params.loop_id)) is None:
        loop = find_loop(call, params.loop_id)
        raise Refusal("invalid_transition", f"The loop {loop.id} has already started. Stop it instead.")
    if entry.fate != "cancelled":
        return Done(message=f"{entry.id} had already left the queue. {entry.reason}")
    return Done(message=f"Took {entry.id} out of the queue.")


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
