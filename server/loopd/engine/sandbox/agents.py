"""What an agent needs inside the sandbox: its own home, its provider's variables and its program."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from loopd.agents.contract import Agent
from loopd.agents.known import BUILTIN, known_as
from loopd.agents.providers import PROVIDERS
from loopd.processes.sandbox import variables
from loopd.processes.sandbox.agent_homes import AGENT_HOMES, agent_in

_OF_ANY_PROVIDER = (BUILTIN, "opencode")
_WORD = re.compile(r"""[^\s;&|()<>'"=]+""")


def home_of(agent: Agent) -> str | None:
    """A key of `AGENT_HOMES`."""
    name = known_as(agent)
    return name if name in AGENT_HOMES else agent_in([*agent.command, *_WORD.findall(agent.worker or "")])


def variables_of(agent: Agent, model: str | None, env: Mapping[str, str]) -> list[str]:
    home = home_of(agent)
    own = variables.of_agent(home, {**env, **agent.env}) if home else []
    if provider := provider_of(model):
        return [*own, *variables.of_provider(provider)]
    if (home or known_as(agent)) in _OF_ANY_PROVIDER:  # It will choose a model by the keys that it finds.
        return [*own, *(pattern for name in PROVIDERS for pattern in variables.of_provider(name))]
    return own if home or agent.worker else variables.of_provider(known_as(agent))


def provider_of(model: str | None) -> str | None:
    return model.partition("/")[0] if model and "/" in model else None


def programs_of(agent: Agent, env: Mapping[str, str]) -> list[Path]:
    program = shutil.which(agent.command[0], path=env.get("PATH"))
    return files_named_in(" ".join([program or "", *agent.command[1:], agent.worker or ""]))


def files_named_in(command: str) -> list[Path]:
    """A script that the user names must be there, even if it is in their temporary folder."""
    return [Path(word) for word in _WORD.findall(command) if word.startswith("/") and os.path.isfile(word)]
