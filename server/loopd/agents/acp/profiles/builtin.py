"""Our own agent, which says exactly what it spent and what went wrong."""

from typing import get_args

from loopd.agents.acp.messages import Json, dig, number, string, whole
from loopd.agents.acp.peer import RequestError
from loopd.agents.acp.profiles.base import Profile
from loopd.domain.text import one_line
from loopd.domain.turns import Fault, FaultKind
from loopd.domain.usage import Usage


class Builtin(Profile):
    working_mode = "build"
    read_only_mode = "plan"

    def environment(self) -> dict[str, str]:
        env = super().environment() | {"LOOPD_AGENT_STATE": str(self.launch.state_dir)}
        env.pop("LOOPD_AGENT_ASK", None)
        if self.launch.model:
            env["LOOPD_AGENT_MODEL"] = self.launch.model
        if self.launch.ask_permission:
            env["LOOPD_AGENT_ASK"] = "1"
        return env

    async def opened(self, session_id: str, *, resumed: bool) -> None:
        self.meter.is_exact = True

    def on_usage(self, update: Json) -> None:
        call = dig(update, "_meta", "loopd")
        self.meter.count(Usage(tokens=whole(dig(call, "tokens")), cost=number(dig(call, "cost"))))

    def fault(self, error: RequestError) -> Fault:
        if (kind := dig(error.data, "kind")) not in get_args(FaultKind):
            return super().fault(error)
        message = one_line(string(str(error)), 500)
        wait, doubtful = number(dig(error.data, "retryAfter")), bool(dig(error.data, "doubtful"))
        return Fault(kind=kind, message=message, retry_after=wait, doubtful=doubtful)
