"""What the policy for rate limits and outages means for a goal."""

from loopd.domain.agents import Identity, program_of
from loopd.domain.goals.events import GoalRateLimited, GoalSwitched
from loopd.domain.goals.model import Goal, ProviderLimit
from loopd.domain.goals.outcomes import block, notice
from loopd.domain.outages import Course, Outages, after_answer, after_setback, in_words, why_given_up
from loopd.domain.retries import fallback_identities
from loopd.domain.state import Event, State
from loopd.domain.text import duration
from loopd.domain.turns import Fault


def fallback_identity(entry: str, first: Identity) -> Identity:
    (named,) = fallback_identities([entry])
    return named if named.agent else first.model_copy(update={"model": named.model})


def course_after(state: State, goal: Goal, fault: Fault, now: float) -> Course | None:
    """None when the fault is not the provider's."""
    return after_setback(state, goal.id, list(_choices(state, goal)), goal.identity, fault, now)


def after_served_turn(state: State, goal: Goal, now: float) -> list[Event]:
    events, heir = after_answer(state, goal.id, list(_choices(state, goal)), goal.identity, now)
    return events if heir == goal.identity else [*events, GoalSwitched(goal_id=goal.id, identity=heir)]


def following(state: State, goal: Goal, course: Course, now: float) -> list[Event]:
    setback, wait = course.setback, course.wait
    limit = ProviderLimit(
        at=now,
        identity=setback.identity,
        message=setback.message,
        retry_at=setback.until if setback.from_provider else None,
        cause=setback.cause,
        since=setback.since,
    )
    if goal.switch:
        return [*course.events, GoalRateLimited(goal_id=goal.id, limit=limit)]
    events = list(course.events)
    if course.identity != goal.identity:
        events.append(GoalSwitched(goal_id=goal.id, identity=course.identity))
    if course.gives_up:
        return events + block(goal, "fault", why_given_up(setback), "Mend that, then retry the goal.")
    entry = _choices(state, goal)[course.identity]
    untried = None if entry in goal.trouble.fallbacks_tried else entry
    retry_at = wait.until if wait else None
    events.append(GoalRateLimited(goal_id=goal.id, limit=limit, fallback=untried, retry_at=retry_at))
    if untried:
        news = f"{in_words(setback)}, so it now uses {course.identity}."
        events.append(notice(goal, "fallback", news, level="info"))
    elif wait and setback.tries == 1:
        plan = "Nudge it to try again" if goal.manual else f"It tries again in {duration(wait.until - now)}"
        kind = "usage_limited" if setback.cause == "rate_limit" else "waiting"
        events.append(
            notice(goal, kind, f"{in_words(setback)}. {plan}.", "switch_goal_identity", "pause_goal")
        )
    return events


def _choices(state: State, goal: Goal) -> dict[Identity, str | None]:
    """Each fallback comes with its entry in the contract. A pending switch decides in place of them all."""
    if goal.switch or goal.status != "active":
        return {goal.identity: None}
    first = state.of(Outages).of(goal.id).first_choice(goal.identity)
    choices: dict[Identity, str | None] = {first: None}
    for entry in goal.contract.fallbacks:
        identity = fallback_identity(entry, first)
        if (program_of(identity), identity.model) != (program_of(first), first.model):
            choices.setdefault(identity, entry)
    return choices
