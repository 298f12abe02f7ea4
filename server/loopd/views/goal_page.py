"""A goal's morning-after page."""

from collections.abc import Iterator, Sequence

from loopd.domain.goals.model import Goal
from loopd.domain.isolation import Isolations
from loopd.domain.markdown import markdown_code, markdown_text, section
from loopd.domain.runs import Spending
from loopd.domain.state import State
from loopd.domain.summaries import account_of
from loopd.domain.text import count, duration
from loopd.views.cards import clock_time, joined, spend
from loopd.views.markdown import byproducts_section, findings_section, questions_section, remarks_sections

_AS_APPLIED: dict[str | None, str] = {
    "unverified": "\n\n**The work is not verified in your checkout**, where it was applied.",
    "fails": "\n\n**The checks fail in your checkout**, where the work was applied.",
}


def render_page(state: State, goal: Goal, changed: Sequence[str], changed_tests: Sequence[str]) -> str:
    failed = goal.verdicts.rejection.failed if goal.verdicts.rejection and not goal.completion else []
    said = [each.summary for each in goal.headway.reports] + [goal.headway.last_words or ""]
    said += [goal.completion.summary] if goal.completion else []
    parts = [
        f"# {markdown_text(goal.contract.name)}",
        _outcome(goal),
        _figures(state, goal),
        questions_section(state, goal.id),
        findings_section(state, goal.id),
        section(
            "Failed checks",
            [
                f"{markdown_code(each.command)}, exit {each.exit_code}: {markdown_code(each.log_path)}"
                for each in failed
            ],
        ),
        *remarks_sections(("", summary) for summary in said),
        section("Changed tests", list(map(markdown_text, changed_tests))),
        section("Changed files", list(map(markdown_text, changed))),
        section(
            "Progress",
            [f"{clock_time(each.at)} {markdown_text(each.summary)}" for each in goal.headway.reports],
        ),
        byproducts_section(state, goal.id),
        section("Details", list(_details(state, goal))),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _outcome(goal: Goal) -> str:
    if done := goal.completion:
        outcome = "Forced complete, without its checks" if done.forced else "Complete"
        summary = markdown_text(account_of(done.summary).body)
        return f"**{outcome}.** {summary}{_AS_APPLIED.get(goal.verdicts.as_applied, '')}"
    if blocker := goal.blocker:
        return f"**Blocked:** {markdown_text(blocker.reason)}\n\n**Needed:** {markdown_text(blocker.needed)}"
    return f"**{goal.status.replace('_', ' ').capitalize()}.**"


def _figures(state: State, goal: Goal) -> str:
    return joined(
        [
            count(goal.effort.turns_started, "turn"),
            count(goal.verdicts.rejections, "rejection"),
            duration(goal.effort.seconds),
            markdown_text(spend(state.of(Spending).of(goal.id))) or "no recorded spend",
        ]
    )


def _details(state: State, goal: Goal) -> Iterator[str]:
    contract, done = goal.contract, goal.completion
    yield f"Objective: {markdown_text(contract.objective)}"
    yield f"Checks: {', '.join(map(markdown_code, contract.checks)) or 'none'}"
    if done and done.evidence:
        yield f"Evidence, as claimed: {markdown_text(done.evidence)}"
    yield f"Worker: {markdown_code(goal.identity.worker or str(goal.identity))}"
    yield f"Artifacts: {markdown_code(contract.artifact_dir)}"
    if isolated := state.of(Isolations).by_subject.get(goal.id):
        yield f"Branch: {markdown_code(isolated.branch)} ({isolated.status})"
    if done and done.tree:
        yield f"The tree that passed: {markdown_code(done.tree)}"
