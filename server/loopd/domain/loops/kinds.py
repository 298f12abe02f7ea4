"""The kinds of task. Each knows when it is done and what counts as progress on it."""

from typing import NamedTuple

from loopd.domain.loops import burndown
from loopd.domain.loops.assessment import Assessment, Contribution
from loopd.domain.loops.loop import Loop
from loopd.domain.loops.plan import CLOSED, Origin, Task, TaskStatus
from loopd.domain.text import count, listed


class Ruling(NamedTuple):
    status: TaskStatus
    note: str | None = None
    charged: bool = False


def failed(note: str | None) -> Ruling:
    return Ruling("pending", note, charged=True)


def last_words(work: Contribution) -> str:
    strays, said = listed(work.ending.strays), work.ending.last_words
    return (strays and f" Outside its worktree, {strays} changed.") + (said and f" It said: {said}")


class Kind:
    """A task in words, written by an agent. Its worker's report counts, once its own checks pass."""

    is_users = False
    """Its words can permit a change to the check, and completing it is progress."""
    may_regress = False
    """Work on it that leaves more problems is set aside."""
    takes_task_verify = True
    outlasts_a_pass = False
    """It is worked on although the verify command passes."""

    def is_settled(self, task: Task, seen: Assessment) -> bool | None:
        """Whether the evidence shows that its cause is gone. None when it can't tell."""
        return None

    def follow(self, task: Task, seen: Assessment) -> Ruling | None:
        """What evidence means for the task when no attempt at it is being judged."""
        return Ruling("completed") if task.status not in CLOSED and self.is_settled(task, seen) else None

    def rule(self, task: Task, work: Contribution, seen: Assessment, *, advanced: bool) -> Ruling:
        """For an attempt that did no harm, and didn't settle the task."""
        if objection := self._objection(work):
            return objection
        if work.attempt.reported == "completed":
            return Ruling("completed")
        if work.ending.exit_code:
            return failed(f"The worker exited with {work.ending.exit_code}.{last_words(work)}")
        if seen.loop.site.base_tree and not (work.ending.changed or task.cut_short or self._is_proven(task)):
            return failed(f"The worker changed nothing.{last_words(work)}")
        return Ruling("completed")

    def rule_for_host(self, task: Task, work: Contribution, *, advanced: bool) -> Ruling:
        """For an attempt by the fixer or a rule that didn't settle the task. It costs nothing."""
        if self._is_proven(task) and not (work.failed_check or work.set_aside or work.conflict):
            return Ruling("completed")
        return Ruling("pending", work.set_aside and f"The fixer was tried first. {work.set_aside}")

    def completion_counts(self, task: Task, work: Contribution, seen: Assessment) -> bool:
        return self.is_users

    def novelty_counts(self, loop: Loop, seen: Assessment, ruling: Ruling) -> bool:
        """Whether a tree that was not seen before is progress, for want of problems to count."""
        return not self.is_users and not loop.burndown.problems

    def _objection(self, work: Contribution) -> Ruling | None:
        if work.failed_check:
            return failed(work.failed_check)
        if work.attempt.reported in ("failed", "pending"):
            return failed(None if work.attempt.noted else f"The worker gave up.{last_words(work)}")
        return None

    def _is_proven(self, task: Task) -> bool:
        return task.check is not None


class UsersTask(Kind):
    is_users = True


class Remarks(Kind):
    outlasts_a_pass = True

    def novelty_counts(self, loop: Loop, seen: Assessment, ruling: Ruling) -> bool:
        return True


class Problems(Kind):
    """It is done when the verify command names none of its files."""

    may_regress = True

    def is_settled(self, task: Task, seen: Assessment) -> bool | None:
        return None if seen.problems is None else not any(path in seen.problems for path in task.files)

    def follow(self, task: Task, seen: Assessment) -> Ruling | None:
        if task.status == "completed" and self.is_settled(task, seen) is False:
            if seen.is_capped:
                return Ruling("pending")
            return Ruling("pending", "Its problems came back.", charged=bool(task.runs))
        return super().follow(task, seen)

    def rule(self, task: Task, work: Contribution, seen: Assessment, *, advanced: bool) -> Ruling:
        if seen.verify is None:
            return self._objection(work) or Ruling("completed")
        if advanced or seen.open_findings:
            return Ruling("pending")
        left = count(burndown.total(seen.problems or seen.loop.burndown.problems, task.files), "problem")
        return failed(f"It left {left} in its files.{last_words(work)}")

    def completion_counts(self, task: Task, work: Contribution, seen: Assessment) -> bool:
        return seen.verify is None and work.ending.changed and not task.attempts

    def novelty_counts(self, loop: Loop, seen: Assessment, ruling: Ruling) -> bool:
        return seen.verify is None or not loop.burndown.problems


class MakeVerifyPass(Kind):
    """One task, which stays open until the verify command passes."""

    takes_task_verify = False

    def is_settled(self, task: Task, seen: Assessment) -> bool | None:
        return bool(seen.verify and seen.verify.passed and not seen.open_findings) or None

    def rule(self, task: Task, work: Contribution, seen: Assessment, *, advanced: bool) -> Ruling:
        ruling = super().rule(task, work, seen, advanced=advanced)
        return Ruling("pending") if ruling.status == "completed" else ruling

    def novelty_counts(self, loop: Loop, seen: Assessment, ruling: Ruling) -> bool:
        # A file that only grows gives a new tree every time.
        return loop.effort.fruitless < loop.spec.limits.max_no_progress and not loop.burndown.problems


class Undo(Kind):
    takes_task_verify = False

    def is_settled(self, task: Task, seen: Assessment) -> bool | None:
        return not seen.open_findings

    def follow(self, task: Task, seen: Assessment) -> Ruling | None:
        """Its findings went some other way, so it has undone nothing."""
        is_moot = task.status not in CLOSED and not seen.open_findings
        return Ruling("completed" if task.cut_short else "dropped") if is_moot else None

    def rule(self, task: Task, work: Contribution, seen: Assessment, *, advanced: bool) -> Ruling:
        return failed(f"The findings are still there.{last_words(work)}")

    def novelty_counts(self, loop: Loop, seen: Assessment, ruling: Ruling) -> bool:
        return ruling.status != "completed"


class MakeHoldoutPass(Kind):
    takes_task_verify = False
    outlasts_a_pass = True

    def is_settled(self, task: Task, seen: Assessment) -> bool | None:
        holdout = seen.evidence.result_of("holdout")
        return holdout.passed and not seen.open_findings if holdout else None

    def rule(self, task: Task, work: Contribution, seen: Assessment, *, advanced: bool) -> Ruling:
        what = "held-out check still" if seen.evidence.result_of("holdout") else "verify command now"
        return failed(f"The {what} fails.{last_words(work)}")


class LearnedRule(Kind):
    """The host applies it for as long as it removes problems, since a tool may show only some at a time."""

    may_regress = True
    takes_task_verify = False

    def follow(self, task: Task, seen: Assessment) -> Ruling | None:
        if task.status != "pending" or seen.problems != {}:
            return None
        return Ruling("completed" if task.changed_files() else "dropped")

    def is_settled(self, task: Task, seen: Assessment) -> bool | None:
        return seen.problems == {} and any(work.attempt.task_id == task.id for work in seen.landed)

    def rule_for_host(self, task: Task, work: Contribution, *, advanced: bool) -> Ruling:
        trouble = work.set_aside or work.conflict or work.ending.shortfall
        if work.touched and not trouble:
            return Ruling("pending" if advanced else "completed")
        if task.changed_files():
            return Ruling("completed", trouble)
        return Ruling("dropped", trouble or "It matches none of the places that are left.")


_KINDS: dict[Origin, Kind] = {
    "user": UsersTask(),
    "agent": Kind(),
    "problems": Problems(),
    "verify": MakeVerifyPass(),
    "guard": Undo(),
    "holdout": MakeHoldoutPass(),
    "reviewer": Remarks(),
    "rule": LearnedRule(),
    "try": Kind(),  # In a metric loop, every task is a try, and `metrics/rulings.py` judges it.
}


def kind_of(task: Task) -> Kind:
    return _KINDS[task.origin]
