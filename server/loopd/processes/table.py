"""The machine's processes at one moment. Trees that end together share a look, which is the slow part."""

import contextlib
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

import psutil

MARKS_VARIABLE = "LOOPD_MARKS"


class ProcessTable:
    _latest: ClassVar["ProcessTable | None"] = None

    def __init__(self) -> None:
        self.taken_at = time.monotonic_ns()
        self.session_of: dict[int, int] = {}
        self._marks: dict[int, list[str]] = {}
        for pid in psutil.pids():
            with contextlib.suppress(OSError):
                self.session_of[pid] = os.getsid(pid)

    @classmethod
    def taken_after(cls, moment: int) -> "ProcessTable":
        """`moment` is from `time.monotonic_ns`."""
        if cls._latest is None or cls._latest.taken_at <= moment:
            cls._latest = cls()
        return cls._latest

    def marks_of(self, pid: int) -> list[str]:
        if pid not in self._marks:
            try:
                self._marks[pid] = psutil.Process(pid).environ().get(MARKS_VARIABLE, "").split()
            except (OSError, psutil.Error):
                self._marks[pid] = []
        return self._marks[pid]

    def children_of(self, parent: psutil.Process) -> Iterator[psutil.Process]:
        # One that is older than its parent belongs to an earlier holder of that id.
        children = self._children.get(parent.pid, ())
        return (child for child in children if child.create_time() >= parent.create_time())

    @cached_property
    def _children(self) -> dict[int, list[psutil.Process]]:
        children = defaultdict(list)
        for pid in psutil.pids():
            with contextlib.suppress(OSError, psutil.Error):
                process = psutil.Process(pid)
                with process.oneshot():
                    process.create_time()  # psutil keeps it, so it can't fail later
                    children[process.ppid()].append(process)
        return children
