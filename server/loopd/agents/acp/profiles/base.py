"""How any ACP agent is driven, unless its own profile knows better."""

import re
import sys
from collections.abc import Sequence

from loopd.agents.acp.faults import fault_of
from loopd.agents.acp.messages import Json, dig, number, string, whole
from loopd.agents.acp.meter import Meter
from loopd.agents.acp.peer import RequestError
from loopd.agents.acp.turn import Turn
from loopd.agents.contract import Launch, Listener, ToolEndpoint
from loopd.domain.turns import Fault

SERVER_NAME = "loopd"
TOKEN_VARIABLE = "LOOPD_TOOLS_TOKEN"
_OUR_TOOL = re.compile(rf"(mcp[_.]+)?{SERVER_NAME}[_.:/ -]+\w+")


class Profile:
    """One instance serves one agent process."""

    vendor = ""
    """The agent names this provider's models without the `provider/`."""
    working_mode: str | None = None
    read_only_mode: str | None = None
    one_usage_update_per_call = False
    """Otherwise only a tool call's end shows that the next update is of another model call."""
    turn_figures_are_partial = False
    cancel_leaves_commands = False
    compacts_without_saying = False
    """It obeys `/compact`, though that is not among the commands that it offers."""

    def __init__(self, launch: Launch, listener: Listener) -> None:
        self.launch = launch
        self.listener = listener
        self.meter = Meter(listener.spent)
        self.turn: Turn | None = None
        self.zone = launch.agent_env.get("TZ")

    def command(self) -> Sequence[str]:
        return self.launch.agent.command

    def environment(self) -> dict[str, str]:
        return self.launch.agent_env

    def mcp_servers(self, tools: ToolEndpoint, *, speaks_http: bool) -> list[Json]:
        if speaks_http:
            header = {"name": "Authorization", "value": f"Bearer {tools.token}"}
            return [{"type": "http", "name": SERVER_NAME, "url": tools.url, "headers": [header]}]
        # Every agent can run a server on stdio, and `loopd mcp` finds the run in its environment.
        ours = {name: value for name, value in self.launch.env.items() if name.startswith("LOOPD_")}
        env = [{"name": name, "value": value} for name, value in ours.items()]
        return [
            {"name": SERVER_NAME, "command": sys.executable, "args": ["-P", "-m", "loopd", "mcp"], "env": env}
        ]

    def session_meta(self) -> Json:
        return {}

    def model_id(self, model: str) -> str:
        return model.removeprefix(f"{self.vendor}/")

    def mode(self, asked: str | None, offered: Sequence[str]) -> str | None:
        if not self.launch.read_only:
            return asked or (self.working_mode if self.working_mode in offered else None)
        return self.read_only_mode or next((mode for mode in ("read-only", "plan") if mode in offered), asked)

    def is_our_tool(self, call: Json) -> bool:
        # The title of a command or an edit is the model's to choose.
        return call.get("kind") in (None, "other") and bool(_OUR_TOOL.fullmatch(string(call.get("title"))))

    async def permits(self, request: str) -> bool:
        return not self.launch.read_only and await self.listener.permit(request)

    def fault(self, error: RequestError) -> Fault:
        return fault_of(error, self.zone)

    def on_update(self, turn: Turn, update: Json) -> None:
        turn.take(update)

    def on_usage(self, update: Json) -> None:
        total = number(dig(update, "cost", "amount"))
        if dig(update, "cost", "currency") not in (None, "USD"):
            total = None
        if self.turn is not None and (size := whole(update.get("used"))):
            new_call = self.one_usage_update_per_call or self.turn.tool_ended
            self.meter.estimate_call(size, same_call=not new_call)
            self.turn.tool_ended = False
        if total is not None:
            self.meter.take_running_total(total)
        self.meter.tell(estimated=self.turn is not None and bool(update.get("used")))

    def on_answer(self, answer: Json) -> None:
        """The answer to a prompt; empty when there was none."""
        figures = answer.get("usage")
        self.meter.end_turn(
            figures if isinstance(figures, dict) else {}, partial=self.turn_figures_are_partial
        )

    def on_notification(self, turn: Turn, method: str, params: Json) -> None:
        """One that ACP doesn't define."""

    async def opened(self, session_id: str, *, resumed: bool) -> None:
        """The session exists, and no turn has run."""

    async def turn_ending(self) -> None:
        """The prompt is answered; side channels may lag."""

    async def close(self) -> None:
        """Before the process is ended."""
