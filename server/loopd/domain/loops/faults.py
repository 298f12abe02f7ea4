"""What an agent's fault does to a loop."""

from loopd.domain.agents import Identity
from loopd.domain.loops.endings import stopping
from loopd.domain.loops.events import LoopFaulted, LoopRespecified, LoopWaited, LoopWarned
from loopd.domain.loops.loop import Loop, Wait
from loopd.domain.outages import (
    Course,
    Outages,
    after_answer,
    after_setback,
    in_words,
    was_served,
    why_given_up,
)
from loopd.domain.retries import backoff_seconds
from loopd.domain.state import Event, State
from loopd.domain.text import one_line
from loopd.domain.turns import LASTING_FAULTS, PROVIDER_FAULTS, Fault, TurnResult
from loopd.domain.usage import Usage

MOST_FAULTS_IN_A_ROW = 3


def is_blameless(fault: Fault) -> bool:
    """It counts toward no limit."""
    return fault.kind in PROVIDER_FAULTS | LASTING_FAULTS


def after_run(
    state: State,
    loop: Loop,
    identity: Identity,
    result: TurnResult,
    usage: Usage,
    now: float,
    *,
    replaceable: bool,
) -> list[Event]:
    """Only the loop's own worker is `replaceable` by a fallback."""
    is_present = replaceable and identity == loop.spec.identity and loop.armed
    choices = _choices(state, loop) if is_present else [identity]
    events: list[Event] = []
    if was_served(result):
        events, heir = after_answer(state, loop.id, choices, identity, now)
        events += _handed_to(loop, heir) if heir != identity else []
    if fault := result.fault:
        is_tasks_matter = fault.kind == "unfinished" and loop.adviser is None
        another_run_met_it = not loop.armed or (replaceable and not is_present)
        if is_tasks_matter or another_run_met_it:
            return events
        if course := after_setback(state, loop.id, choices, identity, fault, now):
            return [] if loop.wait else _following(state, loop, course)
        return events + _after_own_fault(state, loop, fault, now)
    is_measured = result.status == "finished" and identity.worker is None and result.exit_code is None
    if is_measured and (why := loop.spec.limits.budget().unmeasured_by(usage)):
        return events + stopping(state, loop, "blocked", f"{why[0].upper()}{why[1:]}.")
    return events


def _choices(state: State, loop: Loop) -> list[Identity]:
    first = state.of(Outages).of(loop.id).first_choice(loop.spec.identity)
    return list(dict.fromkeys([first, *loop.spec.fallbacks]))


def _handed_to(loop: Loop, heir: Identity) -> list[Event]:
    return [LoopRespecified(loop_id=loop.id, spec=loop.spec.model_copy(update={"identity": heir}))]


def _following(state: State, loop: Loop, course: Course) -> list[Event]:
    setback, events = course.setback, list(course.events)
    if is_handed_on := course.identity != setback.identity:
        events += _handed_to(loop, course.identity)
    if course.gives_up:
        return events + stopping(state, loop, "blocked", why_given_up(setback))
    if awaited := course.wait:
        wait = Wait(
            cause=awaited.cause,
            until=awaited.until,
            since=awaited.since,
            from_provider=awaited.from_provider,
            message=f"{in_words(awaited)}: {awaited.message}",
        )
        events.append(LoopWaited(loop_id=loop.id, wait=wait))
    elif is_handed_on and course.identity in loop.spec.fallbacks:
        text = f"{in_words(setback)}, so the loop fell back to {course.identity}."
        events.append(LoopWarned(loop_id=loop.id, text=text))
    if setback.hopeless:
        events.append(LoopWarned(loop_id=loop.id, text=why_given_up(setback)))
    return events


def _after_own_fault(state: State, loop: Loop, fault: Fault, now: float) -> list[Event]:
    message = one_line(fault.message, 500)
    if fault.kind in LASTING_FAULTS:
        return stopping(state, loop, "blocked", f"The agent can't work: {message}")
    if loop.wait:
        return []
    if loop.faults + 1 >= MOST_FAULTS_IN_A_ROW:
        return stopping(
            state, loop, "blocked", f"The agent failed {loop.faults + 1} times in a row: {message}"
        )
    wait = Wait(cause="backoff", until=now + backoff_seconds(loop.faults + 1), since=now, message=message)
    return [LoopFaulted(loop_id=loop.id), LoopWaited(loop_id=loop.id, wait=wait)]
