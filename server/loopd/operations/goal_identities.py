"""Listing agents and models, and switching a goal's."""

from pathlib import Path
from typing import Any

from loopd.agents.contract import AgentError
from loopd.agents.resolve import list_agents
from loopd.client.places import checkout_root
from loopd.domain.agents import Catalog, Choice, Identity, program_of
from loopd.domain.errors import Refusal
from loopd.domain.goals.events import GoalActivated, GoalSwitchRequested
from loopd.domain.goals.model import Goal, Switch
from loopd.domain.goals.steering import find_goal, require_room, require_unfinished, visible_goals
from loopd.domain.state import Event, State
from loopd.domain.usage import Budget
from loopd.engine.goals.switching import validated_identity
from loopd.engine.identities import choose_identity
from loopd.operations.dispatch import Call, handles
from loopd.operations.views import offers_choices
from loopd.protocol import goal_identities as rows
from loopd.protocol.documents import Document, DocumentResult
from loopd.protocol.goal_identities import AgentOffer, CatalogInfo, ModelInfo
from loopd.protocol.views import Choices, Option
from loopd.views.goal_reports import assignment, info, inventory_text


@handles(rows.LIST_MODELS)
async def list_models(call: Call, params: rows.ModelsParams) -> rows.Inventory:
    caller = call.caller
    config = call.engine.config(checkout_root(caller.folder))
    catalog, source, failure = Catalog(), None, None
    try:
        identity, _ = choose_identity(Identity(agent=params.agent), caller, config, Budget())
        source = program_of(identity)
        catalog = await call.services.catalogs.of(identity, caller.folder, caller.env)
    except (AgentError, Refusal) as error:
        if params.agent and isinstance(error, Refusal):
            raise
        failure = str(error)
    agents = []
    for agent in list_agents(config.agents, caller.env):
        agents.append(
            AgentOffer(name=agent.name, description=agent.description, mode=None, usable=agent.installed)
        )
        agents += [
            AgentOffer(
                name=f"{agent.name}/{mode.id}", description=mode.description, mode=mode.id, usable=True
            )
            for mode in (catalog.modes if agent.name == source else ())
        ]
    return rows.Inventory(
        models=[_model(choice) for choice in catalog.models],
        catalog=_capability(source, failure, catalog.models, "model"),
        agents=agents,
        agent_catalog=_capability(source, failure, catalog.modes, "mode"),
        quota=rows.Quota(source=source, observed_at=call.engine.clock.now()),
        assigned_goals=[
            assignment(goal) for goal in visible_goals(call.state, caller) if goal.status != "complete"
        ],
    )


@handles(rows.OPEN_MODELS)
async def open_models(call: Call, params: rows.ModelsParams) -> DocumentResult:
    text = inventory_text(await list_models(call, params))
    return DocumentResult(
        document=Document(id="models", title="Agents and models", language="log", text=text)
    )


@offers_choices("goal_models")
async def goal_models(call: Call, args: dict[str, Any]) -> Choices:
    goal = find_goal(call.state, call.caller, args.get("goal_id"))
    agent = str(args.get("agent") or "")
    identity = Identity(agent=agent) if agent else goal.identity
    env = call.services.goals.environment_with(goal, call.caller.env)
    try:
        catalog = await call.services.catalogs.of(identity, Path(goal.contract.workdir), env)
    except AgentError as error:
        raise Refusal("unavailable", f"The models can't be listed: {error.fault.message}") from None
    options = [Option(value=each.id, label=each.id, description=each.description) for each in catalog.models]
    return Choices(
        options=[Option(value=None, label="Keep the model", description=goal.identity.model or ""), *options]
    )


@handles(rows.SWITCH)
async def switch(call: Call, params: rows.SwitchParams) -> rows.Switched:
    if params.agent is None and params.model is None:
        raise Refusal("invalid_arguments", "Give `model`, `agent` or both.")
    engine, service = call.engine, call.services.goals
    goal = find_goal(call.state, call.caller, params.goal_id)
    async with service.operating_on(goal):
        if params.resume and goal.contract.writes:
            await call.engine.make_room(goal.contract.checkout)
        _check_switchable(call.state, goal, params)
        env = service.environment_with(goal, call.caller.env)
        identity = await validated_identity(
            engine,
            call.services.catalogs,
            goal,
            service.worker_of(goal).catalogs,
            env,
            params.agent,
            params.model,
        )
        deferred = False

        def request(state: State) -> list[Event]:
            nonlocal deferred
            _check_switchable(state, goal, params)
            deferred = goal.open_to_worker
            return [GoalSwitchRequested(goal_id=goal.id, switch=Switch(identity=identity, deferred=deferred))]

        await service.change(goal, request, keys_from=call.caller.env)
        if not deferred:
            await engine.journal.until(lambda: goal.switch is None)
            if goal.switching.failure:
                raise Refusal("switch_failed", f"Nothing was changed: {goal.switching.failure}.")
        resumed = params.resume and not deferred
        if resumed:
            await service.change(goal, lambda state: _resumption(state, goal))
        news = f"will use {identity} from its next turn" if deferred else f"now uses {identity}"
        return rows.Switched(
            message=f"{goal.label} {news}.",
            goal=info(call.state, goal),
            outcome="deferred" if deferred else "applied",
            resumed=resumed,
        )


def _check_switchable(state: State, goal: Goal, params: rows.SwitchParams) -> None:
    require_unfinished(goal)
    if not params.resume:
        return
    # A goal whose wait has just run out is active again, but no less rate-limited.
    limited = goal.status == "usage_limited" or (goal.status == "active" and goal.trouble.rate_limit_waits)
    if not limited and not (goal.status == "blocked" and params.agent):
        raise Refusal(
            "invalid_transition",
            "`resume` is for a rate-limited goal or, with `agent`, a blocked one; "
            f"this one is {goal.status}. Switch without it, then resume or retry the goal.",
        )
    require_room(state, goal)


def _resumption(state: State, goal: Goal) -> list[Event]:
    if goal.status == "complete" or goal.open_to_worker:
        return []
    require_room(state, goal)
    return [GoalActivated(goal_id=goal.id)]


def _model(choice: Choice) -> ModelInfo:
    provider, slash, name = choice.id.partition("/")
    return ModelInfo(
        id=choice.id,
        provider_id=provider if slash else None,
        model_id=name or choice.id,
        name=choice.name,
        description=choice.description,
        usable=True,
    )


def _capability(source: str | None, failure: str | None, offered: list[Choice], noun: str) -> CatalogInfo:
    if failure:
        return CatalogInfo(capability="unavailable", source=source, switching=False, reason=failure)
    if not offered:
        return CatalogInfo(
            capability="unsupported",
            source=source,
            switching=False,
            reason=f"{source} offers no choice of {noun}.",
        )
    return CatalogInfo(capability="supported", source=source, switching=True)
