"""What each known agent keeps in the user's home folder, and which variables are its own."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePath

GITIGNORE = "node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore\n"
_SCRIPTS = "*.sh *.py *.js *.mjs *.ts"


@dataclass(frozen=True)
class AgentHome:
    """Each field is a list of words."""

    state: str
    """Folders that it writes. They hold its login, so they are hidden from everything else."""
    variables: str
    readable: str = ""
    """Its other files. They are hidden from everything else, too."""
    settings: str = ""
    """Files that it runs or obeys when the user next starts it. A name without a folder is in `state`."""
    settings_folders: str = ""
    scratch: str = ""
    """Folders of scripts that it makes for itself, and that its sessions outside the sandbox run."""
    needs_gitignore: str = ""
    """Read-only folders in which it would write `GITIGNORE`, and fail to start. One may be the project's."""


AGENT_HOMES = {
    "claude": AgentHome(
        state="$CLAUDE_CONFIG_DIR $XDG_CACHE_HOME/claude-cli-nodejs",
        variables="ANTHROPIC_* CLAUDE_* DISABLE_* ENABLE_TOOL_SEARCH MAX_THINKING_TOKENS MCP_*TIMEOUT",
        readable="~/.claude.json ~/Library/Keychains",
        settings=f"settings.json settings.local.json .claude.json .config.json CLAUDE.md {_SCRIPTS}",
        settings_folders="hooks commands agents skills plugins rules output-styles scripts local",
        scratch="shell-snapshots session-env",
    ),
    "codex": AgentHome(
        state="$CODEX_HOME",
        variables="OPENAI_* CODEX_* INITIAL_AGENT_MODE",
        settings=f"config.toml *.config.toml hooks.json .env AGENTS.md AGENTS.override.md {_SCRIPTS}",
        settings_folders="hooks rules skills prompts agents plugins packages",
        scratch="tmp .tmp shell_snapshots",
    ),
    "gemini": AgentHome(
        state="$GEMINI_CLI_HOME/.gemini",
        variables="GEMINI_* GOOGLE_*",
        readable="$GOOGLE_APPLICATION_CREDENTIALS",
        settings=f"settings.json .env GEMINI.md trustedFolders.json trusted_hooks.json {_SCRIPTS}",
        settings_folders="hooks commands agents skills extensions policies tmp/bin",
    ),
    "opencode": AgentHome(
        state="$XDG_DATA_HOME/opencode $XDG_STATE_HOME/opencode $XDG_CACHE_HOME/opencode",
        variables="OPENCODE_*",
        readable="$XDG_CONFIG_HOME/opencode",
        settings="$XDG_CONFIG_HOME/opencode/opencode.json $XDG_CONFIG_HOME/opencode/opencode.jsonc",
        settings_folders="""$XDG_CONFIG_HOME/opencode bin $XDG_CACHE_HOME/opencode/bin
            $XDG_CACHE_HOME/opencode/packages $XDG_CACHE_HOME/opencode/node_modules""",
        needs_gitignore="$XDG_CONFIG_HOME/opencode $OPENCODE_CONFIG_DIR ~/.opencode .opencode",
    ),
}
_PROGRAM = re.compile(rf"({'|'.join(AGENT_HOMES)})(-agent-acp|-code-acp|-code|-acp|-cli|-ai)?(@.*)?")


def agent_in(words: Iterable[str]) -> str | None:
    """The known agent that a command starts, as in `claude -p` or `npx @google/gemini-cli`."""
    matches = (_PROGRAM.fullmatch(PurePath(word).name) for word in words)
    return next((match[1] for match in matches if match), None)


def in_full(names: str, agent: AgentHome) -> str:
    """With the folder of each name, for `places.paths`."""
    folder = agent.state.split()[0]
    return " ".join(name if name[0] in "$~" else f"{folder}/{name}" for name in names.split())
