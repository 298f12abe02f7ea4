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
    "get_goal_report": "Report",
    "accept_all_findings": "Accept all",
    "retry_goal": "Retry",
    "resume_goal": "Resume",
    "pause_goal": "Pause",
    "nudge_goal": "Nudge",
    "raise_goal_budget": "Raise budget…",
    "switch_goal_identity": "Switch model…",
}
_HEADLINES = {
    "budget_limited": "out of budget",
    "usage_limited": "rate limited",
    "fails_as_applied": "fails as applied",
    "fallback": "fell back",
    "late_changes": "changed after its pass",
    "missing_key": "needs a key",
    "woken": "ready to go on",
}
_REMEDIES: dict[BlockCause, tuple[str, ...]] = {
    "fault": ("retry_goal", "switch_goal_identity"),
    "needs_review": ("get_goal_report", "accept_all_findings"),
    "rejections": ("open_goal_checks", "retry_goal"),
    "turns": ("raise_goal_budget",),
    "unmeasured": ("switch_goal_identity",),
    "switch": ("switch_goal_identity", "retry_goal"),
}


def offers(goal: Goal, *tools: str) -> list[Offer]:
    keys = {"accept_all_findings": "subject"}
    return [
        Offer(title=_TITLES[tool], tool=tool, args={keys.get(tool, "goal_id"): goal.id}) for tool in tools
    ]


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
        text=f"Goal {_HEADLINES.get(kind, kind)}: “{goal.contract.name}” ({goal.id}). {news}",
        offers=offers(goal, *tools),
    )


def block(
    goal: Goal, cause: BlockCause, reason: str, needed: str, *, remedies: tuple[str, ...] = ()
) -> list[Event]:
    status = after(goal.status, "force-block" if cause == "forced" else "block")
    blocker = Blocker(cause=cause, reason=_tidy(reason), needed=_tidy(needed))
    grace = cause in ("worker", "rejections", "findings", "needs_review")
    stopped = GoalStopped(goal_id=goal.id, status=status, blocker=blocker, grace=grace)
    how = "Forced" if cause == "forced" else "Reason"
    news = f"{how}: {one_line(reason, 1000).rstrip('.')}. Needed: {one_line(needed, 500)}"
    remedies = remedies or _REMEDIES.get(cause, ("retry_goal",))
    level: Literal["info", "warning"] = "info" if cause == "forced" else "warning"
    return [stopped, notice(goal, "blocked", news, *remedies, "open_goal_transcript", level=level)]


def complete(goal: Goal, completion: Completion) -> list[Event]:
    status = after(goal.status, "force-complete" if completion.forced else "complete")
    if completion.forced:
        how = "Forced, without its checks"
    else:
        how = "Its checks pass" if goal.contract.checks else "It has no checks"
    return [
        GoalStopped(goal_id=goal.id, status=status, completion=completion, grace=not completion.forced),
        notice(
            goal,
            "complete",
            f"{how}. {one_line(completion.summary, 1000)}",
            "get_goal_report",
            level="info",
        ),
    ]


def exhaust(
    goal: Goal, reason: str, cure: str = "Raise it to go on.", tool: str = "raise_goal_budget"
) -> list[Event]:
    return [
        GoalStopped(goal_id=goal.id, status=after(goal.status, "spend the budget of")),
        notice(goal, "budget_limited", f"It stopped because {reason}. {cure}", tool),
    ]


def _tidy(text: str) -> str:
    return excerpt(plain(text).strip(), 4000)
