"""What a loop should do next: a pure function of its state.

| Verify | Tasks              | Step                        |
|--------|--------------------|-----------------------------|
| passes | none unfinished    | final check, then goal_met  |
| passes | some unfinished    | stop: oracle_too_weak       |
| fails  | one can be claimed | work on it                  |
| fails  | none can           | plan, or stop: blocked      |
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from loopd.domain.findings import Finding
from loopd.domain.loops.burndown import tasks_from_problems
from loopd.domain.loops.events import TasksAdded
from loopd.domain.loops.loop import DEFAULT_ITERATIONS, Attempt, Loop, Outcome
from loopd.domain.loops.plan import CLOSED, Origin, Task
from loopd.domain.text import count, duration, one_line
from loopd.domain.usage import Usage

TASKS_PER_FULL_VERIFY = 10


@dataclass(frozen=True)
class Idle:
    """Until something changes."""


@dataclass(frozen=True)
class Sleep:
    until: float | None


@dataclass(frozen=True)
class Verify:
    fresh: bool = False


@dataclass(frozen=True)
class Judge:
    attempt: Attempt


@dataclass(frozen=True)
class Interrupt:
    run_ids: list[str]


@dataclass(frozen=True)
class Work:
    task: Task


@dataclass(frozen=True)
class AddTasks:
    event: TasksAdded


@dataclass(frozen=True)
class AskPlanner:
    pass


@dataclass(frozen=True)
class Stop:
    outcome: Outcome
    reason: str


Step = Idle | Sleep | Verify | Judge | Interrupt | Work | AddTasks | AskPlanner | Stop


def next_step(loop: Loop, open_findings: Sequence[Finding], usage: Usage) -> Step:
    working = [attempt for attempt in loop.attempts.values() if attempt.ending is None]
    if finished := next((attempt for attempt in loop.attempts.values() if attempt.ending), None):
        return Judge(finished)
    spent = spent_budget(loop, usage)
    if unwanted := [attempt.run_id for attempt in working if spent or not loop.holds_claim(attempt)]:
        return Interrupt(unwanted)
    if any(attempt.worktree is None for attempt in working):
        return Idle()  # the loop's tree is the worker's for now
    if loop.wait:
        return Sleep(loop.wait.until)
    verdict = loop.verdict
    if verdict is None or loop.stale or loop.unverified >= TASKS_PER_FULL_VERIFY:
        return Verify()
    if verdict.tainted and not open_findings:
        return Verify()

    if open_findings:
        step = _undo(loop)
    elif verdict.passed and not loop.unverified:
        step = _green(loop)
    else:
        step = _red(loop)
    if isinstance(step, Work | AskPlanner) or (isinstance(step, AddTasks) and not open_findings):
        step = _within_limits(loop, spent) or step
    if isinstance(step, Work):
        return step if len(working) < loop.spec.parallelism else Idle()
    if working and not (isinstance(step, AddTasks) and _are_made_from_evidence(step)):
        return Idle()
    if loop.unverified:
        return Verify()
    if isinstance(step, Stop) and not verdict.passed and not verdict.fresh:
        return Verify(fresh=True)  # one last try: ignored files and flaky tests change verdicts
    return step


def spent_budget(loop: Loop, usage: Usage) -> str | None:
    limits = loop.spec.limits
    if limits.time_budget is not None and loop.seconds >= limits.time_budget:
        return f"the time budget of {duration(limits.time_budget)} is spent"
    return limits.budget().spent_by(usage)


def reached_limit(loop: Loop, spent: str | None) -> str | None:
    cap = loop.spec.limits.max_iterations
    if cap is not None and loop.counted + len(loop.attempts) >= cap:
        return f"the cap of {count(cap, 'iteration')} is reached"
    if cap is None and loop.fruitless >= DEFAULT_ITERATIONS:
        return f"{DEFAULT_ITERATIONS} iterations neither removed a problem nor completed a task of yours"
    return spent


def _within_limits(loop: Loop, spent: str | None) -> Stop | None:
    if limit := reached_limit(loop, spent):
        return Stop("limit_reached", f"{limit[0].upper()}{limit[1:]}. Resume with a higher limit to go on.")
    if loop.no_progress >= loop.spec.limits.max_no_progress:
        last = f" Last: {loop.recent_notes[-1]}" if loop.recent_notes else ""
        return Stop("no_progress", f"{count(loop.no_progress, 'iteration')} in a row made no progress.{last}")
    return None


def _claimable(loop: Loop) -> Task | None:
    return loop.plan.next_claimable([loop.task_of(attempt) for attempt in loop.attempts.values()])


def _undo(loop: Loop) -> Step:
    task = next((task for task in loop.plan.hosts_own("guard") if task.status not in CLOSED), None)
    if task is None:
        return _add(loop, "Undo the changes that weaken the check", "guard")
    if task.status == "pending":
        return Work(task)
    return Idle() if task.status == "running" else Stop("oracle_tampered", "")


def _green(loop: Loop) -> Step:
    if next(loop.plan.unfinished(), None) is None:
        if loop.passes <= max(loop.spec.confirm, loop.flaky):
            return Verify(fresh=True)
        return Stop("goal_met", "The verify command passes and no task is left.")
    task = _claimable(loop)
    # An interrupted worker may have done its whole task; only another run can say so.
    if task and not task.optional and (loop.spec.finish_plan or task.cut_short):
        return Work(task)
    if loop.spec.finish_plan:
        return _blocked_by(list(islice(loop.plan.unfinished(), 3)))
    left = list(loop.plan.unfinished())
    return Stop(
        "oracle_too_weak",
        f"The verify command passes, yet the plan has {count(len(left), 'unfinished task')} "
        f"({', '.join(map(str, left[:3]))}). Resume with a stricter verify command, "
        "or with finish_plan (--finish-plan) to work through the plan anyway.",
    )


def _red(loop: Loop) -> Step:
    task = _claimable(loop)
    if task and not task.optional:
        return Work(task)
    stuck = [task for task in loop.plan.having("failed", "blocked") if not task.optional]
    if users := [task for task in stuck if task.origin == "user"]:
        return _blocked_by(users)
    if task:
        return Work(task)
    if loop.hint:
        return _add(loop, loop.hint, "user", from_hint=True)
    if any(loop.task_of(attempt).origin != "problems" for attempt in loop.attempts.values()):
        return Idle()  # the problems may be what those workers are fixing
    if tasks := tasks_from_problems(loop):
        return AddTasks(TasksAdded(loop_id=loop.id, tasks=tasks))
    if loop.spec.can_plan and loop.planned_in_vain is None:
        return AskPlanner()
    if not loop.spec.can_plan and all(task.status == "completed" for task in loop.plan.hosts_own("verify")):
        return _add(loop, "Make the verify command pass", "verify")
    planner = f" The planner said: {loop.planned_in_vain}" if loop.planned_in_vain else ""
    tried = f" {_blocked_by(stuck).reason}" if stuck else ""
    return Stop("blocked", f"The verify command still fails, and planning gave nothing new.{planner}{tried}")


def _blocked_by(tasks: Sequence[Task]) -> Stop:
    def fate(task: Task) -> str:
        verb = {"failed": f"failed {count(task.attempts, 'time')}" if task.attempts else "failed"}
        note = f": {task.notes[-1]}" if task.notes else "."
        return f"Task {task} {verb.get(task.status, f'is {task.status}')}{note}"

    more = f" And {len(tasks) - 3:,} more." if len(tasks) > 3 else ""
    return Stop("blocked", " ".join(map(fate, tasks[:3])) + more)


def _add(loop: Loop, text: str, origin: Origin, *, from_hint: bool = False) -> AddTasks:
    task = task_from_text(next(loop.plan.fresh_ids()), text, origin)
    return AddTasks(TasksAdded(loop_id=loop.id, tasks=[task], from_hint=from_hint))


def _are_made_from_evidence(step: AddTasks) -> bool:
    return step.event.tasks[0].origin in ("problems", "guard")


def task_from_text(task_id: str, text: str, origin: Origin) -> Task:
    title = one_line(text, 300)
    return Task(id=task_id, title=title, description="" if title == text.strip() else text, origin=origin)
