"""From an assessment to events. The host decides; a worker only proposes."""

from loopd.domain.evidence import CheckResult, Evidence
from loopd.domain.loops import burndown
from loopd.domain.loops.assessment import Assessment, Contribution
from loopd.domain.loops.attempts import AttemptJudged, Progress
from loopd.domain.loops.events import LoopVerified, TaskMoved, TaskNoted
from loopd.domain.loops.kinds import Ruling, failed, kind_of, last_words
from loopd.domain.loops.loop import Loop, Verdict
from loopd.domain.loops.plan import Task
from loopd.domain.review import describe
from loopd.domain.state import Event
from loopd.domain.text import count, one_line

_NOTE_LENGTH = 600
_MOST_NAMED_FILES = 20


def to_judge_apart(seen: Assessment) -> list[Contribution]:
    """The part of a bad batch that must wait. What shows in one task's files may be another's doing."""
    landed = seen.landed
    if len(landed) < 2:
        return []
    at_risk = any(_can_be_set_aside(seen.loop, work) for work in landed)
    if seen.new_findings() or (at_risk and seen.hides_a_culprit()):
        return landed[len(landed) // 2 :]
    suspects = [work for work in landed if reason_to_set_aside(seen, work)]
    if len(suspects) < len(landed):
        return suspects
    files = [path for work in landed for path in seen.files_of(work)]
    return landed[len(landed) // 2 :] if len(set(files)) < len(files) else []


def reason_to_set_aside(seen: Assessment, work: Contribution) -> str | None:
    """What a worker does in the user's own checkout stays there, however bad."""
    loop, attempt = seen.loop, work.attempt
    if attempt.by_host and (findings := seen.new_findings(work)):
        return f"It weakened the check: {describe(findings[0])}"
    if attempt.rung == "rule" and not seen.regression(work):
        gone, added, _ = seen.effect(work)  # A rule doesn't get the excuse that it only revealed them.
        if gone <= added:
            return f"It removed {count(gone, 'problem')} and added {added:,}, which is no gain."
        if seen.shown is None:
            return "After it, the verify command failed in a way that shows no problems."
    is_elsewhere = attempt.worktree or loop.site.isolated or attempt.by_host
    return seen.regression(work) if is_elsewhere and _can_be_set_aside(loop, work) else None


def rule_on(seen: Assessment) -> list[Event]:
    loop = seen.loop
    rulings = [_rule_on_attempt(seen, work) for work in seen.contributions]
    # Progress goes last, so that one batch can't look like a run of idle iterations.
    rulings.sort(key=lambda ruling: ruling[1].progress != "none")
    events = [event for moves, judged in rulings for event in (*moves, judged)]
    judged = {work.attempt.task_id for work in seen.contributions if loop.holds_claim(work.attempt)}
    for task in map(loop.plan.tasks.__getitem__, loop.plan.made_by_host):
        if task.id not in judged and (ruling := kind_of(task).follow(task, seen)):
            events += _carry_out(loop, task, ruling)
    return events + verified(seen)


def verified(seen: Assessment, *, elsewhere: bool = False) -> list[Event]:
    loop, verify, evidence = seen.loop, seen.verify, seen.evidence
    if verify is None:
        return []
    number = None
    if seen.shown or (verify.passed and loop.burndown.curve):
        number = burndown.total(seen.shown or {}) + seen.unlisted
    if not seen.contributions and loop.burndown.curve[-1:] == [number]:
        number = None
    holdout, earlier = evidence.result_of("holdout"), loop.checking.verdict
    is_same_tree = earlier is not None and earlier.fingerprint == evidence.sight.fingerprint
    known_holdout = earlier.holdout_passed if earlier and is_same_tree and earlier.holdout_passed else None
    verdict = _verdict(verify, evidence).model_copy(
        update={
            "tainted": bool(seen.open_findings),
            "holdout_passed": holdout.passed if holdout else known_holdout,
        }
    )
    changed = None if seen.problems is None else burndown.changed_files(loop.burndown.problems, seen.problems)
    return [
        LoopVerified(
            loop_id=loop.id,
            verdict=verdict,
            changed_problems=changed,
            masked=verify.reading.masked,
            looks_crashed=seen.crashed,
            broken=seen.is_broken,
            count=number,
            unlisted=seen.unlisted,
            elsewhere=elsewhere,
        )
    ]


def first_verdict(loop_id: str, evidence: Evidence) -> Event:
    """At arming there is nothing to compare with, so the output is taken as it is."""
    [verify] = evidence.results
    problems, unlisted = ({}, 0) if verify.passed else (verify.problems, verify.reading.unlisted)
    return LoopVerified(
        loop_id=loop_id,
        verdict=_verdict(verify, evidence),
        changed_problems=problems,
        masked=verify.reading.masked,
        looks_crashed=verify.reading.crashed,
        count=burndown.total(problems) + unlisted or None,
        unlisted=unlisted,
    )


def _verdict(verify: CheckResult, evidence: Evidence) -> Verdict:
    return Verdict(
        exit_code=verify.exit_code,
        timed_out=verify.timed_out,
        fresh=verify.fresh,
        tree=evidence.sight.tree,
        log=verify.log,
        fingerprint=evidence.sight.fingerprint,
        unsettled=None if evidence.held_still else list(evidence.changed[:_MOST_NAMED_FILES]),
    )


def _can_be_set_aside(loop: Loop, work: Contribution) -> bool:
    attempt = work.attempt
    return loop.holds_claim(attempt) and (attempt.by_host or kind_of(loop.task_of(attempt)).may_regress)


def _rule_on_attempt(seen: Assessment, work: Contribution) -> tuple[list[Event], AttemptJudged]:
    loop, attempt, novelty = seen.loop, work.attempt, work.ending.novelty
    task, before = loop.task_of(attempt), loop.burndown
    kind, landed = kind_of(task), attempt.in_tree
    trees = [novelty] if novelty else []
    progress: Progress = "none"
    fixed = 0
    if seen.problems is not None and before.problems:
        trees.append(seen.signatures[0])
        gone, added, revealed = seen.effect(work)
        is_new = seen.signatures[1] not in loop.effort.seen
        if gone and (gone >= added or revealed) and is_new:
            # Trading one problem for another could go on for ever, so that still counts toward the limit.
            progress, fixed = "counted" if gone > added else "novel", gone
    ruling = _ruling(seen, work, advanced=progress != "none")
    climbs = ruling.charged and task.escalations < len(loop.spec.escalate)
    if ruling.status == "completed" and kind.completion_counts(task, work, seen):
        progress = "counted"
    elif progress == "none" and not seen.new_findings(work):
        if landed and novelty and novelty not in loop.effort.seen and kind.novelty_counts(loop, seen, ruling):
            progress = "novel"
        elif attempt.by_host or climbs or (seen.open_findings and not ruling.charged and work.touched):
            progress = "unknown"
    judged = AttemptJudged(
        loop_id=loop.id,
        run_id=attempt.run_id,
        progress=progress,
        landed=landed,
        seen=trees,
        verified=seen.verify is not None,
        fixed=fixed,
    )
    if not loop.holds_claim(attempt):
        return [], judged
    return _carry_out(loop, task, ruling, work, climbs=climbs), judged


def _ruling(seen: Assessment, work: Contribution, *, advanced: bool) -> Ruling:
    attempt, task = work.attempt, seen.loop.task_of(work.attempt)
    kind = kind_of(task)
    is_settled = kind.is_settled(task, seen) and not (task.check and work.failed_check)
    if attempt.by_host:
        return Ruling("completed") if is_settled else kind.rule_for_host(task, work, advanced=advanced)
    if work.conflict:
        return Ruling("pending", work.conflict)
    if findings := seen.new_findings(work):
        return failed("It weakened the check: " + " ".join(map(describe, findings[:5])))
    if worse := work.set_aside or (kind.may_regress and seen.regression(work)):
        return failed(worse)
    if is_settled:
        return Ruling("completed")
    if attempt.reported == "blocked":
        return Ruling("blocked", None if attempt.noted else f"The worker is blocked.{last_words(work)}")
    if task.check and work.failed_check:
        return failed(work.failed_check)
    if work.ending.shortfall and attempt.reported is None and not advanced:
        return failed(f"The worker stopped short: {work.ending.shortfall}")
    return kind.rule(task, work, seen, advanced=advanced)


def _carry_out(
    loop: Loop, task: Task, ruling: Ruling, work: Contribution | None = None, *, climbs: bool = False
) -> list[Event]:
    most, attempts = loop.spec.limits.max_attempts, task.attempts + ruling.charged
    if work and climbs:  # every stronger agent gets its turn, and a rung that changed nothing is free
        attempts = min(task.attempts + work.ending.changed, most - 1)
    clashed = bool(work and work.conflict)
    moved = TaskMoved(
        loop_id=loop.id,
        task_id=task.id,
        status="failed" if ruling.charged and attempts >= most else ruling.status,
        attempts=attempts,
        first=climbs or task.origin in ("guard", "rule"),
        clashed=clashed,
        escalations=task.escalations + climbs,
    )
    if not ruling.note:
        return [moved]
    return [TaskNoted(loop_id=loop.id, task_id=task.id, note=one_line(ruling.note, _NOTE_LENGTH)), moved]
