"""Examining a loop's tree, and committing what that means for the attempts that went into it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from loopd.agents.exec import with_files
from loopd.domain.errors import Refusal
from loopd.domain.evidence import Check, Evidence, Sight
from loopd.domain.findings import Finding
from loopd.domain.levels import Circumstances
from loopd.domain.loops.assessment import Assessment, Contribution
from loopd.domain.loops.events import TaskMoved
from loopd.domain.loops.kinds import kind_of
from loopd.domain.loops.loop import Attempt, Loop
from loopd.domain.loops.plan import Task
from loopd.domain.loops.rulings import reason_to_set_aside, rule_on, to_judge_apart
from loopd.domain.review import Reviews
from loopd.domain.state import Event, State
from loopd.domain.text import one_line
from loopd.engine.checking.examine import require_runnable
from loopd.engine.loops.context import LoopContext, what_was_learnt
from loopd.engine.loops.landing import Landing, where_it_is_kept
from loopd.engine.loops.studying import study
from loopd.engine.shipping.commits import commit_tasks
from loopd.engine.workdirs.workdir import Workdir
from loopd.verify.guard import names_file
from loopd.verify.guard.layout import is_test_file
from loopd.workspace.checkout import Head


async def verify(context: LoopContext, *, fresh: bool = False, with_holdout: bool = False) -> None:
    """When no attempt waits to be judged."""
    loop = context.loop
    async with context.tree_lock:
        workdir = await context.workdir()
        await _require_same_branch(loop, workdir)
        # What changed since the last verdict may be the work of a run that was interrupted.
        interrupted = [loop.plan.tasks[key] for key in loop.plan.first]
        guard = context.guard(workdir, Circumstances(task_names=lambda path: is_named_by(interrupted, path)))
        checks = context.checks(with_holdout=with_holdout)
        evidence = await context.examiner.examine(workdir, checks, guard, fresh=fresh)
        await _conclude(context, workdir, _assessed(context, evidence, []))


async def judge(context: LoopContext, landing: Landing, attempts: Sequence[Attempt]) -> None:
    """Merges them, and takes work out again until what is left does no harm."""
    loop = context.loop
    async with context.tree_lock:
        workdir = await context.workdir()
        await _require_same_branch(loop, workdir)
        batch, sight = await landing.bring_in(workdir, attempts)
        while True:
            seen = await _gather(context, workdir, batch, sight)
            batch = list(seen.contributions)
            if seen.is_broken and not seen.landed:  # It is broken without them too, so they get another turn.
                seen = replace(seen, contributions=[work for work in batch if not work.set_aside])
            if later := to_judge_apart(seen):
                half = 1 + max(attempt.half for attempt in loop.attempts.values())
                if sight := await landing.take_out(workdir, later, half):
                    batch = [work for work in batch if work not in later]
                    continue
            reasons = {work: why for work in seen.landed if (why := reason_to_set_aside(seen, work))}
            if not reasons or not (sight := await landing.take_out(workdir, list(reasons))):
                break
            batch = [
                replace(
                    work,
                    set_aside=f"{reasons[work]} It was set aside. {where_it_is_kept(loop, work.attempt)}",
                )
                if work in reasons
                else work
                for work in batch
            ]
        await _conclude(context, workdir, seen)


def is_named_by(tasks: Iterable[Task], path: str) -> bool:
    """Only the user's own words can permit a change to the check."""
    users = (task for task in tasks if kind_of(task).is_users)
    return any(names_file("\n".join((task.title, task.description, *task.files)), path) for task in users)


def asked_for(task: Task, touched: Iterable[str], findings: Iterable[Finding]) -> list[str]:
    """The tests, and other files of the check, that a task of the user's names and has changed."""
    excused = {finding.path for finding in findings if finding.status != "open"}
    guarded = (path for path in {*task.changed_files(), *touched} if path in excused or is_test_file(path))
    return [path for path in guarded if is_named_by([task], path)]


def require_no_operation(head: Head) -> None:
    if head.operation:
        raise Refusal("invalid_workdir", f"A git {head.operation} is under way. Finish or abort it first.")


async def _require_same_branch(loop: Loop, workdir: Workdir) -> None:
    if workdir.checkout is None:
        return
    head = await workdir.checkout.head()
    require_no_operation(head)
    if head.branch != loop.site.branch:
        was, now = (name or "a detached HEAD" for name in (loop.site.branch, head.branch))
        raise Refusal(
            "invalid_workdir", f"The branch changed from {was} to {now}. Resume on the one you mean."
        )


async def _gather(
    context: LoopContext, workdir: Workdir, batch: list[Contribution], sight: Sight | None
) -> Assessment:
    loop, checked = context.loop, []
    for work in batch:
        commands = _own_commands(loop, work) if work.attempt.in_tree else []
        checked.append(replace(work, failed_check=await _failure_of(context, workdir, work, commands)))
        sight = None if commands else sight
    tasks = [loop.task_of(work.attempt) for work in batch]

    def task_names(path: str) -> bool:
        authors = (
            task
            for task, work in zip(tasks, batch, strict=True)
            if not batch[1:] or path in work.ending.files
        )
        return is_named_by(authors, path)

    is_undoing = any(task.origin == "guard" for task in tasks)
    asked_to_undo = {finding.id for finding in context.engine.state.of(Reviews).open(loop.id) if is_undoing}
    guard = context.guard(workdir, Circumstances(task_names=task_names, asked_to_undo=asked_to_undo))
    is_quick = all(_takes_task_verify(loop, work) for work in batch)
    checks = [] if is_quick else context.checks(with_holdout=any(task.origin == "holdout" for task in tasks))
    return _assessed(context, await context.examiner.examine(workdir, checks, guard, sight), checked)


def _takes_task_verify(loop: Loop, work: Contribution) -> bool:
    kind = kind_of(loop.task_of(work.attempt))
    return bool(loop.spec.task_verify and kind.takes_task_verify and not work.attempt.by_host)


def _own_commands(loop: Loop, work: Contribution) -> list[str]:
    task_verify = loop.spec.task_verify if _takes_task_verify(loop, work) else None
    return list(filter(None, (task_verify, loop.task_of(work.attempt).check)))


async def _failure_of(
    context: LoopContext, workdir: Workdir, work: Contribution, commands: list[str]
) -> str | None:
    spec, task = context.loop.spec, context.loop.task_of(work.attempt)
    for command in commands:
        files = [path for path in task.files or work.touched if (workdir.folder / path).exists()]
        check = Check("check", with_files(command, files), spec.limits.verify_timeout)
        result = await context.examiner.run(workdir, check)
        name = "The task's check" if command == task.check else "The task's verify command"
        workdir.sandboxes.require_unhindered(workdir.subject, name, result.denial)
        if command != task.check:  # A task's check may be a script that the task itself must write.
            require_runnable(workdir, result, name)
        if not result.passed:
            return f"{name} exited with {result.exit_code}: {one_line(result.output[-400:], 400)}"
    return None


def _assessed(context: LoopContext, evidence: Evidence, batch: Sequence[Contribution]) -> Assessment:
    if verify := evidence.result_of("verify"):
        sandboxes = context.workshop.workdirs.sandboxes
        sandboxes.require_unhindered(context.loop.id, "The verify command", verify.denial)
    open_before = {finding.id for finding in context.engine.state.of(Reviews).open(context.loop.id)}
    return Assessment(context.loop, evidence, batch, open_before)


async def _conclude(context: LoopContext, workdir: Workdir, seen: Assessment) -> None:
    loop, evidence, guard = context.loop, seen.evidence, context.guard(workdir)
    if holdout := evidence.result_of("holdout"):
        require_runnable(workdir, holdout, "The held-out check")
    moves = [each for each in rule_on(seen) if isinstance(each, TaskMoved)] if seen.contributions else []
    completed = {move.task_id for move in moves if move.status == "completed"}
    done = [work for work in seen.contributions if work.attempt.task_id in completed]
    asked = [
        path
        for work in done
        for path in asked_for(loop.task_of(work.attempt), work.ending.files, evidence.findings)
    ]
    guarded = await guard.record(evidence, asked) if guard else []
    fixes = await study(context, workdir, seen)
    sight = await _record_on_branch(context, workdir, done) if done and loop.site.isolated else evidence.sight

    def decide(state: State) -> list[Event]:
        context.judged = sight  # before the commit, on which the driver may start the next attempt
        learnt = what_was_learnt(state, loop.id, context.examiner, known_flaky=loop.checking.flaky)
        return [*learnt, *guarded, *rule_on(seen), *fixes]

    await context.engine.journal.transact(decide)


async def _record_on_branch(context: LoopContext, workdir: Workdir, done: Sequence[Contribution]) -> Sight:
    """Returns a new look, since the user's own commits on the branch may have come in."""
    await commit_tasks(context, done)
    return await context.examiner.look(workdir)
