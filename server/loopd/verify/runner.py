"""Running a verify command or a check: no terminal, no input, a deadline and a bounded log."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from loopd.domain.environments import Redactor
from loopd.domain.errors import Refusal, folder_is_gone
from loopd.domain.text import duration
from loopd.processes.sandbox.confinement import Confinement
from loopd.processes.spawn import DRAIN_SECONDS, spawn

MOST_LOG_BYTES = 64 * 2**20
TIMEOUT_EXIT_CODE = 124
_TAIL_BYTES = 2**16


@dataclass(frozen=True)
class ShellResult:
    exit_code: int
    output: str
    """As in the log: standard output and error together."""
    seconds: float
    timed_out: bool
    denial: str | None = None
    """Set when it looks as if the sandbox made it fail, and only the user can change that."""


class _Log:
    """Past its limit, only the tail is kept, since that is where a tool sums up."""

    def __init__(self, file: BinaryIO, env: Mapping[str, str], grew: Callable[[], None]) -> None:
        self._file = file
        self._grew = grew
        self._redact = Redactor(env)
        self._kept: list[str] = []
        self._size = 0
        self._pending = b""

    def add(self, data: bytes) -> None:
        self._size += len(data)
        self._pending += data
        if self._size > MOST_LOG_BYTES:
            self._pending = self._pending[-_TAIL_BYTES:]
            return
        # By whole lines, so that no secret or character is cut in two.
        cut = self._pending.rfind(b"\n") + 1 if len(self._pending) < 2**20 else len(self._pending)
        lines, self._pending = self._pending[:cut], self._pending[cut:]
        self._write(lines)

    def finish(self, last_words: str) -> str:
        if self._size > MOST_LOG_BYTES:
            self._write(f"\n[Loopd left out the middle of {self._size:,} bytes of output]\n".encode())
        self._write(self._pending + last_words.encode())
        return "".join(self._kept)

    def remark(self, text: str) -> str:
        """After `finish`. Returns what it added."""
        self._write(f"\n[Loopd: {text}]\n".encode())
        return self._kept[-1]

    def _write(self, data: bytes) -> None:
        if data:
            self._kept.append(text := self._redact(data.decode(errors="replace")))
            with contextlib.suppress(OSError):  # a full disk must not change the verdict
                self._file.write(text.encode())
            self._grew()


async def run_shell(
    command: str,
    *,
    cwd: Path,
    env: Mapping[str, str],
    mark: str,
    log_path: Path,
    timeout: float,
    grew: Callable[[], None] = lambda: None,
    confinement: Confinement | None = None,
) -> ShellResult:
    """Whatever the command leaves running is ended."""
    now = asyncio.get_running_loop().time
    started = now()
    prefix, given = confinement.wrap(env) if confinement else ([], env)
    with log_path.open("wb", buffering=0) as file:
        log = _Log(file, env, grew)
        try:
            child = await spawn([*prefix, "/bin/sh", "-c", command], cwd=cwd, env=given, mark=mark)
        except OSError as error:
            if not cwd.is_dir():
                raise folder_is_gone(cwd) from error
            raise Refusal("verify_unrunnable", f"The command can't be started: {error.strerror}.") from error

        async def copy() -> None:
            while data := await child.stdout.read(2**18):
                log.add(data)

        copying = asyncio.create_task(copy())
        code = None
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(timeout):
                    code = await child.wait()
            await child.tree.end()
            await asyncio.wait([copying], timeout=DRAIN_SECONDS)
        finally:
            copying.cancel()
            await child.close()
        if code is None:
            output = log.finish(f"\n[Loopd ended the command: it ran for more than {duration(timeout)}]\n")
            return ShellResult(TIMEOUT_EXIT_CODE, output, now() - started, timed_out=True)
        output, code = log.finish(""), code if code >= 0 else 128 - code
        denial = confinement.denial(output, cwd) if confinement and code else None
        if denial:
            output += log.remark(denial.message)
        return ShellResult(code, output, now() - started, False, denial.for_the_user if denial else None)
