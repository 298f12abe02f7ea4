"""A goal as the results of operations give it."""

from collections.abc import Callable

from loopd.domain.agents import Identity
from loopd.domain.goals.model import Goal, Progress
from loopd.domain.goals.providers import fallback_identity
from loopd.domain.review import Reviews
from loopd.domain.runs import Spending
from loopd.domain.state import State
from loopd.protocol.goal_identities import Inventory
from loopd.protocol.goal_shapes import (
    Assignment,
    BlockerInfo,
    CompletionInfo,
    FallbackInfo,
    GoalConfig,
    GoalInfo,
    GoalLimits,
    GoalRuntime,
    GoalSummary,
    IdentityInfo,
    ProgressInfo,
    ProviderLimitInfo,
    SwitchInfo,
)
from loopd.views.sandbox import sandbox_info


def summary(goal: Goal) -> GoalSummary:
    blocker = goal.blocker
    return GoalSummary(
        id=goal.id,
        name=goal.contract.name,
        owner=goal.owner,
        status=goal.status,
        phase=goal.phase,
        turn=goal.effort.turns_started,
        agent=goal.identity.agent,
        model=goal.identity.model,
        interactive=goal.manual,
        last_progress=_progress(goal.headway.reports[-1]) if goal.headway.reports else None,
        blocker=BlockerInfo(**dict(blocker), forced=blocker.cause == "forced") if blocker else None,
    )


def assignment(goal: Goal) -> Assignment:
    pending, limit = goal.switch.identity if goal.switch else None, goal.trouble.provider_limit
    return Assignment(
        **dict(summary(goal)),
        pending_identity=IdentityInfo(agent=pending.agent, model=pending.model) if pending else None,
        model_switch=_switch(goal, lambda identity: identity.model),
        agent_switch=_switch(goal, lambda identity: identity.agent),
        model_fallback=_fallback(goal),
        last_provider_limit=ProviderLimitInfo(
            status="outage" if limit.cause == "outage" else "rate_limited",
            observed_at=limit.at,
            since=limit.since or limit.at,
            agent=limit.identity.agent,
            model=limit.identity.model,
            message=limit.message,
            retry_at=limit.retry_at,
        )
        if limit
        else None,
    )


def info(state: State, goal: Goal) -> GoalInfo:
    return GoalInfo(
        **dict(assignment(goal)),
        objective=goal.contract.objective,
        created_at=goal.created_at,
        worker_session_id=goal.transcript,
        config=_config(goal),
        runtime=_runtime(state, goal),
        completion_evidence=CompletionInfo(**dict(goal.completion)) if goal.completion else None,
        last_verdict=goal.verdicts.rejection.text if goal.verdicts.rejection else None,
        findings=[each for each in state.of(Reviews).of(goal.id) if each.status != "allowed"],
        progress_history=[_progress(report) for report in goal.headway.reports],
        sandbox=sandbox_info(
            goal.contract.settings, isolated=goal.contract.isolated, writes=goal.contract.writes
        ),
        pending_inbox=goal.mail.inputs[goal.turn.words if goal.turn else 0 :],
    )


def inventory_text(inventory: Inventory) -> str:
    catalog = inventory.catalog
    lines = ["Agents"]
    lines += [
        f"  {'✓' if agent.usable else '-'} {agent.name}  {agent.description}".rstrip()
        for agent in inventory.agents
    ]
    lines += ["", f"Models of {catalog.source}" if catalog.source else "Models"]
    lines += [f"  {model.id}" for model in inventory.models] or [f"  None. {catalog.reason}"]
    return "\n".join([*lines, "", "Quota: unknown. No agent reports what is left of one."])


def _progress(report: Progress) -> ProgressInfo:
    return ProgressInfo(**dict(report))


def _switch(goal: Goal, part: Callable[[Identity], str | None]) -> SwitchInfo:
    present = part(goal.identity)
    pending = part(goal.switch.identity) if goal.switch else None
    switched = goal.switching.previous is not None and part(goal.switching.previous) != present
    return SwitchInfo(
        pending=pending if pending != present else None,
        last=present if switched else None,
        failure=goal.switching.failure,
    )


def _fallback(goal: Goal) -> FallbackInfo:
    tried = goal.trouble.fallbacks_tried
    if not goal.contract.fallbacks:
        return FallbackInfo(attempted=[], status="none")
    if goal.trouble.rate_limit_waits:
        return FallbackInfo(attempted=tried, status="exhausted")
    in_use = any(fallback_identity(entry, goal.identity) == goal.identity for entry in tried)
    return FallbackInfo(attempted=tried, status="applied" if in_use else "ready")


def _config(goal: Goal) -> GoalConfig:
    contract, limits = goal.contract, goal.limits
    shown = GoalLimits(
        max_turns=limits.turns,
        max_no_progress=limits.no_progress,
        max_failures=limits.failures,
        max_evaluator_rejections=limits.rejections,
        timeout_ms=limits.timeout_ms,
        compact_every=limits.compact_every,
    )
    return GoalConfig(
        **dict(shown),
        **dict(goal.identity),
        limits=shown,
        checks=contract.checks,
        check_cwd=contract.check_cwd,
        workspace_write=contract.writes,
        workdir=contract.workdir,
        isolate=contract.isolated,
        artifact_dir=contract.artifact_dir,
        progress_file=contract.progress_file,
        cost_budget=limits.budget.cost,
        token_budget=limits.budget.tokens,
        fallback_models=contract.fallbacks,
        interactive=goal.manual,
        protect=contract.protect,
        allow=contract.allow,
    )


def _runtime(state: State, goal: Goal) -> GoalRuntime:
    spent = state.of(Spending).of(goal.id)
    return GoalRuntime(
        phase=goal.phase,
        run_count=goal.effort.turns_started,
        budget_turn_count=goal.effort.turns_charged,
        run_generation=goal.effort.turns_started,
        active_run_id=goal.turn.run_id if goal.turn else None,
        agent_session_id=goal.session_id,
        evaluator_rejection_count=goal.verdicts.rejections,
        free_retry_pending=goal.verdicts.free_retry,
        consecutive_failures=goal.trouble.failures,
        no_progress_count=goal.headway.no_progress,
        force_finish_requested=goal.headway.final_report_given
        or bool(goal.turn and goal.turn.kind == "final_report"),
        stuck=goal.trouble.stuck,
        last_error=goal.trouble.last_error,
        last_activity_at=goal.effort.last_activity_at,
        worker_aborted_at=goal.breaks.aborted_at,
        retry_at=goal.retry_at,
        awaited_commands=list(goal.mail.awaits),
        missing_keys=goal.missing_keys,
        tokens_used=spent.tokens,
        cost_used=spent.cost,
        usage_estimated=spent.estimated,
        time_used_seconds=round(goal.effort.seconds, 3),
    )
