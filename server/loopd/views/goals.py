"""The card of goals."""

from collections.abc import Iterator

from loopd.domain.callers import Caller
from loopd.domain.caps import Caps
from loopd.domain.goals.lifecycle import UNDER_WAY, Status, allows
from loopd.domain.goals.model import Goal
from loopd.domain.goals.steering import visible_goals
from loopd.domain.outages import Outages, Setback
from loopd.domain.runs import Questions, Spending
from loopd.domain.state import State
from loopd.domain.text import count, duration, excerpt, one_line, plain
from loopd.protocol.views import Node, NodeState
from loopd.views.cards import Card, PillPart, clock_time, joined, question_nodes, spend
from loopd.views.isolation import isolation_nodes
from loopd.views.review import finding_nodes, waits_for_review
from loopd.views.sandbox import sandbox_info, sandbox_lines
from loopd.views.wording import for_people

_STOPPED_STATES: dict[Status, NodeState] = {
    "paused": "paused",
    "blocked": "blocked",
    "budget_limited": "blocked",
    "usage_limited": "waiting",
    "complete": "done",
}


def goal_nodes(state: State, caller: Caller) -> Iterator[Node]:
    newest_first = reversed(visible_goals(state, caller))
    for goal in sorted(newest_first, key=lambda goal: goal.status == "complete"):
        children = [
            *question_nodes(state, goal.id),
            *_notes(state, goal),
            *_budget_nodes(state, goal),
            *finding_nodes(state, goal.id),
            *isolation_nodes(state, goal.id),
        ]
        yield Node(
            id=goal.id,
            label=goal.contract.name,
            description=_badges(state, goal),
            lead=_doing(state, goal),
            state=_state(goal),
            tooltip=_details(state, goal),
            actions=goal_actions(state, goal),
            open="open_goal_transcript",
            args={"goal_id": goal.id, "subject": goal.id},
            attention=_needs_user(goal),
            finished=goal.status == "complete" and not any("apply_work" in node.actions for node in children),
        )
        yield from children


def goal_pill(state: State, caller: Caller) -> Iterator[PillPart]:
    goals = visible_goals(state, caller)
    for goal in filter(_needs_user, goals):
        why = one_line(goal.blocker.reason) if goal.blocker else _doing(state, goal)
        yield PillPart(
            f"{one_line(goal.contract.name, 24)}: {_doing(state, goal)}", "attention", f"{goal.label}: {why}"
        )
    if going := [goal for goal in goals if goal.status in UNDER_WAY and not _needs_user(goal)]:
        alone = f"{one_line(going[0].contract.name, 24)}: {_doing(state, going[0])}"
        yield PillPart(
            count(len(going), "goal") if going[1:] else alone,
            "running" if any(_state(goal) == "running" for goal in going) else "waiting",
            "\n".join(f"{goal.label}: {_badges(state, goal)}" for goal in going),
        )


def _needs_user(goal: Goal) -> bool:
    return goal.status in ("blocked", "budget_limited") or bool(goal.missing_keys)


def _state(goal: Goal) -> NodeState:
    if goal.status != "active":
        return _STOPPED_STATES[goal.status]
    between_turns = goal.phase == "idle" and not goal.manual
    return "running" if between_turns or goal.phase in ("running", "checking") else "waiting"


def _waiting(setback: Setback, until: float | None = None) -> str:
    since, until_when = clock_time(setback.since), clock_time(until or setback.until)
    if setback.cause == "outage":
        return f"provider outage since {since}, retry at {until_when}"
    return f"rate limited until {until_when}, since {since}"


def _doing(state: State, goal: Goal) -> str:
    if goal.status == "complete":
        return "forced complete" if goal.completion and goal.completion.forced else "complete"
    if goal.missing_keys:
        return f"needs {', '.join(goal.missing_keys)}"
    awaited = goal.contract.reviewer if goal.proposal else goal.identity
    setback = state.of(Outages).of(goal.id).setback_of(awaited) if awaited else None
    if setback and goal.proposal:
        return f"reviewer: {_waiting(setback)}"
    if setback and goal.status == "usage_limited":
        return _waiting(setback, goal.retry_at)
    if goal.retry_at is not None:
        wait = "rate limited until" if goal.status == "usage_limited" else "retry at"
        return f"{wait} {clock_time(goal.retry_at)}"
    if goal.status != "active":
        return "budget spent" if goal.status == "budget_limited" else goal.status
    if state.of(Questions).about(goal.id):
        return "waiting for your answer"
    if goal.phase == "waiting_command":
        return f"waiting for {', '.join(goal.mail.awaits)}"
    if goal.phase == "idle" and goal.manual and not goal.mail.wanted:
        return "waiting for your input"
    if goal.turn and goal.turn.kind == "final_report":
        return "final report"
    return "running checks" if goal.phase == "checking" else "working"


def _badges(state: State, goal: Goal) -> str:
    unfinished, identity = goal.status != "complete", goal.identity
    queued = len(goal.mail.inputs) - (goal.turn.words if goal.turn else 0)
    return joined(
        [
            _doing(state, goal),
            "worker finishing" if goal.turn and goal.status != "active" else None,
            "✋ MANUAL" if goal.manual and unfinished else None,
            "stuck" if goal.trouble.stuck and unfinished else None,
            "worker aborted" if goal.breaks.just_aborted and unfinished else None,
            f"turn {goal.effort.turns_charged}/{goal.limits.turns}",
            f"rejected {goal.verdicts.rejections}/{goal.limits.rejections}"
            if goal.verdicts.rejections and unfinished
            else None,
            f"{queued} queued" if queued and unfinished else None,
            spend(state.of(Spending).of(goal.id)),
            None if goal.contract.writes else "read-only",
            one_line(f"🤖 {identity.agent or 'worker'}"),
            identity.model and one_line(identity.model),
            one_line(f"→ {goal.switch.identity}") if goal.switch else None,
        ]
    )


def _notes(state: State, goal: Goal) -> Iterator[Node]:
    notes: list[tuple[str, str, str]] = []
    if goal.completion:
        notes.append(("result", f"Result: {goal.completion.summary}", "get_goal_report"))
    elif goal.headway.reports:
        notes.append(("progress", f"Progress: {goal.headway.reports[-1].summary}", "open_goal_progress"))
    if goal.blocker:
        notes.append(("blocker", f"Blocked: {goal.blocker.reason}", "open_goal_transcript"))
        notes.append(
            ("needed", f"Needed: {for_people(state, goal.blocker.needed, goal.id)}", "open_goal_transcript")
        )
    elif goal.trouble.last_error and not goal.completion:
        notes.append(("error", f"The last turn failed: {goal.trouble.last_error}", "open_goal_transcript"))
    if goal.verdicts.rejection and goal.verdicts.rejection.failed and not goal.completion:
        check = goal.verdicts.rejection.failed[0]
        notes.append(("check", f"Failed check: {check.command} (exit {check.exit_code})", "open_goal_checks"))
    for key, text, tool in notes:
        yield Node(
            id=f"{goal.id}/{key}",
            parent=goal.id,
            label=one_line(text, 300),
            state="info",
            tooltip=excerpt(plain(text), 2000),
            actions=[tool],
            open=tool,
            args={"goal_id": goal.id},
        )


def _budget_nodes(state: State, goal: Goal) -> Iterator[Node]:
    if goal.status != "budget_limited" or state.of(Caps).reached(goal.effort.turns_charged):
        return
    ways: dict[str, tuple[str, dict[str, list[str]]]] = {
        "raise": ("Raise the budget", {}),
        "lift": ("Go on with no budget", {"lift": ["costBudget", "tokenBudget"]}),
    }
    for key, (label, args) in ways.items():
        yield Node(
            id=f"{goal.id}/{key}",
            parent=goal.id,
            label=label,
            state="info",
            actions=["raise_goal_budget"],
            open="raise_goal_budget",
            args={"goal_id": goal.id, **args},
            button=True,
        )


def _details(state: State, goal: Goal) -> str:
    contract, limits, limit = goal.contract, goal.limits, goal.trouble.provider_limit
    budget = joined(
        [
            f"${limits.budget.cost:g}" if limits.budget.cost else None,
            f"{limits.budget.tokens:,} tokens" if limits.budget.tokens else None,
        ]
    )
    rows = {
        "Objective": excerpt(contract.objective, 1000),
        "Goal": f"{goal.id}, {goal.status.replace('_', ' ')}, owned by {goal.owner}",
        "Worker": str(goal.identity),
        "Checks": f"{'; '.join(contract.checks)} (in {contract.check_cwd})" if contract.checks else "none",
        "Turns": f"{goal.effort.turns_charged} of {limits.turns}, in {duration(goal.effort.seconds)}",
        "Without progress": f"{goal.headway.no_progress} of {limits.no_progress}",
        "Failures": f"{goal.trouble.failures} of {limits.failures}",
        "Rejections": f"{goal.verdicts.rejections} of {limits.rejections}",
        "Spent": spend(state.of(Spending).of(goal.id)),
        "Budget": budget,
        "Fallbacks": ", ".join(
            f"{each} (tried)" if each in goal.trouble.fallbacks_tried else each for each in contract.fallbacks
        ),
        "Last outage" if limit and limit.cause == "outage" else "Last rate limit": (
            limit and f"{limit.identity} at {clock_time(limit.at)}: {limit.message}"
        ),
        "Failed switch": goal.switching.failure,
        "Next step": goal.headway.reports[-1].next if goal.headway.reports and not goal.completion else None,
        "Evidence": goal.completion and goal.completion.evidence,
        "Reviewer": contract.reviewer and str(contract.reviewer),
        "Sandbox": ". ".join(
            sandbox_lines(sandbox_info(contract.settings, isolated=False, writes=contract.writes))[1:]
        )
        or "off",
        "Artifacts": contract.artifact_dir,
    }
    return plain("\n".join(f"{name}: {excerpt(text, 1200)}" for name, text in rows.items() if text))


def goal_actions(state: State, goal: Goal) -> list[str]:
    status, unfinished = goal.status, goal.status != "complete"
    valid = {
        "open_goal_transcript": True,
        "send_goal_input": unfinished,
        "pause_goal": allows(status, "pause"),
        "resume_goal": status in ("paused", "usage_limited") or bool(goal.missing_keys),
        "retry_goal": status == "blocked",
        "nudge_goal": allows(status, "steer"),
        "abort_goal_worker": status == "active" and goal.turn is not None,
        "raise_goal_budget": unfinished,
        "switch_goal_identity": unfinished,
        "toggle_goal_manual": unfinished,
        "get_goal_report": True,
        "goal_diff": goal.contract.base_tree is not None,
        "open_goal_progress": bool(goal.headway.reports),
        "open_goal_checks": bool(goal.verdicts.rejection and goal.verdicts.rejection.failed),
        "accept_all_findings": waits_for_review(state, goal.id),
        "force_complete_goal": unfinished,
        "force_block_goal": unfinished and status != "blocked",
        "clear_goal": True,
    }
    return [tool for tool, is_valid in valid.items() if is_valid]


Card(
    "goals",
    "Goals",
    "No goals yet. A goal is one worker that takes turn after turn until your checks pass.",
    ["loopd_create_goal", "open_model_list"],
    goal_nodes,
    goal_pill,
)
