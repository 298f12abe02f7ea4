"""The agents that need no configuration, in the order in which a default is sought."""

import re
import sys
from dataclasses import dataclass
from pathlib import PurePath

from loopd.agents.contract import Agent

BUILTIN = "builtin"
BUILTIN_COMMAND = (sys.executable, "-P", "-m", "loopd.agents.builtin")


@dataclass(frozen=True)
class Adapter:
    """It speaks ACP for a program that doesn't. It has a copy of that program, and uses its login."""

    package: str
    """On npm, at the version that Loopd is tested with."""
    oldest_node: int
    """The oldest on which it has finished a loop, though its makers may ask for a newer one."""
    as_worker: str
    """A shell line that runs the program itself as a plain command."""


@dataclass(frozen=True)
class KnownAgent:
    command: tuple[str, ...]
    description: str
    install: str
    """What to do to get it, as the end of a sentence."""
    login: str
    """The command that logs in."""
    adapter: Adapter | None = None


def _from_npm(package: str) -> str:
    return f"run `npm install -g {package}`"


def _adapted(program: str, description: str, login: str, adapter: Adapter) -> KnownAgent:
    return KnownAgent((program,), description, _from_npm(adapter.package), login, adapter)


KNOWN_AGENTS = {
    "opencode": KnownAgent(("opencode", "acp"), "OpenCode", _from_npm("opencode-ai"), "opencode auth login"),
    "claude": _adapted(
        "claude-agent-acp",
        "Claude Code",
        "claude auth login",
        Adapter(
            "@agentclientprotocol/claude-agent-acp@0.101.0", 20, "claude -p --permission-mode acceptEdits"
        ),
    ),
    "codex": _adapted(
        "codex-acp",
        "Codex",
        "codex login",
        Adapter("@agentclientprotocol/codex-acp@2.13.0", 20, "codex exec --sandbox workspace-write"),
    ),
    "gemini": KnownAgent(("gemini", "--acp"), "Gemini CLI", _from_npm("@google/gemini-cli"), "gemini"),
}
UNTESTED_AGENTS = {
    "copilot": KnownAgent(
        ("copilot", "--acp"), "GitHub Copilot CLI", _from_npm("@github/copilot"), "copilot login"
    ),
    "cursor": KnownAgent(
        ("cursor-agent", "acp"), "Cursor CLI", "see https://cursor.com/docs/cli/acp", "cursor-agent login"
    ),
    "goose": KnownAgent(("goose", "acp"), "Goose", "see https://block.github.io/goose", "goose configure"),
    "qwen": KnownAgent(("qwen", "--acp"), "Qwen Code", _from_npm("@qwen-code/qwen-code"), "qwen"),
    "kimi": KnownAgent(
        ("kimi", "acp"), "Kimi CLI", "see https://github.com/MoonshotAI/kimi-cli", "kimi login"
    ),
}
"""Their launch lines are those of the ACP registry. Other programs have some of these names, so none is a
default."""
EVERY_KNOWN_AGENT = KNOWN_AGENTS | UNTESTED_AGENTS
_OWN_PROGRAM = re.compile(rf"(?:^|[\s/;&|(\"'])({'|'.join(KNOWN_AGENTS)})(?=$|[\s;&|)\"'])")


def known_as(agent: Agent) -> str:
    """Which known agent this is, whatever the user calls it; or else its own name."""
    if tuple(agent.command) == BUILTIN_COMMAND:
        return BUILTIN
    program = PurePath(agent.command[0]).name
    return next(
        (name for name, known in EVERY_KNOWN_AGENT.items() if known.command[0] == program), agent.name
    )


def program_behind(agent: Agent) -> str | None:
    """The known agent that does the work, over ACP or as a plain command such as `claude -p`."""
    if agent.protocol == "acp":
        return name if (name := known_as(agent)) in EVERY_KNOWN_AGENT else None
    found = _OWN_PROGRAM.search(agent.worker or " ".join(agent.command))
    return found[1] if found else None
