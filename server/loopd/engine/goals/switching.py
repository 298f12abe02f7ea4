"""Making sure of an agent and model before a goal gets them."""

from collections.abc import Mapping
from pathlib import Path

from loopd.agents.contract import Agent, AgentError
from loopd.agents.known import BUILTIN
from loopd.config import Config
from loopd.domain.agents import Catalog, Identity, mode_of, program_of
from loopd.domain.errors import Refusal
from loopd.domain.goals.model import Goal
from loopd.domain.text import one_line
from loopd.domain.usage import Budget
from loopd.domain.validation import suggestion
from loopd.engine.catalogs import Catalogs
from loopd.engine.core import Engine
from loopd.engine.identities import agent_for, check_fit


def check_identity(identity: Identity, config: Config, env: Mapping[str, str], budget: Budget) -> Agent:
    """All that can be known without starting the agent."""
    agent = agent_for(identity, config, env)
    check_fit(agent, identity.model, env, budget, config)
    return agent


async def validated_identity(
    engine: Engine,
    catalogs: Catalogs,
    goal: Goal,
    known: Mapping[str, Catalog],
    env: Mapping[str, str],
    agent: str | None,
    model: str | None,
) -> Identity:
    """What is left out stays, in a pending switch too. Another program keeps only a model it offers."""
    base = goal.switch.identity if goal.switch else goal.identity
    wanted = Identity(agent=agent, model=model) if agent else base.model_copy(update={"model": model})
    same_program = program_of(wanted) == program_of(base)
    if same_program and model is None:
        wanted = wanted.model_copy(update={"model": base.model})
    config, workdir = engine.config(Path(goal.contract.checkout)), Path(goal.contract.workdir)
    program = check_identity(wanted, config, env, goal.limits.budget)
    if program.protocol == "exec":
        if model:
            raise _unsupported(f"{program.name} is a plain command, with no model to switch")
        return wanted
    # An agent takes seconds to start, so it is asked only if it didn't offer all this the last time.
    catalog = known.get(program_of(wanted))
    if catalog is None or not _offers(catalog, mode_of(wanted), model):
        catalog = await _ask(catalogs, [base, wanted] if same_program else [wanted], workdir, env)
    _check_mode(program, catalog, mode_of(wanted))
    if model is not None:
        _check_model(program, catalog, model)
    elif not same_program and base.model in [choice.id for choice in catalog.models]:
        wanted = wanted.model_copy(update={"model": base.model})
        check_identity(wanted, config, env, goal.limits.budget)
    return wanted


def _offers(catalog: Catalog, mode: str | None, model: str | None) -> bool:
    modes, models = ([choice.id for choice in choices] for choices in (catalog.modes, catalog.models))
    return mode in (None, *modes) and model in (None, *models)


async def _ask(
    catalogs: Catalogs, identities: list[Identity], workdir: Path, env: Mapping[str, str]
) -> Catalog:
    """With the first that starts: the present model may be the very thing that is wrong."""
    try:
        return await catalogs.of(identities[0], workdir, env)
    except AgentError as error:
        if identities[1:] and error.fault.kind in ("unknown_model", "auth"):
            return await _ask(catalogs, identities[1:], workdir, env)
        message = f"Nothing was switched, since the agent can't be asked: {error.fault.message}"
        raise Refusal("unavailable", message) from None


def _check_mode(agent: Agent, catalog: Catalog, mode: str | None) -> None:
    modes = [choice.id for choice in catalog.modes]
    if mode is not None and not modes:
        raise _unsupported(f"{agent.name} offers no modes")
    if mode is not None and mode not in modes:
        raise Refusal(
            "missing_agent", f"{agent.name} has no mode `{one_line(mode)}`. It has: {', '.join(modes)}."
        )


def _check_model(agent: Agent, catalog: Catalog, model: str) -> None:
    models = [choice.id for choice in catalog.models]
    if not models:
        raise _unsupported(f"{agent.name} offers no choice of model")
    provider, _, bare = model.partition("/")
    # Many servers that the built-in agent reaches have no list, and then any name may be right.
    unlisted = agent.name == BUILTIN and not any(
        each.startswith(f"{provider}/") for each in models if each != catalog.model
    )
    if model not in models and bare not in models and not unlisted:
        hint = suggestion(model, models) or " `loopd_list_models` names those it has."
        raise Refusal("invalid_model", f"{agent.name} offers no model `{one_line(model)}`.{hint}")


def _unsupported(reason: str) -> Refusal:
    return Refusal("unsupported", f"{reason}. Switch to another agent instead.", outcome="unsupported")
