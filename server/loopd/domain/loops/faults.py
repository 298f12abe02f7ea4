"""What an agent's fault does to a loop."""

from loopd.domain.agents import Identity
from loopd.domain.loops.endings import stopping
from loopd.domain.loops.events import LoopFaulted, LoopRespecified, LoopWaited, LoopWarned
from loopd.domain.loops.loop import Loop, Wait
from loopd.domain.retries import backoff_seconds, rate_limit_wait
from loopd.domain.state import Event, State
from loopd.domain.text import one_line
from loopd.domain.turns import LASTING_FAULTS, Fault, TurnResult
from loopd.domain.usage import Usage

MOST_FAULTS_IN_A_ROW = 3


def is_blameless(fault: Fault) -> bool:
    """It counts toward no limit."""
    return fault.kind == "rate_limit" or fault.kind in LASTING_FAULTS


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
    if result.fault:
        is_tasks_matter = result.fault.kind == "unfinished" and loop.adviser is None
        return (
            []
            if is_tasks_matter
            else after_fault(state, loop, identity, result.fault, now, replaceable=replaceable)
        )
    is_measured = result.status == "finished" and identity.worker is None and result.exit_code is None
    if is_measured and (why := loop.spec.limits.budget().unmeasured_by(usage)):
        return stopping(state, loop, "blocked", f"{why[0].upper()}{why[1:]}.")
    return []


def after_fault(
    state: State, loop: Loop, identity: Identity, fault: Fault, now: float, *, replaceable: bool
) -> list[Event]:
    """`identity` had the fault. Only the loop's own worker is `replaceable` by a fallback."""
    if not loop.armed or (replaceable and identity != loop.spec.identity):  # Another run met it first.
        return []
    message = one_line(fault.message, 500)
    if fault.kind in LASTING_FAULTS:
        return stopping(state, loop, "blocked", f"The agent can't work: {message}")
    if loop.wait:
        return []
    if fault.kind == "rate_limit":
        return (_fall_back(loop) if replaceable else []) or _wait_out(loop, fault, now)
    if loop.faults + 1 >= MOST_FAULTS_IN_A_ROW:
        return stopping(
            state, loop, "blocked", f"The agent failed {loop.faults + 1} times in a row: {message}"
        )
    wait = Wait(cause="backoff", until=now + backoff_seconds(loop.faults + 1), message=message)
    return [LoopFaulted(loop_id=loop.id), LoopWaited(loop_id=loop.id, wait=wait)]


def _fall_back(loop: Loop) -> list[Event]:
    if not loop.spec.fallbacks:
        return []
    identity, *rest = loop.spec.fallbacks
    spec = loop.spec.model_copy(update={"identity": identity, "fallbacks": rest})
    text = f"{loop.spec.identity} hit a rate limit, so the loop fell back to {identity}."
    return [LoopRespecified(loop_id=loop.id, spec=spec), LoopWarned(loop_id=loop.id, text=text)]


def _wait_out(loop: Loop, fault: Fault, now: float) -> list[Event]:
    seconds, from_provider = rate_limit_wait(fault, loop.rate_limits)
    message = one_line(fault.message, 500)
    wait = Wait(cause="rate_limit", until=now + seconds, from_provider=from_provider, message=message)
    return [LoopWaited(loop_id=loop.id, wait=wait)]
