"""What the reports of loops and goals are built from."""

from collections.abc import Iterable

from loopd.domain.byproducts import KnownByproducts
from loopd.domain.findings import Finding
from loopd.domain.markdown import markdown_code, markdown_text, section
from loopd.domain.review import Reviews, describe
from loopd.domain.runs import Questions
from loopd.domain.state import State
from loopd.domain.summaries import account_of
from loopd.domain.text import listed

_STANDINGS = {"open": "Open", "review": "For your review", "accepted": "Accepted", "allowed": "Allowed"}


def findings_section(state: State, subject: str) -> str:
    findings = sorted(state.of(Reviews).of(subject), key=lambda each: list(_STANDINGS).index(each.status))
    return section("Findings", list(map(_finding, findings)))


def questions_section(state: State, subject: str) -> str:
    return section(
        "Questions for you",
        [
            f"{markdown_text(each.text)} ({markdown_code(f'loopd answer --question {each.id} TEXT')})"
            for each in state.of(Questions).about(subject)
        ],
    )


def remarks_sections(summaries: Iterable[tuple[str, str]]) -> list[str]:
    """The assumptions and the follow-ups, each told once. A summary comes with its task's id, if any."""
    assumptions: dict[str, dict[str, None]] = {}
    follow_ups: dict[str, dict[str, None]] = {}
    for task_id, summary in summaries:
        account = account_of(summary)
        for remarks, found in ((assumptions, account.assumptions), (follow_ups, account.follow_ups)):
            for text in found:
                remarks.setdefault(text, {})[task_id] = None

    def line(text: str, tasks: Iterable[str]) -> str:
        ids = list(filter(None, tasks))
        return markdown_text(f"{text} ({'tasks' if ids[1:] else 'task'} {listed(ids)})" if ids else text)

    return [
        section(heading, [line(*each) for each in remarks.items()])
        for heading, remarks in (("Assumptions", assumptions), ("Follow-ups", follow_ups))
    ]


def byproducts_section(state: State, subject: str) -> str:
    paths = state.of(KnownByproducts).of(subject)
    return section(
        "Files that changed in every run of the checks, and were left out", list(map(markdown_text, paths))
    )


def _finding(finding: Finding) -> str:
    lines = [
        f"**{_STANDINGS[finding.status]}:** {markdown_text(describe(finding))} ({markdown_code(finding.id)})",
        finding.before and f"Before: {markdown_code(finding.before)}",
        finding.after and f"After: {markdown_code(finding.after)}",
        finding.reason and f"The worker says: {markdown_text(finding.reason)}",
    ]
    return "\n  - ".join(filter(None, lines))
