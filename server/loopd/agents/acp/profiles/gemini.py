"""Gemini CLI."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from loopd.agents.acp.messages import Json, dig, objects, string, whole
from loopd.agents.acp.profiles.base import SERVER_NAME, Profile
from loopd.domain.jsonc import without_comments

_NO_WRITING = """
[[rule]]
toolName = ["write_file", "replace", "run_shell_command"]
decision = "deny"
priority = 999
"""


class Gemini(Profile):
    vendor = "google"
    # Its `plan` mode hides the tools with which a planner makes tasks.
    working_mode = read_only_mode = "default"
    one_usage_update_per_call = True

    def command(self) -> Sequence[str]:
        if not self.launch.read_only:
            return super().command()
        # Saying no is not enough: it doesn't ask about what the user has allowed for good.
        policy = self.launch.state_dir / "read-only.toml"
        policy.unlink(missing_ok=True)  # the agent can write there, and may have left a link
        with policy.open("x") as file:
            file.write(_NO_WRITING)
        return [*super().command(), "--admin-policy", str(policy)]

    def environment(self) -> dict[str, str]:
        env = super().environment()
        if self.launch.sandboxed:
            env["GEMINI_SANDBOX"] = "false"
        # In a folder that it doesn't trust, it silently starts no MCP server and reads no GEMINI.md.
        if self.launch.source and is_trusted(self.launch.source, env):
            env.setdefault("GEMINI_CLI_TRUST_WORKSPACE", "true")
        return env

    def is_our_tool(self, call: Json) -> bool:
        return bool(dig(call, "_meta", "gemini-cli", "mcp", "server_name") == SERVER_NAME)

    def on_answer(self, answer: Json) -> None:
        """Under `auto`, only the answer tells which model did the work."""
        uses = objects(dig(answer, "_meta", "quota", "model_usage"))
        if busiest := max(uses, key=lambda use: whole(dig(use, "token_count", "input_tokens")), default=None):
            self.meter.model = string(busiest.get("model"))
        super().on_answer(answer)


def is_trusted(folder: Path, env: Mapping[str, str]) -> bool:
    """By the user's own list, in which the longest path that covers the folder decides."""
    home = Path(env.get("GEMINI_CLI_HOME") or env.get("HOME", "/"))
    listing = Path(env.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or home / ".gemini/trustedFolders.json")
    try:
        rules = dict(json.loads(without_comments(listing.read_text(encoding="utf-8-sig"))))
    except (OSError, ValueError, TypeError):
        return False
    covering = [
        path
        for path, level in rules.items()
        if folder.resolve().is_relative_to(
            (Path(path).parent if level == "TRUST_PARENT" else Path(path)).resolve()
        )
    ]
    return bool(covering) and rules[max(covering, key=len)] in ("TRUST_FOLDER", "TRUST_PARENT")
