"""Reading the text files of a tree, and making a tree with other texts. No working file is touched."""

import contextlib
from collections.abc import Collection, Mapping
from typing import NamedTuple

from loopd.workspace import trees
from loopd.workspace.checkout import Checkout
from loopd.workspace.disk import refusing_disk_errors

_PLAIN_FILE = "100"


class TextFile(NamedTuple):
    entry: trees.Entry
    text: str


async def read_texts(checkout: Checkout, tree: str, paths: Collection[str]) -> dict[str, TextFile]:
    """Links, and files that are not UTF-8, are left out."""
    entries = await trees.entries(checkout.git, tree, set(paths))
    plain = {path: entry for path, entry in entries.items() if entry.mode.startswith(_PLAIN_FILE)}
    blobs, files = await checkout.read_blobs(entry.id for entry in plain.values()), {}
    for path, entry in plain.items():
        with contextlib.suppress(UnicodeDecodeError):
            files[path] = TextFile(entry, blobs[entry.id].decode())
    return files


async def with_texts(checkout: Checkout, tree: str, files: Mapping[str, TextFile]) -> str:
    """Each file keeps the mode of its entry."""
    with refusing_disk_errors(), trees.scratch_folder(checkout.state_dir) as folder:
        names = [folder / str(number) for number in range(len(files))]
        for name, file in zip(names, files.values(), strict=True):
            name.write_bytes(file.text.encode())
        listing = b"".join(bytes(name) + b"\n" for name in names)
        ids = await checkout.git.line("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=listing)
    edits = {
        path: file.entry._replace(id=blob)
        for (path, file), blob in zip(files.items(), ids.split(), strict=True)
    }
    return await trees.edited(checkout.git, checkout.state_dir, tree, edits)
