"""Arming a loop: every refusal first, then one transaction."""

import asyncio
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from loopd.client.places import checkout_root
from loopd.domain.callers import Caller
from loopd.domain.errors import Refusal
from loopd.domain.inbox import Offer
from loopd.domain.loops.burndown import total
from loopd.domain.loops.events import LoopArmed, LoopVerified, LoopWarned, TaskMoved, TasksAdded
from loopd.domain.loops.loop import Loop, Loops, Site, Spec
from loopd.domain.loops.plan import Plan, Task
from loopd.domain.loops.steps import task_from_text
from loopd.domain.state import Event, State
from loopd.domain.text import count
from loopd.engine.core import Engine, new_id
from loopd.engine.documents import Documents
from loopd.engine.isolation import Isolation, require_commit
from loopd.engine.loops.bench import Bench, Checked
from loopd.engine.loops.context import policy_for
from loopd.engine.loops.drafts import draft_tasks, imported_tasks
from loopd.engine.loops.examine import require_no_operation, require_runnable, warnings_from
from loopd.engine.loops.service import LoopService
from loopd.engine.loops.specs import new_spec
from loopd.engine.sites import Sites
from loopd.engine.worktrees import setup_advice
from loopd.plans import read_plan
from loopd.processes.tree import finish_despite_cancellation
from loopd.protocol.loops import SetupParams
from loopd.verify.advice import weak_verify_warning

MOST_PARALLEL = 3
_ARMING_VERIFY_SECONDS = 4 * 3600


@dataclass
class _Draft:
    loop_id: str
    spec: Spec
    workdir: Path
    tasks: list[Task]
    hint: str | None
    failed_approaches: list[str]
    warnings: list[str]


async def arm(engine: Engine, caller: Caller, params: SetupParams) -> Loop:
    draft = await _check(engine, caller, params)
    try:
        if params.isolate:
            await _isolate(engine.service(Isolation), caller, draft)
        await _verify_and_commit(engine, caller, params, draft)
    finally:
        if draft.loop_id not in engine.state.of(Loops).by_id:
            await finish_despite_cancellation(engine.service(Isolation).abandon(draft.loop_id))
            engine.service(Documents).remove(draft.loop_id)
    return engine.state.of(Loops).by_id[draft.loop_id]


async def _isolate(isolation: Isolation, caller: Caller, draft: _Draft) -> None:
    loop_id, spec = draft.loop_id, draft.spec
    draft.workdir = await isolation.create(loop_id, caller.owner, spec.goal, draft.workdir, caller.env)
    isolation.require_isolated(loop_id, caller.env, spec.verify_command, spec.task_verify)
    if isolation.why_not_isolated(loop_id, caller.env, spec.identity.worker):
        text = (
            "The worker command reaches into your checkout. What it edits there is not isolated or verified."
        )
        draft.warnings.insert(0, text)


async def _check(engine: Engine, caller: Caller, params: SetupParams) -> _Draft:
    """All that can be refused without running anything."""
    if not 1 <= params.parallelism <= MOST_PARALLEL:
        raise Refusal(
            "invalid_parallelism", f"Parallelism must be 1 to {MOST_PARALLEL}, not {params.parallelism}."
        )
    workdir = await engine.service(Sites).resolve_workdir(caller, params.workdir)
    if params.parallelism > 1:
        await require_commit(engine, workdir, "invalid_parallelism", "Parallelism above 1")
    if checkout := await engine.service(Sites).checkout(workdir):
        require_no_operation(await checkout.head())
    root = checkout_root(workdir)
    spec = new_spec(params, caller, engine.config(root))
    if not params.isolate:
        await engine.make_room(str(root))
        _claim_checkout(engine.state, caller.owner, str(root), params.force)
    draft = _Draft(new_id("loop"), spec, workdir, [], params.first_task_hint, [], [])
    if params.tracking_file:
        await _import(draft, params, [workdir, caller.folder])
    draft.tasks = draft_tasks(Plan(), params.tasks, "user", root, draft.tasks)
    if any(task.worktree for task in draft.tasks):
        await require_commit(engine, workdir, "invalid_workdir", "A task's own worktree")
    in_worktrees = params.isolate or params.parallelism > 1
    draft.warnings += filter(
        None, [weak_verify_warning(spec.verify_command), setup_advice(engine, root) if in_worktrees else None]
    )
    return draft


async def _import(draft: _Draft, params: SetupParams, folders: list[Path]) -> None:
    paths = [folder / Path(params.tracking_file or "").expanduser() for folder in folders]
    path = next((path for path in paths if path.exists()), None)
    if path is None:
        draft.warnings.append(f"There is no plan file at {paths[0]}, so nothing was imported.")
        return
    file = await asyncio.to_thread(read_plan, path, ordered=not params.any_order)
    draft.tasks, draft.failed_approaches = imported_tasks(file), file.failed_approaches
    draft.warnings += file.warnings


def _claim_checkout(state: State, owner: str, checkout: str, force: bool) -> list[Event]:
    state.require_free(checkout, isolate_with="setup_loop")
    loops = [
        loop
        for loop in state.of(Loops).by_id.values()
        if (loop.owner, loop.site.checkout) == (owner, checkout)
    ]
    unfinished = [(loop, task) for loop in loops for task in loop.plan.unfinished()]
    if unfinished and not force:
        names = ", ".join(str(task) for _, task in islice(unfinished, 10)) + (
            ", …" if unfinished[10:] else ""
        )
        earlier = unfinished[-1][0].id
        offers = [
            Offer(title="Drop them and start", tool="setup_loop", args={"force": True}),
            Offer(title="Resume the earlier loop", tool="resume_loop", args={"loop_id": earlier}),
        ]
        raise Refusal(
            "unfinished_tasks",
            f"The loop {earlier} left {count(len(unfinished), 'unfinished task')}: {names}. "
            "Resume it, or use force to drop them.",
            offers=[offer.model_dump() for offer in offers],
        )
    return [TaskMoved(loop_id=loop.id, task_id=task.id, status="dropped") for loop, task in unfinished]


async def _verify_and_commit(engine: Engine, caller: Caller, params: SetupParams, draft: _Draft) -> None:
    sites, loop_id, workdir = engine.service(Sites), draft.loop_id, draft.workdir
    checkout = await sites.checkout(workdir)
    bench = Bench(engine, loop_id, workdir, checkout)
    timeout = params.verify_timeout or engine.config(checkout_root(workdir)).limits.verify_timeout
    env = engine.service(Isolation).environment(loop_id, caller.env)
    checked = await bench.verify(
        draft.spec.verify_command, env, timeout or _ARMING_VERIFY_SECONDS, fresh=True
    )
    _require_useful(checked, params, draft)
    limits = draft.spec.limits
    limits = limits.model_copy(
        update={"verify_timeout": timeout or max(limits.verify_timeout, 3 * checked.shell.seconds)}
    )
    spec = draft.spec.model_copy(update={"limits": limits})
    root = checkout.root if checkout else checkout_root(workdir)
    site = Site(
        workdir=str(workdir),
        checkout=str(root),
        branch=(await checkout.head()).branch if checkout else None,
        base_tree=checked.verdict.tree,
        problem_files=sorted((workdir / path).relative_to(root).as_posix() for path in checked.problems),
        only_problems=[
            (workdir / path).relative_to(root).as_posix() for path in _only_problems(workdir, checked)
        ],
        isolated=params.isolate,
    )
    guarded = []
    if checkout and site.base_tree:
        guarded = await sites.guarded(loop_id, workdir, site.base_tree, policy_for(spec, site))
        await checkout.keep({f"{loop_id}/start": site.base_tree})
    else:
        draft.warnings.append("Outside git there is no guard, no checkpoint and no verify cache.")
    problems = {} if checked.verdict.passed else checked.problems
    events: list[Event] = [
        LoopArmed(
            loop_id=loop_id,
            owner=caller.owner,
            spec=spec,
            site=site,
            hint=draft.hint,
            failed_approaches=draft.failed_approaches,
            guarded=guarded,
            fingerprint=await bench.fingerprint(checked.snapshot),
        ),
        TasksAdded(loop_id=loop_id, tasks=draft.tasks),
        LoopVerified(
            loop_id=loop_id,
            verdict=checked.verdict,
            changed_problems=problems,
            masked=checked.reading.masked,
            looks_crashed=checked.reading.crashed,
            count=total(problems) or None,
        ),
        *(LoopWarned(loop_id=loop_id, text=text) for text in draft.warnings),
        *warnings_from(loop_id, [], bench, checked),
    ]

    def commit(state: State) -> list[Event]:
        dropped = _claim_checkout(state, caller.owner, site.checkout, params.force)
        engine.remember_environment(loop_id, caller.env)
        engine.service(LoopService).hand_over(loop_id, bench)
        return dropped + events

    await engine.journal.transact(commit)


def _only_problems(workdir: Path, checked: Checked) -> Iterator[str]:
    flagged = {(problem.path, problem.line) for problem in checked.reading.problems}
    for path in checked.problems:
        with contextlib.suppress(OSError), (workdir / path).open("rb") as file:
            code = (
                number for number, line in enumerate(file, 1) if line.strip()[:1] not in (b"", b"#", b"/")
            )
            if all((path, number) in flagged for number in code):
                yield path


def _require_useful(checked: Checked, params: SetupParams, draft: _Draft) -> None:
    shell = checked.shell
    require_runnable(shell, cure=" ".join(draft.warnings[-1:]) if params.isolate else "")
    if shell.timed_out and shell.seconds >= _ARMING_VERIFY_SECONDS:
        raise Refusal(
            "verify_unrunnable", "The verify command never ended. Does it watch files? Use one that exits."
        )
    if shell.timed_out:
        draft.warnings.append(
            "The verify command timed out at arming. Does it wait for input, or watch files?"
        )
    if not checked.verdict.passed:
        return
    has_work = draft.hint or any(task.status == "pending" and not task.optional for task in draft.tasks)
    if not params.force and not (params.finish_plan and has_work):
        way = "finish_plan" if has_work else "force"
        raise Refusal(
            "already_passing",
            "The verify command already passes: either the goal is met or the command is too weak. "
            f"Use a stricter one, or {way} to work anyway.",
            offers=[Offer(title="Start anyway", tool="setup_loop", args={way: True}).model_dump()],
        )
    if draft.hint or not has_work:
        task_id = next(Plan().fresh_ids(task.id for task in draft.tasks))
        draft.tasks.append(task_from_text(task_id, draft.hint or draft.spec.goal, "user"))
    draft.hint, draft.spec = None, draft.spec.model_copy(update={"finish_plan": True})
