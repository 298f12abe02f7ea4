"""Arming a loop: every refusal first, then one transaction."""

import asyncio
import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from loopd.client.places import checkout_root
from loopd.domain.callers import Caller
from loopd.domain.errors import Refusal
from loopd.domain.evidence import Check, CheckResult, Evidence
from loopd.domain.inbox import Offer
from loopd.domain.loops.events import LoopArmed, LoopWarned, TaskMoved, TasksAdded
from loopd.domain.loops.loop import Loop, Loops, Site, Spec
from loopd.domain.loops.plan import Plan, Task, task_from_text
from loopd.domain.loops.rulings import first_verdict
from loopd.domain.state import Event, State
from loopd.domain.text import count
from loopd.engine.checking.examine import Examiner, require_runnable
from loopd.engine.checking.guarding import WorkGuard
from loopd.engine.core import new_id
from loopd.engine.identities import spending_warnings
from loopd.engine.loops.context import policy_for, what_was_learnt
from loopd.engine.loops.drafts import described_plan, draft_tasks, imported_tasks
from loopd.engine.loops.judging import require_no_operation
from loopd.engine.loops.room import fitting_width
from loopd.engine.loops.service import LoopService
from loopd.engine.loops.specs import new_spec
from loopd.engine.metrics.baseline import measure_baseline, require_gates
from loopd.engine.shipping.options import asked_shipping
from loopd.engine.workdirs.isolation import require_commit, require_isolated, why_not_isolated
from loopd.engine.workdirs.service import resolve_folder
from loopd.engine.workdirs.workdir import Workdir
from loopd.engine.workshop import Workshop
from loopd.plans import read_plan
from loopd.processes.tasks import finish_despite_cancellation
from loopd.protocol.loops import SetupParams
from loopd.verify.advice import weak_verify_warning

MOST_PARALLEL = 32
_ARMING_VERIFY_SECONDS = 4 * 3600


@dataclass
class Draft:
    spec: Spec
    workdir: Workdir
    tasks: list[Task]
    hint: str | None
    failed_approaches: list[str]
    warnings: list[str]
    described: Sequence[Event] = ()
    """What its plan file says besides the tasks."""


async def arm(loops: LoopService, caller: Caller, params: SetupParams, loop_id: str | None = None) -> Loop:
    workshop, state, loop_id = loops.workshop, loops.engine.state, loop_id or new_id("loop")
    params = params.model_copy(update={"isolate": True}) if params.metric else params
    draft = await draft_loop(workshop, caller, params, loop_id)
    if not params.isolate:
        await loops.engine.make_room(str(draft.workdir.root))
        _claim_checkout(state, caller.owner, str(draft.workdir.root), params)
    try:
        if params.isolate:
            await _isolate(workshop, caller, draft)
        await _verify_and_commit(loops, caller, params, draft)
    finally:
        if loop_id not in state.of(Loops).by_id:
            await finish_despite_cancellation(workshop.isolation.abandon(loop_id))
            workshop.documents.remove(loop_id)
    return state.of(Loops).by_id[loop_id]


async def _isolate(workshop: Workshop, caller: Caller, draft: Draft) -> None:
    spec = draft.spec
    draft.workdir = await workshop.isolation.create(draft.workdir, caller.owner, spec.goal, spec.shipping)
    draft.warnings[:0] = workshop.isolation.notes(draft.workdir.subject)
    require_isolated(draft.workdir, spec.verify_command, spec.task_verify, spec.fix)
    if spec.metric:
        require_isolated(draft.workdir, spec.metric.command, spec.holdout)
    if why_not_isolated(draft.workdir, spec.identity.worker):
        text = (
            "The worker command reaches into your checkout. What it edits there is not isolated or verified."
        )
        draft.warnings.insert(0, text)


async def draft_loop(workshop: Workshop, caller: Caller, params: SetupParams, loop_id: str) -> Draft:
    """Refuses all that can be refused without running or changing anything."""
    if not 1 <= params.parallelism <= MOST_PARALLEL:
        raise Refusal(
            "invalid_parallelism", f"Parallelism must be 1 to {MOST_PARALLEL}, not {params.parallelism}."
        )
    folder = resolve_folder(caller, params.workdir)
    spec = new_spec(params, caller, workshop.engine.config(checkout_root(folder)))
    workdir = await workshop.workdirs.open(loop_id, folder, caller.env, spec.settings)
    if params.metric:
        await require_commit(workdir.checkout, "invalid_workdir", "A loop with a metric")
    await workdir.sandboxes.require(workdir)
    if params.parallelism > 1:
        await require_commit(workdir.checkout, "invalid_parallelism", "Parallelism above 1")
    if workdir.checkout:
        require_no_operation(await workdir.checkout.head())
    spec = spec.model_copy(update={"shipping": await asked_shipping(params, workdir)})
    draft = Draft(spec, workdir, [], params.first_task_hint, [], [])
    if params.learn and workdir.checkout is None:
        raise Refusal("invalid_workdir", "Learning a rule needs git, which holds the fixes. Run `git init`.")
    if params.parallelism > 1:
        width = await fitting_width(workdir, spec, workshop.worktrees.path(loop_id))
        draft.spec = spec.model_copy(update={"parallelism": width.workers})
        draft.warnings += filter(None, [width.reason])
    if params.tracking_file:
        await _import(draft, params, [folder, caller.folder])
    draft.tasks = draft_tasks(Plan(), params.tasks, "user", workdir.root, draft.tasks)
    if any(task.worktree for task in draft.tasks):
        await require_commit(workdir.checkout, "invalid_workdir", "A task's own worktree")
    agents = filter(None, (spec.identity, *spec.fallbacks, *spec.escalate, spec.reviewer))
    draft.warnings += spending_warnings(agents, workshop.engine.config(checkout_root(folder)), caller.env)
    for_a_task = bool(params.metric) or params.parallelism > 1
    in_worktrees = params.isolate or for_a_task
    advice = await workshop.worktrees.setup_advice(workdir, for_a_task=for_a_task) if in_worktrees else None
    draft.warnings += filter(None, [weak_verify_warning(spec.verify_command), advice])
    return draft


async def _import(draft: Draft, params: SetupParams, folders: list[Path]) -> None:
    paths = [folder / Path(params.tracking_file or "").expanduser() for folder in folders]
    path = next((path for path in paths if path.exists()), None)
    if path is None:
        draft.warnings.append(f"There is no plan file at {paths[0]}, so nothing was imported.")
        return
    file = await asyncio.to_thread(read_plan, path, ordered=not params.any_order)
    draft.tasks, draft.failed_approaches = imported_tasks(file), file.failed_approaches
    draft.warnings += file.warnings
    draft.described = [described_plan(draft.workdir.subject, file, path, draft.workdir.folder)]


def _claim_checkout(state: State, owner: str, checkout: str, params: SetupParams) -> list[Event]:
    state.require_free(checkout, isolate_with="setup_loop")
    if params.queue:  # nobody is there to choose, so an earlier plan is kept
        return []
    loops = [
        loop
        for loop in state.of(Loops).by_id.values()
        if (loop.owner, loop.site.checkout) == (owner, checkout)
    ]
    unfinished = [(loop, task) for loop in loops for task in loop.plan.unfinished()]
    if unfinished and not params.force:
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


async def _verify_and_commit(loops: LoopService, caller: Caller, params: SetupParams, draft: Draft) -> None:
    engine, workdir, examiner = loops.engine, draft.workdir, Examiner()
    loop_id, timeout = workdir.subject, params.verify_timeout or workdir.settings.check_timeout
    check = Check("verify", draft.spec.verify_command, timeout or _ARMING_VERIFY_SECONDS)
    evidence = await examiner.examine(workdir, [check])
    [result] = evidence.results
    _require_useful(result, params, draft)
    limits = draft.spec.limits
    limits = limits.model_copy(
        update={"verify_timeout": timeout or max(limits.verify_timeout, 3 * result.seconds)}
    )
    spec, site = draft.spec.model_copy(update={"limits": limits}), await _site(workdir, evidence, params)
    measured: list[Event] = []
    if spec.metric:
        await require_gates(workdir, examiner, result, spec.holdout, limits.verify_timeout)
        metric, baseline = await measure_baseline(
            workdir, examiner, evidence.sight, spec.metric, params.target, limits.verify_timeout
        )
        spec, measured = spec.model_copy(update={"metric": metric}), [baseline]
    guarded: list[str] = []
    noted: list[Event] = []
    if workdir.checkout and site.base_tree:
        plan = Plan()
        for task in draft.tasks:
            plan.note_check(task)
        policy = policy_for(spec, site, plan.checks)
        guarded, noted = await WorkGuard(
            loops.workshop.guards, workdir, caller.owner, site.base_tree, policy
        ).arm([result])
        await workdir.checkout.keep({f"{loop_id}/start": site.base_tree})
    else:
        draft.warnings.append("Outside git there is no guard, no checkpoint and no verify cache.")
    armed = LoopArmed(
        loop_id=loop_id,
        owner=caller.owner,
        spec=spec,
        site=site,
        hint=draft.hint,
        failed_approaches=draft.failed_approaches,
        guarded=guarded,
        fingerprint=evidence.sight.fingerprint,
    )

    def commit(state: State) -> list[Event]:
        dropped = _claim_checkout(state, caller.owner, site.checkout, params)
        engine.remember_environment(loop_id, caller.env)
        loops.hand_over(loop_id, examiner, evidence.sight)
        return [
            *dropped,
            armed,
            *noted,
            *draft.described,
            *measured,
            TasksAdded(loop_id=loop_id, tasks=draft.tasks),
            first_verdict(loop_id, evidence),
            *(LoopWarned(loop_id=loop_id, text=text) for text in draft.warnings),
            *what_was_learnt(state, loop_id, examiner, known_flaky=False),
        ]

    await engine.journal.transact(commit)


async def _site(workdir: Workdir, evidence: Evidence, params: SetupParams) -> Site:
    [result] = evidence.results
    return Site(
        workdir=str(workdir.folder),
        checkout=str(workdir.root),
        branch=(await workdir.checkout.head()).branch if workdir.checkout else None,
        base_tree=evidence.sight.tree,
        problem_files=sorted(workdir.from_root(result.problems)),
        only_problems=workdir.from_root(_only_problems(workdir.folder, result)),
        isolated=params.isolate,
    )


def _only_problems(workdir: Path, result: CheckResult) -> Iterator[str]:
    flagged = {(problem.path, problem.line) for problem in result.reading.problems}
    for path in result.problems:
        with contextlib.suppress(OSError), (workdir / path).open("rb") as file:
            code = (
                number for number, line in enumerate(file, 1) if line.strip()[:1] not in (b"", b"#", b"/")
            )
            if all((path, number) in flagged for number in code):
                yield path


def _require_useful(result: CheckResult, params: SetupParams, draft: Draft) -> None:
    cure = " ".join(draft.warnings[-1:]) if params.isolate else ""
    if (
        result.denial
        and params.force
        and draft.workdir.sandboxes.is_news(draft.workdir.subject, result.denial)
    ):
        draft.warnings.append(result.denial)
    require_runnable(draft.workdir, result, "The verify command", cure)
    if result.timed_out and result.seconds >= _ARMING_VERIFY_SECONDS:
        raise Refusal(
            "verify_unrunnable", "The verify command never ended. Does it watch files? Use one that exits."
        )
    if result.timed_out:
        draft.warnings.append(
            "The verify command timed out at arming. Does it wait for input, or watch files?"
        )
    if not result.passed:
        return
    has_work = draft.hint or any(task.status == "pending" and not task.optional for task in draft.tasks)
    if not (params.force or params.metric) and not (params.finish_plan and has_work):
        way = "finish_plan" if has_work else "force"
        raise Refusal(
            "already_passing",
            "The verify command already passes: either the goal is met or the command is too weak. "
            f"Use a stricter one, or {way} to work anyway.",
            offers=[Offer(title="Start anyway", tool="setup_loop", args={way: True}).model_dump()],
        )
    if draft.hint or not (has_work or params.metric):
        task_id = next(Plan().fresh_ids(task.id for task in draft.tasks))
        draft.tasks.append(task_from_text(task_id, draft.hint or draft.spec.goal, "user"))
    draft.hint, draft.spec = (
        None,
        draft.spec.model_copy(update={"finish_plan": params.finish_plan or not params.metric}),
    )
