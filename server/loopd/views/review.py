"""Findings as rows."""

from loopd.domain.findings import Finding
from loopd.domain.isolation import Isolations
from loopd.domain.loops.loop import Loops
from loopd.domain.opinions import Opinions
from loopd.domain.review import Reviews, describe
from loopd.domain.state import State
from loopd.domain.text import excerpt, one_line, plain
from loopd.protocol.views import Node

_MOST_ROWS = 100


def why_no_undo(state: State, subject: str, finding: Finding) -> str | None:
    loop, isolated = state.of(Loops).by_id.get(subject), state.of(Isolations).by_subject.get(subject)
    if loop is None:
        return "Only a loop's change can be undone this way. Edit the file, or tell the goal's worker."
    if finding.path == ".":
        return "This finding is about the run of the tests, and has no lines to put back."
    if isolated and isolated.status != "open":
        return f"This loop's work was {isolated.status}, so its worktree is gone."
    if state.writer_of(loop.site.checkout):
        return "Work is under way in that checkout. Stop it first."
    return None


def waits_for_review(state: State, subject: str) -> bool:
    return bool(state.of(Reviews).undecided(subject)) or state.of(Opinions).objects(subject)


def finding_actions(state: State, subject: str, finding: Finding) -> list[str]:
    valid = {
        "open_finding": finding.path != ".",
        "undo_finding": why_no_undo(state, subject, finding) is None,
        "accept_finding": True,
        "show_finding": finding.path != ".",
    }
    return [tool for tool, is_valid in valid.items() if is_valid]


def finding_nodes(state: State, subject: str) -> list[Node]:
    """As children of the node whose id is the subject's."""
    findings = state.of(Reviews).undecided(subject)
    return [
        Node(
            id=f"{subject}/finding/{finding.id}",
            parent=subject,
            label=one_line(describe(finding)),
            description=f"{'finding' if finding.status == 'open' else 'for your review'} {finding.id}",
            state="failed" if finding.status == "open" else "blocked",
            tooltip=_details(finding),
            actions=finding_actions(state, subject, finding),
            open=None if finding.path == "." else "open_finding" if _has_file(finding) else "show_finding",
            args={"subject": subject, "finding_id": finding.id},
            attention=True,
        )
        for finding in findings[:_MOST_ROWS]
    ]


def _has_file(finding: Finding) -> bool:
    """What was removed has no line to go to."""
    return bool(finding.after) or not finding.before


def _details(finding: Finding) -> str:
    facts = {"Before": finding.before, "After": finding.after, "The worker says": finding.reason}
    lines = [f"{name}: {excerpt(text, 600)}" for name, text in facts.items() if text]
    return plain("\n".join([one_line(describe(finding), 1000), *lines]))
