"""Queue entries as results."""

from loopd.domain.loops.loop import Loop, Loops, Site
from loopd.domain.markdown import markdown_text
from loopd.domain.queue import Entry, is_waiting, place_of
from loopd.domain.state import State
from loopd.domain.terms import LoopTerms
from loopd.protocol.jobs import EntryInfo
from loopd.protocol.loops import LoopInfo
from loopd.views.loop_info import loop_info


def entry_info(state: State, entry: Entry) -> EntryInfo:
    return EntryInfo(
        id=entry.id,
        owner=entry.owner,
        goal=entry.spec.goal,
        job=state.of(LoopTerms).of(entry.id).job,
        checkout=entry.checkout,
        status="queued" if is_waiting(state, entry) else entry.fate or "started",
        reason=entry_reason(state, entry),
        queued_at=entry.queued_at,
    )


def entry_reason(state: State, entry: Entry) -> str:
    if not is_waiting(state, entry):
        loop = state.of(Loops).by_id.get(entry.id)
        return loop.reason if loop else entry.reason
    if entry.missing_keys:
        return f"{', '.join(entry.missing_keys)} was lost in a restart. Resume it where that is set."
    place = place_of(state, entry)
    return "It is next in the queue." if place == 1 else f"It is number {place:,} in the queue."


def entry_as_loop(state: State, entry: Entry) -> LoopInfo:
    """For an entry that waits, or was cancelled."""
    site = Site(workdir=entry.checkout, checkout=entry.checkout)
    loop = Loop(id=entry.id, owner=entry.owner, armed_at=entry.queued_at, spec=entry.spec, site=site)
    fate = {"status": "stopped", "outcome": "stopped_by_user"} if entry.fate else {"status": "queued"}
    return loop_info(state, loop).model_copy(update={**fate, "reason": entry_reason(state, entry)})


def unstarted_report(goal: str, reason: str) -> str:
    return f"# {markdown_text(goal, 200)}\n\n**No loop was started.** {markdown_text(reason)}\n"
