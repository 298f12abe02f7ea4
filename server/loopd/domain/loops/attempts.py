"""Everything that can happen to an attempt, from its start to its judgement."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from loopd.domain.loops.events import LoopEvent, see_tree
from loopd.domain.loops.loop import Attempt, Ending, Loop
from loopd.domain.loops.plan import NO_USAGE, RunRecord

_KEPT_RUNS = 100
_KEPT_SEEN = 200

Progress = Literal["none", "novel", "counted", "unknown"]


class AttemptStarted(LoopEvent):
    attempt: Attempt

    def change(self, loop: Loop) -> None:
        in_place = self.attempt.worktree is None and self.attempt.rung != "rule"  # A rule only makes a tree.
        attempt = self.attempt.model_copy(update={"in_tree": in_place}, deep=True)
        loop.attempts[attempt.run_id] = attempt
        task = loop.task_of(attempt)
        loop.plan.move(task, "running")
        task.run_id = loop.last_run = attempt.run_id
        loop.effort.iterations += not attempt.by_host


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
        in_place = attempt.in_tree
        if in_place and self.ending.after:
            see_tree(loop, self.ending.after)
        if self.ending.finished:
            if not attempt.by_host:
                loop.faults = 0
                loop.just_waited = False
                loop.effort.paid_runs += 1
                loop.effort.paid += self.ending.usage
            return
        task = loop.task_of(attempt)
        if loop.holds_claim(attempt):
            loop.plan.move(task, "pending", first=True)
            task.run_id = None
            task.cut_short |= in_place and self.ending.changed
        loop.effort.counted += self.counts
        loop.checking.stale |= in_place
        _close(loop, attempt, landed=in_place)


class AttemptsMoved(LoopEvent):
    """The changes of finished attempts were put into the loop's tree, or taken out again."""

    run_ids: list[str]
    in_tree: bool
    tree: str
    half: int = 0

    def change(self, loop: Loop) -> None:
        see_tree(loop, self.tree)
        for attempt in filter(None, map(loop.attempts.get, self.run_ids)):
            attempt.in_tree, attempt.half = self.in_tree, self.half


class AttemptJudged(LoopEvent):
    run_id: str
    progress: Progress
    """`counted` when it removed a problem or completed a task of the user's; `unknown` counts neither way."""
    fixed: int = 0
    landed: bool = True
    seen: list[str] = Field(default_factory=list)
    verified: bool = True
    more_files: list[str] = Field(default_factory=list)
    """Only the first release added files to a run's work afterwards."""

    def change(self, loop: Loop) -> None:
        attempt = loop.attempts.get(self.run_id)
        if attempt is None:
            return
        _close(loop, attempt, landed=self.landed, more_files=self.more_files, fixed=self.fixed)
        effort, checking = loop.effort, loop.checking
        if not attempt.by_host:
            effort.counted += 1
            effort.fruitless += self.progress != "counted"
        if self.progress != "unknown":
            effort.no_progress = effort.no_progress + 1 if self.progress == "none" else 0
        effort.seen = [*effort.seen, *self.seen][-_KEPT_SEEN:]
        checking.unverified += not self.verified
        checking.passes = checking.moved = 0
        loop.planning.in_vain = None


def _close(
    loop: Loop, attempt: Attempt, *, landed: bool, more_files: Sequence[str] = (), fixed: int = 0
) -> None:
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
        rung=attempt.rung,
        agent=str(attempt.identity or ""),
        fixed=fixed,
        summary=ending.summary,
    )
    task.runs = [*task.runs, record][-_KEPT_RUNS:]
    task.revision += 1
    del loop.attempts[attempt.run_id]
