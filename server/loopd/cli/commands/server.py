"""Commands about the server as a whole."""

import contextlib
import json
from typing import Annotated

import typer

from loopd.cli.app import AsJson, app, ask, connect, perform
from loopd.cli.entry import call_tool, serve_lsp
from loopd.client.connection import Connection, Disconnected
from loopd.client.places import ClientError, current_folder, locate

server = typer.Typer(help="Look at, or stop, this folder's server.")
app.add_typer(server, name="server", rich_help_panel="Server")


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
            psutil.wait_procs([process], timeout=60)
    message = "Stopped the server." if connection else "No server is running for this folder."
    print(json.dumps({"ok": True, "message": message}) if as_json else message)


@app.command(rich_help_panel="Server")
def status(as_json: AsJson = False) -> None:
    """Show this repository's loops, goals and commands."""
    if as_json:
        perform("loopd_status", True)
        return
    from rich.console import Console

    from loopd.cli.cards import abridged, draw_rows

    with connect() as connection:
        cards = ask(connection, "subscribe_views")["cards"]
    console = Console(highlight=False)
    filled = [card for name, card in cards.items() if card["nodes"] and name != "tasks"]
    for card in filled:
        console.rule(card["title"], align="left", style="dim")
        console.print(draw_rows(abridged(card["nodes"], 12)))
    if not filled:
        print('Nothing here yet. Start with: loopd run "goal" --verify COMMAND')


@app.command(rich_help_panel="Server")
def doctor(as_json: AsJson = False) -> None:
    """Show what is installed and what is missing."""
    with connect() as connection:
        result = ask(connection, "loopd_doctor")
    checks = result["checks"]
    width = max(len(check["name"]) for check in checks)
    lines = []
    for check in checks:
        mark = "✓" if check["passed"] else "✗" if check["required"] else "-"
        lines.append(f"{mark} {check['name']:{width}}  {check['detail']}")
    print(json.dumps(result) if as_json else "\n".join(lines))
    raise typer.Exit(any(check["required"] and not check["passed"] for check in checks))


@app.command(rich_help_panel="Server")
def answer(
    words: Annotated[str, typer.Argument(help="Your answer; Allow or Deny for a permission request.")],
    question: Annotated[str | None, typer.Option(help="Its id, when several are open.")] = None,
    as_json: AsJson = False,
) -> None:
    """Answer an agent's question or permission request."""
    perform("answer_question", as_json, question_id=question, answer=words)


@app.command(rich_help_panel="Server")
def inbox(
    wait: Annotated[float, typer.Option(help="Seconds to wait for a message.")] = 0, as_json: AsJson = False
) -> None:
    """Print the messages that you have not read yet."""
    perform(
        "read_inbox",
        as_json,
        lambda result: "\n".join(message["text"] for message in result["messages"]) or "No new messages.",
        wait_seconds=wait,
    )


def _tool_names(incomplete: str) -> list[str]:
    from loopd.protocol.registry import operations

    return [tool for tool in operations() if tool.startswith(incomplete)]


@app.command(rich_help_panel="For programs")
def call(
    tool: Annotated[str | None, typer.Argument(autocompletion=_tool_names, help="A tool's name.")] = None,
    arguments: Annotated[
        str, typer.Argument(help="A JSON object, or - to read it from standard input.")
    ] = "{}",
    list_tools: Annotated[bool, typer.Option("--list", help="Name every tool.")] = False,
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = False,
) -> None:
    """Call any operation by its tool name, and print its result as JSON."""
    if list_tools:
        from loopd.protocol.registry import operations

        print("\n".join(f"{row.tool:28} {row.title}" for row in operations().values()))
    elif tool is None:
        raise typer.BadParameter("name a tool; --list shows them.")
    else:
        raise typer.Exit(call_tool(tool, arguments))


@app.command(rich_help_panel="For programs")
def lsp(
    no_start: Annotated[
        bool, typer.Option("--no-start", help="Exit with 3 if no server is running.")
    ] = False,
) -> None:
    """Speak LSP on standard input and output."""
    raise typer.Exit(serve_lsp(start=not no_start))
