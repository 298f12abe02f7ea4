"""Arming a stopped loop again, or changing one that runs."""

import os
from collections.abc import Mapping
from pathlib import Path

from loopd.domain.callers import Caller
from loopd.domain.environments import without_foreign_keys
from loopd.domain.errors import Refusal
from loopd.domain.loops.events import LoopRespecified, LoopResumed, LoopWaited, TaskMoved
from loopd.domain.loops.loop import Loop, Loops, Spec
from loopd.domain.review import Reviews
from loopd.domain.state import Event, State
from loopd.engine.core import Engine
from loopd.engine.isolation import Isolation
from loopd.engine.loops.authorship import outside_changes
from loopd.engine.loops.examine import require_no_operation, require_runnable
from loopd.engine.loops.service import LoopService
from loopd.engine.loops.specs import adjusted_spec
from loopd.protocol.loops import ResumeParams


async def resume(engine: Engine, caller: Caller, loop: Loop, params: ResumeParams) -> None:
    # Held throughout, or an apply or a revert could change the files while they are looked at.
    async with engine.holding(loop.site.checkout, f"resuming {loop.id}", subject=loop.id):
        await _resume(engine, caller, loop, params)


async def _resume(engine: Engine, caller: Caller, loop: Loop, params: ResumeParams) -> None:
    require_open(engine, loop)
    if params.verify_command and caller.role != "user" and engine.state.of(Reviews).open(loop.id):
        raise Refusal("forbidden", "While a finding is open, only the user can change the verify command.")
    context = engine.service(LoopService).context(loop)
    bench = await context.bench()
    env = _refreshed(engine.environment(loop.id, loop.spec.env), caller.env, loop.spec)
    missing = loop.spec.env.missing_from(env)
    if missing and loop.wait and not (params.agent or params.worker):
        raise Refusal("missing_api_key", f"{', '.join(missing)} is not set here either. Set it, then resume.")
    spec = adjusted_spec(loop.spec, params, caller, engine.config(Path(loop.site.checkout)), env)
    if is_new_command := spec.verify_command != loop.spec.verify_command:
        engine.service(Isolation).require_isolated(loop.id, env, spec.verify_command)
        own_env = engine.service(Isolation).environment(loop.id, env)
        timeout = spec.limits.verify_timeout
        require_runnable(
            (await bench.verify(spec.verify_command, own_env, timeout, fresh=True, alone=False)).shell
        )
    site = loop.site
    reviewed: list[Event] = []
    if not loop.armed:
        await engine.jobs.join(loop.id)
        if bench.checkout:
            head = await bench.checkout.head()
            require_no_operation(head)
            await engine.service(Isolation).catch_up(loop.id)
            site = site.model_copy(update={"branch": head.branch})
            reviewed = await outside_changes(context, caller, spec)

    def decide(state: State) -> list[Event]:
        if loop.id not in state.of(Loops).by_id:
            raise Refusal("not_found", f"The loop {loop.id} was removed.")
        events: list[Event] = [LoopRespecified(loop_id=loop.id, spec=spec)]
        if not loop.armed:
            if not is_new_command:
                bench.forget_results()
            events += [LoopResumed(loop_id=loop.id, site=site), *reviewed]
            stuck = loop.plan.having("failed", "blocked")
            events += [
                TaskMoved(loop_id=loop.id, task_id=task.id, status="pending", attempts=0) for task in stuck
            ]
        elif loop.wait:
            events.append(LoopWaited(loop_id=loop.id, wait=None))
        engine.remember_environment(loop.id, env)
        return events

    await engine.journal.transact(decide)


def require_open(engine: Engine, loop: Loop, cure: str = "Start a new loop.") -> None:
    isolated = engine.service(Isolation).of(loop.id)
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
