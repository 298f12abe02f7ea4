"""Stopping a loop, and what an agent's fault does to one."""

from loopd.domain.agents import Identity
from loopd.domain.inbox import MessagePosted, Offer
from loopd.domain.loops.events import (
    LoopFaulted,
    LoopRespecified,
    LoopStopped,
    LoopWaited,
    LoopWarned,
    TaskMoved,
)
from loopd.domain.loops.loop import Loop, Outcome, Wait
from loopd.domain.retries import backoff_seconds, rate_limit_wait
from loopd.domain.review import Reviews, describe
from loopd.domain.state import Event, State
from loopd.domain.text import count, one_line
from loopd.domain.turns import LASTING_FAULTS, Fault

MOST_FAULTS_IN_A_ROW = 3


def stopping(state: State, loop: Loop, outcome: Outcome, reason: str) -> list[Event]:
    if not loop.armed:
        return []
    findings = state.of(Reviews).open(loop.id)
    if findings and outcome != "stopped_by_user":
        places = "; ".join(one_line(describe(finding)).rstrip(".") for finding in findings[:3])
        advice = "Undo or accept each, then resume."
        outcome = "oracle_tampered"
        reason = (
            f"The check was weakened ({count(len(findings), 'finding')}): {places}. {advice} {reason}".strip()
        )
    if reviews := [finding for finding in state.of(Reviews).of(loop.id) if finding.status == "review"]:
        reason += (
            f" Review the change to {one_line(', '.join(dict.fromkeys(each.path for each in reviews)))}."
        )
    if loop.flaky:
        reason += " The verify command is flaky."
    events: list[Event] = [LoopStopped(loop_id=loop.id, outcome=outcome, reason=reason)]
    if outcome == "goal_met":  # only optional tasks can be left
        left = loop.plan.having("pending", "blocked", "failed")
        events += [TaskMoved(loop_id=loop.id, task_id=task.id, status="dropped") for task in left]
    offers = [Offer(title="Report", tool="get_loop_report", args={"loop_id": loop.id})]
    if outcome == "oracle_too_weak":
        offers.append(
            Offer(title="Finish the plan", tool="resume_loop", args={"loop_id": loop.id, "finish_plan": True})
        )
    elif outcome != "goal_met":
        tool = "adjust_loop" if outcome == "limit_reached" else "resume_loop"
        offers.append(Offer(title="Resume", tool=tool, args={"loop_id": loop.id}))
    message = MessagePosted(
        owner=loop.owner,
        subject=loop.id,
        kind="loop_outcome",
        level="info" if outcome in ("goal_met", "stopped_by_user") else "warning",
        text=f"Loop ended {outcome}: “{one_line(loop.spec.goal, 60)}” ({loop.id}). {reason}",
        offers=offers,
    )
    return [*events, message]


def is_blameless(fault: Fault) -> bool:
    """It counts toward no limit."""
    return fault.kind == "rate_limit" or fault.kind in LASTING_FAULTS


def after_fault(state: State, loop: Loop, identity: Identity, fault: Fault, now: float) -> list[Event]:
    """`identity` is the one that had the fault. In a parallel loop another run may have met it first."""
    if not loop.armed or identity != loop.spec.identity:
        return []
    message = one_line(fault.message, 500)
    if fault.kind in LASTING_FAULTS:
        return stopping(state, loop, "blocked", f"The agent can't work: {message}")
    if loop.wait:
        return []
    if fault.kind == "rate_limit":
        return _fall_back(loop) or _wait_out(loop, fault, now)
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
