"""Telling the user's changes from the workers', so that the guard blames and protects the right ones."""

from collections.abc import Collection, Iterable

from loopd.domain.callers import Caller
from loopd.domain.findings import Finding
from loopd.domain.loops.events import LoopLeftFindings, LoopTreeSeen
from loopd.domain.loops.loop import Loop, Spec
from loopd.domain.loops.plan import Task
from loopd.domain.review import FindingsChanged, Reviews
from loopd.domain.state import Event
from loopd.domain.text import storable
from loopd.engine.loops.context import LoopContext
from loopd.engine.sites import Sites
from loopd.verify.guard import names_file
from loopd.verify.guard.layout import is_test_file


async def present_findings(context: LoopContext, tasks: Iterable[Task]) -> list[Finding]:
    """`tasks` made the changes that the guard has not seen yet."""
    loop = context.loop
    snapshot = await (await context.bench()).snapshot(reuse=True)
    if snapshot is None or loop.site.base_tree is None:
        return []
    return await context.engine.service(Sites).findings(
        loop.id, context.workdir, loop.site.base_tree, context.policy(), snapshot.tree, _users_words(tasks)
    )


def publication(loop: Loop, findings: list[Finding]) -> Event:
    return FindingsChanged(subject=loop.id, owner=loop.owner, checkout=loop.site.checkout, findings=findings)


def asked_for(task: Task, touched: Iterable[str], findings: Iterable[Finding]) -> list[str]:
    """The tests, and other files of the check, that a task of the user's names and has changed."""
    if task.origin != "user":
        return []
    excused = {finding.path for finding in findings if finding.status != "open"}
    guarded = (path for path in {*task.changed_files(), *touched} if path in excused or is_test_file(path))
    return [path for path in guarded if names_file(_users_words([task]), path)]


async def guard_from_now(
    context: LoopContext, paths: Collection[str], findings: list[Finding]
) -> list[Event]:
    loop = context.loop
    snapshot = await (await context.bench()).snapshot(reuse=True) if paths else None
    if snapshot is None or loop.site.base_tree is None:
        return []
    return [
        await context.engine.service(Sites).move_baseline(
            loop.id, context.workdir, loop.site.base_tree, context.policy(), snapshot.tree, paths, findings
        )
    ]


async def outside_changes(context: LoopContext, caller: Caller, spec: Spec) -> list[Event]:
    """What the user changed while the loop was stopped is theirs: no worker is told to undo it, or may."""
    loop, sites, bench = context.loop, context.engine.service(Sites), await context.bench()
    snapshot, base_tree = await bench.snapshot(), loop.site.base_tree
    unaccounted = any(attempt.ending is None for attempt in loop.attempts.values())
    if (
        caller.role != "user"
        or unaccounted
        or not (bench.checkout and snapshot and base_tree and loop.last_tree)
    ):
        return []
    guard = loop.id, context.workdir, base_tree, context.policy(spec)
    workers = {finding.id for finding in await sites.findings(*guard, loop.last_tree)}
    judged = {finding.id for finding in context.engine.state.of(Reviews).of(loop.id)}
    workers = (workers - await _beside_the_tree(context)).union(judged, loop.left_beside_tree)
    findings = [
        each.model_copy(update={"status": "review"})
        if each.status == "open" and each.id not in workers
        else each
        for each in await sites.findings(*guard, snapshot.tree)
    ]
    # A worker's change that was not judged yet waits for the loop, which knows what its task asked for.
    unjudged = workers - judged
    events = [publication(loop, [each for each in findings if each.id not in unjudged])]
    if changes := await bench.checkout.changes(loop.last_tree, snapshot.tree):
        paths = {storable(path) for change in changes for path in (change.old_path, change.path)}
        events += [
            await sites.move_baseline(*guard, snapshot.tree, paths, findings),
            LoopTreeSeen(loop_id=loop.id, tree=snapshot.tree),
        ]
    return events


async def note_what_workers_left(context: LoopContext) -> None:
    """For a loop that was stopped before the guard saw their last changes."""
    loop = context.loop
    if not (loop.spec.protect and (loop.attempts or loop.stale) and await (await context.bench()).snapshot()):
        return
    if (left := sorted(await _beside_the_tree(context))) != loop.left_beside_tree:
        await context.engine.journal.commit(LoopLeftFindings(loop_id=loop.id, finding_ids=left))


async def _beside_the_tree(context: LoopContext) -> set[str]:
    checkout, sites = (await context.bench()).checkout, context.engine.service(Sites)
    found = await sites.beside_the_tree(context.loop.id, checkout, context.policy()) if checkout else []
    return {finding.id for finding in found}


def _users_words(tasks: Iterable[Task]) -> str:
    return "\n".join(
        text
        for task in tasks
        if task.origin == "user"
        for text in (task.title, task.description, *task.files)
    )
