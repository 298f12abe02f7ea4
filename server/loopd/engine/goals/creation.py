"""From a request to a goal. A refusal leaves nothing behind."""

import contextlib
import os
from dataclasses import dataclass, replace
from pathlib import Path

from loopd.client.places import checkout_root
from loopd.config import Config
from loopd.domain.agents import Identity
from loopd.domain.callers import Caller
from loopd.domain.environments import StoredEnvironment
from loopd.domain.errors import Refusal
from loopd.domain.evidence import CheckResult
from loopd.domain.goals.events import GoalCreated
from loopd.domain.goals.model import Contract, Goal, GoalLimits, Goals, goal_in
from loopd.domain.goals.providers import fallback_identity
from loopd.domain.goals.steering import LIMIT_NAMES
from loopd.domain.retries import fallback_identities
from loopd.domain.sandbox import protecting, require_right_to_choose
from loopd.domain.state import Event, State
from loopd.domain.text import one_line
from loopd.domain.usage import Budget
from loopd.engine.checking.examine import Examiner, require_runnable
from loopd.engine.checking.guarding import WorkGuard
from loopd.engine.core import new_id
from loopd.engine.goals import artifacts
from loopd.engine.goals.context import checks_of, policy_of, with_artifacts
from loopd.engine.goals.switching import check_identity
from loopd.engine.identities import choose_identity, named_identity, spelt_in_full, spending_warnings
from loopd.engine.shipping.options import asked_shipping
from loopd.engine.workdirs.isolation import require_isolated
from loopd.engine.workdirs.service import resolve_folder, work_settings
from loopd.engine.workdirs.workdir import Workdir
from loopd.engine.workshop import Workshop
from loopd.processes.tasks import finish_despite_cancellation
from loopd.protocol.goals import CreateParams

_DEFAULT_TURNS = 50
# The checks get this long at creation, to show that they can start. A quick one also shows its tests.
_TRIAL_SECONDS = 10
MOST_UNFINISHED = 50


@dataclass(frozen=True)
class NewGoal:
    goal: Goal
    guarded: list[str]
    warnings: list[str]


async def create_goal(workshop: Workshop, caller: Caller, params: CreateParams) -> NewGoal:
    if params.isolate and not params.workspace_write:
        raise Refusal("invalid_arguments", "A read-only goal has nothing to isolate. Leave out `isolate`.")
    if params.agent and params.worker:
        raise Refusal("invalid_arguments", "Give `agent` or `worker`, not both.")
    engine, folder = workshop.engine, resolve_folder(caller, params.workdir)
    config = engine.config(checkout_root(folder))
    require_right_to_choose(caller, config.sandbox, params.sandbox)
    limits = _limits(params, config, caller)
    asked = Identity(agent=params.agent, model=params.model, worker=params.worker)
    identity, agent = choose_identity(asked, caller, config, limits.budget)
    goal_id = new_id("goal")
    contract = _contract(goal_id, params, config, folder)
    if params.reviewer:
        reviewer, _ = choose_identity(
            named_identity(params.reviewer, identity, config), caller, config, limits.budget
        )
        contract = contract.model_copy(update={"reviewer": reviewer})
    fallback_identities(contract.fallbacks)
    fallbacks = [fallback_identity(entry, identity) for entry in contract.fallbacks]
    for fallback in fallbacks:
        check_identity(fallback, config, caller.env, limits.budget)
    warnings = spending_warnings(filter(None, (identity, *fallbacks, contract.reviewer)), config, caller.env)
    if contract.writes and not contract.isolated:
        await engine.make_room(contract.checkout)
    _require_slot(engine.state, contract)

    try:
        in_git = None if contract.writes else False
        workdir = await workshop.workdirs.open(goal_id, folder, caller.env, contract.settings, in_git=in_git)
        await workdir.sandboxes.require(workdir)
        shipping = await asked_shipping(params, workdir)
        advice = None
        if contract.isolated:
            advice = await workshop.worktrees.setup_advice(workdir, for_a_task=False)
            workdir = await workshop.isolation.create(workdir, caller.owner, contract.name, shipping)
            require_isolated(workdir, *contract.checks)
            contract = _moved(contract, workdir.folder)
        contract, guarded, noted = await _try_out(
            workshop, with_artifacts(workdir, contract), caller, contract, advice or ""
        )
        created = GoalCreated(
            goal_id=goal_id,
            owner=caller.owner,
            contract=contract,
            limits=limits,
            identity=identity,
            environment=StoredEnvironment.of(caller.env),
            manual=params.interactive,
        )

        def decide(state: State) -> list[Event]:
            _require_slot(state, contract)
            engine.remember_environment(goal_id, caller.env)
            return [created, *noted]

        await engine.journal.transact(decide)
    finally:
        if goal_id not in engine.state.of(Goals).by_id:
            await finish_despite_cancellation(_undo(workshop, goal_id, contract, folder))
    if contract.writes and contract.base_tree is None:
        warnings.append("This folder is not in git, so there is no guard and there are no checkpoints.")
    if not contract.writes and agent.protocol == "exec":
        warnings.append("Loopd can't keep a plain command from writing; it is only told not to.")
    warnings += filter(None, [advice, *workshop.isolation.notes(goal_id)])
    return NewGoal(goal_in(engine.state, goal_id), guarded, warnings)


def _limits(params: CreateParams, config: Config, caller: Caller) -> GoalLimits:
    given = {"cost": params.cost_budget, "tokens": params.token_budget, "turns": params.max_turns}
    configured = {"cost": config.limits.cost_budget, "tokens": config.limits.token_budget}
    by_user = {key for key, value in configured.items() if value is not None}
    caps = [(LIMIT_NAMES[key], given[key], most) for key, most in configured.items()]
    if "max_no_progress" in config.limits.model_fields_set:  # its default is nobody's cap
        caps.append(("maxNoProgress", params.max_no_progress, config.limits.max_no_progress))
    for name, asked, most in caps:
        if caller.role != "user" and most is not None and (asked or 0) > most:
            raise Refusal("forbidden", f"The user's configuration caps `{name}` at {most:g}.")
    if caller.role == "user":
        by_user |= {key for key, value in given.items() if value is not None}
    return GoalLimits(
        turns=params.max_turns or _DEFAULT_TURNS,
        no_progress=params.max_no_progress or config.limits.max_no_progress,
        failures=params.max_failures,
        rejections=params.max_evaluator_rejections,
        timeout_ms=params.timeout_ms,
        compact_every=params.compact_every,
        budget=Budget.model_validate({key: given[key] or value for key, value in configured.items()}),
        set_by_user=sorted(by_user),
    )


def _contract(goal_id: str, params: CreateParams, config: Config, workdir: Path) -> Contract:
    writes, root = params.workspace_write, checkout_root(workdir)
    checks = params.checks or (config.default_checks if writes else [])
    if writes and not (checks and all(check.strip() for check in checks)):
        raise Refusal(
            "missing_checks",
            "A goal that writes needs a check. Give `checks`, set `default_checks`, or make it read-only.",
        )
    folder = artifacts.artifact_dir(root, goal_id)
    check_cwd = workdir if writes else folder
    if params.check_cwd is not None:
        check_cwd = _within(workdir, params.check_cwd)
        if not check_cwd.is_dir():
            raise Refusal("invalid_check_cwd", f"`checkCwd` is {check_cwd}, which is not a folder.")
    progress_file = folder / "progress.md"
    if params.progress_file is not None:
        progress_file = _within(workdir, params.progress_file)
        inside = root in progress_file.parents and ".git" not in progress_file.parts
        if not inside or not artifacts.can_be_file(progress_file):
            raise Refusal("invalid_progress_file", f"`progressFile` must name a file in {root}.")
    protect, allow = [*config.guard.protect, *params.protect], [*config.guard.allow, *params.allow]
    return Contract(
        name=one_line(params.name or params.objective, 60),
        objective=params.objective,
        checks=checks,
        writes=writes,
        workdir=str(workdir),
        checkout=str(root),
        check_cwd=str(check_cwd),
        artifact_dir=str(folder),
        progress_file=str(progress_file),
        isolated=params.isolate,
        protect=protect,
        allow=allow,
        fallbacks=list(dict.fromkeys(spelt_in_full(entry, config) for entry in params.fallback_models)),
        holdout=params.holdout,
        settings=protecting(work_settings(config, params.setup, params.sandbox), protect, allow),
    )


def _within(workdir: Path, name: str) -> Path:
    return (workdir / os.path.expanduser(name)).resolve()


def _require_slot(state: State, contract: Contract) -> None:
    if sum(goal.status != "complete" for goal in state.of(Goals).by_id.values()) >= MOST_UNFINISHED:
        raise Refusal("too_many", f"{MOST_UNFINISHED} goals are unfinished already. Clear some first.")
    if contract.writes and not contract.isolated:
        state.require_free(contract.checkout, isolate_with="loopd_create_goal")


def _moved(contract: Contract, workdir: Path) -> Contract:
    """Into a worktree. Artifacts stay in the user's checkout, where they outlive it."""
    root, check_cwd = checkout_root(workdir), Path(contract.check_cwd)
    if check_cwd.is_relative_to(contract.checkout):
        check_cwd = root / check_cwd.relative_to(contract.checkout)
        check_cwd.mkdir(parents=True, exist_ok=True)
    return contract.model_copy(
        update={"workdir": str(workdir), "checkout": str(root), "check_cwd": str(check_cwd)}
    )


async def _try_out(
    workshop: Workshop, workdir: Workdir, caller: Caller, contract: Contract, cure: str
) -> tuple[Contract, list[str], list[Event]]:
    """Runs the checks briefly, then arms the guard. Also returns what it watches, and the events to store."""
    results: list[CheckResult] = []
    examiner, reported = Examiner(), set[str]()
    for check in checks_of(contract, workdir)[: len(contract.checks)]:
        seconds = min(check.timeout, max(1, _TRIAL_SECONDS / len(contract.checks)))
        results.append(result := await examiner.run(workdir, replace(check, timeout=seconds)))
        require_runnable(workdir, result, f"The check `{one_line(check.command, 80)}`", cure)
        reported.update(
            os.path.relpath(Path(contract.check_cwd, path), workdir.root) for path in result.problems
        )
    if workdir.checkout is None or (tree := (await workdir.look()).tree) is None:
        return contract, [], []
    await workdir.checkout.keep({f"{workdir.subject}/base": tree})
    guarded, noted = await WorkGuard(workshop.guards, workdir, caller.owner, tree, policy_of(contract)).arm(
        results
    )
    return contract.model_copy(update={"base_tree": tree, "reported": sorted(reported)}), guarded, noted


async def _undo(workshop: Workshop, goal_id: str, contract: Contract, folder: Path) -> None:
    artifacts.remove_if_empty(Path(contract.artifact_dir))
    workshop.documents.remove(goal_id)
    with contextlib.suppress(Refusal):
        await workshop.isolation.abandon(goal_id)
        if checkout := await workshop.workdirs.checkout(folder):
            await checkout.forget(f"{goal_id}/")
