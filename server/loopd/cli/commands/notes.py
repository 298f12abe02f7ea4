"""`loopd note`."""

from typing import Annotated

import typer
from typer import Argument, Option

from loopd.cli.app import app
from loopd.cli.calls import perform
from loopd.cli.options import AsJson, InLoop
from loopd.client.connection import Json

_EXAMPLES = """loopd note "Sizes are in bytes, and 1K is 1024."
loopd note --remove n2
"""


def _listing(result: Json) -> str:
    def line(note: Json) -> str:
        author = f"worker of task {note['taskId']}" if note["author"] == "worker" else note["author"]
        return f"{note['id']}  {author}: {note['text']}".replace("\n", "\n    ")

    return "\n".join(map(line, result["notes"])) or "No notes."


@app.command(rich_help_panel="Loops", epilog=_EXAMPLES)
def note(
    text: Annotated[str | None, Argument(metavar="TEXT", help="Without it, the notes are listed.")] = None,
    remove: Annotated[str | None, Option(metavar="ID", help="Remove this note, whoever wrote it.")] = None,
    loop: InLoop = None,
    as_json: AsJson = False,
) -> None:
    """Tell every later worker of a loop something."""
    if text is not None and remove is not None:
        raise typer.BadParameter("Give a text or --remove, not both.")
    if text is not None:
        perform("add_note", as_json, text=text, loop_id=loop)
    elif remove is not None:
        perform("remove_note", as_json, note_id=remove, loop_id=loop)
    else:
        perform("list_notes", as_json, _listing, loop_id=loop)
