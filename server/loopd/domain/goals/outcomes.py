"""The ways in which a goal stops, each with the message that its owner gets."""

from typing import Any, Literal

from loopd.domain.goals.events import GoalStopped
from loopd.domain.goals.lifecycle import after
from loopd.domain.goals.model import BlockCause, Blocker, Completion, Goal
from loopd.domain.inbox import MessagePosted, Offer
from loopd.domain.state import Event
from loopd.domain.text import excerpt, one_line, plain

_TITLES = {
    "open_goal_transcript": "Transcript",
    "open_goal_checks": "Check output",
    "retry_goal": "Retry",
    "resume_goal": "Resume",
    "pause_goal": "Pause",
    "nudge_goal": "Nudge",
    "raise_goal_budget": "Raise budget…",
    "switch_goal_identity": "Switch model…",
}
_REMEDIES: dict[BlockCause, tuple[str, ...]] = {
    "fault": ("retry_goal", "switch_goal_identity"),
    "rejections": ("open_goal_checks", "retry_goal"),
    "turns": ("raise_goal_budget",),
    "unmeasured": ("switch_goal_identity",),
    "switch": ("switch_goal_identity", "retry_goal"),
}


def offers(goal: Goal, *tools: str) -> list[Offer]:
    return [Offer(title=_TITLES[tool], tool=tool, args={"goal_id": goal.id}) for tool in tools]


def offered(goal: Goal, *tools: str) -> list[dict[str, Any]]:
    """For a refusal."""
    return [offer.model_dump() for offer in offers(goal, *tools)]


def notice(
    goal: Goal, kind: str, news: str, *tools: str, level: Literal["info", "warning"] = "warning"
) -> MessagePosted:
    return MessagePosted(
        owner=goal.owner,
        subject=goal.id,
        kind=f"goal_{kind}",
        level=level,
        text=f"{goal.label} ({goal.id}) {news}",
        offers=offers(goal, *tools),
    )


def block(goal: Goal, cause: BlockCause, reason: str, needed: str) -> list[Event]:
    status = after(goal.status, "force-block" if cause == "forced" else "block")
    blocker = Blocker(cause=cause, reason=_tidy(reason), needed=_tidy(needed))
    grace = cause in ("worker", "rejections", "findings")
    stopped = GoalStopped(goal_id=goal.id, status=status, blocker=blocker, grace=grace)
    how = "was blocked by force" if cause == "forced" else "is blocked"
    news = f"{how}: {one_line(reason, 1000).rstrip('.')}. Needed: {one_line(needed, 500)}"
    remedies = _REMEDIES.get(cause, ("retry_goal",))
    level: Literal["info", "warning"] = "info" if cause == "forced" else "warning"
    return [stopped, notice(goal, "blocked", news, *remedies, "open_goal_transcript", level=level)]


def complete(goal: Goal, completion: Completion) -> list[Event]:
    status = after(goal.status, "force-complete" if completion.forced else "complete")
    if completion.forced:
        how = "was forced complete, without its checks"
    else:
        how = "is complete, and its checks pass" if goal.contract.checks else "is complete (it has no checks)"
    return [
        GoalStopped(goal_id=goal.id, status=status, completion=completion, grace=not completion.forced),
        notice(
            goal,
            "complete",
            f"{how}: {one_line(completion.summary, 1000)}",
            "open_goal_transcript",
            level="info",
        ),
    ]


def exhaust(goal: Goal, reason: str) -> list[Event]:
    return [
        GoalStopped(goal_id=goal.id, status=after(goal.status, "spend the budget of")),
        notice(goal, "budget_limited", f"has stopped: {reason}. Raise it to go on.", "raise_goal_budget"),
    ]


def _tidy(text: str) -> str:
    return excerpt(plain(text).strip(), 4000)
