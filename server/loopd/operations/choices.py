"""Likely values for the prompts that start a loop or a goal."""

from typing import Any

from loopd.agents.contract import AgentError
from loopd.agents.resolve import list_agents
from loopd.client.places import checkout_root
from loopd.domain.agents import Identity
from loopd.domain.errors import Refusal
from loopd.engine.identities import agent_for
from loopd.engine.workdirs.isolation import require_commit
from loopd.operations.dispatch import Call
from loopd.operations.views import offers_choices
from loopd.protocol.views import Choices, Option
from loopd.verify.suggestions import suggest_verify_commands


@offers_choices("isolation")
async def isolation(call: Call, args: dict[str, Any]) -> Choices:
    options = [
        Option(
            value=True, label="In a worktree of its own", description="You keep working; it ends on a branch"
        ),
        Option(value=False, label="In this checkout", description="It edits your files in place"),
    ]
    try:
        await require_commit(
            await call.services.workdirs.checkout(call.caller.folder), "invalid_workdir", "Isolation"
        )
    except Refusal:
        del options[0]
    return Choices(options=options, closed=True, prompt="Where should it work?")


@offers_choices("verify_commands")
async def verify_commands(call: Call, args: dict[str, Any]) -> Choices:
    config = call.engine.config(checkout_root(call.caller.folder))
    commands = dict.fromkeys([*config.default_checks, *suggest_verify_commands(call.caller.folder)])
    options = [Option(value=command, label=command) for command in commands]
    return Choices(options=options, prompt="Which command says that the work is done?")


@offers_choices("agents")
async def agents(call: Call, args: dict[str, Any]) -> Choices:
    config = call.engine.config()
    usable = [
        agent for agent in list_agents(config.agents, call.caller.env) if agent.installed and not agent.manual
    ]
    try:
        default = agent_for(Identity(agent=config.default_agent), config, call.caller.env).name
    except Refusal as refusal:
        offers = [
            {"title": "Set up Loopd", "tool": "loopd_init", "args": {}},
            {"title": "Try the demo", "tool": "start_demo", "args": {}},
        ]
        raise Refusal(refusal.code, "Loopd has no agent to work with yet.", offers=offers) from None
    options = [
        Option(value=None, label=agent.name, description="default")
        if agent.name == default
        else Option(value=agent.name, label=agent.name, description=agent.description)
        for agent in usable
    ]
    return Choices(
        options=sorted(options, key=lambda option: option.value is not None),
        closed=True,
        prompt="Which agent?",
    )


@offers_choices("models")
async def models(call: Call, args: dict[str, Any]) -> Choices:
    config, env = call.engine.config(), call.caller.env
    identity = Identity(
        agent=args.get("agent") or config.default_agent, worker=args.get("worker"), model=config.default_model
    )
    if agent_for(identity, config, env).protocol == "exec":
        return Choices(options=[], closed=True)
    try:
        catalog = await call.services.catalogs.of(identity, call.caller.folder, env)
    except AgentError as error:
        return Choices(
            options=[Option(value=None, label="Default", description=error.fault.message)],
            prompt="Which model?",
        )
    default = Option(value=None, label="Default", description=config.default_model or catalog.model or "")
    options = [Option(value=model.id, label=model.id, description=model.name) for model in catalog.models]
    return Choices(options=[default, *options], closed=not options, prompt="Which model?")


@offers_choices("budgets")
async def budgets(call: Call, args: dict[str, Any]) -> Choices:
    config = call.engine.config()
    identity = Identity(agent=args.get("agent") or config.default_agent, worker=args.get("worker"))
    if agent_for(identity, config, call.caller.env).protocol == "exec":  # it reports no spend
        return Choices(options=[], closed=True)
    usual = config.limits.cost_budget
    options = [Option(value=None, label=f"${usual:g}, as configured" if usual else "No budget")]
    options += [Option(value=dollars, label=f"${dollars}") for dollars in (1, 5, 20)]
    return Choices(options=options, prompt="How many dollars may it spend?")


@offers_choices("new_limits")
async def new_limits(call: Call, args: dict[str, Any]) -> Choices:
    """There is nothing to ask of one who lifts the budget."""
    return Choices(options=[], closed=bool(args.get("lift")))
