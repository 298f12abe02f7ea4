"""The agents that need no configuration, in the order in which a default is sought."""

import sys
from dataclasses import dataclass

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
