"""Running a command, with a time limit, bounded output and nothing left behind."""

import asyncio
import os
import shutil
import uuid
from pathlib import Path

from pydantic import Field

from loopd.agents.builtin.settings import PREFIX
from loopd.agents.builtin.tools.tool import OUTPUT_CHARACTERS, LocalTool
from loopd.agents.output import read_text
from loopd.domain.environments import Redactor
from loopd.domain.text import plain
from loopd.processes.spawn import DRAIN_SECONDS, spawn

_GRACE_SECONDS = 0.5
_UNATTENDED = {"PAGER": "cat", "GIT_PAGER": "cat", "GIT_EDITOR": "true", "GIT_TERMINAL_PROMPT": "0"}


class Shell(LocalTool):
    """Run a bash command in the working folder, and get its output and exit code. Each call has a new shell,
    with no terminal and no input. Whatever it leaves in the background is ended when it returns. Of long
    output you get the start and the end."""

    name = "shell"
    kind = "execute"
    command: str = Field(min_length=1)
    timeout: float = Field(default=120, gt=0, le=3600, description="In seconds")

    async def run(self, cwd: Path) -> str:
        env = {name: value for name, value in os.environ.items() if not name.startswith(PREFIX)} | _UNATTENDED
        argv = [shutil.which("bash") or "/bin/sh", "-c", self.command]
        child = await spawn(argv, cwd=cwd, env=env, mark=uuid.uuid4().hex)
        output = _Output()
        reading = asyncio.create_task(output.read(child.stdout))
        try:
            try:
                async with asyncio.timeout(self.timeout):
                    code = await child.wait()
                verdict = f"[Exit code {code}]" if code >= 0 else f"[Ended by signal {-code}]"
            except TimeoutError:
                verdict = f"[Ended after the timeout of {self.timeout:g} s, with all that it had started]"
            await child.tree.end(_GRACE_SECONDS)
            await asyncio.wait([reading], timeout=DRAIN_SECONDS)
        finally:
            reading.cancel()
            await child.close(_GRACE_SECONDS)
        return f"{output.text().rstrip()}\n{verdict}".lstrip("\n")


class _Output:
    _HALF = OUTPUT_CHARACTERS // 2

    def __init__(self) -> None:
        self._kept = ""
        self._dropped = 0

    async def read(self, stream: asyncio.StreamReader) -> None:
        async for text in read_text(stream, Redactor(os.environ)):
            self._kept += text
            if (excess := len(self._kept) - 2 * self._HALF) > 0:
                self._kept = self._kept[: self._HALF] + self._kept[-self._HALF :]
                self._dropped += excess

    def text(self) -> str:
        gap = f"\n[… {self._dropped:,} characters left out …]\n" if self._dropped else ""
        return plain(self._kept[: self._HALF] + gap + self._kept[self._HALF :])
