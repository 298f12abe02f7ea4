"""What a metric loop should do next: a pure function of its state.

It works in rounds: workers try their ideas, and once the last has ended, the tries are measured one by one.
So nothing of the loop runs beside a measurement, and each try meets the best tree as it is by then.
"""

from typing import TYPE_CHECKING

from loopd.domain.evidence import MOST_UNSETTLED_RUNS
from loopd.domain.loops.events import TasksAdded
from loopd.domain.loops.limits import stop_at_limit, stop_unsettled
from loopd.domain.loops.loop import Loop, Outcome, Verdict
from loopd.domain.loops.plan import Task
from loopd.domain.loops.steps import (
    AddTasks,
    AskReviewer,
    Idle,
    Judge,
    Measure,
    Sleep,
    Step,
    Stop,
    Verify,
    Work,
)
from loopd.domain.loops.width import width_now
from loopd.domain.metrics.model import Climb, Metric
from loopd.domain.metrics.words import result_in_words
from loopd.domain.opinions import opinion_on

if TYPE_CHECKING:
    from loopd.domain.loops.deciding import Situation


def climbing(loop: Loop) -> tuple[Metric, Climb]:
    assert loop.spec.metric is not None and loop.climb is not None
    return loop.spec.metric, loop.climb


def is_success(loop: Loop, outcome: Outcome | None) -> bool:
    """With no target to miss, a plateau after a gain is the end that the owner hoped for."""
    if loop.climb is None or outcome != "plateau":
        return outcome == "goal_met"
    metric, climb = climbing(loop)
    return metric.target is None and climb.has_improved(metric)


def patience(loop: Loop) -> int:
    """How many tries in a row without gain are a plateau. It is never less than one round."""
    return max(loop.spec.limits.max_no_progress, loop.spec.parallelism)


def next_metric_step(loop: Loop, now: "Situation", *, spent: bool) -> Step:
    """`spent` is true when a budget allows no agent to run."""
    if now.examining:
        return Idle()
    finished = [attempt for attempt in loop.attempts.values() if attempt.ending]
    if working := len(loop.attempts) - len(finished):
        has_room = not (finished or loop.wait) and working < width_now(loop, now.usage, now.caps).workers
        step = _next_try(loop, now) if has_room else Idle()
        return step if isinstance(step, Work | AddTasks) else Idle()
    winner = climbing(loop)[1].winner
    if winner and loop.spec.reviewer and opinion_on(now.opinions, winner.fingerprint) is None:
        stop = stop_at_limit(loop, now.usage, now.caps) if spent else None
        return stop or (Sleep(loop.wait.until) if loop.wait else AskReviewer())
    if finished:
        return Judge([loop.attempts[winner.tried.run_id] if winner else finished[0]])
    return Sleep(loop.wait.until) if loop.wait and not spent else _between_rounds(loop, now)


def _between_rounds(loop: Loop, now: "Situation") -> Step:
    (metric, climb), checking = climbing(loop), loop.checking
    verdict = checking.verdict
    if checking.moved >= MOST_UNSETTLED_RUNS:
        return stop_unsettled(checking.moving)
    if verdict is None or checking.stale or (verdict.tainted and not now.is_tampered):
        return Verify()
    if now.is_tampered:
        return Stop("oracle_tampered", "")
    if fault := _fault_of(verdict):
        return fault
    if verdict.tree != climb.tree:
        return Measure()  # The user has changed the tree.
    step = _next_try(loop, now)
    if not isinstance(step, Stop):
        return step
    if climb.gain is None and climb.tree != loop.site.base_tree:
        return Measure()
    is_result = step.outcome in ("goal_met", "plateau")
    if is_result and checking.passes <= max(loop.spec.confirm, checking.flaky):
        return Verify(fresh=True)
    if is_result and loop.spec.holdout and not verdict.holdout_passed:  # the tree may be the user's doing
        failed = Stop("blocked", "The held-out check fails on the best tree. Mend that, then resume.")
        return Verify(with_holdout=True) if verdict.holdout_passed is None else failed
    outcome = "needs_review" if is_result and now.findings else step.outcome
    return Stop(outcome, f"{step.reason} {result_in_words(metric, climb)}")


def _fault_of(verdict: Verdict) -> Step | None:
    if not verdict.passed:
        reason = "The verify command fails on the best tree, so no try can be judged. Mend that, then resume."
        return Stop("blocked", reason) if verdict.fresh else Verify(fresh=True)
    return None if verdict.unsettled is None else stop_unsettled(verdict.unsettled)


def _next_try(loop: Loop, now: "Situation") -> Step:
    metric, climb = climbing(loop)
    task = loop.plan.next_claimable([loop.task_of(attempt) for attempt in loop.attempts.values()])
    is_owners = task is not None and task.origin == "user"
    if metric.is_reached_by(climb.best) and not (is_owners and loop.spec.finish_plan):
        return Stop("goal_met", "The target is reached.")
    idle = loop.effort.no_progress
    escalations = climb.escalations + idle // patience(loop)
    if escalations > len(loop.spec.escalate) and idle >= patience(loop) and not is_owners:
        missed = (
            "" if metric.target is None else f" The target of {metric.words(metric.target)} is not reached."
        )
        tries = "The last try" if idle == 1 else f"The last {idle:,} tries"
        return Stop("plateau", f"{tries} brought no gain.{missed}")
    if (stop := stop_at_limit(loop, now.usage, now.caps)) and stop.outcome != "no_progress":
        return stop
    if task:
        return Work(task)
    if len(loop.plan.asking) >= loop.spec.parallelism:
        return Idle()
    task_id = next(loop.plan.fresh_ids())
    new = Task(id=task_id, title="Try a new idea", origin="try", escalations=escalations)
    return AddTasks(TasksAdded(loop_id=loop.id, tasks=[new]))
