"""Stopping a loop."""

from loopd.domain.inbox import MessagePosted, Offer
from loopd.domain.loops.events import LoopStopped, TaskMoved
from loopd.domain.loops.loop import OUTCOME_WORDS, Loop, Outcome
from loopd.domain.metrics.deciding import is_success
from loopd.domain.review import Reviews, describe, place_of
from loopd.domain.state import Event, State
from loopd.domain.text import count, one_line


def stopping(state: State, loop: Loop, outcome: Outcome, reason: str) -> list[Event]:
    return concluding(state, loop, outcome, reason) if loop.armed else []


def concluding(
    state: State, loop: Loop, outcome: Outcome, reason: str, *, can_resume: bool = True
) -> list[Event]:
    """Also for a loop that has stopped, when the user's review changes its outcome."""
    findings = state.of(Reviews).open(loop.id)
    if findings and outcome != "stopped_by_user":
        places = "; ".join(one_line(describe(finding)).rstrip(".") for finding in findings[:3])
        advice = "Undo or accept each, then resume."
        outcome = "oracle_tampered"
        reason = (
            f"The check was weakened ({count(len(findings), 'finding')}): {places}. {advice} {reason}".strip()
        )
    if reviews := [finding for finding in state.of(Reviews).of(loop.id) if finding.status == "review"]:
        reason += f" Review the change to {one_line(', '.join(dict.fromkeys(map(place_of, reviews))))}."
    if loop.checking.flaky:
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
    elif outcome == "needs_review":
        offers.append(Offer(title="Accept all", tool="accept_all_findings", args={"subject": loop.id}))
    elif outcome != "goal_met" and can_resume:
        tool = "adjust_loop" if outcome == "limit_reached" else "resume_loop"
        offers.append(Offer(title="Resume", tool=tool, args={"loop_id": loop.id}))
    message = MessagePosted(
        owner=loop.owner,
        subject=loop.id,
        kind="loop_outcome",
        level="info" if outcome == "stopped_by_user" or is_success(loop, outcome) else "warning",
        # The code is for programs, which have only this text to go by.
        text=f"Loop ended, {OUTCOME_WORDS[outcome]}: “{one_line(loop.spec.goal, 60)}” "
        f"({loop.id}, {outcome}). {reason}",
        offers=offers,
    )
    return [*events, message]
