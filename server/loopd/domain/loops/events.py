"""Everything that can happen to a loop."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from pydantic import Field

from loopd.domain.loops.burndown import total
from loopd.domain.loops.loop import (
    Attempt,
    Ending,
    Loop,
    Loops,
    Outcome,
    ProblemCounts,
    Site,
    Spec,
    Verdict,
    Wait,
)
from loopd.domain.loops.plan import NO_USAGE, RunRecord, Task, TaskStatus
from loopd.domain.review import Reviews
from loopd.domain.state import Event, State

_KEPT_NOTES = 20
_KEPT_RUNS = 100
_KEPT_SEEN = 200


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
            hint=self.hint,
            recent_notes=self.failed_approaches[-_KEPT_NOTES:],
            guarded=self.guarded,
            seen=[self.fingerprint] if self.fingerprint else [],
        )


class LoopRemoved(Event):
    loop_id: str

    def apply(self, state: State) -> None:
        state.of(Loops).by_id.pop(self.loop_id, None)
        state.of(Reviews).forget(self.loop_id)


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
        loop.wait = loop.planner_run = None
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
        loop.site, loop.stale, loop.reason, loop.cleared = self.site, True, "", False
        loop.outcome = loop.stopped_at = loop.planned_in_vain = None
        loop.no_progress = loop.fruitless = loop.faults = loop.rate_limits = loop.passes = 0


class LoopRespecified(LoopEvent):
    spec: Spec

    def change(self, loop: Loop) -> None:
        if self.spec.verify_command != loop.spec.verify_command:
            loop.stale, loop.flaky, loop.problems_exit_code = True, False, None
        loop.spec = self.spec


class LoopWaited(LoopEvent):
    wait: Wait | None
    """None ends the wait."""

    def change(self, loop: Loop) -> None:
        loop.wait, loop.stale = self.wait, True
        loop.rate_limits += self.wait is not None and self.wait.cause == "rate_limit"


class LoopFaulted(LoopEvent):
    def change(self, loop: Loop) -> None:
        loop.faults += 1


class LoopWorked(LoopEvent):
    seconds: float

    def change(self, loop: Loop) -> None:
        loop.seconds += self.seconds


class LoopWarned(LoopEvent):
    text: str
    flaky: bool = False
    written_by_verify: list[str] = Field(default_factory=list)

    def change(self, loop: Loop) -> None:
        if self.text not in loop.warnings:
            loop.warnings = [*loop.warnings, self.text][-_KEPT_NOTES:]
        loop.flaky |= self.flaky
        loop.written_by_verify = sorted({*loop.written_by_verify, *self.written_by_verify})


class LoopFilesReclaimed(LoopEvent):
    """They were taken for verify's own, and turned out to be the work's."""

    paths: list[str]

    def change(self, loop: Loop) -> None:
        loop.written_by_verify = [path for path in loop.written_by_verify if path not in self.paths]


class LoopTreeSeen(LoopEvent):
    """Every change up to this tree is accounted for, as a worker's or as the user's."""

    tree: str

    def change(self, loop: Loop) -> None:
        loop.last_tree = self.tree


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
    count: int | None = None
    """A point for the curve."""

    def change(self, loop: Loop) -> None:
        loop.passes = loop.passes + 1 if self.verdict.passed else 0
        loop.verdict, loop.last_tree = self.verdict, self.verdict.tree
        if loop.unverified and self.count is not None and self.count < total(loop.problems):
            loop.no_progress = 0  # the tasks since the last full run did get somewhere
        loop.stale, loop.unverified = False, 0
        if self.changed_problems is not None:
            loop.problems = {
                path: found for path, found in (loop.problems | self.changed_problems).items() if found
            }
            loop.masked = self.masked
            loop.always_looks_crashed = self.looks_crashed and bool(
                loop.problems or loop.always_looks_crashed
            )
            loop.problems_exit_code = self.verdict.exit_code if loop.problems else None
        if self.count is not None:
            loop.curve.append(self.count)


class TasksAdded(LoopEvent):
    tasks: list[Task]
    from_hint: bool = False

    def change(self, loop: Loop) -> None:
        for task in self.tasks:
            loop.plan.add(task := replace(task))
            if task.origin == "guard":
                loop.plan.move(task, "pending", first=True)
        if self.from_hint:
            loop.hint = None


class TaskEdited(LoopEvent):
    task_id: str
    fields: dict[Literal["title", "description", "needs", "worktree", "files"], Any]

    def change(self, loop: Loop) -> None:
        task = loop.plan.tasks[self.task_id]
        for name, value in self.fields.items():
            setattr(task, name, value)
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

    def change(self, loop: Loop) -> None:
        task = loop.plan.tasks[self.task_id]
        loop.plan.move(task, self.status, first=self.first and self.status == "pending")
        task.run_id, task.cut_short = None, False
        if self.attempts is not None:
            task.attempts = self.attempts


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
        loop.stale = True


class PlannerStarted(LoopEvent):
    run_id: str

    def change(self, loop: Loop) -> None:
        loop.planner_run = loop.last_run = self.run_id


class PlannerEnded(LoopEvent):
    in_vain: str | None = None

    def change(self, loop: Loop) -> None:
        loop.planner_run, loop.planned_in_vain, loop.stale = None, self.in_vain, True


class AttemptStarted(LoopEvent):
    attempt: Attempt

    def change(self, loop: Loop) -> None:
        loop.attempts[self.attempt.run_id] = self.attempt.model_copy()
        task = loop.task_of(self.attempt)
        loop.plan.move(task, "running")
        task.run_id = loop.last_run = self.attempt.run_id
        loop.iterations += 1


class AttemptRebased(LoopEvent):
    """Its worktree was made ready, and differs from the loop's tree."""

    run_id: str
    before: str
    before_fingerprint: str

    def change(self, loop: Loop) -> None:
        if attempt := loop.attempts.get(self.run_id):
            attempt.before, attempt.before_fingerprint = self.before, self.before_fingerprint


class AttemptReported(LoopEvent):
    run_id: str
    status: Literal["completed", "blocked", "failed", "pending"]

    def change(self, loop: Loop) -> None:
        if attempt := loop.attempts.get(self.run_id):
            attempt.reported = self.status


class AttemptSharedFile(LoopEvent):
    """The user saved it in the tree where this run is at work."""

    run_id: str
    path: str

    def change(self, loop: Loop) -> None:
        if attempt := loop.attempts.get(self.run_id):
            attempt.saved_by_user.append(self.path)


class AttemptEnded(LoopEvent):
    run_id: str
    ending: Ending
    counts: bool = False
    """An unfinished run that still counts toward a hard cap."""

    def change(self, loop: Loop) -> None:
        attempt = loop.attempts.get(self.run_id)
        if attempt is None:
            return
        attempt.ending = self.ending
        in_place = attempt.worktree is None
        if in_place:
            loop.last_tree = self.ending.after or loop.last_tree
        if self.ending.finished:
            loop.faults = loop.rate_limits = 0
            return
        task = loop.task_of(attempt)
        if loop.holds_claim(attempt):
            loop.plan.move(task, "pending", first=True)
            task.run_id = None
            task.cut_short |= in_place and self.ending.changed
        loop.counted += self.counts
        loop.stale |= in_place
        _close(loop, attempt, landed=in_place)


class AttemptJudged(LoopEvent):
    run_id: str
    progress: Literal["none", "novel", "counted"]
    """`counted` when it removed a problem, or completed one of the user's tasks."""
    landed: bool = True
    seen: list[str] = Field(default_factory=list)
    verified: bool = True
    more_files: list[str] = Field(default_factory=list)
    """On its checkpoint too, and only now known to be its work."""

    def change(self, loop: Loop) -> None:
        attempt = loop.attempts.get(self.run_id)
        if attempt is None:
            return
        _close(loop, attempt, landed=self.landed, more_files=self.more_files)
        loop.counted += 1
        loop.fruitless += self.progress != "counted"
        loop.no_progress = loop.no_progress + 1 if self.progress == "none" else 0
        loop.seen = [*loop.seen, *self.seen][-_KEPT_SEEN:]
        loop.unverified += not self.verified
        loop.passes, loop.planned_in_vain = 0, None


def _close(loop: Loop, attempt: Attempt, *, landed: bool, more_files: Sequence[str] = ()) -> None:
    ending, task = attempt.ending, loop.task_of(attempt)
    assert ending is not None
    record = RunRecord(
        run_id=attempt.run_id,
        started_at=attempt.started_at,
        seconds=ending.seconds,
        usage=NO_USAGE if ending.usage == NO_USAGE else ending.usage,
        before=attempt.before,
        after=ending.after,
        files=list(dict.fromkeys([*ending.files, *more_files])),
        landed=landed,
        saved_by_user=tuple(attempt.saved_by_user),
    )
    task.runs = [*task.runs, record][-_KEPT_RUNS:]
    task.revision += 1
    del loop.attempts[attempt.run_id]
