"""What git, and Loopd beside it, record about worktrees."""

import asyncio
import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal
from weakref import WeakValueDictionary

from loopd.workspace.checkout import Checkout
from loopd.workspace.disk import write_whole
from loopd.workspace.git import split

_FILE = "loopd.json"
_registration_locks: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()


def registration_lock(checkout: Checkout) -> asyncio.Lock:
    """Git fails when it reads a worktree's registration while another git writes it."""
    return _registration_locks.setdefault(checkout.common_dir, asyncio.Lock())


@dataclass
class Record:
    """Kept in the git folder of each worktree that Loopd made. No other is ever reset or removed."""

    source: str
    state: Literal["making", "ready", "removing"] = "making"
    submodule_git_dirs: list[str] = field(default_factory=list)
    commit: str | None = None
    """The commit that it was made from. HEAD may be a stand-in on top of it."""

    @classmethod
    def read(cls, git_dir: Path) -> "Record | None":
        try:
            return cls(**json.loads((git_dir / _FILE).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def write(self, git_dir: Path) -> None:
        write_whole(git_dir / _FILE, json.dumps(asdict(self)))


def folder_of(git_dir: Path) -> Path | None:
    try:
        link = os.fsdecode((git_dir / "gitdir").read_bytes()).removesuffix("\n")
    except OSError:
        return None
    return (git_dir / link).parent.resolve()


def git_dir_of(checkout: Checkout, folder: Path) -> Path | None:
    """Found without git, which gives up on every worktree when one is half registered."""
    return next(
        (found for found in checkout.common_dir.glob("worktrees/*") if folder_of(found) == folder), None
    )


async def registered(checkout: Checkout) -> dict[Path, str | None]:
    """The folder and branch of each worktree, the main one first."""
    branches: dict[Path, str | None] = {}
    for line in split(await checkout.git.run("worktree", "list", "--porcelain", "-z")):
        key, _, value = line.partition(" ")
        if key == "worktree":
            folder = Path(value).resolve()
            branches[folder] = None
        elif key == "branch":
            branches[folder] = value.removeprefix("refs/heads/")
    return branches
