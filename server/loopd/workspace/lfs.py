"""Git LFS without the network: what was downloaded is used, and any other pointer stays a pointer.

Git checks files out as pointers, because LFS has no setting that means "local objects only".
"""

import asyncio
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from loopd.processes.tasks import finish_despite_cancellation
from loopd.workspace.checkout import Checkout
from loopd.workspace.disk import Disk
from loopd.workspace.git import Git, split

_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\noid sha256:([0-9a-f]{64})\nsize \d+\n")
_LARGEST_POINTER_BYTES = 200


def pointers(folder: Path, paths: Iterable[str]) -> dict[str, str]:
    """The object that each names."""
    disk = Disk(folder)
    small = (p for p in paths if (found := disk.file(p)) and found.st_size < _LARGEST_POINTER_BYTES)
    return {
        path: match[1].decode()
        for path in small
        if not (folder / path).is_symlink() and (match := _POINTER.fullmatch((folder / path).read_bytes()))
    }


async def fill_pointers(checkout: Checkout, git: Git, folder: Path) -> list[str]:
    """For files that were just checked out into `folder` from the index of `git`. Returns those filled."""
    listing = await git.using(GIT_LITERAL_PATHSPECS="0").run("ls-files", "-z", "--", ":(attr:filter=lfs)")
    wanted = await asyncio.to_thread(pointers, folder, split(listing)) if listing else {}
    if not wanted or not await git.ask("config", "--get-regexp", r"^filter\.lfs\."):
        return []
    store = checkout.common_dir / (await git.ask("config", "--type=path", "lfs.storage") or "lfs") / "objects"

    def fill() -> list[str]:
        objects = {path: store / name[:2] / name[2:4] / name for path, name in wanted.items()}
        present = [path for path in objects if objects[path].is_file()]
        for path in present:
            shutil.copyfile(objects[path], folder / path)
        return present

    return await finish_despite_cancellation(asyncio.to_thread(fill))
