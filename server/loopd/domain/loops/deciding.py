"""What a loop should do next: a pure function of its state.

| Verify | Tasks              | Step                                          |
|--------|--------------------|-----------------------------------------------|
| passes | none unfinished    | held-out check and reviewer, then goal_met    |
| passes | some unfinished    | stop: oracle_too_weak                         |
| fails  | one can be claimed | work on it                                    |
| fails  | none can           | plan, or stop: blocked                        |
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Self

from loopd.domain.caps import Caps
from loopd.domain.evidence import MOST_UNSETTLED_RUNS, CheckResult, Evidence, Sight, worth
from loopd.domain.findings import Finding
from loopd.domain.loops.burndown import tasks_from_problems
from loopd.domain.loops.events import TasksAdded
from loopd.domain.loops.kinds import kind_of
from loopd.domain.loops.learning import due_lesson, may_be_spared
from loopd.domain.loops.limits import spent_budget, stop_at_limit, stop_unsettled
from loopd.domain.loops.loop import Attempt, Loop, Verdict
from loopd.domain.loops.plan import CLOSED, NO_USAGE, Origin, Task, task_from_text
from loopd.domain.loops.steps import (
    AddTasks,
    ApplyRule,
    AskPlanner,
    AskReviewer,
    AskRuleWriter,
    Fix,
    Idle,
    Interrupt,
    Judge,
    Sleep,
    Step,
    Stop,
    Verify,
    Work,
)
from loopd.domain.loops.width import width_now
from loopd.domain.metrics.deciding import next_metric_step
from loopd.domain.opinions import MOST_REVIEW_ROUNDS, Opinion, Opinions, objections, opinion_on
from loopd.domain.review import Reviews
from loopd.domain.runs import Spending
from loopd.domain.state import State
from loopd.domain.text import count, one_line
from loopd.domain.usage import Usage

TASKS_PER_FULL_VERIFY = 10
MOST_FILES_PER_FIX = 500
# Workers go on while earlier work is examined, but only this many rounds ahead of it.
_MOST_ROUNDS_AHEAD = 3
_RESULTS = ("goal_met", "needs_review", "plateau")
_HOLDOUT_TASK = (
    "Make the work hold beyond the verify command\n\n"
    "The verify command passes, but a second check, which no worker can see, fails. Compare the work with "
    "the goal, and correct whatever is incomplete or fits only the visible cases."
)


@dataclass(frozen=True)
class Situation:
    """What the rule needs to know besides the loop itself."""

    findings: Sequence[Finding] = ()
    usage: Usage = NO_USAGE
    opinions: Sequence[Opinion] = ()
    caps: Caps = field(default_factory=Caps)
    examining: bool = False
    """The loop's tree is being examined just now."""

    @classmethod
    def of(cls, state: State, loop: Loop, *, examining: bool = False) -> Self:
        findings, usage = state.of(Reviews).undecided(loop.id), state.of(Spending).of(loop.id)
        return cls(findings, usage, state.of(Opinions).of(loop.id), state.of(Caps), examining)

    @property
    def is_tampered(self) -> bool:
        return any(finding.status == "open" for finding in self.findings)


def next_step(loop: Loop, now: Situation) -> Step:
    working = [attempt for attempt in loop.attempts.values() if attempt.ending is None]
    spent = spent_budget(loop, now.usage, now.caps)
    if unwanted := [attempt.run_id for attempt in working if spent or not loop.holds_claim(attempt)]:
        return Interrupt(unwanted)
    if loop.climb:
        return next_metric_step(loop, now, spent=spent is not None)
    if loop.adviser and loop.adviser.role == "rule_writer":
        return Interrupt([loop.adviser.run_id]) if spent else Idle()
    if any(attempt.worktree is None for attempt in working):
        return Idle()  # the loop's tree is the worker's for now
    if now.examining:
        return _meanwhile(loop, now, len(working))
    if batch := _next_batch(loop):
        return Judge(batch)
    if loop.wait and not spent:
        return Sleep(loop.wait.until)
    checking, verdict = loop.checking, loop.checking.verdict
    if checking.moved >= MOST_UNSETTLED_RUNS:
        return stop_unsettled(checking.moving)
    if verdict is None or checking.stale or checking.unverified >= TASKS_PER_FULL_VERIFY:
        return Verify()
    if verdict.tainted and not now.is_tampered:
        return Verify()
    if now.is_tampered:
        step = _undo(loop)
    elif verdict.passed and not checking.unverified:
        step = _green(loop, verdict, now)
    else:
        step = _red(loop)
    if isinstance(step, Work) and not spent and _is_for_the_fixer(loop, step.task):
        return Fix(_fixable(loop, step.task))
    if isinstance(step, Work) and not spent and step.task.origin == "rule":
        return ApplyRule(step.task)
    is_more_work = isinstance(step, Work | AskPlanner) or (isinstance(step, AddTasks) and not now.is_tampered)
    if is_more_work or (isinstance(step, AskReviewer) and spent):
        step = stop_at_limit(loop, now.usage, now.caps) or step
    if isinstance(step, Work) and not now.is_tampered and (lesson := due_lesson(loop)):
        return AskRuleWriter(lesson)
    if loop.plan.asking and _gives_up_or_plans(step):
        step = stop_at_limit(loop, now.usage, now.caps) or Idle()  # an answer will bring more work
    if isinstance(step, Work):
        return step if len(working) < width_now(loop, now.usage, now.caps).workers else Idle()
    if working and not (isinstance(step, AddTasks) and _are_made_from_evidence(step)):
        return Idle()
    if checking.unverified:
        return Verify()
    if isinstance(step, Stop) and not verdict.passed and not verdict.fresh:
        return Verify(fresh=True)  # one last try: ignored files and flaky tests change verdicts
    return step


def revised_ending(loop: Loop, now: Situation, cause: str) -> Stop | Verify | None:
    """What becomes of a stopped loop's outcome after the user's review. `cause` says what they did."""
    if loop.outcome not in (*_RESULTS, "oracle_tampered"):
        return None
    if now.is_tampered:
        return Stop("oracle_tampered", "")
    step, verdict = next_step(loop, now), loop.checking.verdict
    if isinstance(step, Verify) or (isinstance(step, Stop) and step.outcome in _RESULTS):
        return step
    left = "work is left" if verdict and verdict.passed else "the verify command fails"
    return Stop("stopped_by_user", f"{cause}, and {left}. Resume to go on.")


def _next_batch(loop: Loop) -> list[Attempt]:
    finished = [attempt for attempt in loop.attempts.values() if attempt.ending]
    in_tree = [attempt for attempt in finished if attempt.in_tree]
    half = max((attempt.half for attempt in finished), default=0)
    return in_tree or [attempt for attempt in finished if attempt.half == half]


def _meanwhile(loop: Loop, now: Situation, working: int) -> Step:
    """A wide loop keeps its workers busy while its tree is examined."""
    width, verdict = width_now(loop, now.usage, now.caps).workers, loop.checking.verdict
    has_room = width > max(1, working) and len(loop.attempts) < _MOST_ROUNDS_AHEAD * width
    goes_on = verdict and (not verdict.passed or loop.spec.finish_plan) and not loop.checking.stale
    if not (has_room and goes_on) or loop.wait or now.is_tampered or stop_at_limit(loop, now.usage, now.caps):
        return Idle()
    task = _claimable(loop)
    if task is None or task.optional or task.clashed or _is_for_the_fixer(loop, task):
        return Idle()
    return Idle() if may_be_spared(loop, task) else Work(task)


def _claimable(loop: Loop) -> Task | None:
    return loop.plan.next_claimable([loop.task_of(attempt) for attempt in loop.attempts.values()])


def _is_for_the_fixer(loop: Loop, task: Task) -> bool:
    return bool(loop.spec.fix and task.files and not task.fixer_tried and not task.worktree)


def _fixable(loop: Loop, first: Task) -> list[Task]:
    tasks, files = [first], set(first.files)
    for task in loop.plan.having("pending"):
        if len(files) + len(task.files) > MOST_FILES_PER_FIX:
            break
        if _is_for_the_fixer(loop, task) and files.isdisjoint(task.files) and not loop.plan.unmet_needs(task):
            tasks.append(task)
            files.update(task.files)
    return tasks


def _undo(loop: Loop) -> Step:
    task = next((task for task in loop.plan.hosts_own("guard") if task.status not in CLOSED), None)
    if task is None:
        return _add(loop, "Undo the changes that weaken the check", "guard")
    if task.status == "pending":
        return Idle() if task.id in loop.plan.asking else Work(task)
    return Idle() if task.status == "running" else Stop("oracle_tampered", "")


def _green(loop: Loop, verdict: Verdict, now: Situation) -> Step:
    left = list(islice(loop.plan.unfinished(), 3))
    if not left:
        return _conclude(loop, verdict, now)
    task = _claimable(loop)
    goes_on = loop.spec.finish_plan or all(kind_of(each).outlasts_a_pass for each in left)
    # An interrupted worker may have done its whole task; only another run can say so.
    if task and not task.optional and (goes_on or task.cut_short or _follows_a_pass(loop, task)):
        return Work(task)
    if goes_on:
        return _blocked_by(left)
    if verdict.unsettled is not None:
        return stop_unsettled(verdict.unsettled)
    number = sum(1 for _ in loop.plan.unfinished())
    return Stop(
        "oracle_too_weak",
        f"The verify command passes, yet the plan has {count(number, 'unfinished task')} "
        f"({', '.join(map(str, left))}). Resume with a stricter verify command, "
        "or with finish_plan (--finish-plan) to work through the plan anyway.",
    )


def _follows_a_pass(loop: Loop, task: Task) -> bool:
    """Its own check, or the owner's wish for more after the goal was met, is what keeps it open."""
    return task.check is not None or task.id in loop.planning.afterthoughts


def _conclude(loop: Loop, verdict: Verdict, now: Situation) -> Step:
    """No task is left, and verify passes. Each further result costs more than the one before."""
    spec, results = loop.spec, [CheckResult("verify", verdict.exit_code)]
    if verdict.unsettled is None:
        if loop.checking.passes <= max(spec.confirm, loop.checking.flaky):
            return Verify(fresh=True)
        if spec.holdout:
            if verdict.holdout_passed is None:
                return Verify(with_holdout=True)
            results.append(CheckResult("holdout", int(not verdict.holdout_passed)))
    opinion = opinion_on(now.opinions, verdict.fingerprint) if spec.reviewer else None
    results += [opinion.as_result()] if opinion else []
    sight = Sight(verdict.tree, verdict.fingerprint or "")
    match worth(Evidence(sight, results, now.findings, held_still=verdict.unsettled is None)):
        case "unsettled":
            return stop_unsettled(verdict.unsettled or [])
        case "failed":
            return _after_holdout(loop)
        case _ if spec.reviewer and opinion is None:
            return AskReviewer()
        case "done":
            return Stop("goal_met", "The verify command passes and no task is left.")
        case _ if opinion and not opinion.as_result().passed:
            return _after_objection(loop, opinion, objections(now.opinions))
        case _:
            return Stop(
                "needs_review", "The verify command passes, but the pass may rest on a change to the check."
            )


def _after_holdout(loop: Loop) -> Step:
    if any(task.status == "dropped" for task in loop.plan.hosts_own("holdout")[-1:]):
        return Stop("blocked", "The verify command passes, but the held-out check fails. Retry its task.")
    return _add(loop, _HOLDOUT_TASK, "holdout")


def _after_objection(loop: Loop, opinion: Opinion, rounds: int) -> Step:
    if rounds >= MOST_REVIEW_ROUNDS:
        return Stop(
            "needs_review",
            f"The verify command passes, but the reviewer still objects after {rounds} rounds: "
            f"{one_line(opinion.remarks, 600)} Add a task and resume, or accept the work as it is.",
        )
    if len(loop.plan.hosts_own("reviewer")) >= rounds:
        return AskReviewer()  # the worker answered its remarks without changing anything
    return _add(loop, f"Act on the reviewer's remarks\n\n{opinion.remarks}", "reviewer")


def _red(loop: Loop) -> Step:
    task = _claimable(loop)
    if task and not task.optional:
        return Work(task)
    stuck = [task for task in loop.plan.having("failed", "blocked") if not task.optional]
    if users := [task for task in stuck if kind_of(task).is_users]:
        return _blocked_by(users)
    if task:
        return Work(task)
    if loop.planning.hint:
        return _add(loop, loop.planning.hint, "user", from_hint=True)
    if any(loop.task_of(attempt).origin != "problems" for attempt in loop.attempts.values()):
        return Idle()  # the problems may be what those workers are fixing
    if tasks := tasks_from_problems(loop):
        return AddTasks(TasksAdded(loop_id=loop.id, tasks=tasks))
    if loop.spec.can_plan and loop.planning.in_vain is None:
        return AskPlanner()
    if not loop.spec.can_plan and all(task.status == "completed" for task in loop.plan.hosts_own("verify")):
        return _add(loop, "Make the verify command pass", "verify")
    planner = f" The planner said: {loop.planning.in_vain}" if loop.planning.in_vain else ""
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
    if origin != "user":
        task.title, _, task.description = text.partition("\n\n")
    return AddTasks(TasksAdded(loop_id=loop.id, tasks=[task], from_hint=from_hint))


def _gives_up_or_plans(step: Step) -> bool:
    if isinstance(step, AddTasks):
        return step.event.tasks[0].origin == "verify"
    return step == AskPlanner() or (isinstance(step, Stop) and step.outcome == "blocked")


def _are_made_from_evidence(step: AddTasks) -> bool:
    return step.event.tasks[0].origin in ("problems", "guard")
