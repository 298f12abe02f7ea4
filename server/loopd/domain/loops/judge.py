"""What a verify run and a finished attempt mean. The host decides; a worker only proposes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from loopd.domain.findings import Finding
from loopd.domain.loops import burndown
from loopd.domain.loops.events import AttemptJudged, LoopVerified, TaskMoved, TaskNoted
from loopd.domain.loops.loop import Attempt, Ending, Loop, ProblemCounts, Verdict
from loopd.domain.loops.plan import CLOSED, Task, TaskStatus
from loopd.domain.review import describe
from loopd.domain.state import Event
from loopd.domain.text import count, one_line

_NOTE_LENGTH = 600


@dataclass(frozen=True)
class Evidence:
    verdict: Verdict | None = None
    """None when only `task_verify` ran, or nothing did."""
    problems: ProblemCounts = field(default_factory=dict)
    crashed: bool = False
    alarming: bool = False
    """The output has words that go with a crash, but with some failing tests too."""
    masked: bool = False
    open_findings: Sequence[Finding] = ()
    new_findings: Sequence[Finding] = ()
    touched: Sequence[str] = ()
    """The files that the attempt changed, relative to the workdir."""
    reclaimed: Sequence[str] = ()
    """Those that were taken for verify's own until now, relative to the checkout."""
    task_verify_failure: str | None = None
    conflict: str | None = None
    """Why the attempt's work could not be merged."""
    set_aside: str | None = None
    """Why the attempt's work was taken out again."""


class _Ruling(NamedTuple):
    status: TaskStatus
    note: str | None = None
    charged: bool = False


def _is_broken(loop: Loop, evidence: Evidence, verdict: Verdict) -> bool:
    """The tool did not get to the end."""
    if verdict.passed:
        return False
    if verdict.timed_out or (evidence.crashed and not loop.always_looks_crashed):
        return True
    if evidence.problems:
        return (
            evidence.masked and not loop.masked and not evidence.problems.keys().isdisjoint(evidence.touched)
        )
    return evidence.alarming and loop.problems_exit_code not in (None, verdict.exit_code)


def trusted_problems(loop: Loop, evidence: Evidence) -> ProblemCounts | None:
    """None when a lower count would prove nothing."""
    verdict = evidence.verdict
    if verdict is None or evidence.open_findings or _is_broken(loop, evidence, verdict):
        return None
    if verdict.passed:
        return {}
    # With no problem left to read, this is either the next stage of `lint && test` or a quiet crash.
    unexplained = not evidence.problems and not loop.problems.keys() <= set(evidence.touched)
    if unexplained and (evidence.alarming or loop.problems_exit_code != verdict.exit_code):
        return None
    return evidence.problems


def _difference(loop: Loop, problems: ProblemCounts, evidence: Evidence) -> tuple[int, int, bool]:
    """Problems gone, problems added, and whether the added ones may just have been hidden before."""
    gone, added = burndown.compare(loop.problems, problems, evidence.touched)
    return gone, added, loop.masked or gone == burndown.total(loop.problems)


def regression(loop: Loop, task: Task, evidence: Evidence) -> str | None:
    """How a task made from problems made things worse, if it did."""
    verdict = evidence.verdict
    if task.origin != "problems" or verdict is None or evidence.open_findings or not evidence.touched:
        return None
    if _is_broken(loop, evidence, verdict):
        fate = "timed out" if verdict.timed_out else "crashed or hit a syntax error"
        return f"After this change, verify {fate}."
    gone, added, revealed = _difference(loop, {} if verdict.passed else evidence.problems, evidence)
    if added > gone and not revealed:
        before, after = burndown.total(loop.problems), burndown.total(evidence.problems)
        return f"This change made things worse: {count(before, 'problem')} became {after:,}."
    return None


def judge(loop: Loop, evidence: Evidence, attempt: Attempt | None = None) -> list[Event]:
    problems = trusted_problems(loop, evidence)
    events: list[Event] = []
    judged = None
    if attempt is not None:
        events += _judge_attempt(loop, attempt, evidence, problems)
        judged = attempt.task_id if loop.holds_claim(attempt) else None
    for task in map(loop.plan.tasks.__getitem__, loop.plan.made_by_host):
        if task.id != judged and (ruling := _follow_evidence(task, evidence, problems)):
            events += _carry_out(loop, task, ruling)
    if evidence.verdict is not None:
        number = None
        if problems or (problems is not None and evidence.verdict.passed and loop.curve):
            number = burndown.total(problems)
        if attempt is None and loop.curve[-1:] == [number]:
            number = None
        events.append(
            LoopVerified(
                loop_id=loop.id,
                verdict=evidence.verdict.model_copy(update={"tainted": bool(evidence.open_findings)}),
                changed_problems=None
                if problems is None
                else burndown.changed_files(loop.problems, problems),
                masked=evidence.masked,
                looks_crashed=evidence.crashed,
                count=number,
            )
        )
    return events


def _is_settled(task: Task, evidence: Evidence, problems: ProblemCounts | None) -> bool | None:
    """For a task that the host made: whether its cause is gone. None when that can't be told."""
    if task.origin == "guard":
        return not evidence.open_findings
    if problems is None or evidence.verdict is None:
        return None
    if task.origin == "problems":
        return not any(path in problems for path in task.files)
    return evidence.verdict.passed or None


def _follow_evidence(task: Task, evidence: Evidence, problems: ProblemCounts | None) -> _Ruling | None:
    settled = _is_settled(task, evidence, problems)
    if settled and task.status not in CLOSED:
        return _Ruling("completed")
    if settled is False and task.status == "completed" and task.origin == "problems":
        return _Ruling("pending", "Its problems came back.", charged=bool(task.runs))
    return None


def _judge_attempt(
    loop: Loop, attempt: Attempt, evidence: Evidence, problems: ProblemCounts | None
) -> list[Event]:
    task, ending = loop.task_of(attempt), attempt.ending
    assert ending is not None
    landed = not (evidence.conflict or evidence.set_aside) and (
        loop.holds_claim(attempt) or not attempt.worktree
    )
    seen = [ending.novelty] if ending.novelty else []
    progress: Literal["none", "novel", "counted"] = "none"
    if problems is not None and loop.problems:
        seen += [burndown.signature(loop.problems)]
        gone, added, revealed = _difference(loop, problems, evidence)
        if gone and (gone >= added or revealed) and burndown.signature(problems) not in loop.seen:
            # Trading one problem for another could go on for ever, so that still counts toward the limit.
            progress = "counted" if gone > added else "novel"
    ruling = _rule(loop, attempt, ending, evidence, problems, advanced=progress != "none")
    by_task_verify = task.origin == "problems" and evidence.verdict is None
    first_success = by_task_verify and ending.changed and not task.attempts
    if ruling.status == "completed" and (task.origin == "user" or first_success):
        progress = "counted"
    elif progress == "none" and landed and not evidence.new_findings:
        uncountable = (
            by_task_verify or task.origin == "guard" or (task.origin != "user" and not loop.problems)
        )
        undone = task.origin == "guard" and ruling.status == "completed"
        if uncountable and not undone and ending.novelty and ending.novelty not in loop.seen:
            progress = "novel"
    events = _carry_out(loop, task, ruling) if loop.holds_claim(attempt) else []
    judged = AttemptJudged(
        loop_id=loop.id,
        run_id=attempt.run_id,
        progress=progress,
        landed=landed,
        seen=seen,
        verified=evidence.verdict is not None,
        more_files=list(evidence.reclaimed) if attempt.worktree else [],
    )
    return [*events, judged]


def _rule(
    loop: Loop,
    attempt: Attempt,
    ending: Ending,
    evidence: Evidence,
    problems: ProblemCounts | None,
    *,
    advanced: bool,
) -> _Ruling:
    task = loop.task_of(attempt)
    said = f" It said: {ending.last_words}" if ending.last_words else ""

    def failed(note: str | None) -> _Ruling:
        return _Ruling("pending", note, charged=True)

    if evidence.conflict:
        return _Ruling("pending", evidence.conflict)
    if evidence.new_findings:
        return failed("It weakened the check: " + "; ".join(map(describe, evidence.new_findings[:5])))
    if worse := evidence.set_aside or regression(loop, task, evidence):
        return failed(worse)
    if task.origin in ("problems", "verify", "guard") and _is_settled(task, evidence, problems):
        return _Ruling("completed")
    if attempt.reported == "blocked":
        return _Ruling("blocked", None if attempt.noted else f"The worker is blocked.{said}")
    if task.origin == "guard":
        return failed(f"The findings are still there.{said}")
    if task.origin == "problems" and evidence.verdict is not None:
        left = count(burndown.total(problems or loop.problems, task.files), "problem")
        return _Ruling("pending") if advanced else failed(f"It left {left} in its files.{said}")
    if evidence.task_verify_failure:
        return failed(evidence.task_verify_failure)
    if attempt.reported in ("failed", "pending"):
        return failed(None if attempt.noted else f"The worker gave up.{said}")
    if attempt.reported == "completed" or task.origin == "problems":
        return _Ruling("completed")
    if ending.exit_code:
        return failed(f"The worker exited with {ending.exit_code}.{said}")
    if loop.site.base_tree and not (ending.changed or evidence.touched or task.cut_short):
        return failed(f"The worker changed nothing.{said}")
    return _Ruling("completed")


def _carry_out(loop: Loop, task: Task, ruling: _Ruling) -> list[Event]:
    attempts = task.attempts + ruling.charged
    status = "failed" if ruling.charged and attempts >= loop.spec.limits.max_attempts else ruling.status
    events: list[Event] = []
    if ruling.note:
        events.append(TaskNoted(loop_id=loop.id, task_id=task.id, note=one_line(ruling.note, _NOTE_LENGTH)))
    first = task.origin == "guard"
    return [
        *events,
        TaskMoved(loop_id=loop.id, task_id=task.id, status=status, attempts=attempts, first=first),
    ]
