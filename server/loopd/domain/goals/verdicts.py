"""The host's answer to a worker who says that the goal is met."""

from collections.abc import Sequence

from loopd.domain.evidence import Evidence, unsettled_in_words, worth
from loopd.domain.findings import Finding
from loopd.domain.goals.events import GoalActivated, GoalProposed, GoalRejected
from loopd.domain.goals.model import Completion, FailedCheck, Goal, Proposal, Rejection
from loopd.domain.goals.outcomes import block, complete
from loopd.domain.opinions import MOST_REVIEW_ROUNDS
from loopd.domain.review import describe, place_of
from loopd.domain.state import Event
from loopd.domain.text import count, one_line

_FINDINGS_SHOWN = 30
_HOLD_STILL = (
    "End your commands, or make them write elsewhere. Once you have called `complete_goal`, "
    "do nothing until its verdict comes."
)
_HOLDOUT_FAILED = (
    "Your checks pass, but a second check, which you can't see, fails. Compare the work with the objective, "
    "and correct whatever is incomplete or fits only the visible cases."
)


def rule_on_proposal(
    goal: Goal, proposal_id: str, evidence: Evidence, failed: Sequence[FailedCheck] = (), objections: int = 0
) -> list[Event]:
    """`failed` are the evidence's failed checks as the worker gets them; `objections` are the reviewer's."""
    proposal, review = goal.proposal, evidence.result_of("reviewer")
    if proposal is None or proposal.id != proposal_id:
        return []
    match worth(evidence):
        case "done":
            tree = evidence.sight.tree
            return complete(goal, Completion(summary=proposal.summary, evidence=proposal.evidence, tree=tree))
        case "needs_review" if review is None or review.passed:
            places = ", ".join(dict.fromkeys(map(place_of, evidence.findings_that_are("review"))))
            reason = f"its checks pass, but the pass may rest on the change to {one_line(places)}"
            return block(goal, "needs_review", reason, "Accept each finding, or undo it and retry the goal.")
        case "needs_review" if review and objections >= MOST_REVIEW_ROUNDS:
            reason = f"the reviewer still objects after {objections} rounds: {review.output}"
            return block(goal, "needs_review", reason, "Accept the work as it is, or retry the goal.")
        case _:
            return _reject(goal, proposal, evidence, failed, objections)


def propose_again(goal: Goal, undecided: Sequence[Finding]) -> list[Event]:
    """Once the user has accepted all that held a goal's last proposal back."""
    is_held_back = goal.blocker is not None and goal.blocker.cause in ("needs_review", "findings")
    if not is_held_back or undecided or goal.verdicts.latest is None:
        return []
    proposal = goal.verdicts.latest.model_copy(update={"id": f"{goal.verdicts.latest.id}a"})
    return [
        GoalActivated(goal_id=goal.id, afresh=True, wants_turn=False),
        GoalProposed(goal_id=goal.id, proposal=proposal),
    ]


def _reject(
    goal: Goal, proposal: Proposal, evidence: Evidence, failed: Sequence[FailedCheck], objections: int
) -> list[Event]:
    findings, number = evidence.findings_that_are("open"), goal.verdicts.rejections + 1
    holdout, review = evidence.result_of("holdout"), evidence.result_of("reviewer")
    is_unsettled = worth(evidence) == "unsettled"
    stayed = any(finding.id in asked_to_undo(goal) for finding in findings)
    blocks = stayed or (number >= goal.limits.rejections and (review is None or is_unsettled))
    parts = [
        f"Rejection #{number} of at most {max(number, goal.limits.rejections)}: the goal is not complete.",
        *map(_failure_text, failed),
        findings and findings_text(findings),
        holdout and not holdout.passed and not findings and _HOLDOUT_FAILED,
        review
        and not review.passed
        and f"Your checks pass, but a reviewer objects. Act on its remarks:\n{review.output}",
        is_unsettled and f"No pass counts, because {unsettled_in_words(evidence.changed)}. {_HOLD_STILL}",
    ]
    rejection = Rejection(
        id=proposal.id,
        number=number,
        text="\n\n".join(part for part in parts if isinstance(part, str)),
        failed=list(failed),
        objections=objections,
        findings=[finding.id for finding in findings],
    )
    events: list[Event] = [GoalRejected(goal_id=goal.id, rejection=rejection, free_retry=not blocks)]
    if blocks and findings:
        reason = (
            f"the checks were weakened: {describe(findings[0])} ({count(len(findings), 'finding')} in all)"
        )
        events += block(goal, "findings", reason, "Accept or undo each finding, then retry the goal.")
    elif blocks and is_unsettled:
        needed = "End what writes them or have git ignore them, then retry the goal."
        events += block(
            goal, "rejections", unsettled_in_words(evidence.changed), needed, remedies=("retry_goal",)
        )
    elif blocks and failed:
        last = f"`{one_line(failed[0].command)}` exits with {failed[0].exit_code}"
        reason = f"its completion was rejected {count(number, 'time')}; {last}"
        events += block(goal, "rejections", reason, "Look at the check's output, then retry the goal.")
    elif blocks:
        reason = "its checks pass, but the held-out check fails"
        events += block(
            goal, "rejections", reason, "Send it a hint, then retry the goal.", remedies=("retry_goal",)
        )
    return events


def asked_to_undo(goal: Goal) -> Sequence[str]:
    return goal.verdicts.rejection.findings if goal.verdicts.rejection and goal.verdicts.rejections else ()


def findings_text(findings: Sequence[Finding]) -> str:
    lines = [f"- {describe(finding)}" for finding in findings[:_FINDINGS_SHOWN]]
    if rest := findings[_FINDINGS_SHOWN:]:
        lines.append(f"- and {len(rest):,} more; `get_goal` lists them")
    advice = (
        "These changes weaken the checks, so no pass counts while they stand. Undo them and fix the cause. "
        "If one is right, say why with `explain_change`, and the user will judge it:"
    )
    return "\n".join([advice, *lines])


def _failure_text(check: FailedCheck) -> str:
    output = check.output if check.output.strip() else "(no output)"
    return f"`{check.command}` exited with {check.exit_code}. Its whole log is {check.log_path}\n{output}"
