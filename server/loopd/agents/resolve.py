"""From a name to an agent, refusing at once what would only fail later."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass

from loopd.agents.contract import Agent
from loopd.agents.known import (
    BUILTIN,
    BUILTIN_COMMAND,
    EVERY_KNOWN_AGENT,
    KNOWN_AGENTS,
    UNTESTED_AGENTS,
    known_as,
)
from loopd.agents.providers import SET_A_KEY, checked_provider, providers_set_up, require_a_provider
from loopd.domain.agents import AgentSettings
from loopd.domain.errors import Refusal
from loopd.domain.usage import Budget
from loopd.domain.validation import suggestion
from loopd.processes.patterns import Pattern

_OFFERS = [{"title": "Set up Loopd", "tool": "loopd_init", "args": {}}]


@dataclass(frozen=True)
class AgentInfo:
    name: str
    installed: bool
    description: str
    """For an agent that isn't installed, how to get it."""
    manual: bool


def resolve_agent(
    name: str | None, *, worker: str | None, configured: Mapping[str, AgentSettings], env: Mapping[str, str]
) -> Agent:
    if worker is not None:
        if not worker.strip():
            raise Refusal("missing_agent", "The worker command is empty. Give a shell line, or an agent.")
        return Agent("worker", ("/bin/sh", "-c"), "exec", worker=worker)
    name, _, mode = (name or default_name(configured, env)).partition("/")
    agent = _agent(name, mode or None, configured)
    if agent.mode and agent.protocol == "exec":
        raise Refusal("missing_agent", f"The agent {name} is a plain command with no modes. Drop /{mode}.")
    if not _is_installed(agent, env):
        if name in lacking_adapters(configured, env):
            raise _needs_adapter(name)
        raise Refusal("missing_agent", f"The agent {name} is not installed: {_how_to_install(agent)}.")
    if agent.rate_limit_pattern:
        Pattern(agent.rate_limit_pattern)  # refuses a bad one now, and not at the first failure
    return agent


def default_name(
    configured: Mapping[str, AgentSettings], env: Mapping[str, str], model: str | None = None
) -> str:
    """The one configured agent, else the first known one that is installed."""
    own = [name for name, settings in configured.items() if not settings.manual]
    for name in [*(own if len(own) == 1 else ()), *KNOWN_AGENTS, BUILTIN]:
        agent = _describe(name, configured, env)
        if agent.installed and not agent.manual:
            return name
    if lacking := lacking_adapters(configured, env):
        raise _needs_adapter(lacking[0])
    if model and "/" in model:
        return BUILTIN  # only the provider knows which variables it needs
    if ready := [
        agent.name for agent in list_agents(configured, env) if agent.installed and not agent.manual
    ]:
        message = (
            f"No agent is the default. Name one of {', '.join(ready)} with --agent, or run `loopd init`."
        )
        raise Refusal("missing_agent", message, offers=_OFFERS)
    if len(own) == 1 and configured[own[0]].command:
        return own[0]  # what is wrong with it is the better advice
    raise Refusal(
        "missing_agent",
        f"No agent is installed. Run `loopd init`, {KNOWN_AGENTS['opencode'].install}, or "
        f"{SET_A_KEY} for the built-in one. A loop or goal can also take --worker CMD.",
        offers=_OFFERS,
    )


def lacking_adapters(configured: Mapping[str, AgentSettings], env: Mapping[str, str]) -> list[str]:
    """The agents that the user has, but that Loopd can't talk to yet."""
    return [
        name
        for name, known in KNOWN_AGENTS.items()
        if known.adapter
        and shutil.which(name, path=env.get("PATH", ""))
        and not _is_installed(agent := _agent(name, None, configured), env)
        and known_as(agent) == name
    ]


def check_model(agent: Agent, model: str | None, env: Mapping[str, str]) -> None:
    if model is not None and (model.split() != [model] or not model.isprintable() or "" in model.split("/")):
        raise Refusal("invalid_model", f"{model!r} is not a model. Write it as provider/model.")
    if model and "/" not in model and known_as(agent) in (BUILTIN, "opencode") and agent.protocol == "acp":
        raise Refusal("invalid_model", f"The model {model} has no provider. Write it as provider/{model}.")
    if agent.command != BUILTIN_COMMAND:
        return
    if model is None:
        require_a_provider({**env, **agent.env})
    else:
        checked_provider(model, {**env, **agent.env})


def list_agents(configured: Mapping[str, AgentSettings], env: Mapping[str, str]) -> list[AgentInfo]:
    """An untested agent is listed only once it is there."""
    agents = [_describe(name, configured, env) for name in agent_names(configured)]
    return [
        each
        for each in agents
        if each.installed or each.name in configured or each.name not in UNTESTED_AGENTS
    ]


def unmeasurable(agent: Agent, model: str | None, budget: Budget) -> str | None:
    """Why the budget can't be kept, where that is known before the first turn."""
    if agent.protocol == "exec" and (budget.cost is not None or budget.tokens is not None):
        who = "A worker command" if agent.worker else f"The agent {agent.name} is a plain command and"
        return f"{who} reports no tokens or cost. Limit its time or turns instead, or choose an ACP agent."
    if agent.command == BUILTIN_COMMAND and budget.cost is not None and (model or "").startswith("ollama/"):
        return f"The model {model} has no price. Give a token budget instead of a cost budget."
    return None


def agent_names(configured: Mapping[str, AgentSettings]) -> list[str]:
    return list(dict.fromkeys([*KNOWN_AGENTS, BUILTIN, *configured, *UNTESTED_AGENTS]))


def _agent(name: str, mode: str | None, configured: Mapping[str, AgentSettings]) -> Agent:
    if name not in (names := agent_names(configured)):
        cure = suggestion(name, names) or f" Choose one of {', '.join(names)}."
        raise Refusal("missing_agent", f"There is no agent called {name!r}.{cure}")
    settings = configured.get(name, AgentSettings())
    if settings.command:
        command = (os.path.expanduser(settings.command[0]), *settings.command[1:])
    elif name in EVERY_KNOWN_AGENT:
        command = EVERY_KNOWN_AGENT[name].command
    elif name == BUILTIN:
        command = BUILTIN_COMMAND
    else:
        raise Refusal("missing_agent", f"The agent {name} has no command. Add one under [agents.{name}].")
    return Agent(
        name,
        command,
        settings.protocol,
        mode,
        settings.env,
        settings.manual,
        rate_limit_pattern=settings.rate_limit_pattern,
    )


def _needs_adapter(name: str) -> Refusal:
    known = KNOWN_AGENTS[name]
    message = f"{known.description} is installed, but Loopd needs an adapter to talk to it."
    return Refusal(
        "missing_agent", f"{message} Run `loopd init` to get it, or {known.install}.", offers=_OFFERS
    )


def _describe(name: str, configured: Mapping[str, AgentSettings], env: Mapping[str, str]) -> AgentInfo:
    try:
        agent = _agent(name, None, configured)
    except Refusal as refusal:
        return AgentInfo(name, False, refusal.message, False)
    if agent.command == BUILTIN_COMMAND:
        has_key = bool(providers_set_up({**env, **agent.env}))
        description = "Loopd's own agent" if has_key else f"{SET_A_KEY}, or use an ollama/ model"
        return AgentInfo(name, has_key, description, agent.manual)
    if not _is_installed(agent, env):
        if name in lacking_adapters(configured, env):
            return AgentInfo(name, False, "only its adapter is missing: run `loopd init`", agent.manual)
        return AgentInfo(name, False, _how_to_install(agent), agent.manual)
    known = EVERY_KNOWN_AGENT.get(name)
    description = known.description if known else agent.command[0]
    return AgentInfo(name, True, description + " (untested)" * (name in UNTESTED_AGENTS), agent.manual)


def _is_installed(agent: Agent, env: Mapping[str, str]) -> bool:
    program = agent.command[0]
    if os.sep in program and not os.path.isabs(program):
        return True  # relative to the run's folder, which isn't known yet
    return shutil.which(program, path={**env, **agent.env}.get("PATH", "")) is not None


def _how_to_install(agent: Agent) -> str:
    known = EVERY_KNOWN_AGENT.get(agent.name)
    if known and known.command == agent.command:
        return known.install
    return f"{agent.command[0]} was not found; install it, or mend the command under [agents.{agent.name}]"
