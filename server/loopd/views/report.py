"""A loop's morning-after page."""

from collections.abc import Iterator, Sequence

from loopd.domain.isolation import Isolations
from loopd.domain.loops.loop import Loop
from loopd.domain.loops.plan import Task
from loopd.domain.runs import Spending
from loopd.domain.state import State
from loopd.domain.text import count, duration
from loopd.domain.usage import Usage
from loopd.views.cards import joined, spend
from loopd.views.loop_info import (
    OUTCOME_WORDS,
    limits_in_words,
    problems_in_words,
    sparkline,
    unmerged_work,
    wait_in_words,
)
from loopd.views.markdown import (
    MOST_ROWS,
    byproducts_section,
    findings_section,
    markdown_code,
    markdown_text,
    section,
)


def render_report(state: State, loop: Loop, changed_tests: Sequence[str]) -> str:
    tasks = list(loop.plan.tasks.values())
    approaches = [
        f"{markdown_text(str(task))}: {markdown_text(note)}" for task in tasks for note in task.notes
    ]
    sections = [
        f"# {markdown_text(loop.spec.goal, 200)}",
        _verdict(loop),
        *_caveats(loop),
        "\n".join(f"- {fact}" for fact in _facts(state, loop)),
        findings_section(state, loop.id),
        section("Changed tests", list(map(markdown_text, changed_tests))),
        section("Warnings", list(map(markdown_text, loop.warnings))),
        byproducts_section(state, loop.id),
        _task_table(tasks),
        section("Not merged", list(map(markdown_text, unmerged_work(loop)))),
        section("Failed approaches", approaches),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _verdict(loop: Loop) -> str:
    if loop.outcome:
        words = OUTCOME_WORDS[loop.outcome].capitalize()
        return f"**{words}** (`{loop.outcome}`). {markdown_text(loop.reason)}"
    return (
        f"**{wait_in_words(loop.wait)}.** {markdown_text(loop.wait.message)}"
        if loop.wait
        else "**Still running.**"
    )


def _caveats(loop: Loop) -> Iterator[str]:
    if not loop.armed and not loop.verdict_current:
        yield "**The verdict is out of date:** the files have changed since the verify command last ran."
    if loop.checking.passed_at_arming:
        yield "The verify command passed before any work, so its pass is no proof that the tasks are done."


def _facts(state: State, loop: Loop) -> Iterator[str]:
    identity, verdict = loop.spec.identity, loop.checking.verdict
    yield f"Verify: {markdown_code(loop.spec.verify_command)}" + (
        f", last exit {verdict.exit_code}" if verdict else ""
    )
    if curve := loop.burndown.curve:
        yield f"Burn-down: {problems_in_words(curve)} {sparkline(curve, 40)}".rstrip()
    spent = spend(state.of(Spending).of(loop.id)) or "no recorded spend"
    yield "Effort: " + joined(
        [count(loop.effort.iterations, "iteration"), duration(loop.effort.seconds), markdown_text(spent)]
    )
    yield f"Worker: {markdown_code(identity.worker or str(identity))}"
    yield f"Limits: {limits_in_words(loop)}"
    if isolated := state.of(Isolations).by_subject.get(loop.id):
        yield f"Branch: {markdown_code(isolated.branch)} ({isolated.status})"
    if loop.outcome == "goal_met" and verdict and verdict.tree:
        command = f"git diff refs/loopd/{loop.id}/start refs/loopd/{loop.id}/end"
        yield f"The tree that passed: {markdown_code(verdict.tree)}. All changes: {markdown_code(command)}"


def _task_table(tasks: Sequence[Task]) -> str:
    rows = ["## Tasks\n", "| Task | Status | Changed | Time | Spend |", "|---|---|---|---|---|"]
    for task in tasks[:MOST_ROWS]:
        files = task.changed_files()
        changed = ", ".join(map(markdown_text, files[:10])) + (
            f" and {len(files) - 10:,} more" if files[10:] else ""
        )
        time = duration(sum(run.seconds for run in task.runs)) if task.runs else ""
        spent = markdown_text(spend(sum((run.usage for run in task.runs), Usage())))
        name = markdown_text(f"{task.id}: {task.title}", 300)
        rows.append(f"| {name} | {task.status} | {changed} | {time} | {spent} |")
    if len(tasks) > MOST_ROWS:
        rows.append(f"\nAnd {count(len(tasks) - MOST_ROWS, 'more task')}.")
    return "\n".join(rows) if tasks else ""
