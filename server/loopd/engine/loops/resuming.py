"""Arming a stopped loop again, or changing one that runs."""

import os
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from loopd.domain.callers import Caller
from loopd.domain.environments import without_foreign_keys
from loopd.domain.errors import Refusal
from loopd.domain.evidence import Check
from loopd.domain.loops.events import LoopRespecified, LoopResumed, LoopWaited, TaskMoved
from loopd.domain.loops.loop import Loops, Spec
from loopd.domain.outages import SetbacksForgotten, StandInChanged
from loopd.domain.review import Reviews
from loopd.domain.sandbox import protecting
from loopd.domain.state import Event, State
from loopd.engine.checking.examine import require_runnable
from loopd.engine.loops.appraisal import users_changes
from loopd.engine.loops.context import LoopContext
from loopd.engine.loops.judging import require_no_operation
from loopd.engine.loops.specs import adjusted_spec
from loopd.engine.workdirs.isolation import require_isolated
from loopd.protocol.loops import ResumeParams


async def resume(context: LoopContext, caller: Caller, params: ResumeParams) -> None:
    loop = context.loop
    # Held throughout, or an apply or a revert could change the files while they are looked at.
    async with context.engine.holding(loop.site.checkout, f"resuming {loop.id}", subject=loop.id):
        await _resume(context, caller, params)


async def _resume(context: LoopContext, caller: Caller, params: ResumeParams) -> None:
    engine, loop = context.engine, context.loop
    require_open(context)
    if params.verify_command and caller.role != "user" and engine.state.of(Reviews).open(loop.id):
        raise Refusal("forbidden", "While a finding is open, only the user can change the verify command.")
    env = _refreshed(engine.environment(loop.id, loop.spec.env), caller.env, loop.spec)
    missing = loop.spec.env.missing_from(env)
    if missing and loop.wait and not (params.agent or params.worker):
        raise Refusal("missing_api_key", f"{', '.join(missing)} is not set here either. Set it, then resume.")
    spec = adjusted_spec(loop.spec, params, caller, engine.config(Path(loop.site.checkout)), env)
    workdir = await context.workshop.workdirs.open(
        loop.id, Path(loop.site.workdir), env, spec.settings, in_git=loop.site.base_tree is not None
    )
    if workdir.is_sandboxed:
        settings = workdir.settings if loop.armed else await workdir.sandboxes.renew(workdir)
        workdir = replace(workdir, settings=protecting(settings, spec.protect, spec.allow))
        spec = spec.model_copy(update={"settings": workdir.settings})
    site, noted = loop.site, []
    require_isolated(workdir, params.task_verify, params.fix, params.holdout if spec.metric else None)
    if is_new_command := spec.verify_command != loop.spec.verify_command:
        require_isolated(workdir, spec.verify_command)
        check = Check("verify", spec.verify_command, spec.limits.verify_timeout)
        result = await context.examiner.try_out(workdir, check, fresh=True)
        require_runnable(workdir, result, "The verify command")
        if guard := context.guard(workdir, spec=spec):
            noted.append(await guard.note_commands([result]))
    if not loop.armed:
        await engine.background.join(loop.id)
        if workdir.checkout:
            head = await workdir.checkout.head()
            require_no_operation(head)
            await context.workshop.isolation.catch_up(loop.id)
            site = site.model_copy(update={"branch": head.branch})
            noted += await users_changes(context, caller, spec)

    def decide(state: State) -> list[Event]:
        if loop.id not in state.of(Loops).by_id:
            raise Refusal("not_found", f"The loop {loop.id} was removed.")
        events: list[Event] = [LoopRespecified(loop_id=loop.id, spec=spec), *noted]
        if params.agent or params.model or params.worker:
            events.append(StandInChanged(subject=loop.id))
        if is_new_command:
            context.examiner.cache.is_flaky = False
        if not loop.armed:
            if not is_new_command:
                context.examiner.cache.clear()
            events += [LoopResumed(loop_id=loop.id, site=site), SetbacksForgotten(subject=loop.id)]
            stuck = loop.plan.having("failed", "blocked")
            events += [
                TaskMoved(loop_id=loop.id, task_id=task.id, status="pending", attempts=0) for task in stuck
            ]
        elif loop.wait:
            events.append(LoopWaited(loop_id=loop.id, wait=None))
        engine.remember_environment(loop.id, env)
        return events

    # A run of the old check must be judged first, or its pass would count for the new one.
    is_new_check = is_new_command or spec.holdout != loop.spec.holdout
    async with context.tree_lock if is_new_check else nullcontext():
        await engine.journal.transact(decide)


def require_open(context: LoopContext, cure: str = "Start a new loop.") -> None:
    isolated = context.workshop.isolation.of(context.loop.id)
    if isolated and isolated.status != "open":
        raise Refusal(
            "invalid_workdir", f"This loop's work was {isolated.status}, so its worktree is gone. {cure}"
        )


def _refreshed(old: Mapping[str, str], new: Mapping[str, str], spec: Spec) -> dict[str, str]:
    """New keys win. The loop keeps its virtualenv, since an editor that resumes it may not have one."""
    path = dict.fromkeys(
        entry for env in (old, new) for entry in env.get("PATH", "").split(os.pathsep) if entry
    )
    return {**old, **without_foreign_keys(new, old), **spec.env.harmless, "PATH": os.pathsep.join(path)}
