"""What an owner's requests do to a goal. Each gives its events, or refuses and changes nothing."""

from collections.abc import Collection, Mapping

from loopd.domain.callers import Caller
from loopd.domain.caps import Caps
from loopd.domain.errors import Refusal
from loopd.domain.goals.events import (
    GoalAborted,
    GoalActivated,
    GoalLimitsSet,
    GoalModeSet,
    GoalSteered,
    GoalStopped,
)
from loopd.domain.goals.lifecycle import Move, after, allows
from loopd.domain.goals.model import Goal, Goals
from loopd.domain.goals.outcomes import offered
from loopd.domain.goals.turns import budget_spent
from loopd.domain.runs import Spending
from loopd.domain.state import Event, State
from loopd.domain.text import one_line
from loopd.domain.usage import Budget
from loopd.domain.validation import suggestion

MOST_QUEUED_INPUTS = 100
LIMIT_NAMES = {"cost": "costBudget", "tokens": "tokenBudget", "turns": "maxTurns"}


def visible_goals(state: State, caller: Caller) -> list[Goal]:
    return [goal for goal in state.of(Goals).by_id.values() if caller.sees(goal.owner)]


def find_goal(state: State, caller: Caller, key: str | None) -> Goal:
    """By id or name. Of several that fit, the one that is unfinished or, with none, the latest."""
    goals = visible_goals(state, caller)
    fitting = [goal for goal in goals if key == goal.id] or [
        goal for goal in goals if key in (None, goal.contract.name)
    ]
    if not fitting:
        if key is None:
            raise Refusal("not_found", "You have no goal yet. Create one first.")
        known = [name for goal in goals for name in (goal.id, goal.contract.name)]
        raise Refusal("not_found", f"You have no goal `{one_line(key)}`.{suggestion(one_line(key), known)}")
    unfinished = [goal for goal in fitting if goal.status != "complete"]
    if len(unfinished) > 1:
        names = ", ".join(f"{goal.id} ({goal.contract.name})" for goal in unfinished[-10:])
        raise Refusal("invalid_arguments", f"Several goals fit. Name one by its id: {names}.")
    return (unfinished or fitting)[-1]


def require_unfinished(goal: Goal) -> None:
    if goal.status == "complete":
        raise Refusal("invalid_transition", f"{goal.label} is complete. Create a new goal for further work.")


def require_room(state: State, goal: Goal) -> None:
    """For a goal that is about to be active."""
    if reason := budget_spent(state, goal):
        message = f"{goal.label} can't go on: {reason}. Raise the budget."
        raise Refusal("budget_spent", message, offers=offered(goal, "raise_goal_budget"))
    if goal.contract.writes:
        state.require_free(goal.contract.checkout, goal.id)


def pause(goal: Goal) -> list[Event]:
    return [GoalStopped(goal_id=goal.id, status=after(goal.status, "pause"))]


def halt(goal: Goal) -> list[Event]:
    """Whatever its status, and a worker's last words too."""
    return pause(goal) if allows(goal.status, "pause") else [GoalAborted(goal_id=goal.id)]


def activate(state: State, goal: Goal, move: Move) -> list[Event]:
    if not goal.missing_keys:  # such a goal is active already, and waits for just this
        after(goal.status, move)
    require_room(state, goal)
    afresh = move == "retry" or goal.status == "blocked"
    return [GoalActivated(goal_id=goal.id, afresh=afresh)]


def send(goal: Goal, words: str) -> list[Event]:
    require_unfinished(goal)
    if len(goal.mail.inputs) >= MOST_QUEUED_INPUTS:
        message = f"{MOST_QUEUED_INPUTS} messages already wait for this goal. Let it take a turn first."
        raise Refusal("too_many", message)
    return [GoalSteered(goal_id=goal.id, words=words, now=allows(goal.status, "steer"))]


def nudge(goal: Goal) -> list[Event]:
    after(goal.status, "steer")
    return [GoalSteered(goal_id=goal.id)]


def abort(goal: Goal) -> list[Event]:
    require_unfinished(goal)
    return [GoalAborted(goal_id=goal.id)]


def set_manual(goal: Goal, manual: bool | None) -> list[Event]:
    require_unfinished(goal)
    return [GoalModeSet(goal_id=goal.id, manual=not goal.manual if manual is None else manual)]


def raise_limits(
    state: State, goal: Goal, caller: Caller, totals: Mapping[str, float], lifted: Collection[str]
) -> list[Event]:
    """Both are keyed by `cost`, `tokens` and `turns`. A goal that had stopped at the limit goes on."""
    require_unfinished(goal)
    if not totals and not lifted:
        raise Refusal("invalid_arguments", "Give a new `costBudget`, `tokenBudget` or `maxTurns`.")
    limits = goal.limits
    values: dict[str, float | None] = {**limits.budget.model_dump(), "turns": limits.turns}
    for key in (*totals, *lifted):
        name, old = LIMIT_NAMES[key], values[key]
        if key in limits.set_by_user and caller.role != "user":
            raise Refusal("forbidden", f"The user set this goal's `{name}`, so only the user can raise it.")
        if key in totals and old is not None and totals[key] < old:
            raise Refusal(
                "invalid_arguments", f"`{name}` is {old:g} already. Give the new total, not the step."
            )
        values[key] = totals.get(key)
    turns = values.pop("turns")
    budget = Budget.model_validate(values)
    by_user = {*limits.set_by_user, *(totals if caller.role == "user" else ())}
    raised = limits.model_copy(update={"budget": budget, "turns": turns, "set_by_user": sorted(by_user)})
    events: list[Event] = [GoalLimitsSet(goal_id=goal.id, limits=raised)]
    spent = budget.spent_by(state.of(Spending).of(goal.id))
    if spent and goal.status == "budget_limited":
        raise Refusal("budget_spent", f"That is not enough: {spent}. Give a higher total.")
    if goal.status == "budget_limited" and (cap := state.of(Caps).reached(goal.effort.turns_charged)):
        raise Refusal("budget_spent", f"That won't help, because {cap}. Only your config.toml raises a cap.")
    cause = goal.blocker.cause if goal.blocker else None
    cured = (cause == "turns" and raised.turns > goal.effort.turns_charged) or (
        cause == "unmeasured" and lifted
    )
    if goal.status == "budget_limited" or (cured and not spent):
        if goal.contract.writes:
            state.require_free(goal.contract.checkout, goal.id)
        events.append(GoalActivated(goal_id=goal.id, wants_turn=False))
    return events
