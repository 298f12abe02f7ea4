"""Gemini CLI."""

from collections.abc import Sequence

from loopd.agents.acp.messages import Json, dig, objects, string, whole
from loopd.agents.acp.profiles.base import SERVER_NAME, Profile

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
        policy.write_text(_NO_WRITING)
        return [*super().command(), "--admin-policy", str(policy)]

    def environment(self) -> dict[str, str]:
        return super().environment() | ({"GEMINI_SANDBOX": "false"} if self.launch.sandboxed else {})

    def is_our_tool(self, call: Json) -> bool:
        return bool(dig(call, "_meta", "gemini-cli", "mcp", "server_name") == SERVER_NAME)

    def on_answer(self, answer: Json) -> None:
        """Under `auto`, only the answer tells which model did the work."""
        uses = objects(dig(answer, "_meta", "quota", "model_usage"))
        if busiest := max(uses, key=lambda use: whole(dig(use, "token_count", "input_tokens")), default=None):
            self.meter.model = string(busiest.get("model"))
        super().on_answer(answer)
