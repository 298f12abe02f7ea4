"""Codex, through codex-acp. A turn that fails ends like any other, so the thread's status must tell."""

import contextlib
import json

from loopd.agents.acp.faults import classify
from loopd.agents.acp.messages import Json, dig, string
from loopd.agents.acp.profiles.base import SERVER_NAME, Profile
from loopd.agents.acp.turn import Turn
from loopd.domain.turns import Fault

_TOOL_TIMEOUT_SECONDS = 7 * 24 * 3600
_UNEXPLAINED = Fault(kind="passing", message="Codex's turn failed")


class Codex(Profile):
    vendor = "openai"
    # In its default mode a second model judges requests that are ours to answer.
    working_mode = "workspace-write"
    read_only_mode = "read-only"
    one_usage_update_per_call = True
    cancel_leaves_commands = True

    def environment(self) -> dict[str, str]:
        env = super().environment()
        settings: Json = {}
        if self.launch.model:  # the only way to a model that isn't on its list
            settings["model"] = self.model_id(self.launch.model)
        if self.launch.tools:  # progress doesn't renew its timeout, and a question waits for the user
            settings[f"mcp_servers.{SERVER_NAME}.tool_timeout_sec"] = _TOOL_TIMEOUT_SECONDS
        with contextlib.suppress(ValueError, TypeError):  # Codex itself says what is wrong with it
            env["CODEX_CONFIG"] = json.dumps(json.loads(env.get("CODEX_CONFIG") or "{}") | settings)
        return env

    def is_our_tool(self, call: Json) -> bool:
        return bool(dig(call, "_meta", "is_mcp_tool_call")) and dig(call, "rawInput", "server") == SERVER_NAME

    def on_update(self, turn: Turn, update: Json) -> None:
        news = dig(update, "_meta", "codex")
        if dig(news, "threadStatus", "type") == "systemError":
            turn.fault = turn.fault or _UNEXPLAINED
        elif dig(news, "error", "willRetry"):
            turn.retrying(_fault_in(news["error"]), None)
        elif update.get("sessionUpdate") == "agent_message_chunk" and "messageId" not in update:
            # The adapter's own words: a warning, or the reason for a failure.
            text = string(dig(update, "content", "text"))
            if turn.fault is _UNEXPLAINED:
                turn.fault = classify(text)
            else:
                turn.note(text)
        else:
            turn.take(update)


def _fault_in(error: Json) -> Fault:
    info = error.get("codexErrorInfo")
    status = dig(next(iter(info.values()), None), "httpStatusCode") if isinstance(info, dict) else None
    return classify(string(error.get("additionalDetails") or error.get("message")), status, hint=string(info))
