"""Which agent and model a piece of work gets."""

from collections.abc import Iterable, Mapping

from loopd.agents.contract import Agent
from loopd.agents.logins import surprising_payer
from loopd.agents.resolve import agent_names, check_model, default_name, resolve_agent, unmeasurable
from loopd.config import Config
from loopd.domain.agents import Identity
from loopd.domain.callers import Caller
from loopd.domain.errors import Refusal
from loopd.domain.retries import spelt_identity
from loopd.domain.usage import Budget


def agent_for(identity: Identity, config: Config, env: Mapping[str, str]) -> Agent:
    return resolve_agent(identity.agent, worker=identity.worker, configured=config.agents, env=env)


def named_identity(text: str, default: Identity, config: Config) -> Identity:
    """Reads `agent`, `agent:provider/model`, or a model, which then goes with the agent of `default`.

    Nothing is checked here: give the result to `choose_identity`.
    """
    named = spelt_identity(spelt_in_full(text, config))
    return named if named.agent else Identity(agent=default.agent, model=named.model)


def spelt_in_full(text: str, config: Config) -> str:
    """An agent's name alone gets the colon that tells it from a model."""
    text = text.strip()
    return f"{text}:" if text in agent_names(config.agents) else text


def choose_identity(
    asked: Identity, caller: Caller, config: Config, budget: Budget
) -> tuple[Identity, Agent]:
    """The argument, then the calling chat's, then the configured default, then the first installed."""
    name = None if asked.worker else asked.agent or caller.agent or config.default_agent
    chosen_name = name or (
        None if asked.worker else default_name(config.agents, caller.env, asked.model or config.default_model)
    )
    agent = agent_for(Identity(agent=chosen_name, worker=asked.worker), config, caller.env)
    if asked.worker:
        chosen = Identity(worker=asked.worker)
    else:
        # A model belongs to its agent, so it is inherited only together with it.
        inherited = caller.model if name == caller.agent else None
        model = asked.model or inherited or (config.default_model if agent.protocol == "acp" else None)
        chosen = Identity(agent=f"{agent.name}/{agent.mode}" if agent.mode else agent.name, model=model)
    check_fit(agent, chosen.model, caller.env, budget, config)
    return chosen, agent


def check_fit(
    agent: Agent, model: str | None, env: Mapping[str, str], budget: Budget, config: Config
) -> None:
    """Refuses a model that the agent can't use, and a budget that it can't keep."""
    check_model(agent, model, {**env, **agent.env})
    if agent.worker:  # the configuration's budget is for all work, and was not asked of this command
        budget = Budget(
            cost=None if budget.cost == config.limits.cost_budget else budget.cost,
            tokens=None if budget.tokens == config.limits.token_budget else budget.tokens,
        )
    if reason := unmeasurable(agent, model, budget):
        if (configured := _configured_budget(config)) and not agent.worker:
            reason += f" Your configuration sets `{configured}`."
        raise Refusal("unmeasurable_budget", reason)


def spending_warnings(identities: Iterable[Identity], config: Config, env: Mapping[str, str]) -> list[str]:
    """What arming must say about who pays for these agents, and about a budget that doesn't hold them."""
    agents = [agent_for(identity, config, env) for identity in identities]
    warnings = [surprising_payer(agent, env) for agent in agents]
    if any(agent.worker for agent in agents) and (configured := _configured_budget(config)):
        warnings.append(
            f"Loopd can't see what a worker command spends, so `{configured}` in your configuration "
            "doesn't limit it."
        )
    return list(dict.fromkeys(filter(None, warnings)))


def _configured_budget(config: Config) -> str | None:
    return next(
        (f"limits.{name}" for name in ("cost_budget", "token_budget") if getattr(config.limits, name)), None
    )
