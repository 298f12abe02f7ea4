"""Command sessions: a record for each process that somebody started on a terminal."""

import shlex
from typing import Literal

from pydantic import BaseModel, Field

from loopd.domain.callers import Caller
from loopd.domain.state import Event, Section, State
from loopd.domain.watches import Watch, WatchState

MOST_LOG_BYTES = 256 * 2**20

Status = Literal["running", "exited", "terminated", "missing"]
EndReason = Literal["exit", "terminate", "timeout", "until", "missing"]
_STATUS_AFTER: dict[EndReason, Status] = {
    "exit": "exited",
    "terminate": "terminated",
    "timeout": "terminated",
    "until": "terminated",
    "missing": "missing",
}


class Command(BaseModel):
    id: str = ""
    """Given when it starts."""
    owner: str
    title: str
    command: str
    args: list[str] = Field(default_factory=list)
    shell: bool = False
    cwd: str
    env_keys: list[str] = Field(default_factory=list)
    goal_id: str | None = None
    """Only for display."""
    worker_of: str | None = None
    """The goal whose worker started it."""
    sandboxed: bool = False
    """It runs in that goal's sandbox, whoever restarts it."""
    cols: int = 80
    rows: int = 24
    pty: bool = True
    timeout_seconds: int | None = None
    notify_on_exit: bool = True
    max_log_bytes: int = MOST_LOG_BYTES
    watch: Watch | None = None
    watch_state: WatchState | None = None
    pid: int | None = None
    pid_birth: float | None = None
    status: Status = "running"
    exit_code: int | None = None
    signal: str | None = None
    end_reason: EndReason | None = None
    started_at: float = 0
    ended_at: float | None = None
    restart_of: str | None = None
    """The first command of the series, if this one was started by a restart."""

    @property
    def series(self) -> str:
        """The same for a command and all its restarts."""
        return self.restart_of or self.id

    @property
    def running(self) -> bool:
        return self.status == "running"

    @property
    def line(self) -> str:
        """As one would type it in a shell."""
        return " ".join(
            [self.command if self.shell else shlex.quote(self.command), *map(shlex.quote, self.args)]
        )

    @property
    def outcome(self) -> str:
        """Completes a sentence that starts with the command's name."""
        match self.end_reason:
            case None:
                return "is running"
            case "exit" if self.signal:
                return f"exited on {self.signal}"
            case "exit":
                return f"exited with code {self.exit_code}"
            case "terminate":
                return f"was terminated ({self.signal})"
            case "timeout":
                return f"hit its timeout of {self.timeout_seconds} s and was terminated ({self.signal})"
            case "until":
                return f"ended when its until pattern matched ({self.signal or f'code {self.exit_code}'})"
            case "missing":
                return "is missing: the server went down while it ran"

    @property
    def end_is_news(self) -> bool:
        """Whether the owner gets a message. Whoever ended it on purpose knows already."""
        wanted = (
            self.notify_on_exit if self.end_reason == "exit" else self.end_reason in ("timeout", "missing")
        )
        return wanted and self.worker_of is None

    def fresh_copy(self) -> "Command":
        """The same command, not yet started."""
        past = {"status", "exit_code", "signal", "end_reason", "ended_at", "watch_state", "restart_of"}
        return Command(**self.model_dump(exclude=past), restart_of=self.series)

    def is_visible_to(self, caller: Caller) -> bool:
        if caller.role in ("user", "owner"):
            return caller.sees(self.owner)
        return self.worker_of is not None and self.worker_of == caller.subject


class Commands(Section):
    by_id: dict[str, Command] = Field(default_factory=dict)
    live_counters: dict[str, WatchState] = Field(default_factory=dict, exclude=True)
    """Of running watches. They change with every line, so they are committed only with a push."""

    def visible_to(self, caller: Caller) -> list[Command]:
        return [command for command in self.by_id.values() if command.is_visible_to(caller)]

    def watch_state(self, command: Command) -> WatchState | None:
        if command.watch is None:
            return None
        return self.live_counters.get(command.id) or command.watch_state or WatchState()


class CommandStarted(Event):
    command: Command

    def apply(self, state: State) -> None:
        state.of(Commands).by_id[self.command.id] = self.command.model_copy(update={"started_at": self.at})


class CommandChanged(Event):
    command_id: str

    def change(self, command: Command) -> None:
        raise TypeError(f"{type(self).__name__} is only a base for other events")

    def apply(self, state: State) -> None:
        if command := state.of(Commands).by_id.get(self.command_id):
            self.change(command)


class CommandResized(CommandChanged):
    cols: int
    rows: int

    def change(self, command: Command) -> None:
        command.cols, command.rows = self.cols, self.rows


class CommandWatchSet(CommandChanged):
    watch: Watch | None

    def change(self, command: Command) -> None:
        command.watch = self.watch
        command.watch_state = None


class CommandWatchCounted(CommandChanged):
    counters: WatchState

    def change(self, command: Command) -> None:
        command.watch_state = self.counters


class CommandEnded(CommandChanged):
    reason: EndReason
    exit_code: int | None = None
    signal: str | None = None

    def change(self, command: Command) -> None:
        command.status, command.end_reason = _STATUS_AFTER[self.reason], self.reason
        command.exit_code, command.signal, command.ended_at = self.exit_code, self.signal, self.at


class CommandRemoved(Event):
    command_id: str

    def apply(self, state: State) -> None:
        state.of(Commands).by_id.pop(self.command_id, None)
