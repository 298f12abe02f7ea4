"""Any command as an agent: one process per turn, with the prompt on its standard input."""

import asyncio
import re
import shlex
from collections.abc import Sequence

from loopd.agents.contract import AgentError, Launch, Listener
from loopd.agents.exec_faults import fault_of_exit
from loopd.agents.logins import with_login_advice
from loopd.agents.output import TAIL_CHARACTERS, read_text, redactor_for, spawn_agent
from loopd.domain.agents import Account, Catalog
from loopd.domain.text import plain
from loopd.domain.turns import Fault, TranscriptEntry, TurnResult
from loopd.processes.spawn import DRAIN_SECONDS, Child

_TOKENS = re.compile(r"""\{files\}|\\.|["']""", re.DOTALL)
_QUOTED_ALONE = re.compile(r"""(?<!\S)(["'])\{files\}\1(?![^\s;&|)])""")


def with_files(line: str, files: Sequence[str]) -> str:
    """The shell line with `{files}` filled in, by way of variables so that no name is read as code.

    `{files}` is one word per file. Within a longer string, which may be a prompt or a script for another
    shell, it is the names quoted for a shell.
    """
    names = [f"./{name}" if name.startswith("-") else name for name in files]
    variables = {f"LOOPD_FILE_{number}": name for number, name in enumerate(names, 1)}
    by_quote = {
        "": " ".join(f'"${variable}"' for variable in variables),
        '"': "${LOOPD_FILES_QUOTED}",
        "'": """'"$LOOPD_FILES_QUOTED"'""",
    }
    quote = ""  # the one that is open at this point of the line

    def fill(match: re.Match[str]) -> str:
        nonlocal quote
        token = match[0]
        if token == "{files}":
            return by_quote[quote]
        # Between single quotes a backslash is an ordinary character.
        mark = token[-1] if quote == "'" else token
        if mark in ("'", '"') and quote in ("", mark):
            quote = "" if quote else mark
        return token

    line = _TOKENS.sub(fill, _QUOTED_ALONE.sub("{files}", line))
    variables["LOOPD_FILES_QUOTED"] = shlex.join(names)
    used = set(re.findall(r"LOOPD_FILE\w+", line))
    assignments = [f"{name}={shlex.quote(value)}; " for name, value in variables.items() if name in used]
    return "".join(assignments) + line


class ExecSession:
    session_id: str | None = None
    resumed = False

    def __init__(self, launch: Launch, listener: Listener) -> None:
        self.catalog = Catalog(model=launch.model)
        self._launch = launch
        self._listener = listener
        self._child: Child | None = None
        self._cancelled = False
        self._tail = ""

    async def prompt(self, text: str) -> TurnResult:
        self._cancelled, self._tail = False, ""
        try:
            code = await self._run(text)
        except AgentError as error:
            return TurnResult(status="failed", fault=error.fault)
        tail = plain(self._tail).strip()
        if self._cancelled:
            return TurnResult(status="cancelled", text=tail)
        agent, env = self._launch.agent, self._launch.agent_env
        if fault := fault_of_exit(agent, code, tail, env.get("TZ")):
            fault = with_login_advice(fault, agent, env)
            return TurnResult(status="failed", text=tail, exit_code=code, fault=fault)
        return TurnResult(status="finished", text=tail, exit_code=code)

    async def cancel(self) -> None:
        await asyncio.sleep(0)  # lets a prompt begin that was scheduled just before
        self._cancelled = True
        if self._child is not None:
            await self._child.tree.end()

    async def switch(self, *, model: str | None = None, mode: str | None = None) -> None:
        if model or mode:
            message = f"{self._launch.agent.name} is a plain command, with no model or mode to switch"
            raise AgentError(Fault(kind="unavailable", message=message))

    async def compact(self) -> bool:
        return False

    async def account(self) -> Account | None:
        return None

    async def close(self) -> None:
        await self.cancel()

    async def _run(self, prompt: str) -> int:
        launch, agent = self._launch, self._launch.agent
        argv = [*agent.command, *([with_files(agent.worker, launch.files)] if agent.worker else [])]
        env = launch.agent_env | ({"LOOPD_AGENT_MODEL": launch.model} if launch.model else {})
        child = self._child = await spawn_agent(launch, argv, env)
        reading = asyncio.create_task(self._read(child))
        assert child.stdin is not None
        try:
            # Never drained: the transport writes what the command takes, and drops the rest at its exit.
            child.stdin.write(prompt.encode(errors="replace"))
            child.stdin.close()
            if self._cancelled:
                await child.tree.end()
            code = await child.wait()
            if not reading.done():
                await child.tree.end()
                await asyncio.wait([reading], timeout=DRAIN_SECONDS)
            return code
        finally:
            reading.cancel()
            await child.close()
            self._child = None

    async def _read(self, child: Child) -> None:
        async for text in read_text(child.stdout, redactor_for(self._launch)):
            self._tail = (self._tail + text)[-TAIL_CHARACTERS:]
            self._listener.said(TranscriptEntry(role="output", content=text))
