"""`loopd cmd`: processes on terminals that outlive the one they were started from."""

import json
import os
import sys
from typing import Annotated, Any

import typer

from loopd.cli.app import AsJson, Refused, app, ask, connect, perform, warn
from loopd.cli.attach import attach, window_size, write_out
from loopd.client.connection import Connection, Json
from loopd.client.places import ClientError

cmd = typer.Typer(help="Run servers, builds and REPLs on terminals in the background.")
app.add_typer(cmd, name="cmd", rich_help_panel="Terminals")

Name = Annotated[str, typer.Argument(metavar="COMMAND", help="Its id, the start of that, or its title.")]
Filter = Annotated[str | None, typer.Option("--filter", help="Report lines that match this RE2 pattern.")]
Until = Annotated[str | None, typer.Option(help="Terminate it at the first line that matches.")]
Keep = Annotated[bool, typer.Option("--keep", help="Leave it running when --until matches.")]
IgnoreCase = Annotated[bool, typer.Option("--ignore-case", "-i", help="Match patterns in either case.")]


def _find(connection: Connection, name: str) -> Json:
    """Of several with one title, the newest that runs."""
    commands: list[Json] = ask(connection, "loopd_command_list")["commands"]
    titled = [each for each in commands if name in (each["id"], each["title"])]
    if titled:
        return max(
            titled, key=lambda each: (each["id"] == name, each["status"] == "running", each["startedAt"])
        )
    begun = [each for each in commands if name and each["id"].startswith((name, f"cmd-{name}"))]
    if len(begun) == 1:
        return begun[0]
    fault = f"{len(begun)} ids start with" if begun else "There is no command"
    raise Refused(ClientError("not_found", f"{fault} `{name}`. See `loopd cmd list`.").as_result())


def _report(result: Json, as_json: bool) -> None:
    print(json.dumps(result) if as_json else result["message"])
    for warning in result["warnings"]:
        warn(warning)


def _act(verb: str, name: str, as_json: bool, **arguments: Any) -> None:
    with connect() as connection:
        command_id = _find(connection, name)["id"]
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


@cmd.command(context_settings={"allow_interspersed_args": False})
def start(
    words: Annotated[
        list[str], typer.Argument(metavar="PROGRAM [ARGUMENTS]...", help="Options for Loopd go before it.")
    ],
    title: Annotated[str | None, typer.Option(help="A short name.")] = None,
    cwd: Annotated[str | None, typer.Option(help="The folder to run in.")] = None,
    env: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="Repeatable.")] = None,
    shell: Annotated[bool, typer.Option("--shell", help="PROGRAM is text for /bin/sh -c.")] = False,
    timeout: Annotated[int | None, typer.Option(help="Terminate it after this many seconds.")] = None,
    pattern: Filter = None,
    until: Until = None,
    keep: Keep = False,
    ignore_case: IgnoreCase = False,
    notify: Annotated[bool, typer.Option(help="Put a message in the inbox when it exits.")] = True,
    pty: Annotated[bool, typer.Option(help="Use a terminal, not pipes.")] = True,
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
            sys.stdout.flush()
            _attach(connection, result["command"])


@cmd.command("list")
def list_commands(as_json: AsJson = False) -> None:
    """List running and finished commands."""
    if as_json:
        perform("loopd_command_list", True)
        return
    from loopd.cli.cards import plain_row

    with connect() as connection:
        nodes = ask(connection, "subscribe_views", cards=["commands"])["cards"]["commands"]["nodes"]
    width = max((len(node["label"]) for node in nodes), default=0)
    rows = [plain_row(node | {"label": node["label"].ljust(width)}) for node in nodes]
    print("\n".join(rows) or "No commands yet. Start one with: loopd cmd start PROGRAM")


@cmd.command()
def logs(
    name: Name,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the command ends.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="The whole log, not only its end.")] = False,
    grep: Annotated[str | None, typer.Option(help="Only lines that match this RE2 pattern.")] = None,
    ignore_case: IgnoreCase = False,
    as_json: AsJson = False,
) -> None:
    """Print a command's output."""
    if follow and (grep or as_json):
        raise typer.BadParameter("--follow can't be combined with --grep or --json.")
    with connect() as connection:
        command = _find(connection, name)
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
    from loopd.domain.text import plain

    write_out((plain(text) if os.isatty(1) else text.replace("\r\n", "\n")).encode())


@cmd.command("attach")
def attach_to(name: Name) -> None:
    """Use a command's terminal. Ctrl+] detaches and leaves it running."""
    with connect() as connection:
        _attach(connection, _find(connection, name))


@cmd.command()
def write(
    name: Name,
    text: Annotated[str, typer.Argument(help="What to type.")],
    enter: Annotated[bool, typer.Option(help="Press Enter after it.")] = True,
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
def resize(name: Name, cols: int, rows: int, as_json: AsJson = False) -> None:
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
