"""Everything that can happen to a loop."""

from dataclasses import replace
from typing import Any, Literal

from pydantic import Field

from loopd.domain.byproducts import KnownByproducts
from loopd.domain.loops.burndown import total
from loopd.domain.loops.loop import (
    Adviser,
    Effort,
    Loop,
    Loops,
    Outcome,
    Planning,
    ProblemCounts,
    Site,
    Spec,
    Verdict,
    Wait,
)
from loopd.domain.loops.plan import Task, TaskStatus
from loopd.domain.state import Event, State
from loopd.domain.subjects import forget_subject

_KEPT_NOTES = 20


class LoopArmed(Event):
    loop_id: str
    owner: str
    spec: Spec
    site: Site
    hint: str | None = None
    failed_approaches: list[str] = Field(default_factory=list)
    guarded: list[str] = Field(default_factory=list)
    fingerprint: str | None = None

    def apply(self, state: State) -> None:
        state.of(Loops).by_id[self.loop_id] = Loop(
            id=self.loop_id,
            owner=self.owner,
            armed_at=self.at,
            spec=self.spec,
            site=self.site,
            planning=Planning(hint=self.hint),
            recent_notes=self.failed_approaches[-_KEPT_NOTES:],
            guarded=self.guarded,
            effort=Effort(seen=[self.fingerprint] if self.fingerprint else []),
        )


class LoopRemoved(Event):
    loop_id: str

    def apply(self, state: State) -> None:
        state.of(Loops).by_id.pop(self.loop_id, None)
        forget_subject(state, self.loop_id)


class LoopEvent(Event):
    loop_id: str

    def apply(self, state: State) -> None:
        if loop := state.of(Loops).by_id.get(self.loop_id):
            self.change(loop)

    def change(self, loop: Loop) -> None:
        raise TypeError("LoopEvent is only a base for other events")


class LoopStopped(LoopEvent):
    outcome: Outcome
    reason: str

    def change(self, loop: Loop) -> None:
        loop.outcome, loop.reason, loop.stopped_at = self.outcome, self.reason, self.at
        loop.wait = loop.adviser = None
        for task in list(loop.plan.having("running")):
            loop.plan.move(task, "pending", first=True)


class LoopCleared(LoopEvent):
    def change(self, loop: Loop) -> None:
        loop.cleared = True
        for task in list(loop.plan.unfinished()):
            loop.plan.move(task, "dropped")
            task.run_id = None


class LoopResumed(LoopEvent):
    site: Site

    def apply(self, state: State) -> None:
        super().apply(state)
        loops = state.of(Loops).by_id
        if self.loop_id in loops:
            loops[self.loop_id] = loops.pop(self.loop_id)

    def change(self, loop: Loop) -> None:
        loop.site, loop.checking.stale, loop.reason, loop.cleared = self.site, True, "", False
        loop.outcome = loop.stopped_at = loop.planning.in_vain = None
        loop.effort.no_progress = loop.effort.fruitless = loop.faults = 0
        loop.checking.passes = loop.checking.moved = 0


class LoopRespecified(LoopEvent):
    spec: Spec

    def change(self, loop: Loop) -> None:
        if self.spec.verify_command != loop.spec.verify_command:
            loop.checking.stale, loop.checking.flaky, loop.burndown.exit_code = True, False, None
        if self.spec.holdout != loop.spec.holdout and (verdict := loop.checking.verdict):
            loop.checking.verdict = verdict.model_copy(update={"holdout_passed": None})
        loop.spec = self.spec


class LoopWaited(LoopEvent):
    wait: Wait | None
    """None ends the wait."""

    def change(self, loop: Loop) -> None:
        loop.wait, loop.just_waited, loop.checking.stale = self.wait, True, True


class LoopFaulted(LoopEvent):
    def change(self, loop: Loop) -> None:
        loop.faults += 1


class LoopWorked(LoopEvent):
    seconds: float

    def change(self, loop: Loop) -> None:
        loop.effort.seconds += self.seconds


class LoopWarned(LoopEvent):
    text: str
    flaky: bool = False
    written_by_verify: list[str] = Field(default_factory=list)
    """How the first release stored byproducts."""

    def apply(self, state: State) -> None:
        super().apply(state)
        if self.written_by_verify:
            known = state.of(KnownByproducts)
            known.by_subject[self.loop_id] = sorted({*known.of(self.loop_id), *self.written_by_verify})

    def change(self, loop: Loop) -> None:
        if self.text not in loop.warnings:
            loop.warnings = [*loop.warnings, self.text][-_KEPT_NOTES:]
        loop.checking.flaky |= self.flaky


class LoopFilesReclaimed(LoopEvent):
    """How the first release stored that byproducts turned out to be part of the work."""

    paths: list[str]

    def apply(self, state: State) -> None:
        known = state.of(KnownByproducts)
        known.by_subject[self.loop_id] = [path for path in known.of(self.loop_id) if path not in self.paths]


class LoopTreeSeen(LoopEvent):
    """Every change up to this tree is accounted for, as a worker's or as the user's."""

    tree: str

    def change(self, loop: Loop) -> None:
        see_tree(loop, self.tree)


class LoopTreeMoved(LoopEvent):
    """The tree changed between its pass and the end of the loop."""

    paths: list[str]

    def change(self, loop: Loop) -> None:
        loop.checking.stale, loop.checking.moving = True, self.paths
        loop.checking.moved += 1


class VerdictOutdated(LoopEvent):
    by_loopd: bool = True
    """False when it is only unknown what became of the tree, as after a restart."""

    def change(self, loop: Loop) -> None:
        loop.checking.stale = True
        loop.checking.outdated |= self.by_loopd


class LoopLeftFindings(LoopEvent):
    """In files that no tree holds, so `last_tree` can't tell later that they are the workers'."""

    finding_ids: list[str]

    def change(self, loop: Loop) -> None:
        loop.left_beside_tree = self.finding_ids


class LoopVerified(LoopEvent):
    verdict: Verdict
    changed_problems: ProblemCounts | None = None
    """The files whose problems differ, with none for a clean one. None when the output can't be trusted."""
    masked: bool = False
    looks_crashed: bool = False
    broken: bool = False
    count: int | None = None
    """A point for the curve."""
    unlisted: int = 0
    elsewhere: bool = False
    """It ran in the checkout to which the work was applied."""

    def change(self, loop: Loop) -> None:
        checking, burndown, verdict = loop.checking, loop.burndown, self.verdict
        earlier, checking.verdict = checking.verdict, verdict
        checking.passed_at_arming |= earlier is None and verdict.passed
        if not verdict.passed or verdict.unsettled is not None:
            checking.passes = 0
        elif earlier and checking.passes and earlier.fingerprint == verdict.fingerprint:
            checking.passes += verdict.fresh
        else:
            checking.passes = 1
        if not self.elsewhere:
            loop.last_tree = verdict.tree
        has_fewer = self.count is not None and self.count < total(burndown.problems)
        if checking.unverified and has_fewer and not verdict.tainted:
            loop.effort.no_progress = 0  # the tasks since the last full run did get somewhere
        checking.stale, checking.outdated, checking.unverified = False, False, 0
        burndown.broken = self.broken
        if self.changed_problems is not None:
            merged = burndown.problems | self.changed_problems
            burndown.problems = {path: found for path, found in merged.items() if found}
            burndown.masked, burndown.unlisted = self.masked, self.unlisted
            burndown.always_looks_crashed = self.looks_crashed and bool(
                burndown.problems or burndown.always_looks_crashed
            )
            burndown.exit_code = verdict.exit_code if burndown.problems else None
        if self.count is not None:
            burndown.curve.append(self.count)


class TasksAdded(LoopEvent):
    tasks: list[Task]
    from_hint: bool = False
    first: bool = False

    def change(self, loop: Loop) -> None:
        for task in self.tasks:
            loop.plan.add(task := replace(task))
            _note_afterthought(loop, task)
            if self.first or task.origin == "guard":
                loop.plan.move(task, "pending", first=True)
        if self.from_hint:
            loop.planning.hint = None


class TaskEdited(LoopEvent):
    task_id: str
    fields: dict[Literal["title", "description", "needs", "worktree", "files", "check"], Any]

    def change(self, loop: Loop) -> None:
        task = loop.plan.tasks[self.task_id]
        for name, value in self.fields.items():
            setattr(task, name, value)
        loop.plan.note_check(task)
        task.revision += 1


class TaskNoted(LoopEvent):
    task_id: str
    note: str
    run_id: str | None = None

    def change(self, loop: Loop) -> None:
        task = loop.plan.tasks[self.task_id]
        task.notes = [*task.notes, self.note][-_KEPT_NOTES:]
        task.revision += 1
        loop.recent_notes = [*loop.recent_notes, f"{task}: {self.note}"][-_KEPT_NOTES:]
        if attempt := loop.attempts.get(self.run_id or ""):
            attempt.noted = True


class TaskMoved(LoopEvent):
    """It also ends any run's claim on the task."""

    task_id: str
    status: TaskStatus
    attempts: int | None = None
    first: bool = False
    clashed: bool = False
    escalations: int | None = None

    def change(self, loop: Loop) -> None:
        task = loop.plan.tasks[self.task_id]
        loop.plan.move(task, self.status, first=self.first and self.status == "pending")
        _note_afterthought(loop, task)
        task.run_id, task.cut_short, task.clashed = None, False, self.clashed
        if self.attempts is not None:
            task.attempts, task.escalations = self.attempts, self.escalations or 0


class FixerTried(LoopEvent):
    task_ids: list[str]

    def change(self, loop: Loop) -> None:
        for task_id in self.task_ids:
            loop.plan.tasks[task_id].fixer_tried = True


class TaskRunsLanded(LoopEvent):
    """The work of these runs was put into the loop's tree, or taken out, by the user."""

    task_id: str
    run_ids: list[str]
    landed: bool

    def change(self, loop: Loop) -> None:
        task = loop.plan.tasks[self.task_id]
        task.runs = [
            replace(run, landed=self.landed) if run.run_id in self.run_ids else run for run in task.runs
        ]
        task.revision += 1
        loop.checking.stale = loop.checking.outdated = True


class PlannerStarted(LoopEvent):
    run_id: str

    def change(self, loop: Loop) -> None:
        loop.adviser, loop.last_run = Adviser(role="planner", run_id=self.run_id), self.run_id


class PlannerEnded(LoopEvent):
    in_vain: str | None = None

    def change(self, loop: Loop) -> None:
        loop.adviser, loop.planning.in_vain, loop.checking.stale = None, self.in_vain, True


class AdviserChanged(LoopEvent):
    adviser: Adviser | None
    finished: bool = False
    """The run that ends here had no fault."""

    def change(self, loop: Loop) -> None:
        loop.adviser = self.adviser
        if self.adviser:
            loop.last_run = self.adviser.run_id
        if self.finished:
            loop.faults = 0


def _note_afterthought(loop: Loop, task: Task) -> None:
    if loop.outcome in ("goal_met", "needs_review") and task.status == "pending":
        loop.planning.afterthoughts.append(task.id)


def see_tree(loop: Loop, tree: str) -> None:
    verdict = loop.checking.verdict
    loop.checking.outdated |= verdict is not None and verdict.tree != tree
    loop.last_tree = tree
