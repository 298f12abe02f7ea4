"""Which agent and model a piece of work gets."""

from collections.abc import Mapping

from loopd.agents.contract import Agent
from loopd.agents.resolve import agent_names, check_model, resolve_agent, unmeasurable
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
    agent = agent_for(Identity(agent=name, worker=asked.worker), config, caller.env)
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
    if reason := unmeasurable(agent, model, budget):
        if configured := [name for name in ("cost_budget", "token_budget") if getattr(config.limits, name)]:
            reason += f" Your configuration sets `limits.{configured[0]}`."
        raise Refusal("unmeasurable_budget", reason)
