"""Opening and following transcripts and logs."""

import asyncio

from loopd.engine.documents import Documents
from loopd.operations.dispatch import Call, handles
from loopd.protocol.documents import (
    APPENDED,
    FOLLOW,
    UNFOLLOW,
    Appended,
    Document,
    FollowParams,
    UnfollowParams,
)
from loopd.protocol.rows import Result
from loopd.views.transcripts import chat_entries, document_text

_OPENING_BYTES = 2**20
_PUSH_BYTES = 2**16
_PAUSE_SECONDS = 0.05


def open_document(documents: Documents, document_id: str, title: str) -> Document:
    """Its last megabyte."""
    data, next_offset = documents.read(document_id, None, _OPENING_BYTES)
    text = document_text(document_id, data).lstrip("\n")
    if next_offset > len(data):
        text = f"[The start is in {documents.path(document_id)}]\n{text}"
    entries = chat_entries(document_id, data)
    return Document(
        id=document_id, title=title, language="log", text=text, next_offset=next_offset, entries=entries
    )


@handles(FOLLOW)
async def follow(call: Call, params: FollowParams) -> Result:
    documents = call.services.documents
    documents.path(params.id)

    async def push() -> None:
        grew = asyncio.Event()
        offset = params.offset
        with documents.grew.listening(lambda document_id: grew.set() if document_id == params.id else None):
            while True:
                await asyncio.sleep(_PAUSE_SECONDS)
                await call.peer.drained()
                grew.clear()
                data, offset = documents.read(params.id, offset, _PUSH_BYTES)
                if data:
                    text, entries = document_text(params.id, data), chat_entries(params.id, data)
                    call.peer.notify(
                        APPENDED, Appended(id=params.id, text=text, next_offset=offset, entries=entries)
                    )
                else:
                    await grew.wait()

    call.peer.push(("document", params.id), push())
    return Result()


@handles(UNFOLLOW)
async def unfollow(call: Call, params: UnfollowParams) -> Result:
    call.peer.push(("document", params.id), None)
    return Result()
