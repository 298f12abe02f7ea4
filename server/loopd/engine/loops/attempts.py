"""Running one attempt: a worker on one task, or the fixer on many."""

import asyncio
from collections.abc import Iterator, Sequence

from loopd.agents.exec import with_files
from loopd.agents.prompts.loops import Brief, worker_prompt
from loopd.agents.prompts.metrics import try_prompt
from loopd.domain.errors import Refusal
from loopd.domain.loops.attempts import AttemptEnded, AttemptStarted
from loopd.domain.loops.events import FixerTried, LoopTreeSeen, LoopWarned
from loopd.domain.loops.faults import after_run, is_blameless
from loopd.domain.loops.loop import Attempt, Ending
from loopd.domain.loops.plan import Task
from loopd.domain.review import Reviews
from loopd.domain.state import Event, State
from loopd.domain.summaries import summary_of
from loopd.domain.text import one_line, storable
from loopd.domain.turns import Fault
from loopd.engine.checking.examine import require_runnable
from loopd.engine.core import new_id
from loopd.engine.loops.briefing import brief_for, proposed_fixes
from loopd.engine.loops.context import LoopContext
from loopd.engine.loops.pool import Pool
from loopd.engine.one_turn import OneTurn
from loopd.engine.workdirs.workdir import Workdir
from loopd.processes.tasks import a_few_at_a_time, finish_despite_cancellation

_MOST_LISTED_FILES = 200
_LAST_WORDS = 400


async def work(context: LoopContext, pool: Pool, attempt: Attempt) -> None:
    loop, now = context.loop, asyncio.get_running_loop().time
    task, identity = loop.task_of(attempt), attempt.identity or loop.spec.identity
    turn, started, prepared = OneTurn(), now(), False
    briefed: tuple[Workdir, Brief] | None = None
    safekeeping, vigil = context.workshop.safekeeping, None
    try:
        findings = context.engine.state.of(Reviews).open(loop.id)
        if attempt.before and not attempt.worktree:
            await context.workshop.isolation.start_from(loop.id, attempt.before)
        workdir = await (pool.prepare(attempt) if attempt.worktree else context.workdir())
        prepared = True
        briefed = workdir, await brief_for(context, attempt, workdir, identity)
        prompt = (try_prompt if loop.climb else worker_prompt)(loop, task, briefed[1])
        vigil = await safekeeping.begin(
            workdir, attempt.before, None if loop.site.isolated else context.judged
        )
        to_undo = dict.fromkeys(finding.path for finding in findings if task.origin == "guard")
        files = task.files or workdir.relative(to_undo)
        variables = {
            "LOOPD_LOOP_ID": loop.id,
            "LOOPD_TASK_ID": task.id,
            "LOOPD_TASK_TITLE": task.title,
            "LOOPD_TASK_FILES": "\n".join(files),
        }
        await turn.take(
            workdir, context.assignment(attempt.run_id, "task_worker", identity, files), variables, prompt
        )
    except Refusal as refusal:
        turn.fail(Fault(kind="unavailable", message=refusal.message))
    finally:

        async def end() -> None:
            await safekeeping.mend_stash(vigil)
            ended = await _ended(context, attempt, turn, now() - started, look=prepared)
            did_work, others = ended.ending.changed, _written_by_the_loop(context)
            if strays := await safekeeping.name_strays(vigil, did_work=did_work, explained=others):
                ended.ending = ended.ending.model_copy(update={"strays": strays})

            def decide(state: State) -> list[Event]:
                moment, is_own = context.engine.clock.now(), attempt.identity is None
                return [
                    ended,
                    *(proposed_fixes(context, attempt, *briefed, ended.ending) if briefed else ()),
                    *after_run(state, loop, identity, turn.result, turn.usage, moment, replaceable=is_own),
                ]

            await context.engine.journal.transact(decide)

        await finish_despite_cancellation(end())


def _written_by_the_loop(context: LoopContext) -> Iterator[str]:
    """In the user's checkout, by its merges and its verify command."""
    loop = context.loop
    if not loop.site.isolated:
        yield from context.examiner.byproducts.paths
        yield from (path for task in loop.plan.tasks.values() for path in task.changed_files())
        yield from (path for each in loop.attempts.values() if each.ending for path in each.ending.files)


async def end_orphan(context: LoopContext, attempt: Attempt) -> None:
    """For a run that never ended in good order, such as one that an earlier server left."""
    await context.engine.journal.commit(await _ended(context, attempt, OneTurn(), 0, look=True))


async def fix(context: LoopContext, attempt: Attempt, tasks: Sequence[Task]) -> None:
    """Runs the fixer once. `attempt` is at the first task; each other task that it changes gets one too."""
    loop, workdir = context.loop, await context.workdir()
    assert loop.spec.fix is not None
    files = [path for task in tasks for path in task.files if (workdir.folder / path).exists()]
    log, timeout = f"{loop.id}/{attempt.run_id}.log", loop.spec.limits.verify_timeout
    result = await workdir.run(with_files(loop.spec.fix, files), "fix", timeout, log)
    require_runnable(workdir, result, "The fixer")
    # Fixers exit with 1 when problems are left, so only the changes tell how it went.
    whole = Ending(finished=True, seconds=result.seconds)
    sight = context.left_by_worker = await context.examiner.look(workdir)
    shares = {
        attempt.run_id: (
            attempt,
            whole.model_copy(update={"changed": sight.fingerprint != attempt.before_fingerprint}),
        )
    }
    if attempt.before and sight.tree:
        shares = await _shared_out(context, workdir, attempt, tasks, whole, sight.tree)

    def decide(_: object) -> list[Event]:
        events: list[Event] = [FixerTried(loop_id=loop.id, task_ids=[task.id for task in tasks])]
        for run_id, (each, ending) in shares.items():
            if each is not attempt and not (loop.armed and loop.task_of(each).status == "pending"):
                continue
            events += [] if each is attempt else [AttemptStarted(loop_id=loop.id, attempt=each)]
            events.append(AttemptEnded(loop_id=loop.id, run_id=run_id, ending=ending))
        if result.timed_out:
            events.append(
                LoopWarned(loop_id=loop.id, text="The fixer ran out of time. Its changes so far count.")
            )
        return events + ([LoopTreeSeen(loop_id=loop.id, tree=sight.tree)] if sight.tree else [])

    await finish_despite_cancellation(context.engine.journal.transact(decide))


async def _shared_out(
    context: LoopContext, workdir: Workdir, first: Attempt, tasks: Sequence[Task], whole: Ending, tree: str
) -> dict[str, tuple[Attempt, Ending]]:
    """Each task gets a checkpoint with the changes to its own files. The first also gets all the others."""
    checkout, before = workdir.checkout, first.before
    assert checkout is not None and before is not None
    changed = sorted(
        {path for each in await checkout.changes(before, tree) for path in (each.old_path, each.path)}
    )
    owners = {path: task.id for task in tasks for path in task.files}
    by_task: dict[str, list[str]] = {first.task_id: []}
    for path, name in zip(changed, workdir.relative(changed), strict=True):
        by_task.setdefault(owners.get(name, first.task_id), []).append(path)
    shares, refs = {}, dict[str, str]()
    trees = await a_few_at_a_time(checkout.with_files_of(tree, paths, before) for paths in by_task.values())
    for (task_id, paths), after in zip(by_task.items(), trees, strict=True):
        attempt = (
            first
            if task_id == first.task_id
            else first.model_copy(update={"run_id": new_id("run"), "task_id": task_id}, deep=True)
        )
        files = list(map(storable, paths[:_MOST_LISTED_FILES]))
        seen = {
            "after": after,
            "changed": bool(paths),
            "files": files,
            "seconds": whole.seconds / len(by_task),
        }
        shares[attempt.run_id] = attempt, whole.model_copy(update=seen)
        refs |= {
            f"{workdir.subject}/{attempt.run_id}/{end}": each
            for end, each in (("before", before), ("after", after))
        }
    await checkout.keep(refs)
    return shares


async def _ended(
    context: LoopContext, attempt: Attempt, turn: OneTurn, seconds: float, *, look: bool
) -> AttemptEnded:
    result, fault, said = turn.result, turn.result.fault, turn.result.text.strip()
    shortfall = fault.message if fault and fault.kind == "unfinished" else None
    # A worker that has reported is done with its task, however its process then ends.
    finished = result.status == "finished" or attempt.reported is not None or shortfall is not None
    makes_way = attempt.put_off and attempt.reported != "completed"
    ending = Ending(
        finished=finished and not makes_way,
        exit_code=result.exit_code,
        last_words=one_line(said[-_LAST_WORDS:], _LAST_WORDS),
        summary=summary_of(said, is_output=result.exit_code is not None),
        shortfall=shortfall,
        seconds=seconds,
        usage=turn.usage,
    )
    if look:
        try:
            ending = await _with_changes(context, attempt, ending)
        except Refusal:
            # A full disk, or a folder that is gone. What can't be seen must not be held against the task.
            ending = ending.model_copy(update={"changed": True})
    counts = makes_way or (fault is not None and not is_blameless(fault))
    return AttemptEnded(loop_id=context.loop.id, run_id=attempt.run_id, ending=ending, counts=counts)


async def _with_changes(context: LoopContext, attempt: Attempt, ending: Ending) -> Ending:
    workdir = await context.workdir(attempt.worktree)
    sight = await context.examiner.look(workdir)
    changed, files = sight.fingerprint != attempt.before_fingerprint, []
    if workdir.checkout and sight.tree and attempt.before:
        name = f"{context.loop.id}/{attempt.run_id}"
        changes, _ = await asyncio.gather(
            workdir.checkout.changes(attempt.before, sight.tree),
            workdir.checkout.keep({f"{name}/before": attempt.before, f"{name}/after": sight.tree}),
        )
        # A snapshot has verify's byproducts as committed, so a commit alone can make it differ.
        own = [change.path for change in changes if change.path not in context.examiner.byproducts.paths]
        changed = bool(own) if changes else changed
        files = list(map(storable, own[:_MOST_LISTED_FILES]))
    if attempt.worktree is None and ending.finished:
        context.left_by_worker = sight
    seen = {
        "after": sight.tree,
        "novelty": sight.fingerprint if changed else None,
        "left_unstored": bool(attempt.worktree and (sight.beside or sight.passed_over)),
    }
    return ending.model_copy(update={**seen, "changed": changed, "files": files})
