"""Finding and ending everything that a process started.

Only processes that are provably ours are signalled: those that carry our mark in their environment,
those in a session that we opened, and their descendants.
"""

import asyncio
import contextlib
import os
import signal
from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import TypeVar

import psutil

MARKS_VARIABLE = "LOOPD_MARKS"
GRACE_SECONDS = 3.0
_KILL_PATIENCE_SECONDS = 10.0

T = TypeVar("T")


class ProcessTree:
    """Made before the spawn: give the child `environment()` and a new session, then set `leader`."""

    def __init__(self, mark: str) -> None:
        self.mark = mark
        self.leader: int | None = None
        # Reading environments is the slow part, and a process older than ours can't carry the mark.
        self._older = frozenset(psutil.pids())

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        return {**env, MARKS_VARIABLE: f"{env.get(MARKS_VARIABLE, '')} {self.mark}".strip()}

    def members(self) -> set[psutil.Process]:
        sessions = set() if self.leader is None else {self.leader}
        return _find(lambda mark: mark == self.mark, sessions, self._older)

    async def end(self, grace: float = GRACE_SECONDS) -> None:
        """TERM, wait, KILL. Returns when all are gone, even if the caller is cancelled meanwhile."""
        await finish_despite_cancellation(_end(self.members, grace))
        self.leader = None  # its id is free to be reused from here on


async def end_leftovers(mark_prefix: str) -> None:
    """End what an earlier server started and did not live to end."""
    await _end(lambda: _find(lambda mark: mark.startswith(mark_prefix), set(), ()), GRACE_SECONDS)


async def finish_despite_cancellation(work: Awaitable[T]) -> T:
    task = asyncio.ensure_future(work)
    cancelled = False
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            cancelled = True
    result = task.result()
    if cancelled:
        raise asyncio.CancelledError
    return result


def _find(is_ours: Callable[[str], bool], sessions: set[int], older: Collection[int]) -> set[psutil.Process]:
    session_of: dict[int, int] = {}
    for pid in psutil.pids():
        with contextlib.suppress(OSError, psutil.Error):
            session_of[pid] = session = os.getsid(pid)
            if pid not in older and session not in sessions:
                marks = psutil.Process(pid).environ().get(MARKS_VARIABLE, "").split()
                if any(map(is_ours, marks)):
                    sessions.add(session)
    sessions.discard(os.getsid(0))
    found: set[psutil.Process] = set()
    for pid, session in session_of.items():
        if session in sessions:
            with contextlib.suppress(psutil.Error):
                found.add(psutil.Process(pid))
    pids = {process.pid for process in found}
    for process in list(found):
        with contextlib.suppress(psutil.Error):
            if process.ppid() not in pids:
                found.update(process.children(recursive=True))
    return set(filter(_is_alive, found))


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _send(processes: set[psutil.Process], *signals: signal.Signals) -> None:
    # Parents first: a shell that outlived its child by an instant would start its next command.
    for process in sorted(processes, key=lambda process: (process.create_time(), process.pid)):
        for number in signals:
            with contextlib.suppress(psutil.Error):
                process.send_signal(number)


async def _end(members: Callable[[], set[psutil.Process]], grace: float) -> None:
    now = asyncio.get_running_loop().time
    kill_at = now() + grace
    asked: set[psutil.Process] = set()
    pause = 0.002
    while alive := members() | set(filter(_is_alive, asked)):
        if now() > kill_at + _KILL_PATIENCE_SECONDS:
            return  # stuck in the kernel, or running as another user
        if now() >= kill_at:
            _send(alive, signal.SIGKILL)
        else:
            _send(alive - asked, signal.SIGTERM, signal.SIGCONT)
        asked |= alive
        # There is no portable event for the end of a process that isn't our child.
        await asyncio.sleep(pause)
        pause = min(pause * 2, 0.1)
