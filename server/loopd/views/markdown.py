"""What the reports of loops and goals are built from."""

from loopd.domain.markdown import MOST_ROWS, markdown_code, markdown_text, section
from loopd.domain.review import Reviews, describe
from loopd.domain.state import State

__all__ = ["MOST_ROWS", "findings_section", "markdown_code", "markdown_text", "section"]


def findings_section(state: State, subject: str) -> str:
    findings = [
        f"**{each.status}** {markdown_text(describe(each))} ({markdown_code(each.id)})"
        for each in state.of(Reviews).of(subject)
    ]
    return section("Findings", findings)
