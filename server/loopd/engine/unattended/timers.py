"""The system's own timers: launchd, a systemd user unit, or cron.

A timer only starts a command at some minutes of every hour, and Loopd decides whether the job is due. So one
reading of a cron expression serves all three, and a time that the machine slept through is made up within
the hour, even under cron.
"""

import contextlib
import os
import plistlib
import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar

from loopd.domain.errors import Refusal
from loopd.domain.jobs import TimerKind
from loopd.processes.programs import Programs


class Timer(ABC):
    """A `name` has only letters, digits and hyphens."""

    kind: ClassVar[TimerKind]
    caveat: ClassVar[str | None] = None
    way_to_give_keys: ClassVar[str]

    def __init__(self, programs: Programs) -> None:
        self._programs = programs

    @abstractmethod
    async def is_available(self) -> bool: ...

    @abstractmethod
    async def variables(self, names: Iterable[str]) -> dict[str, str]:
        """What it gives to its commands, at least of these names."""

    @abstractmethod
    async def install(self, name: str, argv: Sequence[str], minutes: Sequence[int]) -> None:
        """In place of any timer of that name."""

    @abstractmethod
    async def remove(self, name: str) -> None:
        """There need not be one."""

    async def _must(self, *argv: str, given: bytes = b"") -> str:
        ran = await self._programs.run(argv, given)
        if ran.code != 0:
            reason = ran.complaint.rstrip(".") or f"it exited with status {ran.code}"
            raise Refusal("timer_failed", f"`{shlex.join(argv)}` failed: {reason}.")
        return ran.output

    def _folder(self, variable: str, in_home: str) -> Path:
        env = self._programs.env
        return Path(env.get(variable) or Path(env.get("HOME") or Path.home(), in_home))


class Systemd(Timer):
    kind = "systemd"
    caveat = "systemd runs your timers only while you are logged in, unless you run `loginctl enable-linger`."
    way_to_give_keys = "run `systemctl --user import-environment {names}` after each login"

    async def is_available(self) -> bool:
        if not self._programs.has("systemctl"):
            return False
        return (await self._programs.run(["systemctl", "--user", "show-environment"])).code == 0

    async def variables(self, names: Iterable[str]) -> dict[str, str]:
        return _assignments(await self._systemctl("show-environment"))

    async def install(self, name: str, argv: Sequence[str], minutes: Sequence[int]) -> None:
        # The leading colon turns off the expansion of variables.
        quoted = ('"{}"'.format(word.replace('"', '\\"').replace("%", "%%")) for word in argv)
        heading = f"[Unit]\nDescription=Loopd's schedule {name}\n\n"
        service, timer = self._units(name)
        service.parent.mkdir(parents=True, exist_ok=True)
        # Without KillMode, the server that the command starts would be ended with it.
        service.write_text(
            f"{heading}[Service]\nType=oneshot\nKillMode=process\nExecStart=:{' '.join(quoted)}\n"
        )
        timer.write_text(
            f"{heading}[Timer]\nOnCalendar=*-*-* *:{','.join(f'{minute:02}' for minute in minutes)}:00\n"
            "AccuracySec=1s\nPersistent=true\n\n[Install]\nWantedBy=timers.target\n"
        )
        await self._systemctl("daemon-reload")
        await self._systemctl("enable", "--now", timer.name)

    async def remove(self, name: str) -> None:
        service, timer = self._units(name)
        # What fails here is a unit that is gone already, or a manager that isn't running.
        await self._programs.run(["systemctl", "--user", "disable", "--now", timer.name])
        await self._programs.run(["systemctl", "--user", "reset-failed", service.name])
        stamp = self._folder("XDG_DATA_HOME", ".local/share") / "systemd/timers" / f"stamp-{timer.name}"
        for path in (timer, service, timer.parent / "timers.target.wants" / timer.name, stamp):
            path.unlink(missing_ok=True)
        await self._programs.run(["systemctl", "--user", "daemon-reload"])

    def _units(self, name: str) -> tuple[Path, Path]:
        folder = self._folder("XDG_CONFIG_HOME", ".config") / "systemd/user"
        return folder / f"{name}.service", folder / f"{name}.timer"

    async def _systemctl(self, *arguments: str) -> str:
        return await self._must("systemctl", "--user", *arguments)


class Launchd(Timer):
    kind = "launchd"
    way_to_give_keys = "pass {names} to `launchctl setenv` after each login"

    async def is_available(self) -> bool:
        return self._programs.has("launchctl")

    async def variables(self, names: Iterable[str]) -> dict[str, str]:
        values = {name: (await self._programs.run(["launchctl", "getenv", name])).output for name in names}
        return {name: value.strip() for name, value in values.items() if value.strip()}

    async def install(self, name: str, argv: Sequence[str], minutes: Sequence[int]) -> None:
        await self.remove(name)
        agent = {
            "Label": name,
            "ProgramArguments": list(argv),
            "StartCalendarInterval": [{"Minute": minute} for minute in minutes],
            "RunAtLoad": True,
            "AbandonProcessGroup": True,
        }
        self._file(name).parent.mkdir(parents=True, exist_ok=True)
        self._file(name).write_bytes(plistlib.dumps(agent))
        await self._must("launchctl", "bootstrap", f"gui/{os.getuid()}", str(self._file(name)))

    async def remove(self, name: str) -> None:
        await self._programs.run(["launchctl", "bootout", f"gui/{os.getuid()}/{name}"])
        self._file(name).unlink(missing_ok=True)

    def _file(self, name: str) -> Path:
        return self._folder("HOME", "") / "Library/LaunchAgents" / f"{name}.plist"


class Cron(Timer):
    kind = "cron"
    way_to_give_keys = "set {names} at the top of your crontab"

    async def is_available(self) -> bool:
        return self._programs.has("crontab")

    async def variables(self, names: Iterable[str]) -> dict[str, str]:
        return _assignments("\n".join(await self._lines()))

    async def install(self, name: str, argv: Sequence[str], minutes: Sequence[int]) -> None:
        command = shlex.join(argv).replace("%", "\\%")  # cron reads a bare % as the end of the command
        times = "*" if len(minutes) == 60 else ",".join(map(str, minutes))
        await self._write([*_without(name, await self._lines()), f"{times} * * * * {command} # {name}"])

    async def remove(self, name: str) -> None:
        lines = await self._lines()
        if (others := _without(name, lines)) != lines:
            await (self._write(others) if others else self._must("crontab", "-r"))

    async def _lines(self) -> list[str]:
        """A table that can't be read must not be taken for an empty one, and be overwritten."""
        try:
            text = await self._must("crontab", "-l")
        except Refusal as refusal:
            if (
                re.search("no crontab|no such file", refusal.message, re.IGNORECASE)
                and await self.is_available()
            ):
                return []
            raise
        return text.removesuffix("\n").split("\n") if text else []

    async def _write(self, lines: list[str]) -> None:
        await self._must("crontab", "-", given=os.fsencode("".join(f"{line}\n" for line in lines)))


TIMERS: dict[TimerKind, type[Timer]] = {timer.kind: timer for timer in (Launchd, Systemd, Cron)}


async def system_timer(programs: Programs) -> Timer:
    for kind in TIMERS.values():
        if await (timer := kind(programs)).is_available():
            return timer
    raise Refusal(
        "no_timer", "This machine has no launchd, systemd user session or cron to keep time. Install cron."
    )


async def install_whole(timer: Timer, name: str, argv: Sequence[str], minutes: Sequence[int]) -> None:
    """A failure leaves no part of the timer behind."""
    for word in argv:
        if not word.isprintable() or "\\" in word:
            raise Refusal("timer_failed", f"A timer can't name the path {word!r}. Move it to a plainer one.")
    try:
        await timer.install(name, argv, minutes)
    except (Refusal, OSError):
        with contextlib.suppress(Refusal, OSError):
            await timer.remove(name)
        raise


def _without(name: str, lines: list[str]) -> list[str]:
    return [line for line in lines if not line.endswith(f" # {name}")]


def _assignments(text: str) -> dict[str, str]:
    found = re.findall(r"""^[ \t]*(\w+)[ \t]*=[ \t]*\$?(["']?)(.*?)\2[ \t]*$""", text, re.MULTILINE)
    return {name: value for name, _, value in found}
