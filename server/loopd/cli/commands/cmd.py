"""`loopd cmd`: processes on terminals that outlive the one they were started from."""

import json
import os
from typing import Annotated, Any

import typer

from loopd.cli.app import app
from loopd.cli.attach import attach, window_size, write_out
from loopd.cli.calls import ask, ask_once, connect, find_command, perform
from loopd.cli.options import AsJson, IgnoreCase
from loopd.cli.output import say, warn
from loopd.cli.usage import Commands
from loopd.client.connection import Connection, Json
from loopd.domain.text import plain

cmd = Commands("Run servers, builds and REPLs on terminals in the background.")
app.add_typer(cmd, name="cmd", rich_help_panel="Goals and commands")

Name = Annotated[str, typer.Argument(metavar="COMMAND", help="Its title, its id, or the start of its id.")]
Filter = Annotated[
    str | None, typer.Option("--filter", metavar="PATTERN", help="Report lines that match this RE2 pattern.")
]
Until = Annotated[
    str | None, typer.Option(metavar="PATTERN", help="Report the first line that matches, and terminate it.")
]
Keep = Annotated[bool, typer.Option("--keep", help="Leave it running when --until matches.")]
_START_EXAMPLES = """loopd cmd start --title web --until "ready in" --keep npm run dev
loopd cmd start --shell "make 2>&1 | tee build.log"
"""


def _report(result: Json, as_json: bool) -> None:
    if as_json:
        print(json.dumps(result), flush=True)
    else:
        say(result["message"])
    warn(*result["warnings"])


def _act(verb: str, name: str, as_json: bool, **arguments: Any) -> None:
    with connect() as connection:
        command_id = find_command(connection, name)["id"]
        _report(ask(connection, f"loopd_command_{verb}", command_id=command_id, **arguments), as_json)


def _watch_arguments(pattern: str | None, until: str | None, keep: bool, ignore_case: bool) -> Json:
    return {
        "watch_filter": pattern,
        "watch_until": until,
        "watch_until_action": "keep" if keep else "stop",
        "watch_ignore_case": ignore_case,
    }


def _attach(connection: Connection, command: Json) -> None:
    if ended := attach(connection, command, typing=True):
        warn(f"{ended['id']} {ended['outcome']}.")
    else:
        warn(f"Detached. It goes on; return with `loopd cmd attach {command['id']}`.")


@cmd.command(context_settings={"allow_interspersed_args": False}, epilog=_START_EXAMPLES)
def start(
    words: Annotated[
        list[str],
        typer.Argument(metavar="PROGRAM", help="A program and its arguments. Loopd's options go before it."),
    ],
    title: Annotated[
        str | None, typer.Option(metavar="TEXT", help="A short name, which other commands accept.")
    ] = None,
    cwd: Annotated[str | None, typer.Option(metavar="DIR", help="The folder to run in.")] = None,
    env: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Set a variable. Repeatable.")
    ] = None,
    shell: Annotated[bool, typer.Option("--shell", help="PROGRAM is text for /bin/sh -c.")] = False,
    timeout: Annotated[
        int | None, typer.Option(metavar="SECONDS", help="Terminate it after this long.")
    ] = None,
    pattern: Filter = None,
    until: Until = None,
    keep: Keep = False,
    ignore_case: IgnoreCase = False,
    notify: Annotated[
        bool, typer.Option(help="Put a message in the inbox when it exits (the default).")
    ] = True,
    pty: Annotated[bool, typer.Option(help="Use a terminal (the default), or pipes.")] = True,
    then_attach: Annotated[bool, typer.Option("--attach", "-a", help="Attach to it at once.")] = False,
    as_json: AsJson = False,
) -> None:
    """Start a program in the background."""
    if any("=" not in pair for pair in env or ()):
        raise typer.BadParameter("--env takes NAME=VALUE.")
    if then_attach and as_json:
        raise typer.BadParameter("--attach and --json both need standard output.")
    with connect() as connection:
        result = ask(
            connection,
            "loopd_command_start",
            command=words[0],
            args=words[1:],
            title=title,
            cwd=cwd,
            env=dict(pair.split("=", 1) for pair in env or ()),
            shell=shell,
            timeout_seconds=timeout,
            notify_on_exit=notify,
            pty=pty,
            **window_size(),
            **_watch_arguments(pattern, until, keep, ignore_case),
        )
        _report(result, as_json)
        if then_attach:
            _attach(connection, result["command"])


@cmd.command("list")
def list_commands(as_json: AsJson = False) -> None:
    """List running and finished commands."""
    if as_json:
        perform("loopd_command_list", True)
        return
    from loopd.cli.cards import plain_row

    nodes = ask_once("subscribe_views", cards=["commands"])["cards"]["commands"]["nodes"]
    width = max((len(node["label"]) for node in nodes), default=0)
    rows = [plain_row(node | {"label": node["label"].ljust(width)}) for node in nodes]
    print("\n".join(rows) or "No commands yet. Start one with: loopd cmd start PROGRAM")


@cmd.command()
def logs(
    name: Name,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the command ends.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="The whole log, not only its end.")] = False,
    grep: Annotated[
        str | None, typer.Option(metavar="PATTERN", help="Only lines that match this RE2 pattern.")
    ] = None,
    ignore_case: IgnoreCase = False,
    as_json: AsJson = False,
) -> None:
    """Print a command's output."""
    if follow and (grep or as_json):
        raise typer.BadParameter("--follow can't be combined with --grep or --json.")
    with connect() as connection:
        command = find_command(connection, name)
        offset = 0 if everything or grep else None
        if follow:
            attach(connection, command, typing=False, offset=offset)
            return
        query = {"command_id": command["id"], "pattern": grep, "ignore_case": ignore_case}
        page = ask(connection, "loopd_command_get", offset_bytes=offset, **query)
        if as_json:
            print(json.dumps(page))
            return
        if offset is None and page["offset"] > page["droppedBytes"]:
            warn("This is the end of the log; --all prints the whole.")
        elif page["droppedBytes"]:
            warn(f"The first {page['droppedBytes']:,} bytes were dropped, to keep the log within its bound.")
        end = page["totalBytes"]  # an endless command must not make this endless
        while page["output"]:
            _print_output(page["output"])
            if offset is None or page["nextOffset"] >= end:
                break
            page = ask(connection, "loopd_command_get", offset_bytes=page["nextOffset"], **query)


def _print_output(text: str) -> None:
    """A terminal gets plain text, since old control codes would disturb it; a pipe gets them all."""
    write_out((plain(text) if os.isatty(1) else text.replace("\r\n", "\n")).encode())


@cmd.command("attach")
def attach_to(name: Name) -> None:
    """Use a command's terminal. Ctrl+] detaches, and it runs on."""
    with connect() as connection:
        _attach(connection, find_command(connection, name))


@cmd.command()
def write(
    name: Name,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="What to type.")],
    enter: Annotated[bool, typer.Option(help="Press Enter after it (the default).")] = True,
    as_json: AsJson = False,
) -> None:
    """Type a line into a command."""
    if enter:
        _act("send_line", name, as_json, line=text)
    else:
        _act("write", name, as_json, input=text)


@cmd.command()
def watch(
    name: Name,
    pattern: Filter = None,
    until: Until = None,
    keep: Keep = False,
    ignore_case: IgnoreCase = False,
    clear: Annotated[bool, typer.Option("--clear", help="Drop the watch.")] = False,
    as_json: AsJson = False,
) -> None:
    """Send a command's matching lines to the inbox."""
    _act("watch", name, as_json, clear=clear, **_watch_arguments(pattern, until, keep, ignore_case))


@cmd.command()
def resize(
    name: Name,
    cols: Annotated[int, typer.Argument(metavar="COLUMNS", help="Its width.")],
    rows: Annotated[int, typer.Argument(metavar="ROWS", help="Its height.")],
    as_json: AsJson = False,
) -> None:
    """Set the size of a command's terminal."""
    _act("resize", name, as_json, cols=cols, rows=rows)


@cmd.command()
def interrupt(name: Name, as_json: AsJson = False) -> None:
    """Send SIGINT to a command's foreground job."""
    _act("interrupt", name, as_json)


@cmd.command()
def terminate(
    name: Name,
    remove: Annotated[bool, typer.Option("--remove", help="Also delete its record and log.")] = False,
    as_json: AsJson = False,
) -> None:
    """End a command and all that it started."""
    _act("terminate", name, as_json, remove=remove)


@cmd.command()
def kill(name: Name, as_json: AsJson = False) -> None:
    """End a command at once, with SIGKILL."""
    _act("kill", name, as_json)


@cmd.command()
def restart(name: Name, as_json: AsJson = False) -> None:
    """Start a command again, under a new id."""
    _act("restart", name, as_json)


@cmd.command("remove")
def remove_one(name: Name, as_json: AsJson = False) -> None:
    """Delete a finished command's record and log."""
    _act("remove", name, as_json)


@cmd.command()
def prune(as_json: AsJson = False) -> None:
    """Delete every finished command's record and log."""
    perform("loopd_command_prune", as_json)
