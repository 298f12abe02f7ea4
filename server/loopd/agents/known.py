"""The agents that need no configuration, in the order in which a default is sought."""

import sys
from dataclasses import dataclass
from pathlib import PurePath

from loopd.agents.contract import Agent

BUILTIN = "builtin"


@dataclass(frozen=True)
class KnownAgent:
    command: tuple[str, ...]
    description: str
    install: str


KNOWN_AGENTS = {
    "opencode": KnownAgent(("opencode", "acp"), "OpenCode", "npm install -g opencode-ai"),
    "claude": KnownAgent(
        ("claude-agent-acp",), "Claude Code", "npm install -g @agentclientprotocol/claude-agent-acp"
    ),
    "codex": KnownAgent(("codex-acp",), "Codex", "npm install -g @agentclientprotocol/codex-acp"),
    "gemini": KnownAgent(("gemini", "--acp"), "Gemini CLI", "npm install -g @google/gemini-cli"),
}
BUILTIN_COMMAND = (sys.executable, "-P", "-m", "loopd.agents.builtin")


def known_as(agent: Agent) -> str:
    """Which known agent this is, whatever the user calls it; or else its own name."""
    if tuple(agent.command) == BUILTIN_COMMAND:
        return BUILTIN
    program = PurePath(agent.command[0]).name
    return next((name for name, known in KNOWN_AGENTS.items() if known.command[0] == program), agent.name)
