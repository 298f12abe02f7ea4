"""Describing a folder as data, in both directions."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from tests.support.repos import git, write


@dataclass(frozen=True)
class Link:
    target: str


def edit(root, files):
    """Like `write`, with symbolic links; a name may change between file and folder."""
    for name, content in files.items():
        path = root / name
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        elif os.path.lexists(path):
            path.unlink()
        if isinstance(content, Link):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(content.target)
        elif content is not None:
            write(root, {name: content})


def read(root):
    found = {}
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(folder, name) for name in (*folders, *names) if name != ".git"):
            if path.is_symlink():
                found[str(path.relative_to(root))] = Link(os.readlink(path))
            elif path.is_file():
                found[str(path.relative_to(root))] = path.read_bytes().decode("latin-1")
    return found


def users_state(checkout):
    """What Loopd must never change."""
    index = (checkout.git_dir / "index").read_bytes()
    branches = git(checkout.root, "for-each-ref", "refs/heads", "refs/stash")
    return index, (checkout.git_dir / "HEAD").read_bytes(), branches


async def tree(checkout, ignore=()):
    return (await checkout.snapshot(ignore)).tree


async def stored(checkout, ignore=()):
    files = await checkout.files(await tree(checkout, ignore))
    blobs = await checkout.read_blobs(files.values())
    return {path: blobs[blob].decode("latin-1") for path, blob in files.items()}
