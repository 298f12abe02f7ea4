"""Gemini CLI."""

from loopd.agents.acp.messages import Json, dig, objects, string, whole
from loopd.agents.acp.profiles.base import SERVER_NAME, Profile


class Gemini(Profile):
    vendor = "google"
    read_only_mode = "plan"
    one_usage_update_per_call = True

    def is_our_tool(self, call: Json) -> bool:
        return bool(dig(call, "_meta", "gemini-cli", "mcp", "server_name") == SERVER_NAME)

    def on_answer(self, answer: Json) -> None:
        """Under `auto`, only the answer tells which model did the work."""
        uses = objects(dig(answer, "_meta", "quota", "model_usage"))
        if busiest := max(uses, key=lambda use: whole(dig(use, "token_count", "input_tokens")), default=None):
            self.meter.model = string(busiest.get("model"))
        super().on_answer(answer)
