"""Whose account an agent works on, and how to log in. No file that holds a login is read."""

import shlex
import shutil
from collections.abc import Mapping

from loopd.agents.contract import Agent
from loopd.agents.known import BUILTIN, EVERY_KNOWN_AGENT, known_as, program_behind
from loopd.agents.providers import providers_set_up
from loopd.domain.agents import Account
from loopd.domain.turns import Fault

_ADAPTERS_OWN_LOGIN = {"claude": "--cli auth login", "codex": "cli login"}
_CLAUDES_TOKENS = ("ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
_OWN_LOGIN = "It uses its own login and settings, and doesn't say who pays."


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


def payer(agent: Agent, account: Account | None, env: Mapping[str, str]) -> str | None:
    """Who pays for an agent that has started, as a sentence. None when it is not logged in."""
    env = {**env, **agent.env}
    if surprise := surprising_payer(agent, env):
        return surprise
    if known_as(agent) == BUILTIN:
        variables = [each.key_variable for each in providers_set_up(env) if each.needs_key]
        return f"Its work is billed by the token, to {' or '.join(variables)}." if variables else _OWN_LOGIN
    if account is None:
        return _OWN_LOGIN
    if account.kind == "none":
        # Claude's adapter overlooks a token that is given in a variable.
        tokens = [name for name in _CLAUDES_TOKENS if env.get(name) and known_as(agent) == "claude"]
        return f"Its work is charged to the account behind {tokens[0]}." if tokens else None
    source = f"{account.label} ({account.detail})" if account.detail else account.label
    if account.kind == "account":
        return f"Its work counts against your subscription: {source}."
    return (
        f"Its work is billed {'by the token to' if account.kind == 'api_key' else 'through'} your {source}."
    )


def surprising_payer(agent: Agent, env: Mapping[str, str]) -> str | None:
    if not _key_outranks_login(agent, env):
        return None
    return (
        "ANTHROPIC_API_KEY is set, so Claude's work is billed to that key by the token. "
        "To use a Claude subscription instead, unset it."
    )


def _key_outranks_login(agent: Agent, env: Mapping[str, str]) -> bool:
    return program_behind(agent) == "claude" and bool({**env, **agent.env}.get("ANTHROPIC_API_KEY"))
