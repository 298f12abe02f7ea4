"""A loop's notes as rows."""

from itertools import islice

from loopd.domain.loops.briefings import Briefings, Note
from loopd.domain.state import State
from loopd.domain.text import one_line
from loopd.protocol.views import Node

_MOST_ROWS = 50


def author_of(note: Note) -> str:
    return (
        f"the worker of task {note.task_id}"
        if note.by_worker
        else "you"
        if note.author == "user"
        else note.author
    )


def note_nodes(state: State, loop_id: str) -> list[Node]:
    """The newest, as children of the node whose id is the loop's."""
    newest = list(islice(reversed(state.of(Briefings).of(loop_id).notes.values()), _MOST_ROWS))
    return [
        Node(
            id=f"{loop_id}/note/{note.id}",
            parent=loop_id,
            label=one_line(note.text),
            description=f"note {note.id} from {one_line(author_of(note), 60)}",
            state="info",
            tooltip=note.text,
            actions=["remove_note"],
            args={"loop_id": loop_id, "note_id": note.id},
        )
        for note in reversed(newest)
    ]
