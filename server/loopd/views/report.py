"""A loop's morning-after page. What the user must know comes first, and hashes and limits last."""

from collections.abc import Iterator, Mapping, Sequence

from loopd.domain.isolation import Isolations
from loopd.domain.loops.briefings import Briefings
from loopd.domain.loops.loop import OUTCOME_WORDS, Loop
from loopd.domain.loops.plan import CLOSED, Task
from loopd.domain.markdown import MOST_ROWS, markdown_code, markdown_text, section
from loopd.domain.runs import Spending
from loopd.domain.state import State
from loopd.domain.summaries import account_of
from loopd.domain.text import count, duration, one_line
from loopd.views.cards import joined, spend
from loopd.views.loop_info import (
    done_of_total,
    limits_in_words,
    problems_in_words,
    sparkline,
    unmerged_work,
    wait_in_words,
)
from loopd.views.markdown import byproducts_section, findings_section, questions_section, remarks_sections
from loopd.views.metric_report import metric_section
from loopd.views.notes import author_of
from loopd.views.report_spend import spend_section, usage_of
from loopd.views.rules import rules_section

_MOST_FILES = 10
LinesChanged = Mapping[tuple[str, str], Mapping[str, tuple[int, int]]]


def render_report(state: State, loop: Loop, changed_tests: Sequence[str], lines: LinesChanged) -> str:
    """`lines` has the lines added and removed for each of `spans_shown`."""
    notes = state.of(Briefings).of(loop.id).notes.values()
    summaries = [
        (task.id, run.summary)
        for task in loop.plan.tasks.values()
        for run in task.runs
        if run.summary and run.landed
    ]
    sections = [
        f"# {markdown_text(loop.spec.goal, 200)}",
        _verdict(loop),
        *_caveats(loop),
        _figures(state, loop),
        questions_section(state, loop.id),
        findings_section(state, loop.id),
        metric_section(loop),
        rules_section(loop),
        section("Not merged", list(map(markdown_text, unmerged_work(loop)))),
        *remarks_sections(summaries),
        section("Warnings", list(map(markdown_text, loop.warnings))),
        section("Changed tests", list(map(markdown_text, changed_tests))),
        "" if loop.climb else _tasks(loop, lines),
        section(
            "Notes", [markdown_text(f"{each.id}, from {author_of(each)}: {each.text}") for each in notes]
        ),
        spend_section(loop, state.of(Spending).of(loop.id)),
        byproducts_section(state, loop.id),
        section("Details", list(_details(state, loop))),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def spans_shown(loop: Loop) -> list[tuple[str, str]]:
    """The trees before and after each run whose changes the report counts."""
    runs = (run for task in _shown(loop) for run in task.runs if run.landed and run.files)
    return [(run.before, run.after) for run in runs if run.before and run.after]


def _verdict(loop: Loop) -> str:
    if loop.outcome:
        words = OUTCOME_WORDS[loop.outcome].capitalize()
        return f"**{words}**. {markdown_text(loop.reason)}"
    return (
        f"**{wait_in_words(loop.wait)}.** {markdown_text(loop.wait.message)}"
        if loop.wait
        else "**Still running.**"
    )


def _caveats(loop: Loop) -> Iterator[str]:
    if not loop.armed and not loop.verdict_current:
        yield "**The verdict is out of date:** the files have changed since the verify command last ran."
    if loop.checking.passed_at_arming and not loop.climb:
        yield "The verify command passed before any work, so its pass is no proof that the tasks are done."


def _figures(state: State, loop: Loop) -> str:
    (done, total), curve = done_of_total(loop), loop.burndown.curve
    return joined(
        [
            f"{done:,} of {count(total, 'task')} done" if total and not loop.climb else None,
            f"{problems_in_words(curve)} {sparkline(curve, 40)}".rstrip() if curve else None,
            count(loop.effort.iterations, "iteration"),
            duration(loop.effort.seconds),
            markdown_text(spend(state.of(Spending).of(loop.id))) or "no recorded spend",
        ]
    )


def _shown(loop: Loop) -> list[Task]:
    """Those that are stuck come first, and those that never ran last."""
    return sorted(
        loop.plan.tasks.values(), key=lambda task: (task.status not in ("failed", "blocked"), not task.runs)
    )[:MOST_ROWS]


def _tasks(loop: Loop, lines: LinesChanged) -> str:
    rest = len(loop.plan.tasks) - MOST_ROWS
    more = f"\n\nAnd {count(rest, 'more task')}." if rest > 0 else ""
    return section("Tasks", [_task(loop, task, lines) for task in _shown(loop)]) + more


def _task(loop: Loop, task: Task, lines: LinesChanged) -> str:
    facts = [
        "waits for your answer" if task.id in loop.plan.asking else task.status,
        duration(sum(run.seconds for run in task.runs)) if task.runs else None,
        markdown_text(spend(usage_of(task.runs))),
    ]
    runs = [run for run in task.runs if run.summary and (run.landed or task.status not in CLOSED)]
    summary = account_of(runs[-1].summary).body if runs else ""
    notes = [note.removesuffix(f" It said: {one_line(summary, 2000)}") for note in task.notes]
    below = [
        markdown_text(summary),
        _diffstat(task, lines),
        *(f"Failed approach: {markdown_text(note)}" for note in dict.fromkeys(notes)),
    ]
    heading = f"**{markdown_text(f'{task.id}: {task.title}', 300)}** ({joined(facts)})"
    return "\n  - ".join([heading, *filter(None, below)])


def _diffstat(task: Task, lines: LinesChanged) -> str:
    spans = [lines.get((run.before or "", run.after or ""), {}) for run in task.runs if run.landed]

    def counted(paths: Sequence[str]) -> str:
        counts = [span[path] for span in spans for path in paths if path in span]
        added, removed = (sum(each[side] for each in counts) for side in (0, 1))
        return f" +{added:,} -{removed:,}" if counts else ""

    files = task.changed_files()
    parts = [markdown_code(path) + counted([path]) for path in files[:_MOST_FILES]]
    if rest := files[_MOST_FILES:]:
        parts.append(f"and {count(len(rest), 'more file')}{counted(rest)}")
    return ", ".join(parts)


def _details(state: State, loop: Loop) -> Iterator[str]:
    identity, verdict = loop.spec.identity, loop.checking.verdict
    yield f"Verify: {markdown_code(loop.spec.verify_command)}" + (
        f", last exit {verdict.exit_code}" if verdict else ""
    )
    yield f"Worker: {markdown_code(identity.worker or str(identity))}"
    if plan := state.of(Briefings).of(loop.id).plan_path:
        yield f"Plan: {markdown_code(plan)}"
    if isolated := state.of(Isolations).by_subject.get(loop.id):
        yield f"Branch: {markdown_code(isolated.branch)} ({isolated.status})"
    yield f"Limits: {limits_in_words(loop)}"
    if loop.outcome == "goal_met" and verdict and verdict.tree:
        command = f"git diff refs/loopd/{loop.id}/start refs/loopd/{loop.id}/end"
        yield f"The tree that passed: {markdown_code(verdict.tree)}. All changes: {markdown_code(command)}"
