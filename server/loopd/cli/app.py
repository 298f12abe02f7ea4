"""The command-line application, and what its commands share."""

import json
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from loopd import __version__
from loopd.client.connection import Connection, Json
from loopd.client.places import ClientError
from loopd.discovery import import_all
from loopd.domain.text import plain

_PANELS = ["Loops", "Review", "Goals", "Terminals", None, "Agents", "Server", "For programs"]


class _ByPanel(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        def place(name: str) -> tuple[int, bool]:
            panel = getattr(self.commands[name], "rich_help_panel", None)
            return _PANELS.index(panel if panel in _PANELS else None), name != "run"

        return sorted(self.commands, key=place)


app = typer.Typer(
    cls=_ByPanel,
    help="Keeps coding agents at work until a command of your choice confirms that they are done.",
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
LoopId = Annotated[str | None, typer.Argument(help="A loop's id; by default the latest.")]
InLoop = Annotated[str | None, typer.Option(metavar="ID", help="Which loop; by default the latest.")]
Agent = Annotated[
    str | None, typer.Option(metavar="NAME", help="opencode, claude, codex, gemini, builtin, or your own.")
]
Model = Annotated[str | None, typer.Option(metavar="P/M", help="provider/model.")]


class Refused(Exception):
    def __init__(self, result: Json, exit_code: int = 1) -> None:
        super().__init__(result["message"])
        self.result = result
        self.exit_code = exit_code


def connect(*, start: bool = True) -> Connection:
    connection = Connection(start=start)
    if (version := connection.greeting["version"]) != __version__:
        warn(f"The running server is Loopd {version}. `loopd server stop` swaps it; its work then goes on.")
    return connection


def ask(connection: Connection, tool: str, **arguments: Any) -> Json:
    """Arguments that are None are left out; a refusal ends the command."""
    result = connection.call(tool, {name: value for name, value in arguments.items() if value is not None})
    if not result["ok"]:
        raise Refused(result, 2 if result["errorCode"] == "invalid_arguments" else 1)
    return result


def perform(
    tool: str,
    as_json: bool,
    show: Callable[[Json], str] = lambda result: result["message"],
    /,
    **arguments: Any,
) -> None:
    """The whole of most commands: call one operation and print its result."""
    with connect() as connection:
        result = ask(connection, tool, **arguments)
    print(json.dumps(result) if as_json else plain(show(result)))


def warn(message: str) -> None:
    print(f"loopd: {plain(message)}", file=sys.stderr)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"loopd {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def run_app(arguments: list[str]) -> int:
    import_all("loopd.cli.commands")
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        return app(arguments or ["--help"], prog_name="loopd", standalone_mode=False) or 0
    except typer.Abort:
        return 130
    except typer.TyperException as error:
        message = " ".join(error.format_message().split())
        refused = Refused(ClientError("invalid_arguments", f"{message} (See --help.)").as_result(), 2)
    except ClientError as error:
        refused = Refused(error.as_result(), 2 if arguments[:1] == ["run"] else 1)
    except Refused as error:
        refused = error
    if "--json" in arguments:
        print(json.dumps(refused.result))
    warn(refused.result["message"])
    return refused.exit_code
