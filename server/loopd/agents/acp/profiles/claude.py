"""Claude Code, through claude-agent-acp."""

import re
import time

from loopd.agents.acp.messages import Json, dig, number, string, whole
from loopd.agents.acp.peer import RequestError
from loopd.agents.acp.profiles.base import SERVER_NAME, TOKEN_VARIABLE, Profile
from loopd.agents.acp.turn import Turn
from loopd.agents.contract import ToolEndpoint
from loopd.agents.errors import classify
from loopd.domain.text import one_line
from loopd.domain.turns import Fault

_WRITING_TOOLS = ["Bash", "Edit", "Write", "NotebookEdit", "Agent", "Workflow"]
# These would move the work to another checkout, or to a time when the run is over.
_STRAYING_TOOLS = [
    "EnterWorktree",
    "ExitWorktree",
    "CronCreate",
    "ScheduleWakeup",
    "Monitor",
    "RemoteTrigger",
]
# A run ends with its turn, and so would a command that was left in the background.
_DEFAULTS = {
    "ENABLE_TOOL_SEARCH": "false",
    "BASH_DEFAULT_TIMEOUT_MS": str(30 * 60_000),
    "BASH_MAX_TIMEOUT_MS": str(120 * 60_000),
}
# All that it passes on of a proxy's page is the title. Anthropic's own refusals are sentences or JSON.
_PROXY_REFUSAL = re.compile(r"API Error: 403\b(?!.*(?:\{|permission|api.?key|token|organi[sz]ation))", re.I)


class Claude(Profile):
    vendor = "anthropic"
    # It starts in `auto`, where a second model judges requests that are ours to answer.
    working_mode = read_only_mode = "default"
    _limit_ends_at: float | None = None

    def environment(self) -> dict[str, str]:
        env = _DEFAULTS | super().environment() | {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"}
        if self.launch.tools:
            env[TOKEN_VARIABLE] = self.launch.tools.token
        if self.launch.model:  # the only way to a model that isn't on its list
            env["ANTHROPIC_MODEL"] = self.model_id(self.launch.model)
        return env

    def mcp_servers(self, tools: ToolEndpoint, *, speaks_http: bool) -> list[Json]:
        """The adapter puts MCP settings in an argument list, which any user can read. Claude expands this."""
        return super().mcp_servers(ToolEndpoint(tools.url, f"${{{TOKEN_VARIABLE}}}"), speaks_http=speaks_http)

    async def opened(self, session_id: str, *, resumed: bool) -> None:
        if resumed:  # its total goes on after a clean exit, and starts again after a kill
            self.meter.start_from(None)

    def session_meta(self) -> Json:
        denied = _STRAYING_TOOLS + (_WRITING_TOOLS if self.launch.read_only else [])
        retries = [{"type": "system", "subtype": "api_retry"}]
        options: Json = {"disallowedTools": denied}
        if self.launch.sandboxed:
            options["sandbox"] = {"enabled": False}
        return {"claudeCode": {"options": options, "emitRawSDKMessages": retries}}

    def is_our_tool(self, call: Json) -> bool:
        name = string(dig(call, "_meta", "claudeCode", "toolName") or call.get("name"))
        return name.startswith(f"mcp__{SERVER_NAME}__")

    def on_usage(self, update: Json) -> None:
        self.meter.model = string(dig(update, "_meta", "_claude/model")) or self.meter.model
        if limit := dig(update, "_meta", "_claude/rateLimit"):
            rejected = dig(limit, "status") == "rejected"
            self._limit_ends_at = number(dig(limit, "resetsAt")) if rejected else None
        super().on_usage(update)

    def on_notification(self, turn: Turn, method: str, params: Json) -> None:
        retry = params.get("message")
        if method != "_claude/sdkMessage" or dig(retry, "subtype") != "api_retry":
            return
        if status := dig(retry, "error_status"):
            cause = string(dig(retry, "error")).replace("_", " ")
            fault = classify(f"Anthropic answered {status}: {cause}", status)
        else:
            fault = Fault(kind="outage", message="no answer from Anthropic", doubtful=True)
        # The first retry may come with a refreshed token. The other nine take three minutes.
        if fault.kind == "auth" and whole(dig(retry, "attempt")) > 1:
            turn.interrupt(fault)
        else:
            turn.retrying(fault, whole(dig(retry, "retry_delay_ms")) / 1000)

    def fault(self, error: RequestError) -> Fault:
        fault = super().fault(error)
        if fault.kind == "rate_limit" and (wait := (self._limit_ends_at or 0) - time.time()) > 0:
            return fault.model_copy(update={"retry_after": wait})
        if fault.message.startswith("Reached maximum number of turns"):  # ACP's `max_turn_requests`
            return Fault(kind="unfinished", message=f"the agent stopped before it was done: {fault.message}")
        if fault.kind == "auth" and self.turn and (found := _PROXY_REFUSAL.search(self.turn.text)):
            message = f"{one_line(self.turn.text[found.start() :])}: check the proxy and the address"
            return Fault(kind="outage", message=message, doubtful=True)
        # It words any 404 like this, a proxy's page included.
        return fault.model_copy(update={"doubtful": True}) if fault.kind == "unknown_model" else fault
