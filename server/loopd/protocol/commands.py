"""Command sessions, and the terminal stream."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field, NonNegativeInt, PositiveInt

from loopd.domain.callers import Role
from loopd.domain.commands import MOST_LOG_BYTES, EndReason, Status
from loopd.domain.watches import Phase, UntilAction
from loopd.protocol.rows import (
    OWNERS,
    USERS,
    Binding,
    Done,
    Notification,
    Operation,
    Params,
    Result,
    Shape,
    Text,
)

PAGE_BYTES = 64 * 2**10
MOST_PAGE_BYTES = 256 * 2**10
_STARTERS: frozenset[Role] = OWNERS | {"goal_worker"}


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("it must not contain a NUL character")
    return text


def _variables(env: dict[str, str]) -> dict[str, str]:
    if any(not name or "=" in name or "\0" in name + value for name, value in env.items()):
        raise ValueError("a name must not be empty or contain `=`, and nothing may contain a NUL character")
    return env


Cells = Annotated[int, Field(ge=1, le=10_000)]
Pattern = Annotated[str, Field(max_length=10_000)]


class CommandParams(Params):
    command_id: str = Field(title="Command")
    """The command's id."""


class WatchArguments(Params):
    watch_filter: Pattern | None = Field(default=None, title="Report lines that match")
    """An RE2 pattern for the lines to report, matched without colour codes. Default: every non-blank line."""
    watch_until: Pattern | None = Field(default=None, title="Until a line matches")
    """An RE2 pattern whose first match is reported at once. It sees only lines that pass the filter."""
    watch_ignore_case: bool = False
    """Applies to both patterns."""
    watch_until_action: UntilAction = Field(default="stop", title="When it matches")
    """`stop` terminates the command when `watch_until` matches; `keep` leaves it running."""


class LaunchArguments(Params):
    title: Text | None = None
    """A short name for lists and messages. Default: the command line."""
    command: Text
    """The program. With `shell`, any shell text."""
    args: list[Annotated[str, AfterValidator(_without_nul)]] = Field(default_factory=list)
    """Its arguments, passed exactly as given."""
    cwd: Text | None = None
    """The folder to run in, absolute or relative to yours."""
    goal_id: Text | None = None
    """A goal to show it with. To wake a goal, use `loopd_command_await`."""
    cols: Cells = 80
    """The terminal's width."""
    rows: Cells = 24
    """The terminal's height."""
    env: Annotated[dict[str, str], AfterValidator(_variables)] = Field(default_factory=dict)
    """Variables to add to yours. Only their names are stored."""
    timeout_seconds: int | None = Field(default=None, gt=0, le=10**9)
    """Terminate it after this long, and tell the owner."""
    shell: bool = False
    """Run `command`, followed by the quoted `args`, with `/bin/sh -c`."""
    notify_on_exit: bool = True
    """False: no message when it exits by itself. A timeout is reported all the same."""
    pty: bool = True
    """False: use pipes instead of a terminal."""
    max_log_bytes: int = Field(default=MOST_LOG_BYTES, ge=2**16, le=2**36)
    """How much output to keep. The oldest is dropped first."""


class StartParams(WatchArguments, LaunchArguments):
    pass


class NewParams(Params):
    command_line: Text = Field(title="Command line")
    """As in a shell, such as: bash -c "echo hi"."""
    title: Text | None = None
    """A short name. Default: the command line."""
    cols: Cells = 80
    """The terminal's width."""
    rows: Cells = 24
    """The terminal's height."""


class WatchParams(WatchArguments, CommandParams):
    clear: bool = False
    """Drop the watch instead of setting one."""


class GetParams(CommandParams):
    offset_bytes: NonNegativeInt | None = None
    """Where in the log to start: 0, then each `nextOffset`. Default: the end of the output is returned."""
    limit_bytes: PositiveInt = PAGE_BYTES
    """The most to return; capped at 262,144."""
    pattern: Pattern | None = None
    """An RE2 pattern, matched without colour codes. Only matching lines are returned and paged over."""
    ignore_case: bool = False
    """Applies to `pattern`."""


class WriteParams(CommandParams):
    input: str
    """Sent as it is: end a line with a newline."""


class SendLineParams(CommandParams):
    line: str = Field(default="", title="Line to type")
    """Typed into the command, followed by Enter."""


class TerminateParams(CommandParams):
    remove: bool = False
    """Also delete its record and log, even if it has ended already."""


class ResizeParams(CommandParams):
    cols: Cells
    """The terminal's width."""
    rows: Cells
    """The terminal's height."""


class AttachParams(CommandParams):
    offset: NonNegativeInt | None = None
    """Replay from this byte of the log. Default: the recent tail."""


class WatchCounters(Shape):
    state: Phase
    matches: int
    pushes: int
    dropped_lines: int
    until_matched: bool


class CommandInfo(Shape):
    id: str
    title: str
    command: str
    args: list[str]
    shell: bool
    cwd: str
    owner: str
    goal_id: str | None
    status: Status
    exit_code: int | None
    signal: str | None
    """A name, such as `SIGTERM`."""
    end_reason: EndReason | None
    outcome: str
    """The status in words, such as "exited with code 1"."""
    pid: int | None
    pty: bool
    """False on pipes, where a viewer must itself start a new row at each bare newline."""
    cols: int
    rows: int
    env_keys: list[str]
    timeout_seconds: int | None
    notify_on_exit: bool
    started_at: float
    ended_at: float | None
    watch_filter: str | None
    watch_until: str | None
    watch_ignore_case: bool | None
    watch_until_action: UntilAction | None
    watch_state: WatchCounters | None


class Capabilities(Shape):
    spawn: bool = True
    write: bool = True
    interrupt_signal: bool = True
    terminate: bool = True
    resize: bool
    """False on pipes, where a size is only stored."""
    terminal_emulation: bool = False
    """The server keeps bytes; a viewer draws the screen."""


class AboutCommand(Result):
    command: CommandInfo
    capabilities: Capabilities


class CommandResult(AboutCommand):
    command_id: str = Field(alias="command_id")
    message: str
    warnings: list[str]


class CommandList(Result):
    commands: list[CommandInfo]
    capabilities: Capabilities


class CommandOutput(AboutCommand):
    output: str
    """As the command wrote it, control codes included."""
    offset: int
    """Where in the log this page starts."""
    next_offset: int
    """Where the next one does. An empty `output` means that there is no more yet."""
    total_bytes: int
    """All that it has written so far."""
    dropped_bytes: int
    """How much of the log's start is gone, to keep it within its bound."""


class Attached(AboutCommand):
    offset: int
    """Where the replay starts."""
    replay_end: int
    """Where it ends. A terminal's answers to queries that came before this are stale."""


class Input(BaseModel):
    command_id: str
    data: str
    """Base64."""


class Output(Input):
    offset: int
    """Of the first byte, in the log. A jump means that bytes were skipped."""


class Ended(BaseModel):
    command_id: str
    command: CommandInfo


class InputRefused(BaseModel):
    command_id: str
    message: str


def _on_node(command: str, icon: str, **options: Any) -> Binding:
    return Binding(command=command, icon=icon, target="commands", **options)


START = Operation(
    "loopd_command_start",
    "loopd/command/start",
    "Start a command",
    "Starts a process on a terminal in the background and returns at once. Use it instead of your shell for "
    "anything slow, endless or interactive: installs, builds, servers, REPLs. Its owner gets a message when "
    "it exits, and when a watch matches.",
    StartParams,
    CommandResult,
    _STARTERS,
    destructive=True,
)
NEW = Operation(
    "loopd_command_new",
    "loopd/command/new",
    "New command",
    "Starts a command from one line, keeping quoted arguments whole. A line that needs a shell gets one.",
    NewParams,
    CommandResult,
    USERS,
    Binding(command="new", icon="add", asks=["command_line"], shows="terminal"),
    destructive=True,
)
LIST = Operation(
    "loopd_command_list",
    "loopd/command/list",
    "List commands",
    "Your commands, running and finished, each with its watch and that watch's counters.",
    Params,
    CommandList,
    _STARTERS,
    read_only=True,
)
GET = Operation(
    "loopd_command_get",
    "loopd/command/get",
    "Read a command's output",
    "A command's status and a page of its output, or of the lines that match a pattern. "
    "To wait for something, set a watch instead of reading again and again.",
    GetParams,
    CommandOutput,
    _STARTERS,
    read_only=True,
    abandonable=True,
)
OPEN = Operation(
    "loopd_command_open",
    "loopd/command/open",
    "Open a command's terminal",
    "Shows a command's terminal, or its saved output if it has ended. Closing that never stops it.",
    CommandParams,
    AboutCommand,
    USERS,
    _on_node("terminal", "terminal", inline=True, shows="terminal"),
    read_only=True,
)
WATCH = Operation(
    "loopd_command_watch",
    "loopd/command/watch",
    "Watch a command",
    "Sets, replaces or clears the watch on a running command's new output. Matching lines reach the owner's "
    "inbox in batches; more than 100 a second suspend it. Replacing a watch resets its counters.",
    WatchParams,
    CommandResult,
    OWNERS,
    _on_node("watch", "eye", asks=["watch_filter", "watch_until", "watch_until_action"]),
)
UNWATCH = Operation(
    "loopd_command_unwatch",
    "loopd/command/unwatch",
    "Stop watching a command",
    "Clears a running command's watch.",
    CommandParams,
    CommandResult,
    USERS,
    _on_node("unwatch", "eye-closed"),
)
WRITE = Operation(
    "loopd_command_write",
    "loopd/command/write",
    "Write to a command",
    "Types into a running command, exactly as given. Most programs wait for a newline.",
    WriteParams,
    CommandResult,
    _STARTERS,
    destructive=True,
)
SEND_LINE = Operation(
    "loopd_command_send_line",
    "loopd/command/sendLine",
    "Type a line into a command",
    "Types a line into a running command and presses Enter.",
    SendLineParams,
    CommandResult,
    USERS,
    _on_node("type", "keyboard", asks=["line"]),
    destructive=True,
)
INTERRUPT = Operation(
    "loopd_command_interrupt",
    "loopd/command/interrupt",
    "Interrupt a command",
    "Sends SIGINT to the command's foreground job, as Ctrl+C does. A program that handles it may go on.",
    CommandParams,
    CommandResult,
    _STARTERS,
    _on_node("interrupt", "debug-pause"),
)
TERMINATE = Operation(
    "loopd_command_terminate",
    "loopd/command/terminate",
    "Terminate a command",
    "Ends a command and all that it started: SIGTERM, then SIGKILL after 3 s. Answers when all are gone.",
    TerminateParams,
    CommandResult,
    _STARTERS,
    _on_node("terminate", "debug-stop", inline=True),
    destructive=True,
)
KILL = Operation(
    "loopd_command_kill",
    "loopd/command/kill",
    "Kill a command",
    "Ends a command and all that it started with SIGKILL, leaving it no time to clean up.",
    CommandParams,
    CommandResult,
    _STARTERS,
    _on_node("kill", "zap"),
    destructive=True,
)
RESTART = Operation(
    "loopd_command_restart",
    "loopd/command/restart",
    "Restart a command",
    "Terminates a command if need be, and starts it again under a new id, with its watch but without its "
    "`env` values. The old record stays.",
    CommandParams,
    CommandResult,
    _STARTERS,
    _on_node("restart", "debug-restart", inline=True),
    destructive=True,
)
REMOVE = Operation(
    "loopd_command_remove",
    "loopd/command/remove",
    "Remove a command",
    "Deletes a finished command's record and log. A running one is refused.",
    CommandParams,
    CommandResult,
    _STARTERS,
    _on_node("remove", "trash", inline=True),
    destructive=True,
)
PRUNE = Operation(
    "loopd_command_prune",
    "loopd/command/prune",
    "Remove all finished commands",
    "Deletes the record and log of every finished command.",
    Params,
    Done,
    USERS,
    Binding(command="prune-commands", icon="clear-all", confirm="Delete every finished command and its log?"),
    destructive=True,
)
RESIZE = Operation(
    "loopd_command_resize",
    "loopd/command/resize",
    "Resize a command's terminal",
    "Sets the size of a running command's terminal. On pipes it is only stored: see `capabilities.resize`.",
    ResizeParams,
    CommandResult,
    _STARTERS,
)
ATTACH = Operation(
    "loopd_command_attach",
    "loopd/command/attach",
    "Attach to a command",
    "Replays a command's output, then follows it, and ends with `loopd/command/ended`. Output may arrive "
    "before the answer. It replaces this connection's earlier attachment to the same command.",
    AttachParams,
    Attached,
    _STARTERS,
    read_only=True,
    plumbing=True,
)
DETACH = Operation(
    "loopd_command_detach",
    "loopd/command/detach",
    "Detach from a command",
    "Ends this connection's stream of a command's output. The command goes on.",
    CommandParams,
    Result,
    _STARTERS,
    read_only=True,
    plumbing=True,
)
INPUT = Notification("loopd/command/input", "server", "Keystrokes or a paste, as raw bytes.", Input)
INPUT_REFUSED = Notification(
    "loopd/command/inputRefused", "client", "Input was not delivered, and why.", InputRefused
)
OUTPUT = Notification("loopd/command/output", "client", "Bytes from an attached command.", Output)
ENDED = Notification(
    "loopd/command/ended", "client", "An attached command is over, and all its output has been sent.", Ended
)
