"""Loops and tasks as results, and the phrases that describe them everywhere."""

from loopd.domain.isolation import Isolations
from loopd.domain.loops.loop import DEFAULT_ITERATIONS, Loop, Wait
from loopd.domain.loops.plan import Task
from loopd.domain.review import Reviews
from loopd.domain.runs import Spending
from loopd.domain.state import State
from loopd.domain.text import count, duration
from loopd.protocol.loops import LoopInfo, WaitInfo
from loopd.protocol.tasks import TaskInfo
from loopd.views.cards import BARS, clock_time
from loopd.views.ladder import rungs
from loopd.views.metric_cards import metric_info
from loopd.views.rules import rule_infos
from loopd.views.sandbox import sandbox_info

_TASKS_OWN_FIELDS = TaskInfo.model_fields.keys() - {"changed_files"}


def task_info(task: Task) -> TaskInfo:
    fields = {name: getattr(task, name) for name in _TASKS_OWN_FIELDS}
    return TaskInfo(**fields, changed_files=task.changed_files())


def present_wait(state: State, loop: Loop) -> Wait | None:
    """Also the one that can't be stored."""
    if loop.armed and state.storage_fault:
        return Wait(cause="storage", until=None, message=state.storage_fault)
    return loop.wait


def loop_info(state: State, loop: Loop) -> LoopInfo:
    isolated, spec, wait = state.of(Isolations).by_subject.get(loop.id), loop.spec, present_wait(state, loop)
    waiting = wait and WaitInfo(
        cause=wait.cause,
        since=wait.since,
        resume_at=wait.until,
        source="provider" if wait.from_provider else "backoff",
        message=wait.message,
    )
    return LoopInfo(
        id=loop.id,
        owner=loop.owner,
        goal=spec.goal,
        verify_command=spec.verify_command,
        status="waiting" if wait else loop.status,
        outcome=loop.outcome,
        reason=loop.reason,
        waiting=waiting,
        iterations=loop.effort.iterations,
        workdir=loop.site.workdir,
        branch=isolated and isolated.branch,
        agent=spec.identity.agent,
        model=spec.identity.model,
        worker=spec.identity.worker,
        parallelism=spec.parallelism,
        limits=spec.limits.model_dump(),
        tasks=[task_info(task) for task in loop.plan.tasks.values()],
        counts=loop.plan.counts(),
        problems=loop.burndown.curve,
        metric=metric_info(loop),
        ladder=rungs(loop),
        rules=rule_infos(loop),
        findings=state.of(Reviews).undecided(loop.id),
        verdict_current=loop.verdict_current,
        sandbox=sandbox_info(spec.settings, isolated=loop.site.isolated),
        flaky=loop.checking.flaky,
        usage=state.of(Spending).of(loop.id),
        seconds=round(loop.effort.seconds, 3),
        armed_at=loop.armed_at,
        passed_tree=loop.checking.verdict.tree
        if loop.checking.verdict and loop.outcome == "goal_met"
        else None,
        warnings=loop.warnings,
    )


def limits_in_words(loop: Loop) -> str:
    limits = loop.spec.limits
    cap = limits.max_iterations
    parts = [
        f"{count(limits.max_no_progress, 'iteration')} in a row without progress",
        f"{count(cap, 'iteration')} in all"
        if cap
        else f"{DEFAULT_ITERATIONS} in all, not counting those that make progress",
        not loop.climb and f"{count(limits.max_attempts, 'attempt')} per task",
        limits.cost_budget and f"${limits.cost_budget:g}",
        limits.token_budget and count(limits.token_budget, "token"),
        limits.time_budget and f"{duration(limits.time_budget)} of work",
        f"{duration(limits.verify_timeout)} per verify run",
    ]
    return "; ".join(str(part) for part in parts if part)


def wait_in_words(wait: Wait) -> str:
    if wait.until is None:
        return "Waiting for the disk" if wait.cause == "storage" else "Waiting for an API key"
    cause = {"rate_limit": "Rate limit", "outage": "Provider outage"}.get(wait.cause, "The agent failed")
    source = "" if wait.from_provider else " (our own backoff)"
    since = f", waiting since {clock_time(wait.since)}" if wait.since else ""
    return f"{cause}: resumes at {clock_time(wait.until)}{source}{since}"


def unmerged_work(loop: Loop) -> list[str]:
    """For each unfinished task whose last run's changes are not in the loop's tree: where they are."""
    return [
        f"The work on {task} is kept on refs/loopd/{loop.id}/{run.run_id}/after."
        for task in loop.plan.unfinished()
        for run in task.runs[-1:]
        if run.files and not run.landed
    ]


def done_of_total(loop: Loop) -> tuple[int, int]:
    counts = loop.plan.counts()
    return counts["completed"], len(loop.plan.tasks) - counts["dropped"]


def sparkline(curve: list[int], width: int = 12) -> str:
    if len(set(curve)) < 2:
        return ""
    if len(curve) > width:
        curve = [curve[round(step * (len(curve) - 1) / (width - 1))] for step in range(width)]
    return "".join(BARS[round(value * (len(BARS) - 1) / (max(curve) or 1))] for value in curve)


def problems_in_words(curve: list[int]) -> str:
    start = f"{curve[0]:,} → " if curve[0] != curve[-1] else ""
    return start + count(curve[-1], "problem")


def seconds_left(loop: Loop) -> float | None:
    """From the pace so far."""
    counts = loop.plan.counts()
    if not loop.armed or not loop.effort.counted or loop.climb:
        return None
    return loop.effort.seconds / loop.effort.counted * (counts["pending"] + counts["running"]) or None
