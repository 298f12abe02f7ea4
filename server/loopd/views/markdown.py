"""What the reports of loops and goals are built from."""

from loopd.domain.byproducts import KnownByproducts
from loopd.domain.findings import Finding
from loopd.domain.markdown import MOST_ROWS, markdown_code, markdown_text, section
from loopd.domain.review import Reviews, describe
from loopd.domain.state import State

__all__ = ["MOST_ROWS", "byproducts_section", "findings_section", "markdown_code", "markdown_text", "section"]


_STANDINGS = {"open": "Open", "review": "For your review", "accepted": "Accepted", "allowed": "Allowed"}


def findings_section(state: State, subject: str) -> str:
    findings = sorted(state.of(Reviews).of(subject), key=lambda each: list(_STANDINGS).index(each.status))
    return section("Findings", list(map(_finding, findings)))


def byproducts_section(state: State, subject: str) -> str:
    paths = state.of(KnownByproducts).of(subject)
    return section(
        "Files that changed in every run of the checks, and were left out", list(map(markdown_text, paths))
    )


def _finding(finding: Finding) -> str:
    # The sentences after the first tell a worker what to do.
    text = (
        describe(finding)
        if finding.status == "open"
        else describe(finding).partition(". ")[0].rstrip(".") + "."
    )
    lines = [
        f"**{_STANDINGS[finding.status]}:** {markdown_text(text)} ({markdown_code(finding.id)})",
        finding.before and f"Before: {markdown_code(finding.before)}",
        finding.after and f"After: {markdown_code(finding.after)}",
        finding.reason and f"The worker says: {markdown_text(finding.reason)}",
    ]
    return "\n  - ".join(filter(None, lines))
