"""Starting an agent's program and reading what it prints."""

import asyncio
import codecs
import signal
from collections.abc import AsyncIterator, Mapping, Sequence

from loopd.agents.contract import AgentError, Launch
from loopd.domain.turns import Fault
from loopd.processes.spawn import Child, spawn

MOST_MESSAGE_BYTES = 32 * 2**20
TAIL_CHARACTERS = 4000


async def spawn_agent(launch: Launch, argv: Sequence[str], env: Mapping[str, str]) -> Child:
    try:
        return await spawn(
            argv,
            cwd=launch.cwd,
            env=env,
            mark=launch.mark,
            stdin=True,
            separate_stderr=launch.agent.protocol == "acp",
            line_limit=MOST_MESSAGE_BYTES if launch.agent.protocol == "acp" else 2**20,
        )
    except (OSError, ValueError) as error:
        cause = f"{error.filename or argv[0]}: {error.strerror}" if isinstance(error, OSError) else error
        message = f"{launch.agent.name} can't be started ({cause})"
        raise AgentError(Fault(kind="unavailable", message=message)) from error


async def read_text(stream: asyncio.StreamReader) -> AsyncIterator[str]:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    while data := await stream.read(2**16):
        if text := decoder.decode(data):
            yield text
    if text := decoder.decode(b"", final=True):
        yield text


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exited with status {code}"
    return f"was ended by {signal.Signals(-code).name if -code in set(signal.Signals) else f'signal {-code}'}"
