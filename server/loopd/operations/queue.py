"""Loops that wait in the queue."""

from typing import Any

from loopd.domain.errors import Refusal
from loopd.domain.queue import Entry, Queue, QueueEntryCleared, waiting
from loopd.domain.text import one_line
from loopd.operations.dispatch import Call, handles
from loopd.operations.loop_lookup import find_entry, find_loop, not_a_loop
from loopd.protocol import jobs as rows
from loopd.protocol.jobs import EntryParams, QueueList
from loopd.protocol.loops import LoopResult
from loopd.protocol.rows import Done, Params
from loopd.protocol.tasks import LoopParams
from loopd.views.jobs import entry_in_words
from loopd.views.queue import entry_as_loop, entry_info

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
