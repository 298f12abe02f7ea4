"""Starting a child on pipes, in a session of its own and without a terminal."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT
from typing import TypeVar

from loopd.domain.environments import umask_in
from loopd.processes.tasks import finish_despite_cancellation
from loopd.processes.tree import GRACE_SECONDS, ProcessTree

T = TypeVar("T")

CANNOT_RUN = (126, 127)
"""A shell's exit codes for a program that it can't execute, or can't find."""
DRAIN_SECONDS = 2.0
"""How long to wait for the end of a pipe that an escaped descendant may be holding open."""


class _Protocol(asyncio.subprocess.SubprocessStreamProtocol):
    """asyncio's own `wait` also waits for the pipes, which a grandchild may hold open for ever."""

    def __init__(self, limit: int) -> None:
        super().__init__(limit=limit, loop=asyncio.get_running_loop())
        self.exited = asyncio.Event()

    def process_exited(self) -> None:
        super().process_exited()
        self.exited.set()


@dataclass
class Child:
    tree: ProcessTree
    stdin: asyncio.StreamWriter | None
    stdout: asyncio.StreamReader
    stderr: asyncio.StreamReader | None
    _transport: asyncio.SubprocessTransport
    _exited: asyncio.Event

    async def wait(self) -> int:
        """The exit code of the child itself, negative for a signal."""
        await self._exited.wait()
        code = self._transport.get_returncode()
        assert code is not None
        return code

    async def close(self, grace: float = GRACE_SECONDS) -> None:
        """End the whole tree and release the pipes. To read output to its end first, use `tree.end`."""

        async def close() -> None:
            await self.tree.end(grace)
            await self.wait()
            self._transport.close()

        await finish_despite_cancellation(close())


async def spawn(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    mark: str,
    stdin: bool = False,
    separate_stderr: bool = False,
    line_limit: int = 2**20,
) -> Child:
    """Raises OSError when the program or the folder is missing. The caller must `close` the child."""

    async def start() -> Child:
        tree = ProcessTree(mark)
        transport, protocol = await asyncio.get_running_loop().subprocess_exec(
            lambda: _Protocol(line_limit),
            *argv,
            cwd=cwd,
            env=tree.environment({**env, "PWD": str(cwd)}),
            stdin=PIPE if stdin else DEVNULL,
            stdout=PIPE,
            stderr=PIPE if separate_stderr else STDOUT,
            start_new_session=True,
            umask=umask_in(env),
        )
        tree.leader = transport.get_pid()
        assert protocol.stdout is not None
        return Child(tree, protocol.stdin, protocol.stdout, protocol.stderr, transport, protocol.exited)

    return await start_or_end(start(), Child.close)


async def start_or_end(starting: Awaitable[T], end: Callable[[T], Awaitable[None]]) -> T:
    """When cancelled, lets the process start and then ends it.

    Cancelled halfway, asyncio kills the child alone, and waits for as long as a grandchild holds its pipes.
    """
    task = asyncio.ensure_future(starting)

    async def undo() -> None:
        await asyncio.wait([task])
        if not task.cancelled() and task.exception() is None:
            await end(task.result())

    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await finish_despite_cancellation(undo())
        raise
