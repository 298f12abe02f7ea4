"""What a worker is told in a loop that improves a number."""

from collections.abc import Iterator

from loopd.agents.prompts import knowledge
from loopd.agents.prompts.loops import Brief
from loopd.agents.prompts.parts import section
from loopd.domain.loops.loop import Loop
from loopd.domain.loops.plan import Task
from loopd.domain.metrics.deciding import climbing
from loopd.domain.metrics.rulings import is_in_tree
from loopd.domain.metrics.words import value_in_words
from loopd.domain.text import excerpt, one_line

_MOST_TRIES = 200
_MOST_WITH_REASONS = 50

_RULES = """\
## Rules
- Try one idea, and then stop. You start from the best tree so far.
- The host measures your try and decides. It keeps the try only if the verify command passes and the metric \
beats the best by more than the noise. Otherwise, your changes are dropped.
- Improve the real thing. Don't change tests, the measuring scripts or their inputs, and don't skip, \
store or special-case the work that is measured: the host looks for that, and drops the try.
- Your try is measured in another folder, so ignored files and what you install here don't count.
- If you see no honest way to improve it, say so and change nothing.
- Don't commit, stash, switch branches or push. Nobody is watching, so don't wait for an answer.
- End your reply with one line that starts with `Idea:` and says what you tried. It becomes the commit's \
subject, and later workers read it."""


def try_prompt(loop: Loop, task: Task, brief: Brief) -> str:
    metric, climb = climbing(loop)
    facts = [
        f"Make the number that this prints {'lower' if metric.minimize else 'higher'}: "
        f"{excerpt(metric.command, 1000)}",
        metric.pattern and f"The number is the group in this pattern: {one_line(metric.pattern)}",
        f"Baseline: {metric.words(climb.baseline)}. Best so far: {metric.words(climb.best)}."
        + ("" if metric.target is None else f" Target: {metric.words(metric.target)}."),
        None if climb.exact else f"One measurement varies by about {climb.noise.variance**0.5:.1%}.",
        f"This must keep exiting 0: {excerpt(loop.spec.verify_command, 1000)}",
    ]
    sections = [
        "You are one worker in an unattended loop that improves a number, one measured try at a time.",
        f"## Goal\n{excerpt(loop.spec.goal, 4000)}",
        section("The metric", *facts),
        knowledge.plan_section(brief.briefing),
        knowledge.users_notes(brief.briefing, task),
        knowledge.workers_notes(brief.briefing, task),
        f"## Your try ({task.id})\n{_assignment(loop, task)}",
        section("Earlier tries: don't repeat one unchanged", *_history(loop)),
        section("What the host guards", *(f"- {line}" for line in loop.guarded)),
        _RULES,
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _assignment(loop: Loop, task: Task) -> str:
    if task.origin != "try":
        check = f"\nThis must exit 0 as well: {excerpt(task.check, 1000)}" if task.check else ""
        return f"Try this idea: {task.title}\n{excerpt(task.description, 6000)}".strip() + check
    width = loop.spec.parallelism
    if width == 1:
        return "Find the most promising idea that has not been tried, and carry it out."
    # Workers who are told the same would all have the same idea.
    rank = 1 + [each.task_id for each in loop.attempts.values()].index(task.id)
    return (
        f"Up to {width} workers try ideas at this moment, and you are number {rank}. Rank the {width} most "
        f"promising ideas that have not been tried, and carry out idea number {rank}."
    )


def _history(loop: Loop) -> Iterator[str]:
    metric, climb = climbing(loop)
    tries = climb.history[-_MOST_TRIES:]
    if left_out := len(climb.history) - len(tries):
        yield f"- {left_out:,} older tries are left out."
    for age, tried in zip(range(len(tries), 0, -1), tries, strict=True):
        fate = "Kept." if is_in_tree(loop, tried) else "Reverted by the user." if tried.kept else "Dropped."
        why = one_line(tried.why, 400 if age <= _MOST_WITH_REASONS else 60)
        yield f"- {tried.task_id} “{tried.idea}”: {value_in_words(metric, tried)}. {fate} {why}".rstrip()
