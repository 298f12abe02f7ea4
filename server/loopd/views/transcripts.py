"""Stored transcripts and logs as text."""

from loopd.domain.text import plain
from loopd.domain.transcripts import read_lines
from loopd.views.cards import clock_time

_HEADINGS = {
    "user": "Prompt",
    "assistant": "Agent",
    "thought": "Thinking",
    "output": "Output",
    "host": "Loopd",
}


def document_text(document_id: str, data: bytes) -> str:
    """Any run of whole lines renders by itself, so a follower just appends."""
    if not document_id.endswith(".jsonl"):
        return plain(data.decode(errors="replace"))
    parts = []
    for line in read_lines(data):
        if line.role == "tool":
            parts.append("\n▸ ")
        elif not line.continues:
            parts.append(f"\n\n── {_HEADINGS.get(line.role, line.role)} · {clock_time(line.at)} ──\n")
        parts.append(plain(line.content))
    return "".join(parts)
