"""Running git (2.39 or newer) unattended, whatever the user's configuration and environment."""

import asyncio
import os
import re
import shutil
import signal
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import TypeVar

from loopd.domain.errors import Refusal
from loopd.domain.text import duration, one_line
from loopd.processes.spawn import start_or_end
from loopd.processes.tasks import finish_despite_cancellation, take_turn

T = TypeVar("T")

MINIMUM_VERSION = "2.39"
DEADLINE_SECONDS = 600.0
_LAST_MOMENT_SECONDS = 1.0
LOOPD_IDENTITY = {
    "GIT_AUTHOR_NAME": "Loopd",
    "GIT_AUTHOR_EMAIL": "loopd@localhost",
    "GIT_COMMITTER_NAME": "Loopd",
    "GIT_COMMITTER_EMAIL": "loopd@localhost",
}

_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "commit.gpgSign": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "submodule.recurse": "false",
    "core.safecrlf": "false",
    "core.quotePath": "false",
    "i18n.commitEncoding": "UTF-8",
    "user.useConfigOnly": "true",
    "merge.default": "text",
    "merge.renames": "true",
    "merge.directoryRenames": "false",
    "merge.renormalize": "false",
    # Each of these could hide an edit, or tie a private index to files in the user's repository.
    "core.ignoreStat": "false",
    "core.checkStat": "default",
    "core.trustctime": "true",
    "core.untrackedCache": "false",
    "core.splitIndex": "false",
    "core.sparseCheckout": "false",
    "index.sparse": "false",
}
_OPTIONS = [part for key, value in _SETTINGS.items() for part in ("-c", f"{key}={value}")]
_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "false",
    "GIT_EDITOR": "false",
    "GIT_ALLOW_PROTOCOL": "file",
    "GIT_LFS_SKIP_SMUDGE": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "LC_ALL": "C",
}
_INHERITED = {"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH"}
_INHERITED |= {"GIT_CEILING_DIRECTORIES", *LOOPD_IDENTITY}
_known_to_be_recent: set[str | None] = set()


@dataclass(frozen=True)
class Git:
    folder: Path
    env: Mapping[str, str]

    def using(self, **env: str | Path) -> "Git":
        return Git(self.folder, {**self.env, **{name: str(value) for name, value in env.items()}})

    async def run(self, *args: str, stdin: bytes | None = None) -> bytes:
        code, output, errors = await self.attempt(*args, stdin=stdin)
        if code:
            raise self.failure(args[0], errors)
        return output

    async def line(self, *args: str, stdin: bytes | None = None) -> str:
        return os.fsdecode(await self.run(*args, stdin=stdin)).removesuffix("\n")

    async def ask(self, *args: str) -> str | None:
        """For commands whose failure is an answer."""
        code, output, _ = await self.attempt(*args)
        return None if code else os.fsdecode(output).removesuffix("\n")

    def failure(self, command: str, errors: bytes) -> Refusal:
        cause = one_line(errors.decode(errors="replace"), 400).rstrip(".")
        return Refusal(
            "git_failed", f"git {command} failed in {self.folder}: {cause}. Fix that and try again."
        )

    async def attempt(self, *args: str, stdin: bytes | None = None) -> tuple[int, bytes, bytes]:
        running = asyncio.create_task(self._complete(args, stdin))
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            await finish_despite_cancellation(_wind_down(running))
            raise

    async def _complete(self, args: tuple[str, ...], stdin: bytes | None) -> tuple[int, bytes, bytes]:
        await take_turn()
        process = await start_or_end(self._start(args, stdin is not None), _end)
        try:
            async with asyncio.timeout(DEADLINE_SECONDS):
                output, errors = await process.communicate(stdin)
                return await process.wait(), output, errors
        except TimeoutError:
            await finish_despite_cancellation(_end(process))
            raise Refusal(
                "git_timeout",
                f"git {args[0]} took more than {duration(DEADLINE_SECONDS)} in {self.folder}. "
                "Look for a filter that hangs, or a large folder that should be in .gitignore.",
            ) from None
        except asyncio.CancelledError:
            await finish_despite_cancellation(_end(process))
            raise

    async def _start(self, args: tuple[str, ...], has_input: bool) -> asyncio.subprocess.Process:
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k in _INHERITED}
        # `git config` is asked for the user's own values, and runs nothing.
        options = [] if args[0] == "config" else _OPTIONS
        try:
            return await asyncio.create_subprocess_exec(
                *("git", "--no-pager", *options, *args),
                cwd=self.folder,
                env={**inherited, **_ENVIRONMENT, **self.env},
                stdin=PIPE if has_input else DEVNULL,
                stdout=PIPE,
                stderr=PIPE,
                limit=2**22,
                start_new_session=True,
            )
        except OSError as error:
            if not self.folder.is_dir():
                raise Refusal("git_failed", f"{self.folder} is gone. Restore it and try again.") from None
            message = f"Can't run git ({error.strerror}). Install git {MINIMUM_VERSION} or newer."
            raise Refusal("git_failed", message) from None


async def git_version_problem(folder: Path) -> str | None:
    """A sentence that names the installed version, if git is too old for worktrees and merges."""
    found = re.search(r"(\d+)\.(\d+)[\d.]*", await Git(folder, {}).line("version"))
    if found and (int(found[1]), int(found[2])) < tuple(map(int, MINIMUM_VERSION.split("."))):
        return (
            f"Worktrees and merges need git {MINIMUM_VERSION} or newer, and this is git {found[0]}. "
            "Upgrade git."
        )
    return None


async def require_recent_git(folder: Path) -> None:
    program = shutil.which("git")
    if program not in _known_to_be_recent and (problem := await git_version_problem(folder)):
        raise Refusal("git_failed", problem)
    _known_to_be_recent.add(program)


async def _wind_down(running: asyncio.Task[T]) -> None:
    """Most calls finish by themselves. A signal just as git takes a lock would leave the lock file behind."""
    await asyncio.wait([running], timeout=_LAST_MOMENT_SECONDS)
    running.cancel()
    await asyncio.gather(running, return_exceptions=True)


async def _end(process: asyncio.subprocess.Process) -> None:
    """TERM comes first so that git removes its lock files. The group includes filters."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, number)
        with suppress(TimeoutError):
            async with asyncio.timeout(2):
                await process.communicate()
            return


def split(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def join(records: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{record}\0" for record in records))
