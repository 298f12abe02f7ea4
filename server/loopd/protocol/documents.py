"""Read-only text for a front end to show."""

from typing import Literal

from pydantic import Field, NonNegativeInt

from loopd.protocol.rows import USERS, Notification, Operation, Params, Result, Shape


class Entry(Shape):
    """One message of a chat, or one more piece of it."""

    role: str
    """`user`, `assistant`, `thought`, `tool`, `output` or `host`. Only an assistant writes Markdown."""
    heading: str
    text: str
    continues: bool
    """Its text goes on the end of the entry before it."""


class Document(Shape):
    id: str
    title: str
    language: Literal["markdown", "log", "diff"]
    text: str
    next_offset: int | None = None
    """Set when the document can grow: pass it to `follow_document`."""
    entries: list[Entry] = Field(default_factory=list)
    """For a chat, the same text in parts."""


class DocumentResult(Result):
    document: Document


class UnfollowParams(Params):
    id: str
    """The document's id."""


class FollowParams(UnfollowParams):
    offset: NonNegativeInt = 0
    """The document's `nextOffset`."""


class Appended(Shape):
    id: str
    text: str
    next_offset: int
    entries: list[Entry] = Field(default_factory=list)


FOLLOW = Operation(
    "follow_document",
    "loopd/document/follow",
    "Follow a document",
    "Pushes what is added to a transcript or a verify log from now on.",
    FollowParams,
    Result,
    USERS,
    read_only=True,
    plumbing=True,
)
UNFOLLOW = Operation(
    "unfollow_document",
    "loopd/document/unfollow",
    "Stop following a document",
    "Ends the pushes for one document.",
    UnfollowParams,
    Result,
    USERS,
    read_only=True,
    plumbing=True,
)
APPENDED = Notification("loopd/document/appended", "client", "More text for a followed document.", Appended)
