"""What changed between checkpoints, for loops and goals alike."""

import base64
from collections.abc import Sequence
from pathlib import Path

from loopd.domain.text import excerpt, one_line, storable
from loopd.operations.dispatch import Call
from loopd.protocol.tasks import Diff, FileDiff
from loopd.verify.guard.layout import is_test_file
from loopd.workspace.checkout import Checkout

_MOST_FILES = 500
_LARGEST_FILE = 2**20
_MOST_DIFF_CHARACTERS = 16 * 2**20


async def repository(call: Call, subject: str, root: str) -> Checkout | None:
    """Any checkout will do, since they share their objects; the work's own may go at any moment."""
    isolated = call.services.isolation.of(subject)
    folder = Path(isolated.source if isolated else root)
    return await call.services.workdirs.checkout(folder if folder.is_dir() else call.caller.folder)


async def changed_tests(checkout: Checkout | None, before: str | None, after: str | None) -> list[str]:
    changes = await checkout.changes(before, after) if checkout and before and after else []
    return [
        f"{each.path} ({each.status})"
        for each in changes
        if is_test_file(each.path) or is_test_file(each.old_path)
    ]


async def diff_of(checkout: Checkout, title: str, spans: Sequence[tuple[str, str]]) -> Diff:
    """Each span is a tree before and a tree after."""
    blobs: dict[str, tuple[str | None, str | None]] = {}
    patch = exact = b""
    for before, after in spans:
        patch += (part := await checkout.diff(before, after))
        exact += await checkout.diff(before, after, binary=True) if b"\nBinary files " in part else part
        for change in await checkout.changes(before, after):
            blobs[change.path] = blobs.get(change.path, (change.old_blob,))[0], change.new_blob
    blobs = dict(list(blobs.items())[:_MOST_FILES])
    contents = await checkout.read_blobs(blob for pair in blobs.values() for blob in pair if blob)

    def text(blob: str | None) -> str | None:
        data = contents.get(blob or "", b"")
        return None if len(data) > _LARGEST_FILE or b"\0" in data else data.decode(errors="replace")

    files = [
        FileDiff(
            path=storable(path),
            status="added" if old is None else "deleted" if new is None else "modified",
            before=text(old),
            after=text(new),
        )
        for path, (old, new) in blobs.items()
        if old != new
    ]
    readable = patch.decode(errors="replace")
    is_cut = max(len(readable), len(exact)) > _MOST_DIFF_CHARACTERS
    return Diff(
        title=one_line(title, 60),
        diff=excerpt(readable, _MOST_DIFF_CHARACTERS),
        files=files,
        diff_base64=None if is_cut or readable.encode() == exact else base64.b64encode(exact).decode(),
        is_cut=is_cut,
    )
