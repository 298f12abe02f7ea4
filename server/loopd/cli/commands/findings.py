"""Undoing a change that the guard found."""

from typing import Annotated

from typer import Argument, Option

from loopd.cli.app import app
from loopd.cli.calls import perform
from loopd.cli.options import AsJson


@app.command(rich_help_panel="Review")
def undo(
    finding_id: Annotated[str, Argument(metavar="FINDING", help="Its id, as `loopd status` shows it.")],
    subject: Annotated[str | None, Option("--in", metavar="ID", help="Which loop.")] = None,
    as_json: AsJson = False,
) -> None:
    """Put back the lines that a finding is about, in a loop that has stopped."""
    perform("undo_finding", as_json, finding_id=finding_id, subject=subject)
