"""From a caller's arguments and the configuration to a loop's spec."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from loopd.config import Config
from loopd.domain.agents import Identity
from loopd.domain.callers import Caller
from loopd.domain.environments import StoredEnvironment
from loopd.domain.errors import Refusal
from loopd.domain.loops.loop import LoopLimits, Spec
from loopd.domain.retries import fallback_identities
from loopd.domain.sandbox import protecting, require_right_to_choose
from loopd.engine.identities import choose_identity, named_identity, spelt_in_full
from loopd.engine.metrics.baseline import adjusted_metric, asked_metric
from loopd.engine.workdirs.service import work_settings
from loopd.protocol.loops import Adjustable, ResumeParams, SetupParams

_CAPS = ("max_iterations", "max_no_progress", "max_attempts", "cost_budget", "token_budget", "time_budget")


def new_spec(params: SetupParams, caller: Caller, config: Config) -> Spec:
    configured = config.limits.model_dump(exclude_none=True, exclude_unset=True)
    asked = _asked_limits(params)
    _require_authority(caller, asked, {name: configured.get(name) for name in _CAPS})
    limits = LoopLimits(**configured | asked)
    identity, can_plan = _delegate(_asked_identity(params), caller, config, limits)
    fallbacks = [
        _delegate(Identity(agent=each.agent or identity.agent, model=each.model), caller, config, limits)
        for each in fallback_identities([spelt_in_full(text, config) for text in params.fallback_models])
    ]
    if any(plans != can_plan for _, plans in fallbacks) or (fallbacks and not can_plan):
        raise Refusal("invalid_fallback_models", "Only an ACP agent can fall back, and only to another.")
    require_right_to_choose(caller, config.sandbox, params.sandbox)
    protect, allow = [*config.guard.protect, *params.protect], [*config.guard.allow, *params.allow]
    return Spec(
        goal=params.goal.strip(),
        verify_command=params.verify_command,
        task_verify=params.task_verify,
        identity=identity,
        can_plan=can_plan,
        fallbacks=[fallback for fallback, _ in fallbacks],
        holdout=params.holdout,
        reviewer=_named(params.reviewer, identity, caller, config, limits) if params.reviewer else None,
        fix=params.fix,
        learn=params.learn,
        metric=asked_metric(params),
        escalate=[_named(text, identity, caller, config, limits) for text in params.escalate],
        settings=protecting(work_settings(config, params.setup, params.sandbox), protect, allow),
        parallelism=params.parallelism,
        finish_plan=params.finish_plan,
        confirm=params.confirm,
        protect=protect,
        allow=allow,
        limits=limits,
        limits_set_by_user=[
            name for name in _CAPS if name in configured or (name in asked and caller.role == "user")
        ],
        env=StoredEnvironment.of(caller.env),
    )


def adjusted_spec(
    spec: Spec, params: ResumeParams, caller: Caller, config: Config, env: Mapping[str, str]
) -> Spec:
    asked = _asked_limits(params)
    _require_authority(caller, asked, {name: getattr(spec.limits, name) for name in spec.limits_set_by_user})
    if params.allow and caller.role != "user":
        raise Refusal(
            "forbidden", "Only the user can let a change past the guard of a loop that has started."
        )
    limits = spec.limits.model_copy(update=asked)
    wanted = _asked_identity(params)
    if not wanted.agent and not wanted.worker:
        wanted = spec.identity.model_copy(update={"model": wanted.model or spec.identity.model})
    identity, can_plan = _delegate(wanted, replace(caller, env=env), config, limits)
    by_user = [
        name for name in _CAPS if name in spec.limits_set_by_user or (name in asked and caller.role == "user")
    ]
    if caller.role != "user" and ((params.holdout and spec.holdout) or (params.reviewer and spec.reviewer)):
        raise Refusal("forbidden", "Only the user can replace a loop's held-out check or its reviewer.")
    caller = replace(caller, env=env)
    return spec.model_copy(
        update={
            "holdout": params.holdout or spec.holdout,
            "reviewer": _named(params.reviewer, identity, caller, config, limits)
            if params.reviewer
            else spec.reviewer,
            "fix": params.fix or spec.fix,
            "metric": adjusted_metric(spec.metric, params),
            "learn": params.learn or spec.learn,
            "escalate": [_named(text, identity, caller, config, limits) for text in params.escalate]
            or spec.escalate,
            "verify_command": params.verify_command or spec.verify_command,
            "task_verify": params.task_verify or spec.task_verify,
            "identity": identity,
            "can_plan": can_plan,
            "finish_plan": spec.finish_plan or params.finish_plan,
            "allow": [*spec.allow, *params.allow],
            "limits": limits,
            "limits_set_by_user": by_user,
            "env": StoredEnvironment.of(env),
        }
    )


def _asked_limits(params: Adjustable) -> dict[str, Any]:
    return params.model_dump(include=set(LoopLimits.model_fields), exclude_none=True)


def _asked_identity(params: Adjustable) -> Identity:
    if params.agent and params.worker:
        raise Refusal("invalid_arguments", "Give an agent or a worker command, not both.")
    return Identity(agent=params.agent, model=params.model, worker=params.worker)


def _require_authority(caller: Caller, asked: Mapping[str, float], users: Mapping[str, float | None]) -> None:
    for name, ceiling in users.items():
        if caller.role != "user" and ceiling is not None and asked.get(name, 0) > ceiling:
            raise Refusal("forbidden", f"The user set `{name}` to {ceiling:g}, and only they can raise it.")


def _named(text: str, worker: Identity, caller: Caller, config: Config, limits: LoopLimits) -> Identity:
    return _delegate(named_identity(text, worker, config), caller, config, limits)[0]


def _delegate(asked: Identity, caller: Caller, config: Config, limits: LoopLimits) -> tuple[Identity, bool]:
    """Who will work, and whether they can plan."""
    identity, agent = choose_identity(asked, caller, config, limits.budget())
    if agent.manual:
        raise Refusal(
            "manual_agent",
            f"The agent `{agent.name}` is manual, so a loop can't delegate to it. Pick another.",
        )
    return identity, agent.protocol == "acp"
