"""The host's answer to a worker who says that the goal is met."""

from collections.abc import Sequence

from loopd.domain.findings import Finding
from loopd.domain.goals.events import GoalRejected
from loopd.domain.goals.model import CheckResult, Completion, Goal, Rejection
from loopd.domain.goals.outcomes import block, complete
from loopd.domain.review import describe
from loopd.domain.state import Event
from loopd.domain.text import count, one_line

_FINDINGS_SHOWN = 30
_HOLD_STILL = (
    "End your commands, or make them write elsewhere. Once you have called `complete_goal`, "
    "do nothing until its verdict comes."
)


def judge(
    goal: Goal,
    proposal_id: str,
    failed: Sequence[CheckResult],
    findings: Sequence[Finding],
    tree: str | None,
    unsettled: Sequence[str] | None = None,
) -> list[Event]:
    """`findings` are the open ones. A verdict on a proposal that was dropped meanwhile is dropped too.

    `unsettled` says that files kept changing under passing checks, and which, as far as that is known.
    """
    proposal = goal.proposal
    if proposal is None or proposal.id != proposal_id:
        return []
    if not failed and not findings and unsettled is None:
        return complete(goal, Completion(summary=proposal.summary, evidence=proposal.evidence, tree=tree))
    number = goal.rejections + 1
    told_before = goal.rejection.findings if goal.rejection and goal.rejections else []
    stayed = any(finding.id in told_before for finding in findings)
    blocks = stayed or number >= goal.limits.rejections
    heading = f"Rejection #{number} of at most {goal.limits.rejections}: the goal is not complete."
    parts = [heading, *map(_failure_text, failed), *([findings_text(findings)] if findings else [])]
    if unsettled is not None:
        parts.append(f"No pass counts, because {_unsettled_text(unsettled)}. {_HOLD_STILL}")
    rejection = Rejection(
        id=proposal.id,
        number=number,
        text="\n\n".join(parts),
        failed=list(failed),
        findings=[finding.id for finding in findings],
    )
    events: list[Event] = [GoalRejected(goal_id=goal.id, rejection=rejection, free_retry=not blocks)]
    if blocks and findings:
        reason = (
            f"the checks were weakened: {describe(findings[0])} ({count(len(findings), 'finding')} in all)"
        )
        events += block(goal, "findings", reason, "Accept or undo each finding, then retry the goal.")
    elif blocks and unsettled is not None:
        needed = "End what writes them or have git ignore them, then retry the goal."
        events += block(goal, "rejections", _unsettled_text(unsettled), needed, remedies=("retry_goal",))
    elif blocks:
        last = f"`{one_line(failed[0].command)}` exits with {failed[0].exit_code}"
        reason = f"its completion was rejected {count(number, 'time')}; {last}"
        events += block(goal, "rejections", reason, "Look at the check's output, then retry the goal.")
    return events


def findings_text(findings: Sequence[Finding]) -> str:
    lines = [f"- {describe(finding)}" for finding in findings[:_FINDINGS_SHOWN]]
    if rest := findings[_FINDINGS_SHOWN:]:
        lines.append(f"- and {len(rest):,} more; `get_goal` lists them")
    advice = (
        "These changes weaken the checks, so no pass counts while they stand. Undo them and fix the cause:"
    )
    return "\n".join([advice, *lines])


def _unsettled_text(paths: Sequence[str]) -> str:
    which = f" ({one_line(', '.join(paths), 500)})" if paths else ""
    return f"files kept changing while the checks ran{which}"


def _failure_text(check: CheckResult) -> str:
    output = check.output if check.output.strip() else "(no output)"
    return f"`{check.command}` exited with {check.exit_code}. Its whole log is {check.log_path}\n{output}"
