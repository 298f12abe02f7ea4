"""Files whose bytes differ from their blobs, because git filters them or converts their line endings."""

import asyncio
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from stat import S_ISREG

from loopd.workspace import trees
from loopd.workspace.checkout import Checkout
from loopd.workspace.disk import Disk, same_content
from loopd.workspace.git import split
from loopd.workspace.merge_files import stage
from loopd.workspace.trees import Difference, Entry

_LARGEST_TEXT_BYTES = 16 * 2**20
_SHA1_DIGITS = 40


async def fit_to_disk(
    checkout: Checkout, present: str, writes: Sequence[Difference], staged: Path, scratch: Path
) -> list[str]:
    """Gives each staged file the line endings of the one it replaces. Returns the files to set aside."""
    root = checkout.root
    old = _regular(root, {write.path: write.old for write in writes if write.old})
    rules_stay = not any(write.path.endswith(".gitattributes") for write in writes)

    def may_be_converted(path: str) -> bool:
        return not _is_blob(root / path, old[path]) or b"\r\n" in (_text(staged / path) or b"")

    suspects = await asyncio.to_thread(lambda: [path for path in old if may_be_converted(path)])
    originals = await stage(checkout, present, suspects, scratch)

    def is_kept(path: str) -> bool:
        mine, original, new = root / path, originals / path, staged / path
        return same_content(mine, original) or (rules_stay and _carry_endings(mine, original, new))

    return await asyncio.to_thread(lambda: [path for path in suspects if not is_kept(path)])


async def stripped_by_filters(checkout: Checkout, tree: str) -> list[str]:
    """The filtered files that checking out `tree` would not give back, such as notebooks with outputs."""
    git, root = checkout.git.using(GIT_LITERAL_PATHSPECS="0"), checkout.root
    listing = await git.run("ls-files", "-z", "-co", "--exclude-standard", "--", ":(exclude,attr:!filter)")
    files = _regular(root, await trees.entries(checkout.git, tree, set(split(listing))))
    suspects = await asyncio.to_thread(lambda: [p for p in files if not _is_blob(root / p, files[p])])
    with trees.scratch_folder(checkout.state_dir) as scratch:
        originals = await stage(checkout, tree, suspects, scratch)
        return await asyncio.to_thread(
            lambda: [path for path in suspects if not same_content(root / path, originals / path)]
        )


def _regular(root: Path, files: Mapping[str, Entry]) -> dict[str, Entry]:
    disk = Disk(root)
    return {p: entry for p, entry in files.items() if (found := disk.file(p)) and S_ISREG(found.st_mode)}


def _is_blob(file: Path, entry: Entry) -> bool:
    algorithm = "sha1" if len(entry.id) == _SHA1_DIGITS else "sha256"
    digest = hashlib.new(algorithm, b"blob %d\0" % file.stat().st_size, usedforsecurity=False)
    with file.open("rb") as reader:
        return hashlib.file_digest(reader, lambda: digest).hexdigest() == entry.id


def _text(file: Path) -> bytes | None:
    if file.is_symlink() or not file.is_file() or file.stat().st_size > _LARGEST_TEXT_BYTES:
        return None
    data = file.read_bytes()
    return None if b"\0" in data else data


def _carry_endings(mine: Path, original: Path, new: Path) -> bool:
    """For a file that differs from git's only in its line endings. False if anything is lost even so."""
    on_disk, from_git, incoming = _text(mine), _text(original), _text(new)
    if on_disk is None or from_git is None or incoming is None:
        return False
    if _ending_in(b"\n", on_disk) != _ending_in(b"\n", from_git):
        return False
    usual = b"\r\n" if 2 * on_disk.count(b"\r\n") >= max(1, on_disk.count(b"\n")) else b"\n"
    new.write_bytes(_ending_in(usual, incoming))
    return on_disk == _ending_in(usual, on_disk)


def _ending_in(ending: bytes, text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\n", ending)
