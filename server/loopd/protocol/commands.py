"""Command sessions. Their terminal stream is in `command_stream`."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt

from loopd.domain.callers import Role
from loopd.domain.commands import MOST_LOG_BYTES, EndReason, Status
from loopd.domain.watches import Phase, UntilAction
from loopd.protocol.documents import DocumentResult
from loopd.protocol.rows import (
    OWNERS,
    USERS,
    Binding,
    Done,
    Operation,
    Params,
    Result,
    Shape,
    Text,
)

PAGE_BYTES = 64 * 2**10
MOST_PAGE_BYTES = 256 * 2**10
STARTERS: frozenset[Role] = OWNERS | {"goal_worker"}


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
    """An RE2 pattern for the lines to report, matched without colour codes. With no pattern at all, every
    non-blank line is reported."""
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


class NewWatchedParams(NewParams):
    watch_until: Annotated[Text, Field(max_length=10_000)] = Field(title="Tell me when a line matches")
    """An RE2 pattern, such as: ready in. You get one message, and the command goes on."""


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
    STARTERS,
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
    Binding(command="new", icon="add", asks=["command_line"], saves_first=True, shows="terminal"),
    destructive=True,
)
NEW_WATCHED = Operation(
    "loopd_command_new_watched",
    "loopd/command/newWatched",
    "New command with a watch",
    "Starts a command from one line, and tells you when it first prints a line that matches.",
    NewWatchedParams,
    CommandResult,
    USERS,
    Binding(
        command="new-watched",
        icon="eye",
        asks=["command_line", "watch_until"],
        saves_first=True,
        shows="terminal",
    ),
    destructive=True,
)
LIST = Operation(
    "loopd_command_list",
    "loopd/command/list",
    "List commands",
    "Your commands, running and finished, each with its watch and that watch's counters.",
    Params,
    CommandList,
    STARTERS,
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
    STARTERS,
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
OPEN_LOG = Operation(
    "loopd_command_log",
    "loopd/command/log",
    "Open log",
    "A command's output as plain text, up to its last 8 MB.",
    CommandParams,
    DocumentResult,
    USERS,
    _on_node("log", "output", shows="document"),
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
    STARTERS,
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
    STARTERS,
    _on_node("interrupt", "debug-pause"),
)
TERMINATE = Operation(
    "loopd_command_terminate",
    "loopd/command/terminate",
    "Terminate a command",
    "Ends a command and all that it started: SIGTERM, then SIGKILL after 3 s. Answers when all are gone.",
    TerminateParams,
    CommandResult,
    STARTERS,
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
    STARTERS,
    _on_node("kill", "zap"),
    destructive=True,
)
RESTART = Operation(
    "loopd_command_restart",
    "loopd/command/restart",
    "Restart a command",
    "Terminates a command if need be, and starts it again under a new id, with its watch but without its "
    "`env` values. The old record stays. While that copy runs, restarting the old id starts no other.",
    CommandParams,
    CommandResult,
    STARTERS,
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
    STARTERS,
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
    STARTERS,
)
