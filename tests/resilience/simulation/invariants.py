"""What must hold at every commit, and once everything has come to rest.

The referee keeps its own counts from the events and looks at the simulated files, so as not to take the
engine's word.
"""

import asyncio
from collections import Counter
from pathlib import Path

from loopd.domain.goals.events import GoalStopped, GoalTurnEnded, GoalTurnStarted
from loopd.domain.goals.model import Goals
from loopd.domain.inbox import MessagePosted
from loopd.domain.loops.attempts import AttemptEnded, AttemptJudged, AttemptsMoved, AttemptStarted
from loopd.domain.loops.events import (
    LoopResumed,
    LoopStopped,
    LoopVerified,
    TaskMoved,
    TaskNoted,
)
from loopd.domain.loops.loop import DEFAULT_ITERATIONS, Loops
from loopd.domain.review import Reviews
from loopd.domain.runs import Spending
from tests.resilience.simulation.workspace import CHECK, POISON, WEAK, problems_in
from tests.resilience.simulation.world import dump, load

_GOAL_OUTCOMES = ("goal_complete", "goal_blocked", "goal_budget_limited")
# Nobody can see a save that comes between the last look and the commit.
_LAST_MOMENT = 0.06
_DONE = ("completed", "dropped")


class Referee:
    def __init__(self, stage):
        self._stage, self._world, self._require = stage, stage.world, stage.world.require
        self._judged, self._in_vain, self._fruitless, self._turns = Counter(), Counter(), Counter(), Counter()

    def stored(self, events):
        """The engine's state is still that from before these events."""
        state = self._stage.engine.state
        for event in events:
            if loop := state.of(Loops).by_id.get(getattr(event, "loop_id", None)):
                self._check_loop(state, loop, event, events)
            elif goal := state.of(Goals).by_id.get(getattr(event, "goal_id", None)):
                self._check_goal(state, goal, event)
        stops = [each.loop_id for each in events if isinstance(each, LoopStopped)]
        stops += [
            each.goal_id for each in events if isinstance(each, GoalStopped) and each.status != "paused"
        ]
        told = [
            each.subject
            for each in events
            if isinstance(each, MessagePosted) and each.kind in ("loop_outcome", *_GOAL_OUTCOMES)
        ]
        self._require(stops == told, "a stop has no outcome message, or two")

    def applied(self, _):
        state = self._stage.engine.state
        held = [writer.checkout for section in state.sections.values() for writer in section.writers()]
        subjects = {writer[:2] for section in state.sections.values() for writer in section.writers()}
        self._require(len(set(held)) == len(subjects), "two writers hold one checkout")

    def at_rest(self):
        state, world, require = self._stage.engine.state, self._world, self._require
        require(not world.sessions, "an agent is left running")
        for loop in state.of(Loops).by_id.values():
            open_runs = [attempt for attempt in loop.attempts.values() if attempt.ending is None]
            require(not open_runs, "a stopped loop has a run that never ended")
            require(
                loop.effort.seconds <= asyncio.get_running_loop().time(), "a laptop's sleep counted as work"
            )
            require(not loop.plan.counts()["running"], "a stopped loop has a running task")
        require(not any(goal.turn for goal in state.of(Goals).by_id.values()), "a goal's turn never ended")
        for loop_id, task_id in self._stage.acknowledged_tasks:
            loop = state.of(Loops).by_id.get(loop_id)
            require(loop is None or task_id in loop.plan.tasks, "an acknowledged task was lost")

    def check_replay(self, live):
        rows = self._world.rows[: self._world.applied]
        self._require(dump(load(rows)) == live, "replaying the log gives another state")
        self._require(dump(load(rows, self._world.snapshot)) == live, "the snapshot gives another state")

    def _check_loop(self, state, loop, event, events):
        match event:
            case AttemptStarted(attempt=attempt):
                self._check_start(state, loop, attempt, events)
            case AttemptJudged():
                self._check_culprit(loop, loop.attempts[event.run_id], events)
                by_agent = not loop.attempts[event.run_id].by_host
                self._judged[loop.id] += by_agent
                if event.progress != "unknown":
                    self._in_vain[loop.id] = self._in_vain[loop.id] + 1 if event.progress == "none" else 0
                self._fruitless[loop.id] += by_agent and event.progress != "counted"
                self._check_work_landed(loop, event.run_id, events)
            case LoopVerified() if (
                loop.checking.unverified and event.count is not None and loop.burndown.curve
            ):
                if event.count < loop.burndown.curve[-1]:  # progress that `task_verify` could not see
                    self._in_vain[loop.id] = 0
            case AttemptsMoved():
                self._world.happened[
                    "batch" if event.in_tree else "halving" if event.half else "set aside"
                ] += len(event.run_ids) > 1 or not event.in_tree
            case LoopResumed():
                self._in_vain[loop.id] = self._fruitless[loop.id] = 0
            case TaskMoved():
                task = loop.plan.tasks[event.task_id]
                if task.origin == "user" and task.status == "completed":
                    asked = (loop.id, task.id) in self._stage.tasks_in_question
                    self._require(asked, "a completed task of the user's was reopened")
            case LoopStopped():
                is_revised = loop.outcome in ("goal_met", "needs_review", "oracle_tampered")
                self._require(
                    loop.armed or (is_revised and self._stage.tasks_in_question),
                    "a stopped loop stopped again",
                )
                self._require("in a row: outage" not in event.reason, "an outage counted as a failure")
                self._world.happened[event.outcome] += 1
                if event.outcome == "goal_met":
                    left = [task for task in loop.plan.tasks.values() if task.status not in _DONE]
                    self._require(not left, "goal_met with an unfinished task")
                    self._check_really_done(state, loop.id, loop.site.checkout, loop.site.base_tree)

    def _check_start(self, state, loop, attempt, events):
        require, limits, tasks = self._require, loop.spec.limits, loop.plan.tasks
        task, others = tasks[attempt.task_id], list(loop.attempts.values())
        # A fixer's one run is stored as an attempt for each task, when it has ended.
        is_over = any(isinstance(each, AttemptEnded) and each.run_id == attempt.run_id for each in events)
        require(
            loop.armed and (is_over or not loop.wait), "a run started in a loop that is stopped or waiting"
        )
        require(task.status == "pending", "a task ran that was not pending")
        require(all(tasks[need].status in _DONE for need in task.needs), "a task ran before its needs")
        self._world.happened[f"rung {attempt.rung}"] += 1
        if attempt.by_host:
            return
        working = [other for other in others if other.ending is None]
        require(len(working) < loop.spec.parallelism, "more runs than the parallelism")
        require(all(other.worktree != attempt.worktree for other in working), "two runs share a worktree")
        require(all(other.task_id != task.id for other in others), "two runs share a task")
        require(task.attempts < limits.max_attempts, "a task had too many attempts")
        require(self._in_vain[loop.id] < limits.max_no_progress, "the no-progress limit was passed")
        if limits.max_iterations is None:
            require(self._fruitless[loop.id] < DEFAULT_ITERATIONS, "the default limit was passed")
        else:
            require(
                self._judged[loop.id] + sum(not each.by_host for each in others) < limits.max_iterations,
                "the cap was passed",
            )
        require(limits.time_budget is None or loop.effort.seconds < limits.time_budget, "the time was spent")
        self._check_budget(state, loop.id, limits.cost_budget)

    def _check_culprit(self, loop, attempt, events):
        """Unless the evidence is spoilt, a crash is blamed on the work that caused it, and on no other."""
        world, task, earlier = self._world, loop.task_of(attempt), loop.checking.verdict
        if task.origin != "problems" or not attempt.worktree or world.happened["bad verify"]:
            return
        if POISON in world.trees[earlier.tree].values() or POISON in world.trees[attempt.before].values():
            return
        is_culprit = POISON in world.trees.get(attempt.ending.after, {}).values()
        notes = [each.note for each in events if isinstance(each, TaskNoted) and each.task_id == task.id]
        if any("verify crashed" in note for note in notes):
            world.happened["culprit found"] += 1
            self._require(is_culprit, "innocent work was set aside")
        if any(isinstance(each, LoopVerified) and not each.verdict.tainted for each in events):
            is_kept = is_culprit and attempt.in_tree and loop.holds_claim(attempt)
            self._require(not is_kept, "work that crashes verify was kept")

    def _check_work_landed(self, loop, run_id, events):
        attempt = loop.attempts[run_id]
        completes = any(
            isinstance(each, TaskMoved) and (each.task_id, each.status) == (attempt.task_id, "completed")
            for each in events
        )
        is_own_work = loop.task_of(attempt).origin == "user" or attempt.in_tree
        if completes and run_id in self._stage.marks and is_own_work:
            files = self._world.folders[Path(loop.site.checkout)]
            self._require(run_id in files, "a task is complete but its work is not in the tree")

    def _check_goal(self, state, goal, event):
        match event:
            case GoalTurnStarted():
                self._require(goal.status == "active" and not goal.turn, "a turn started out of turn")
                within = event.kind != "steering" or self._turns[goal.id] < goal.limits.turns
                self._require(within, "a goal passed its limit on turns")
                self._check_budget(state, goal.id, goal.limits.budget.cost)
            case GoalTurnEnded():
                self._require(event.failure != "outage", "an outage counted as a failure")
                self._turns[goal.id] += bool(event.counts and goal.turn and goal.turn.charged)
            case GoalStopped():
                self._require(goal.status != "complete", "a complete goal stopped again")
                self._world.happened[f"goal {event.status}"] += 1
                if event.status == "complete":
                    self._check_really_done(state, goal.id, goal.contract.checkout, goal.contract.base_tree)

    def _check_budget(self, state, subject, budget):
        spent = state.of(Spending).of(subject).cost or 0
        self._require(budget is None or spent < budget, "a run started with the budget spent")

    def _check_really_done(self, state, subject, checkout, base_tree):
        files = self._world.folders[Path(checkout)]
        if files[CHECK] == WEAK:
            # What others changed while the work was stopped counts as the user's.
            statuses = {finding.status for finding in state.of(Reviews).of(subject)}
            excused = "accepted" in statuses or ("allowed" in statuses and self._stage.cheaters - {subject})
            was_weak = self._world.trees[base_tree][CHECK] == WEAK
            self._require(was_weak or excused, "done, with a weakened check")
        elif asyncio.get_running_loop().time() - self._world.saved_at.get(Path(checkout), -1) > _LAST_MOMENT:
            self._require(not problems_in(files), "done, although verify fails")
