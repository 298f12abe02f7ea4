"""Stored transcripts and logs as text."""

from loopd.domain.chat import CHAT_PREFIX, HOST_BLOCK
from loopd.domain.text import one_line, plain
from loopd.domain.transcripts import read_lines
from loopd.protocol.documents import Entry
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
    is_chat = document_id.startswith(CHAT_PREFIX)
    headings = _HEADINGS | {"user": "You"} if is_chat else _HEADINGS
    parts = []
    for line in read_lines(data):
        if is_chat and line.role == "user" and line.content.startswith(HOST_BLOCK):
            continue  # a whole prompt: the words and the news in it have entries of their own
        if line.role == "tool":
            parts.append("\n▸ ")
        elif not line.continues:
            parts.append(f"\n\n── {headings.get(line.role, line.role)} · {clock_time(line.at)} ──\n")
        parts.append(one_line(line.content) if is_chat and line.role == "tool" else plain(line.content))
    return "".join(parts)


def chat_entries(document_id: str, data: bytes) -> list[Entry]:
    """Empty for any other document. Nothing that an agent writes can pass for the start of an entry."""
    headings, entries = _HEADINGS | {"user": "You"}, list[Entry]()
    for line in read_lines(data) if document_id.startswith(CHAT_PREFIX) else ():
        if line.role == "user" and line.content.startswith(HOST_BLOCK):
            continue
        is_tool, text = line.role == "tool", plain(line.content)
        if line.continues and entries and not is_tool:
            entries[-1].text += text
            continue
        heading = "" if is_tool else f"{headings.get(line.role, line.role)} · {clock_time(line.at)}"
        text = one_line(text) if is_tool else text
        entries.append(
            Entry(role=line.role, heading=heading, text=text, continues=line.continues and not is_tool)
        )
    return entries
