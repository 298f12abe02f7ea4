"""Codex, through codex-acp. A turn that fails ends like any other, so the thread's status must tell."""

import contextlib
import json
from collections.abc import Sequence

from loopd.agents.acp.messages import Json, dig, string
from loopd.agents.acp.profiles.base import TOKEN_VARIABLE, Profile
from loopd.agents.acp.turn import Turn
from loopd.agents.contract import ToolEndpoint
from loopd.agents.errors import classify
from loopd.domain.turns import Fault

# Not `loopd`, which would be merged with a server that the user has set up under that name.
_SERVER_NAME = "loopd_run"
_UNCONFINED_MODE = "agent-full-access"
_TOOL_TIMEOUT_SECONDS = 7 * 24 * 3600
_OUTPUT_CHARACTERS = 2**16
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
        if tools := self.launch.tools:
            env[TOKEN_VARIABLE] = tools.token
            settings[f"mcp_servers.{_SERVER_NAME}"] = {
                "url": tools.url,
                "bearer_token_env_var": TOKEN_VARIABLE,
                "required": True,
                "tool_timeout_sec": _TOOL_TIMEOUT_SECONDS,
            }
        with contextlib.suppress(ValueError, TypeError):  # Codex itself says what is wrong with it
            env["CODEX_CONFIG"] = json.dumps(json.loads(env.get("CODEX_CONFIG") or "{}") | settings)
        return env

    def mcp_servers(self, tools: ToolEndpoint, *, speaks_http: bool) -> list[Json]:
        """They are in its settings instead, where a timeout can be given that lets a question wait."""
        return []

    def mode(self, asked: str | None, offered: Sequence[str]) -> str | None:
        launch = self.launch
        if launch.sandboxed and _UNCONFINED_MODE in offered:
            if launch.read_only:  # our sandbox has the tree read-only then
                return _UNCONFINED_MODE
            asked = asked or (None if launch.ask_permission else _UNCONFINED_MODE)
        # Only in `read-only` does it ask before it writes in the checkout.
        return super().mode(asked or (self.read_only_mode if launch.ask_permission else None), offered)

    def is_our_tool(self, call: Json) -> bool:
        return (
            bool(dig(call, "_meta", "is_mcp_tool_call")) and dig(call, "rawInput", "server") == _SERVER_NAME
        )

    def on_update(self, turn: Turn, update: Json) -> None:
        news = dig(update, "_meta", "codex")
        # The adapter's own words come as the agent's, but belong to no message.
        from_adapter = update.get("sessionUpdate") == "agent_message_chunk" and "messageId" not in update
        text = string(dig(update, "content", "text")) if from_adapter else ""
        if dig(news, "threadStatus", "type") == "systemError":
            turn.fault = turn.fault or _UNEXPLAINED
        elif dig(news, "error", "willRetry"):
            turn.retrying(_fault_in(news["error"]), None)
        elif text and turn.fault is _UNEXPLAINED:
            turn.fault = classify(text, zone=self.zone)
        elif text.startswith("Warning: "):
            turn.note(text)
        else:
            turn.take(_with_command_output(turn, update))


def _with_command_output(turn: Turn, update: Json) -> Json:
    """It sends a command's output in pieces, outside the fields that ACP has for it."""
    piece = string(dig(update, "_meta", "terminal_output_delta", "data"))
    if not piece:
        return update
    earlier = string(dig(turn.running, str(update.get("toolCallId")), "rawOutput"))
    return update | {"rawOutput": (earlier + piece)[-_OUTPUT_CHARACTERS:]}


def _fault_in(error: Json) -> Fault:
    info = error.get("codexErrorInfo")
    status = dig(next(iter(info.values()), None), "httpStatusCode") if isinstance(info, dict) else None
    fault = classify(
        string(error.get("additionalDetails") or error.get("message")), status, hint=string(info)
    )
    if fault.kind == "passing" and not status:  # it retries only what may pass
        return fault.model_copy(update={"kind": "outage", "doubtful": True})
    return fault
