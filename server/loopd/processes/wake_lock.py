"""A lock against idle sleep, where the system offers one."""

import asyncio
import contextlib
import shutil
from collections.abc import Mapping
from pathlib import Path

import psutil

from loopd.domain.errors import Refusal
from loopd.domain.text import one_line
from loopd.processes.spawn import Child, spawn

_WHY = "Work is under way"
# Each holds its lock while `cat` runs, and `cat` ends when we do, however we end.
_MACOS = ["caffeinate", "-i", "cat"]
_GNOME = ["gnome-session-inhibit", "--app-id", "Loopd", "--reason", _WHY, "--inhibit", "suspend", "cat"]
_SYSTEMD = ["systemd-inhibit", "--what=idle", "--who=Loopd", f"--why={_WHY}", "cat"]
_PATIENCE_SECONDS = 30
_ECHO = b"held\n"


async def take_wake_lock(env: Mapping[str, str], mark: str) -> tuple[str, Child]:
    """The program that holds it, until the child is closed. Refuses when there is none to be had."""
    is_gnome = "GNOME" in env.get("XDG_CURRENT_DESKTOP", "").upper()  # it ignores systemd's lock
    choices = [_GNOME] if is_gnome else [_MACOS, _SYSTEMD]
    argv = next((each for each in choices if shutil.which(each[0], path=env.get("PATH", ""))), None)
    if argv is None:
        raise _refusal(f"{' or '.join(each[0] for each in choices)} is not installed")
    try:
        child = await spawn(argv, cwd=Path("/"), env=env, mark=mark, stdin=True)
    except OSError as error:
        raise _refusal(f"{argv[0]} can't be started ({error.strerror})") from None
    try:
        if (said := await _first_words(child)) != _ECHO:
            raise _refusal(
                f"{argv[0]} failed ({one_line(said.decode(errors='replace')) or 'it gave no reason'})"
            )
    except BaseException:
        await child.close()
        raise
    return argv[0], child


def wake_lock_holder() -> str | None:
    """The program that holds the lock for this process just now."""
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.Error):
            words = child.cmdline()
            for program, *arguments in (_MACOS, _GNOME, _SYSTEMD):
                if words[-len(arguments) :] == arguments:
                    return program
    return None


async def _first_words(child: Child) -> bytes:
    """`cat` starts only once the lock is held, so its echo is the proof. A complaint would come first."""
    assert child.stdin is not None
    child.stdin.write(_ECHO)
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_PATIENCE_SECONDS):
            return await child.stdout.readline()
    return b""


def _refusal(cause: str) -> Refusal:
    return Refusal("unavailable", f"The machine may fall asleep while there is work, since {cause}.")
