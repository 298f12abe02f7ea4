"""The command-line application."""

import json
import sys
from typing import Annotated

import typer

from loopd import __version__
from loopd.cli.calls import Refused
from loopd.cli.output import warn
from loopd.cli.usage import Commands, bad_usage
from loopd.client.places import ClientError
from loopd.discovery import import_all

app = Commands(
    "Keeps coding agents at work until a command of your choice confirms that they are done.\n\n"
    "A loop gives each of its tasks to a fresh worker. A goal keeps one worker at one objective.",
    epilog='loopd demo\nloopd init\nloopd run "No mypy errors" --verify "mypy src"\nloopd run --help',
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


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
    if arguments[:1] in ([], ["help"]):
        arguments = [*arguments[1:3], "--help"]
    try:
        return app(arguments, prog_name="loopd", standalone_mode=False) or 0
    except typer.Abort:
        return 130
    except typer.TyperException as error:
        refused = bad_usage(error)
    except ClientError as error:
        refused = Refused(error.as_result(), 2 if arguments[:1] == ["run"] else 1)
    except Refused as error:
        refused = error
    if "--json" in arguments:
        print(json.dumps(refused.result))
    warn(refused.message)
    return refused.exit_code
