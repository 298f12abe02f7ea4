"""Finding and ending everything that a process started.

Only processes that are provably ours are signalled: those that carry our mark in their environment,
those in a session that we opened, and their descendants.
"""

import asyncio
import contextlib
import os
import signal
import time
from collections.abc import Callable, Collection, Mapping

import psutil

from loopd.processes.births import birth_of, forget_births, note_birth, noted_leaders
from loopd.processes.table import MARKS_VARIABLE, ProcessTable
from loopd.processes.tasks import finish_despite_cancellation

GRACE_SECONDS = 3.0
_KILL_PATIENCE_SECONDS = 10.0


class ProcessTree:
    """Made before the spawn: give the child `environment()` and a new session, then set `leader`."""

    def __init__(self, mark: str) -> None:
        self.mark = mark
        self._leader: int | None = None
        # Reading environments is the slow part, and a process older than ours can't carry the mark.
        self._older = frozenset(psutil.pids())

    @property
    def leader(self) -> int | None:
        return self._leader

    @leader.setter
    def leader(self, pid: int | None) -> None:
        self._leader = pid
        note_birth(self.mark, pid)

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        return {**env, MARKS_VARIABLE: f"{env.get(MARKS_VARIABLE, '')} {self.mark}".strip()}

    def members(self, table: ProcessTable) -> set[psutil.Process]:
        sessions = set() if self.leader is None else {self.leader}
        return _find(table, lambda mark: mark == self.mark, sessions, self._older)

    async def end(self, grace: float = GRACE_SECONDS) -> None:
        """TERM, wait, KILL. Returns when all are gone, even if the caller is cancelled meanwhile."""
        await finish_despite_cancellation(_end(self.members, grace))
        self.leader = None  # its id is free to be reused from here on


async def end_leftovers(mark_prefix: str) -> None:
    """End what an earlier server started and did not live to end."""
    sessions = noted_leaders(mark_prefix)
    await _end(
        lambda table: _find(table, lambda mark: mark.startswith(mark_prefix), sessions, ()), GRACE_SECONDS
    )
    forget_births(mark_prefix)


async def end_sessions(births: Mapping[int, float]) -> None:
    """Those that these processes still lead. One that sets its title overwrites its mark."""
    if sessions := {pid for pid, birth in births.items() if birth_of(pid) == birth}:
        await _end(lambda table: _find(table, lambda _: False, sessions, ()), GRACE_SECONDS)


def _find(
    table: ProcessTable, is_ours: Callable[[str], bool], sessions: set[int], older: Collection[int]
) -> set[psutil.Process]:
    def is_marked(pid: int) -> bool:
        return any(map(is_ours, table.marks_of(pid)))

    for pid, session in table.session_of.items():
        if pid not in older and session not in sessions and is_marked(pid):
            sessions.add(session)
    sessions.discard(os.getsid(0))
    found: set[psutil.Process] = set()
    for pid, session in table.session_of.items():
        if session in sessions:
            with contextlib.suppress(OSError, psutil.Error):
                process = psutil.Process(pid)
                process.create_time()  # psutil keeps it, so sorting by it can't fail later
                # The id may have changed hands since the table was taken.
                if os.getsid(pid) == session or is_marked(pid):
                    found.add(process)
    parents = list(filter(_is_alive, found))  # The dead have no children, and looking for them is slow.
    while parents:
        children = set(table.children_of(parents.pop())) - found
        found |= children
        parents += children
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


async def _end(members: Callable[[ProcessTable], set[psutil.Process]], grace: float) -> None:
    now = asyncio.get_running_loop().time
    kill_at = now() + grace
    asked: set[psutil.Process] = set()
    pause = 0.0
    while True:
        # There is no portable event for the end of a process that isn't our child.
        moment = time.monotonic_ns()
        await asyncio.sleep(pause)
        alive = members(ProcessTable.taken_after(moment)) | set(filter(_is_alive, asked))
        if not alive and not asked:
            return
        if now() > kill_at + _KILL_PATIENCE_SECONDS:
            return  # stuck in the kernel, or running as another user
        if now() >= kill_at:
            _send(alive, signal.SIGKILL)
        else:
            _send(alive - asked, signal.SIGTERM, signal.SIGCONT)
        # Those that went since the table was taken may have left a child, so it takes one more look.
        asked = alive
        pause = min(max(pause * 2, 0.002), 0.1) if alive else 0
