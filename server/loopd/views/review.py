"""Findings as rows."""

from loopd.domain.review import Reviews, describe
from loopd.domain.state import State
from loopd.domain.text import one_line
from loopd.protocol.views import Node

_MOST_ROWS = 100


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
            tooltip=f"{finding.kind.replace('_', ' ')}\n{one_line(describe(finding), 1000)}",
            actions=["open_finding", "accept_finding"],
            open="open_finding",
            args={"subject": subject, "finding_id": finding.id},
            attention=True,
        )
        for finding in findings[:_MOST_ROWS]
    ]
