"""Measuring what the machine has free for a wide loop, and what each worker takes."""

import asyncio
import contextlib
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

import psutil

from loopd.agents.known import BUILTIN, KNOWN_AGENTS, UNTESTED_AGENTS
from loopd.domain.loops.loop import Spec
from loopd.domain.loops.width import Room, Width, width_that_fits
from loopd.engine.workdirs.workdir import Workdir
from loopd.engine.workdirs.worktrees import MOST_COPIED_FOR_A_TASK
from loopd.workspace.dependencies import installed_in
from loopd.workspace.git import split

_BLOCK = 4096
_AGENT_MEMORY = 500 * 10**6
_COMMAND_MEMORY = 100 * 10**6
_CONTAINER = Path("/sys/fs/cgroup")


async def fitting_width(workdir: Workdir, spec: Spec, worktrees: Path) -> Width:
    """A set-up command is taken to install as much as the checkout has installed."""
    assert workdir.checkout is not None
    listed = await workdir.checkout.git.run("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    installed = await installed_in(workdir.checkout)

    def measure() -> Width:
        size = _size_of(workdir.root / path for path in split(listed))
        walks = (step for folder in installed for step in os.walk(workdir.root / folder))
        packages = _size_of(Path(parent, name) for parent, _, names in walks for name in names)
        size += packages if workdir.settings.setup else min(packages, MOST_COPIED_FOR_A_TASK)
        existing = next(folder for folder in (worktrees, *worktrees.parents) if folder.exists())
        is_large = (spec.identity.agent or "").partition("/")[0] in {*KNOWN_AGENTS, *UNTESTED_AGENTS, BUILTIN}
        return width_that_fits(
            spec.parallelism,
            Room(shutil.disk_usage(existing).free, size),
            Room(_free_memory(), _AGENT_MEMORY if is_large else _COMMAND_MEMORY),
        )

    return await asyncio.to_thread(measure)


def _size_of(paths: Iterable[Path]) -> int:
    blocks = 0
    for path in paths:
        with contextlib.suppress(OSError):
            blocks += 1 + path.lstat().st_size // _BLOCK
    return blocks * _BLOCK


def _free_memory() -> int:
    """In a container, psutil sees the host's memory and not the container's limit."""
    free: int = psutil.virtual_memory().available
    with contextlib.suppress(OSError, ValueError):
        return min(free, int((_CONTAINER / "memory.max").read_text()))
    return free
