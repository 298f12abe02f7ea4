"""`loopd call` and `loopd lsp`, for help and completion; `entry` runs their usual forms."""

import os
from collections.abc import Iterator
from typing import Annotated

import typer

from loopd.cli.app import app
from loopd.cli.calls import ask_once
from loopd.cli.entry import call_tool, serve_lsp
from loopd.client.places import TOKEN_VARIABLE


def _tool_names(incomplete: str) -> list[str]:
    from loopd.protocol.registry import operations

    return [tool for tool in operations() if tool.startswith(incomplete)]


def _all_tools() -> list[str]:
    from loopd.protocol.registry import operations

    return [f"{row.tool:28} {row.title}" for row in operations().values()]


def _own_tools() -> Iterator[str]:
    """Those of the run that this process belongs to, each with its arguments."""
    for tool in ask_once("list_agent_tools")["tools"]:
        schema = tool["inputSchema"]
        names = [name if name in schema.get("required", ()) else f"[{name}]" for name in schema["properties"]]
        yield f"{tool['name']:28} {tool['description']}" + f" Arguments: {' '.join(names)}" * bool(names)


@app.command(rich_help_panel="For programs")
def call(
    tool: Annotated[
        str | None, typer.Argument(metavar="TOOL", autocompletion=_tool_names, help="A tool's name.")
    ] = None,
    arguments: Annotated[
        str,
        typer.Argument(
            metavar="JSON", help="Its arguments as an object, or - to read it from standard input."
        ),
    ] = "{}",
    list_tools: Annotated[
        bool, typer.Option("--list", help="Name every tool; for a worker, its own.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = False,
) -> None:
    """Call any operation by its tool name, and print the JSON result."""
    if list_tools:
        print("\n".join(_own_tools() if os.environ.get(TOKEN_VARIABLE) else _all_tools()))
    elif tool is None:
        raise typer.BadParameter("Name a tool; --list shows them.")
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
