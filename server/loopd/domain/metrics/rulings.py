"""Why a try is dropped, and what keeping or dropping it does to the loop."""

import re
from collections.abc import Iterator, Sequence

from loopd.domain.evidence import CheckResult, Evidence, unsettled_in_words
from loopd.domain.findings import Finding
from loopd.domain.loops.attempts import AttemptJudged, Progress
from loopd.domain.loops.events import TaskEdited, TaskMoved, TaskNoted
from loopd.domain.loops.loop import Attempt, Loop
from loopd.domain.metrics.deciding import climbing
from loopd.domain.metrics.events import TryJudged
from loopd.domain.metrics.model import Metric, Try
from loopd.domain.metrics.numbers import is_time
from loopd.domain.review import describe
from loopd.domain.state import Event
from loopd.domain.text import last_line, listed, one_line, plain

TOO_GOOD = 10
"""One try that is this many times better than the best goes to review."""
# Smaller gains could go on for ever, so they count toward the default limit on iterations.
_SMALLEST_COUNTED_GAIN = 0.01
_MOST_SLOWDOWN, _SPARE_SECONDS = 10, 120
_IDEA = re.compile(r"(?im)^\W*idea\W*:[*_\s]*(\S.*)")
_IDEA_LENGTH = 200
_WHY_LENGTH = 400


def new_try(loop: Loop, attempt: Attempt) -> Try:
    return Try(
        run_id=attempt.run_id, task_id=attempt.task_id, idea=one_line(_idea(loop, attempt), _IDEA_LENGTH)
    )


def measuring_timeout(loop: Loop) -> float:
    """When time is what must fall, a try that takes far longer than the baseline has lost already."""
    (metric, climb), most = climbing(loop), loop.spec.limits.verify_timeout
    is_a_race = metric.minimize and is_time(metric.unit) and climb.seconds
    return min(most, _SPARE_SECONDS + _MOST_SLOWDOWN * climb.seconds) if is_a_race else most


def reason_not_to_examine(loop: Loop, attempt: Attempt) -> str | None:
    """What is known against a try before anything runs."""
    ending = attempt.ending
    assert ending is not None
    if not loop.holds_claim(attempt):
        return "Its task was withdrawn."
    if attempt.reported in ("blocked", "failed", "pending"):
        notes = loop.task_of(attempt).notes if attempt.noted else []
        return " ".join(["The worker gave up.", *notes[-1:]])
    if ending.exit_code and attempt.reported is None:
        return f"The worker exited with {ending.exit_code}."
    if not (attempt.before and ending.after):
        return "Its worktree was lost."
    return None if ending.files else "The worker changed nothing."


def reason_to_drop(evidence: Evidence, known: Sequence[Finding]) -> str | None:
    """`known` are the findings that the best tree has as well."""
    old = {finding.id for finding in known}
    for finding in evidence.findings:
        if finding.status in ("open", "review") and finding.id not in old:
            text = finding.message if finding.message.startswith(finding.path) else describe(finding)
            return f"The guard objects: {text.partition('. ')[0].rstrip('.')}."
    if failed := next((result for result in evidence.results if not result.passed), None):
        return _failure(failed)
    return None if evidence.held_still else f"No pass counts, because {unsettled_in_words(evidence.changed)}."


def judged(loop: Loop, tried: Try) -> list[Event]:
    attempt, climb = loop.attempts[tried.run_id], climbing(loop)[1]
    task, tried = loop.task_of(attempt), tried.model_copy(update={"why": one_line(tried.why, _WHY_LENGTH)})
    progress: Progress = "none"
    if tried.kept:
        assert tried.value is not None and tried.against is not None
        is_small = abs(tried.value - tried.against) < _SMALLEST_COUNTED_GAIN * abs(tried.against)
        progress = "novel" if is_small else "counted"
    elif any(
        each.kept and _ran_beside(loop, each, attempt) for each in climb.history[-loop.spec.parallelism :]
    ):
        progress = "unknown"  # A round with a gain is no part of a plateau.
    events: list[Event] = [TryJudged(loop_id=loop.id, tried=tried)]
    if loop.holds_claim(attempt):
        if task.origin == "try":
            events.append(TaskEdited(loop_id=loop.id, task_id=task.id, fields={"title": tried.idea}))
        if not tried.kept:
            events.append(TaskNoted(loop_id=loop.id, task_id=task.id, note=tried.why))
        events.append(
            TaskMoved(loop_id=loop.id, task_id=task.id, status="completed" if tried.kept else "dropped")
        )
    return [
        *events,
        AttemptJudged(loop_id=loop.id, run_id=tried.run_id, progress=progress, landed=tried.kept),
    ]


def is_in_tree(loop: Loop, tried: Try) -> bool:
    """The user may have reverted a kept try, or merged a dropped one."""
    return any(run.run_id == tried.run_id and run.landed for run in loop.plan.tasks[tried.task_id].runs)


def is_too_good(metric: Metric, before: float, after: float) -> bool:
    """Beyond the target, if there is one: the owner expects that much."""
    expected = before if metric.target is None else metric.target
    if before <= 0 or expected <= 0:
        return False
    return after * TOO_GOOD < expected if metric.minimize else after > expected * TOO_GOOD


def doubts(loop: Loop) -> Iterator[Finding]:
    """A finding for each kept try whose gain is too good to be true."""
    metric = loop.spec.metric
    for tried in loop.climb.history if loop.climb and metric else ():
        assert metric is not None
        if not tried.kept or tried.value is None or tried.against is None:
            continue
        if is_too_good(metric, tried.against, tried.value) and is_in_tree(loop, tried):
            yield Finding(
                id=tried.run_id.replace("run", "gain"),
                kind="check_gamed",
                path=loop.plan.tasks[tried.task_id].changed_files()[0],
                message=f"Task {tried.task_id} took the metric from {metric.words(tried.against)} to "
                f"{metric.words(tried.value)} in one try, which may be too good to be true. "
                "Check that the measured work is still done, and revert the task if it is not.",
                status="review",
            )


def _ran_beside(loop: Loop, tried: Try, attempt: Attempt) -> bool:
    return any(run.before == attempt.before for run in loop.plan.tasks[tried.task_id].runs[-1:])


def _idea(loop: Loop, attempt: Attempt) -> str:
    task, ending = loop.task_of(attempt), attempt.ending
    assert ending is not None
    if task.origin != "try":
        return task.title
    said = plain(ending.summary).strip()
    fallback = f"Change {listed(ending.files, 3)}" if ending.files else "No idea was given"
    return str([fallback, *said.splitlines()[-1:], *_IDEA.findall(said)][-1]).strip("*_ ") or fallback


def _failure(result: CheckResult) -> str:
    if result.purpose == "metric":
        return result.output
    if result.purpose == "reviewer":
        return f"The reviewer objects: {result.output}"
    name = {"verify": "verify command", "check": "task's check", "holdout": "held-out check"}[result.purpose]
    problem = next((f"{each.path}: {each.message}" for each in result.reading.problems), "")
    detail = one_line(problem) if problem else last_line(plain(result.output[-2000:]))
    return f"The {name} {'timed out' if result.timed_out else 'fails'}{f': {detail}' if detail else '.'}"
