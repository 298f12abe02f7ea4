"""The server, and the installation."""

import contextlib
import json
from typing import Annotated

import typer

from loopd.cli.app import app
from loopd.cli.calls import ask, ask_once
from loopd.cli.options import AsJson
from loopd.cli.output import say
from loopd.cli.usage import Commands
from loopd.client.connection import Connection, Disconnected
from loopd.client.places import ClientError, current_folder, locate

server = Commands("Look at, or stop, this repository's server.")
app.add_typer(server, name="server", rich_help_panel="Set-up")


def _running_server() -> Connection | None:
    try:
        return Connection(start=False)
    except ClientError as error:
        if error.code != "not_running":
            raise
        return None


@server.command("status")
def server_status(as_json: AsJson = False) -> None:
    """Say whether the server is running, without starting it."""
    place = locate(current_folder())
    greeting = {}
    if connection := _running_server():
        with connection:
            greeting = connection.greeting
    if as_json:
        status = {
            "ok": True,
            "running": bool(greeting),
            "pid": greeting.get("pid"),
            "socket": str(place.socket),
            "version": greeting.get("version"),
            "hasWork": place.work_flag.exists(),
            "log": str(place.log),
        }
        print(json.dumps(status))
    elif greeting:
        print(f"Loopd {greeting['version']} is running as process {greeting['pid']}. Its log is {place.log}")
    else:
        print("No server is running for this folder.")


@server.command("stop")
def server_stop(as_json: AsJson = False) -> None:
    """End the server and all that it started. Loops and goals go on at its next start."""
    import psutil

    connection = _running_server()
    if connection is not None:
        with connection, contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(connection.greeting["pid"])
            with contextlib.suppress(Disconnected):
                ask(connection, "stop_server")
            if psutil.wait_procs([process], timeout=60)[1]:
                raise ClientError("server_failed", f"The server is still stopping, as process {process.pid}.")
    message = "Stopped the server." if connection else "No server is running for this folder."
    print(json.dumps({"ok": True, "message": message}) if as_json else message)


@app.command(rich_help_panel="Set-up")
def doctor(
    notify: Annotated[
        bool, typer.Option("--notify", help="Only send a trial notification to each of your addresses.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show what is installed and what is missing."""
    result = ask_once("send_trial_notification" if notify else "loopd_doctor")
    checks = result["checks"]
    width = max(len(check["name"]) for check in checks)
    lines = []
    for check in checks:
        mark = "✓" if check["passed"] else "✗" if check["required"] else "-"
        lines.append(f"{mark} {check['name']:{width}}  {check['detail']}")
    agents = [check["passed"] for check in checks if check["name"].startswith("agent ")]
    if not notify and not any(agents):
        lines += [
            "",
            "No agent is ready, and `loopd init` helps with that. `loopd demo` and --worker need none.",
        ]
    if as_json:
        print(json.dumps(result))
    else:
        say(*lines)
    raise typer.Exit(any(check["required"] and not check["passed"] for check in checks))
