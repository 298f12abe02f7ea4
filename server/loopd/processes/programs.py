"""Running a short program of the user's or the system's, such as `crontab`, npm or a notification hook."""

import asyncio
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from loopd.domain.environments import Redactor
from loopd.domain.text import duration, one_line
from loopd.processes.spawn import DRAIN_SECONDS, spawn

_MOST_KEPT_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Ran:
    code: int | None
    """None when it didn't start or didn't end."""
    output: str = ""
    complaint: str = ""


@dataclass(frozen=True)
class Programs:
    env: Mapping[str, str] = field(repr=False)
    new_mark: Callable[[], str]

    def has(self, name: str) -> bool:
        return shutil.which(name, path=self.env.get("PATH", "")) is not None

    async def run(
        self, argv: Sequence[str], given: bytes = b"", folder: Path = Path("/"), seconds: float = 60
    ) -> Ran:
        try:
            child = await spawn(
                argv, cwd=folder, env=self.env, mark=self.new_mark(), stdin=True, separate_stderr=True
            )
        except (OSError, ValueError) as error:
            return Ran(None, complaint=f"it can't be started: {one_line(str(error))}")
        assert child.stdin is not None and child.stderr is not None
        output, errors = bytearray(), bytearray()
        readers = [
            asyncio.create_task(_keep(*pair)) for pair in ((child.stdout, output), (child.stderr, errors))
        ]
        try:
            child.stdin.write(given)
            child.stdin.close()
            code = await asyncio.wait_for(child.wait(), seconds)
            await asyncio.wait(readers, timeout=DRAIN_SECONDS)
        except TimeoutError:
            return Ran(None, complaint=f"it gave no answer in {duration(seconds)}")
        finally:
            for reader in readers:
                reader.cancel()
            await child.close()
        return Ran(
            code,
            os.fsdecode(bytes(output)),
            one_line(Redactor(self.env)(errors.decode(errors="replace")), 600),
        )


async def _keep(stream: asyncio.StreamReader, kept: bytearray) -> None:
    while data := await stream.read(2**16):
        if len(kept) < _MOST_KEPT_BYTES:
            kept += data
