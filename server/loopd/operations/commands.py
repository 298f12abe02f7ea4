"""Starting, reading, steering and ending commands."""

import asyncio
from collections.abc import Sequence
from typing import Any

from loopd.domain.commands import Command, Commands
from loopd.domain.errors import Refusal
from loopd.domain.goals.model import Goals
from loopd.domain.text import count, one_line
from loopd.domain.watches import Watch
from loopd.engine.commands.launch import split_line, working_folder
from loopd.engine.commands.messages import plain_output, summary
from loopd.engine.commands.service import CommandService, Sandbox
from loopd.engine.commands.session import Session
from loopd.operations.dispatch import Call, handles
from loopd.operations.server import lists_in_status
from loopd.processes.devices import pty_available
from loopd.processes.paging import read_page, search_page
from loopd.processes.patterns import Pattern
from loopd.protocol import commands as rows
from loopd.protocol.commands import (
    MOST_PAGE_BYTES,
    AboutCommand,
    Capabilities,
    CommandList,
    CommandOutput,
    CommandParams,
    CommandResult,
    GetParams,
    NewParams,
    NewWatchedParams,
    ResizeParams,
    SendLineParams,
    StartParams,
    TerminateParams,
    WatchArguments,
    WatchParams,
    WriteParams,
)
from loopd.protocol.documents import Document, DocumentResult
from loopd.protocol.rows import Done, Params
from loopd.views.commands import command_info

_TITLE_LENGTH = 60
_OPENED_LOG_BYTES = 8 * 2**20


def about(call: Call, command: Command) -> dict[str, Any]:
    return {"command": command_info(call.state, command), "capabilities": Capabilities(resize=command.pty)}


def _result(call: Call, command: Command, message: str, warnings: Sequence[str] = ()) -> CommandResult:
    return CommandResult(
        **about(call, command), command_id=command.id, message=message, warnings=list(warnings)
    )


def _service(call: Call) -> CommandService:
    return call.services.commands


def _command(call: Call, params: CommandParams) -> Command:
    return _service(call).visible(call.caller, params.command_id)


def _session(call: Call, params: CommandParams) -> Session:
    return _service(call).running(call.caller, params.command_id)


def _watch(params: WatchArguments) -> Watch:
    return Watch(
        filter=params.watch_filter or None,
        until=params.watch_until or None,
        ignore_case=params.watch_ignore_case,
        until_action=params.watch_until_action,
    )


def _watch_warnings(command: Command) -> list[str]:
    warnings = []
    if command.watch and command.watch.filter and command.watch.until:
        warnings.append(
            "`watch_until` sees only lines that pass `watch_filter`. Make sure that the filter lets "
            "that line through, or it will never match."
        )
    if command.watch and command.worker_of:
        warnings.append("A watch on a worker's command sends no messages. Use `loopd_command_await`.")
    return warnings


async def _sandbox_for(call: Call, command: Command) -> Sandbox:
    if not command.sandboxed:
        return None
    goal = call.state.of(Goals).by_id.get(command.worker_of or "")
    if goal is None:
        message = (
            "A worker started this command in its goal's sandbox, and that goal is gone. Start a new one."
        )
        raise Refusal("sandbox_unavailable", message)
    workdir = await call.services.goals.context(goal).workdir()
    return workdir.sandboxes.around_command(workdir, goal.identity)


@handles(rows.START)
async def start(call: Call, params: StartParams) -> CommandResult:
    caller = call.caller
    worker_of = caller.subject if caller.role == "goal_worker" else None
    if worker_of and params.goal_id not in (None, worker_of):
        raise Refusal("forbidden", "A worker can start commands only for its own goal. Leave `goal_id` out.")
    draft = Command(
        **params.model_dump(include=Command.model_fields.keys() - {"title", "cwd", "goal_id"}),
        owner=caller.owner,
        title="",
        cwd=str(working_folder(caller.folder, params.cwd)),
        goal_id=worker_of or params.goal_id,
        worker_of=worker_of,
        sandboxed=bool(worker_of and caller.run_id and call.run.confinement),
        watch=_watch(params) if params.watch_filter or params.watch_until else None,
    )
    draft.title = one_line(params.title or "") or one_line(draft.line, _TITLE_LENGTH)
    command = await _service(call).start(draft, caller.env, params.env, await _sandbox_for(call, draft))
    warnings = _watch_warnings(command)
    if params.pty and not command.pty:
        warnings.append("No pseudo-terminal was to be had, so the command runs on pipes.")
    return _result(call, command, f'Started "{command.title}" as {command.id}.', warnings)


def _from_line(params: NewParams) -> StartParams:
    command, args, shell = split_line(params.command_line)
    if not command.strip():
        raise Refusal("invalid_arguments", "The command line names no program.")
    title = params.title or one_line(params.command_line, _TITLE_LENGTH) or None
    return StartParams(
        title=title, command=command, args=args, shell=shell, cols=params.cols, rows=params.rows
    )


@handles(rows.NEW)
async def new(call: Call, params: NewParams) -> CommandResult:
    return await start(call, _from_line(params))


@handles(rows.NEW_WATCHED)
async def new_watched(call: Call, params: NewWatchedParams) -> CommandResult:
    watch = {"watch_until": params.watch_until, "watch_until_action": "keep"}
    return await start(call, _from_line(params).model_copy(update=watch))


@handles(rows.RESTART)
async def restart(call: Call, params: CommandParams) -> CommandResult:
    old = _command(call, params)
    command = await _service(call).restart(old, call.caller.env, await _sandbox_for(call, old))
    lost = [f"Values are never stored, so it runs without its own {one_line(', '.join(old.env_keys))}."]
    return _result(
        call, command, f'Restarted "{command.title}" as {command.id}.', lost if old.env_keys else []
    )


@handles(rows.LIST)
async def list_commands(call: Call, params: Params) -> CommandList:
    commands = call.state.of(Commands).visible_to(call.caller)
    return CommandList(
        commands=[command_info(call.state, command) for command in commands],
        capabilities=Capabilities(resize=pty_available()),
    )


@lists_in_status("commands")
def overview(call: Call) -> list[dict[str, Any]]:
    commands = call.state.of(Commands).visible_to(call.caller)
    return [command_info(call.state, command).model_dump(mode="json") for command in commands]


@handles(rows.GET)
async def get(call: Call, params: GetParams) -> CommandOutput:
    command = _command(call, params)
    # Taken first: a status of "exited" promises that the page was read from the whole log.
    status = about(call, command)
    log, limit = _service(call).log(command), min(params.limit_bytes, MOST_PAGE_BYTES)
    if params.pattern:
        pattern = Pattern(params.pattern, params.ignore_case)
        page = await search_page(log, pattern, params.offset_bytes, limit, growing=command.running)
    else:
        page = read_page(log, params.offset_bytes, limit, growing=command.running)
    return CommandOutput(
        **status,
        output=page.text,
        offset=page.offset,
        next_offset=page.next_offset,
        total_bytes=log.end,
        dropped_bytes=log.start,
    )


@handles(rows.OPEN)
async def open_terminal(call: Call, params: CommandParams) -> AboutCommand:
    return AboutCommand(**about(call, _command(call, params)))


@handles(rows.OPEN_LOG)
async def open_log(call: Call, params: CommandParams) -> DocumentResult:
    command = _command(call, params)
    page = read_page(_service(call).log(command), None, _OPENED_LOG_BYTES, growing=False)
    text = await asyncio.to_thread(plain_output, page.text)
    if page.offset:
        text = f"[The first {count(page.offset, 'byte')} are left out.]\n{text}"
    title = f"Log of {one_line(command.title, _TITLE_LENGTH)}"
    return DocumentResult(document=Document(id=f"{command.id}.log", title=title, language="log", text=text))


@handles(rows.WATCH)
async def watch(call: Call, params: WatchParams) -> CommandResult:
    if params.clear and (params.watch_filter or params.watch_until):
        raise Refusal("invalid_arguments", "Give either `clear` or patterns, not both.")
    session = _session(call, params)
    await session.set_watch(None if params.clear else _watch(params))
    command = session.command
    message = f'{"No longer watching" if params.clear else "Watching"} "{command.title}".'
    return _result(call, command, message, _watch_warnings(command))


@handles(rows.UNWATCH)
async def unwatch(call: Call, params: CommandParams) -> CommandResult:
    return await watch(call, WatchParams(command_id=params.command_id, clear=True))


@handles(rows.WRITE)
async def write(call: Call, params: WriteParams) -> CommandResult:
    session, data = _session(call, params), params.input.encode()
    session.write(data)
    return _result(call, session.command, f'Wrote {count(len(data), "byte")} to "{session.command.title}".')


@handles(rows.SEND_LINE)
async def send_line(call: Call, params: SendLineParams) -> CommandResult:
    session = _session(call, params)
    session.press_keys(params.line.encode() + b"\r")
    return _result(call, session.command, f'Typed a line into "{session.command.title}".')


@handles(rows.INTERRUPT)
async def interrupt(call: Call, params: CommandParams) -> CommandResult:
    session = _session(call, params)
    session.interrupt()
    return _result(call, session.command, f'Sent SIGINT to "{session.command.title}".')


@handles(rows.RESIZE)
async def resize(call: Call, params: ResizeParams) -> CommandResult:
    session = _session(call, params)
    await session.resize(params.cols, params.rows)
    done = "Resized to" if session.command.pty else "A pipe has no size. Stored"
    return _result(call, session.command, f"{done} {params.cols}×{params.rows}.")


@handles(rows.TERMINATE)
async def terminate(call: Call, params: TerminateParams) -> CommandResult:
    command = _command(call, params)
    await _service(call).end(command.id)
    if params.remove:
        await _service(call).remove(command)
    return _result(call, command, summary(command) + (" It is removed." if params.remove else ""))


@handles(rows.KILL)
async def kill(call: Call, params: CommandParams) -> CommandResult:
    command = _command(call, params)
    await _service(call).end(command.id, grace=0)
    return _result(call, command, summary(command))


@handles(rows.REMOVE)
async def remove(call: Call, params: CommandParams) -> CommandResult:
    command = _command(call, params)
    await _service(call).remove(command)
    return _result(call, command, f'Removed "{command.title}" and its log.')


@handles(rows.PRUNE)
async def prune(call: Call, params: Params) -> Done:
    finished = [command for command in call.state.of(Commands).visible_to(call.caller) if not command.running]
    await _service(call).remove(*finished)
    return Done(message=f"Removed {count(len(finished), 'finished command')}.")
