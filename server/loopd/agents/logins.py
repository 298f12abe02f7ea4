"""Whose account an agent works on, and how to log in. No file that holds a login is read."""

import shlex
import shutil
from collections.abc import Mapping

from loopd.agents.contract import Agent
from loopd.agents.known import EVERY_KNOWN_AGENT, program_behind
from loopd.domain.turns import Fault

_ADAPTERS_OWN_LOGIN = {"claude": "--cli auth login", "codex": "cli login"}


def login_command(agent: Agent, env: Mapping[str, str]) -> str | None:
    if (name := program_behind(agent)) is None:
        return None
    has_own_program = shutil.which(name, path=env.get("PATH", ""))
    if name in _ADAPTERS_OWN_LOGIN and agent.protocol == "acp" and not has_own_program:
        return f"{shlex.join(agent.command)} {_ADAPTERS_OWN_LOGIN[name]}"
    return EVERY_KNOWN_AGENT[name].login


def with_login_advice(fault: Fault, agent: Agent, env: Mapping[str, str]) -> Fault:
    if fault.kind != "auth" or not (command := login_command(agent, env)):
        return fault
    cure = (
        "Check ANTHROPIC_API_KEY, or unset it and run"
        if _key_outranks_login(agent, env)
        else "To log in, run"
    )
    return fault.model_copy(update={"message": f"{fault.message.rstrip('.')}. {cure} `{command}`."})


def surprising_payer(agent: Agent, env: Mapping[str, str]) -> str | None:
    if not _key_outranks_login(agent, env):
        return None
    return (
        "ANTHROPIC_API_KEY is set, so Claude's work is billed to that key by the token. "
        "To use a Claude subscription instead, unset it."
    )


def _key_outranks_login(agent: Agent, env: Mapping[str, str]) -> bool:
    return program_behind(agent) == "claude" and bool({**env, **agent.env}.get("ANTHROPIC_API_KEY"))
