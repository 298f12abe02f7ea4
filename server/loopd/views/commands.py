"""The Commands card, and a command as results give it."""

from collections.abc import Iterator

from loopd.domain.callers import Caller
from loopd.domain.commands import Command, Commands
from loopd.domain.state import State
from loopd.domain.text import count, duration, one_line
from loopd.domain.watches import Watch, WatchState
from loopd.protocol import commands as rows
from loopd.protocol.commands import CommandInfo, WatchCounters
from loopd.protocol.goal_workers import AWAIT_COMMAND
from loopd.protocol.views import Node, NodeState
from loopd.views.cards import Card, PillPart, clock_time, joined

_SHARED_FIELDS = (Command.model_fields.keys() & CommandInfo.model_fields.keys()) - {"watch_state"}
_AFTERWARDS = [rows.OPEN.tool, rows.RESTART.tool, rows.REMOVE.tool, rows.OPEN_LOG.tool]
_WHILE_RUNNING = [
    row.tool
    for row in (
        rows.OPEN,
        rows.TERMINATE,
        rows.RESTART,
        rows.INTERRUPT,
        rows.KILL,
        rows.SEND_LINE,
        rows.WATCH,
        rows.OPEN_LOG,
        AWAIT_COMMAND,
    )
]


def command_info(state: State, command: Command) -> CommandInfo:
    watch, counters = command.watch, state.of(Commands).watch_state(command)
    return CommandInfo(
        **{name: getattr(command, name) for name in _SHARED_FIELDS},
        outcome=command.outcome,
        watch_filter=watch.filter if watch else None,
        watch_until=watch.until if watch else None,
        watch_ignore_case=watch.ignore_case if watch else None,
        watch_until_action=watch.until_action if watch else None,
        watch_state=WatchCounters(**vars(counters)) if counters else None,
    )


def _badges(command: Command, watch: Watch, counters: WatchState) -> Iterator[str]:
    if command.running and counters.state in ("flood-suspended", "budget-exhausted"):
        yield "watch suspended"
    elif command.running and watch.reports_lines:
        yield "watching"
    if counters.until_matched:
        yield "matched"
    elif command.running and watch.until is not None:
        yield "stops at a match" if watch.until_action == "stop" else "waiting for a match"


def _status(command: Command) -> str:
    if command.end_reason == "exit":
        return f"exit {command.signal or command.exit_code}"
    return "timed out" if command.end_reason == "timeout" else command.status


def _state(command: Command) -> NodeState:
    if command.running:
        return "running"
    if command.end_reason == "until" or (command.end_reason == "exit" and command.exit_code == 0):
        return "done"
    return "stopped" if command.end_reason == "terminate" or command.signal == "SIGINT" else "failed"


def _details(command: Command, counters: WatchState | None) -> Iterator[str]:
    yield f"$ {command.line}"
    yield f"In {command.cwd}"
    yield f"{command.id} {command.outcome}"
    took = None if command.ended_at is None else f"ran for {duration(command.ended_at - command.started_at)}"
    yield joined(
        [
            f"Started at {clock_time(command.started_at)} by {command.owner}",
            f"process {command.pid}" if command.running else None if command.status == "missing" else took,
            f"{command.cols}×{command.rows}" if command.pty else "on pipes",
            f"timeout {command.timeout_seconds} s" if command.timeout_seconds else None,
        ]
    )
    if command.env_keys:
        yield f"Variables: {', '.join(command.env_keys)}"
    if (watch := command.watch) and counters:
        yield joined(
            [
                f"Watch: {watch.filter or 'every line'}" if watch.reports_lines else "Watch: one message",
                None if watch.until is None else f"until {watch.until}",
                "ignoring case" if watch.ignore_case else None,
            ]
        )
        yield f"matches {counters.matches:,} · pushes {counters.pushes} · dropped {counters.dropped_lines:,}"


def _node(command: Command, counters: WatchState | None, running_series: set[str]) -> Node:
    watch = command.watch
    badges = _badges(command, watch, counters) if watch and counters else ()
    actions = [*_WHILE_RUNNING, *([rows.UNWATCH.tool] if watch else [])] if command.running else _AFTERWARDS
    if not command.running and command.series in running_series:
        actions = [tool for tool in actions if tool != rows.RESTART.tool]
    current = {"watch_filter": watch.filter or "", "watch_until": watch.until or ""} if watch else {}
    return Node(
        id=command.id,
        label=one_line(command.title, 80),
        description=joined([_status(command), *badges, one_line(command.goal_id or "", 40), command.id]),
        state=_state(command),
        tooltip="\n".join(one_line(line, 500) for line in _details(command, counters)),
        actions=actions,
        open=rows.OPEN.tool,
        args={"command_id": command.id} | ({"current": current} if current else {}),
        finished=not command.running,
    )


def _nodes(state: State, caller: Caller) -> list[Node]:
    """Those that run come first; the newest first within each group."""
    commands = state.of(Commands)
    ordered = sorted(commands.visible_to(caller), key=lambda each: (not each.running, -each.started_at))
    running_series = {command.series for command in ordered if command.running}
    return [_node(command, commands.watch_state(command), running_series) for command in ordered]


def _pill(state: State, caller: Caller) -> list[PillPart]:
    titles = [command.title for command in state.of(Commands).visible_to(caller) if command.running]
    tooltip = one_line(f"Running: {', '.join(titles)}")
    return [PillPart(count(len(titles), "command"), "running", tooltip)] if titles else []


Card(
    "commands",
    "Commands",
    "No commands yet. Start a dev server, a build or a REPL; it keeps running when the editor closes.",
    [rows.NEW.tool, rows.NEW_WATCHED.tool, rows.PRUNE.tool],
    _nodes,
    _pill,
)
