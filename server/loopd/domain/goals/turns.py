"""When a goal takes a turn, and what follows from one."""

from dataclasses import dataclass, field

from loopd.domain.caps import Caps
from loopd.domain.goals.events import (
    GoalSteered,
    GoalTurnEnded,
    GoalTurnStarted,
    GoalWaitEnded,
)
from loopd.domain.goals.lifecycle import UNDER_WAY
from loopd.domain.goals.model import Goal, GoalTurn, TurnKind
from loopd.domain.goals.outcomes import block, exhaust, notice
from loopd.domain.goals.providers import after_served_turn, course_after, following
from loopd.domain.outages import was_served
from loopd.domain.retries import backoff_seconds
from loopd.domain.runs import Spending
from loopd.domain.state import Event, State
from loopd.domain.text import count, excerpt, last_line
from loopd.domain.turns import LASTING_FAULTS, Fault, FaultKind, TurnResult
from loopd.domain.usage import Usage

_CURES: dict[FaultKind, str] = {
    "auth": "Sign in or correct the API key, then retry the goal.",
    "unknown_model": "Switch to a model that the agent offers, then retry the goal.",
    "overflow": "Switch to a model with a larger context, or to another agent, then retry the goal.",
    "unavailable": "Mend that or switch to another agent, then retry the goal.",
}


@dataclass
class TurnFacts:
    """What the host saw of a turn. It is filled in as the turn goes."""

    result: TurnResult = field(default_factory=lambda: TurnResult(status="cancelled"))
    prompted: bool = False
    remembered: bool = False
    """The agent keeps a history, so it has the prompt even of a turn that was cut short."""
    responded: bool = False
    met_budget: bool = False
    """It was stopped by the budget, as that stood at some time in it."""
    before: str | None = None
    after: str | None = None
    tree: str | None = None
    all_seen: bool = False
    """The guard looked after it, and no command of the worker's was left to write more."""
    usage: Usage = field(default_factory=Usage)
    last_activity_at: float | None = None


def budget_spent(state: State, goal: Goal) -> str | None:
    return state.of(Caps).spent() or goal.limits.budget.spent_by(state.of(Spending).of(goal.id))


def due_events(state: State, goal: Goal, now: float) -> list[Event]:
    """What the state calls for between turns, short of a turn."""
    if goal.status not in UNDER_WAY or goal.turn or goal.proposal:
        return []
    if goal.retry_at is not None and goal.retry_at <= now:
        return [GoalWaitEnded(goal_id=goal.id)]
    if goal.status != "active":
        return []
    if reason := state.of(Caps).reached(goal.effort.turns_charged):
        return exhaust(goal, reason, "Only your config.toml can raise it.", "resume_goal")
    if reason := budget_spent(state, goal):
        return exhaust(goal, reason)
    if goal.headway.final_report_given and not goal.mail.wanted and not goal.verdicts.free_retry:
        return _block_at_limit(goal)
    return []


def turn_due(state: State, goal: Goal, now: float) -> TurnKind | None:
    if goal.status != "active" or goal.turn or goal.proposal or goal.switch or goal.missing_keys:
        return None
    waiting = goal.mail.awaits and not goal.mail.wakes and not goal.mail.inputs
    if not goal.mail.wanted and (goal.manual or goal.retry_at is not None or waiting):
        return None
    if due_events(state, goal, now):
        return None
    if goal.mail.inputs and goal.mail.wanted != "steering":
        return "input"
    return "final_report" if goal.limit_reached else "steering"


def start_turn(state: State, goal: Goal, run_id: str, now: float) -> list[Event]:
    kind = turn_due(state, goal, now)
    if kind is None:
        return []
    charged = kind == "input" or not goal.verdicts.free_retry
    return [GoalTurnStarted(goal_id=goal.id, run_id=run_id, kind=kind, charged=charged)]


def end_turn(state: State, goal: Goal, facts: TurnFacts, now: float) -> list[Event]:
    turn, result = goal.turn, facts.result
    if turn is None:
        return []
    progressed = facts.after is not None and facts.after not in (*goal.headway.seen, facts.before)
    free_to_go_on = turn.ending is None and goal.status == "active" and not budget_spent(state, goal)
    judged, raised = free_to_go_on and not facts.met_budget, free_to_go_on and facts.met_budget
    fault = _fault_of(turn, result, progressed) if judged else None
    course = course_after(state, goal, fault, now) if fault else None
    limited = course is not None
    finished = result.status == "finished" and fault is None
    cut_short = result.status == "cancelled" and facts.prompted and facts.remembered and fault is None
    idle = judged and (finished or turn.reported) and turn.kind != "input" and not turn.awaited
    ended = GoalTurnEnded(
        goal_id=goal.id,
        counts=facts.prompted and not limited and not raised,
        heard=finished or cut_short or turn.reported,
        maybe_heard=facts.remembered and facts.responded,
        progress="made" if progressed else "none" if idle and not limited else None,
        fingerprints=[
            each
            for each in dict.fromkeys((facts.before, facts.after))
            if each and each not in goal.headway.seen
        ],
        tree=facts.tree,
        unseen_work=not facts.all_seen if facts.prompted else goal.breaks.unseen_work,
        finished=finished,
        failure=fault.message if fault and not limited else None,
        stuck=fault is not None and fault.kind == "silent",
        last_words=excerpt(result.text, 2000),
        seconds=max(0, now - (goal.effort.turn_started_at or now)),
        last_activity_at=facts.last_activity_at,
    )
    if raised:  # as if nudged, so that it goes on in manual mode too
        return [GoalSteered(goal_id=goal.id), ended]
    if fault is None:
        unmeasured = (
            judged and finished and not goal.identity.worker and goal.limits.budget.unmeasured_by(facts.usage)
        )
        if unmeasured and not goal.proposal:
            needed = "Switch to an agent or model that reports it, or lift the budget, then retry the goal."
            return [ended, *block(goal, "unmeasured", unmeasured, needed)]
        return [ended, *(after_served_turn(state, goal, now) if was_served(result) else [])]
    if goal.proposal:  # the verdict comes first; a fault that lasts will show again
        return [ended]
    if course:
        return [ended, *following(state, goal, course, now)]
    if fault.kind in LASTING_FAULTS:
        return [ended, *block(goal, "fault", fault.message, _CURES[fault.kind])]
    return _failed(goal, ended, fault, now)


def lose_turn(goal: Goal) -> list[Event]:
    """For one that an earlier server left, however far it got."""
    return [GoalTurnEnded(goal_id=goal.id, maybe_heard=goal.session_id is not None, unseen_work=True)]


def _fault_of(turn: GoalTurn, result: TurnResult, progressed: bool) -> Fault | None:
    if result.status == "cancelled":
        return Fault(kind="passing", message="the agent cancelled its own turn")
    # `loopd call` exits 1 on a rejection, so an exit code alone doesn't make a failure.
    if result.exit_code and not turn.reported and not progressed:
        said = last_line(result.text) or "no output"
        return Fault(kind="passing", message=f"the worker exited with {result.exit_code} ({said})")
    return result.fault


def _failed(goal: Goal, ended: GoalTurnEnded, fault: Fault, now: float) -> list[Event]:
    failures = goal.trouble.failures + 1
    if failures >= goal.limits.failures:
        reason = f"{count(failures, 'turn')} failed in a row; the last because {fault.message}"
        return [ended, *block(goal, "failures", reason, "Look at the transcript, then retry the goal.")]
    if not goal.manual:
        ended.retry_at = now + backoff_seconds(failures)
    if not ended.stuck or goal.trouble.stuck:
        return [ended]
    plan = "Nudge it to go on" if goal.manual else "Loopd starts it again"
    return [
        ended,
        notice(goal, "stuck", f"Reason: {fault.message}. {plan}.", "nudge_goal", "open_goal_transcript"),
    ]


def _block_at_limit(goal: Goal) -> list[Event]:
    report = f" Its final report: {goal.headway.last_words}" if goal.headway.last_words else ""
    if goal.limit_reached == "turns":
        reason = f"it was not complete within its limit of {count(goal.limits.turns, 'turn')}.{report}"
        return block(goal, "turns", reason, "Raise maxTurns to go on.")
    reason = (
        f"no progress in {count(goal.headway.no_progress, 'turn')}: no file changed in a new way.{report}"
    )
    return block(goal, "no_progress", reason, "Send it a hint or switch its model, then retry the goal.")
