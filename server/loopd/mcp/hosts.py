"""Where each agent program keeps its MCP servers and its skills, and what our entry there is."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from loopd.client.places import SERVER_VARIABLE, TOKEN_VARIABLE

SERVER_NAME = "loopd"
# Without these, a worker that has this entry too would call as an owner.
_RUN_VARIABLES = [TOKEN_VARIABLE, SERVER_VARIABLE]
# Codex passes on next to nothing, and work runs in the environment of whoever asks for it.
_CODEX_VARIABLES = [
    *_RUN_VARIABLES,
    "LOOPD_HOME",
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "CODEX_HOME",
    "CODEX_API_KEY",
    "OPENAI_API_KEY",
    "OPENAI_BASE_URL",
]


@dataclass(frozen=True)
class Host:
    title: str
    files: Sequence[Path]
    """The first that exists is used, or else the last."""
    syntax: Literal["json", "commented", "jsonc", "toml"]
    """`commented` is JSON with comments; `jsonc` also allows a comma after the last item."""
    table: str
    entry: Callable[[str, list[str]], dict[str, Any]]
    skills: Path
    advice: str = ""

    @property
    def file(self) -> Path:
        return next((path for path in self.files if os.path.lexists(path)), self.files[-1])


def hosts() -> dict[str, Host]:
    home = Path.home()
    opencode = _folder("XDG_CONFIG_HOME", home / ".config") / "opencode"
    codex = _folder("CODEX_HOME", home / ".codex")
    gemini = _folder("GEMINI_CLI_HOME", home) / ".gemini"
    return {
        "opencode": Host(
            "OpenCode",
            [opencode / "opencode.jsonc", opencode / "opencode.json"],
            "jsonc",
            "mcp",
            lambda program, args: {"type": "local", "command": [program, *args]},
            opencode / "skills",
            'OpenCode calls MCP tools without asking. To be asked, add "loopd_*": "ask" under "permission".',
        ),
        "claude": Host(
            "Claude Code",
            [_folder("CLAUDE_CONFIG_DIR", home) / ".claude.json"],
            "json",
            "mcpServers",
            lambda program, args: {"type": "stdio", "command": program, "args": args},
            _folder("CLAUDE_CONFIG_DIR", home / ".claude") / "skills",
        ),
        "codex": Host(
            "Codex",
            [codex / "config.toml"],
            "toml",
            "mcp_servers",
            lambda program, args: {
                "command": program,
                "args": args,
                "startup_timeout_sec": 30,
                "env_vars": _CODEX_VARIABLES,
            },
            codex / "skills",
        ),
        "gemini": Host(
            "Gemini",
            [gemini / "settings.json"],
            "commented",
            "mcpServers",
            lambda program, args: {
                "command": program,
                "args": args,
                "env": {name: f"${name}" for name in _RUN_VARIABLES},
            },
            gemini / "skills",
        ),
        "cursor": Host(
            "Cursor",
            [home / ".cursor/mcp.json"],
            "commented",
            "mcpServers",
            # Cursor starts a user's servers in the home folder, and fills this name in.
            lambda program, args: {
                "type": "stdio",
                "command": program,
                "args": [*args, "--folder", "${workspaceFolder}"],
            },
            home / ".cursor/skills",
        ),
    }


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).absolute()
