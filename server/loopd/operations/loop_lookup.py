"""Which loop or task a call means."""

from loopd.client.places import checkout_root
from loopd.domain.errors import Refusal
from loopd.domain.isolation import Isolations
from loopd.domain.loops.loop import Attempt, Loop, Loops
from loopd.domain.loops.plan import Task
from loopd.domain.queue import Entry, Queue
from loopd.domain.text import one_line
from loopd.engine.loops.context import LoopContext
from loopd.operations.dispatch import Call
from loopd.protocol.rows import LOOP_WORKERS


def visible_loops(call: Call) -> list[Loop]:
    """Oldest first."""
    loops = call.state.of(Loops).by_id.values()
    if call.caller.role in LOOP_WORKERS:
        return [loop for loop in loops if loop.id == call.caller.subject]
    return [loop for loop in loops if call.caller.sees(loop.owner)]


def find_loop(call: Call, loop_id: str | None, *, prefer_armed: bool = False) -> Loop:
    """Without an id: the caller's latest, those of this checkout first."""
    loops = visible_loops(call)
    if loop_id is not None:
        loops = [loop for loop in loops if loop.id == loop_id]
    if not loops:
        if entry := find_entry(call, loop_id):
            raise not_a_loop(entry)
        which = f"of yours has the id `{one_line(loop_id)}`" if loop_id else "has been started here yet"
        raise Refusal("not_found", f"No loop {which}.")
    root, isolations = str(checkout_root(call.caller.folder)), call.state.of(Isolations).by_subject

    def rank(loop: Loop) -> tuple[bool, ...]:
        is_here = root in (loop.site.checkout, loop.id in isolations and isolations[loop.id].source)
        return not loop.cleared, is_here, prefer_armed and loop.armed

    return max(reversed(loops), key=rank)


def find_entry(call: Call, loop_id: str | None) -> Entry | None:
    """The caller's queue entry of that id, unless it has become a loop."""
    entry = call.state.of(Queue).by_id.get(loop_id or "")
    if entry is None or entry.fate == "started" or entry.id in call.state.of(Loops).by_id:
        return None
    return entry if call.caller.role not in LOOP_WORKERS and call.caller.sees(entry.owner) else None


def not_a_loop(entry: Entry) -> Refusal:
    if entry.fate is None:
        return Refusal("not_started", f"The loop {entry.id} is still queued. Wait for it, or cancel it.")
    return Refusal(entry.error_code or "not_started", entry.reason, fate=entry.fate)


def find_task(loop: Loop, task_id: str) -> Task:
    if task_id not in loop.plan.tasks:
        raise Refusal("not_found", f"The loop {loop.id} has no task `{one_line(task_id)}`.")
    return loop.plan.tasks[task_id]


def own_attempt(call: Call, loop: Loop) -> Attempt:
    """The calling worker's. A report from a run that lost its task is dropped."""
    attempt = loop.attempts.get(call.caller.run_id or "")
    if attempt is None or attempt.ending or not loop.holds_claim(attempt):
        raise Refusal("stale_run", "This run no longer holds its task, so its report was dropped.")
    return attempt


def context_of(call: Call, loop: Loop) -> LoopContext:
    return call.services.loops.context(loop)
