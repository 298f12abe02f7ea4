"""Starting an agent's program and reading what it prints."""

import asyncio
import codecs
import signal
from collections.abc import AsyncIterator, Mapping, Sequence

from loopd.agents.contract import AgentError, Launch
from loopd.client.places import TOKEN_VARIABLE
from loopd.domain.environments import Redactor
from loopd.domain.turns import Fault
from loopd.processes.spawn import Child, spawn

MOST_MESSAGE_BYTES = 32 * 2**20
TAIL_CHARACTERS = 4000


async def spawn_agent(launch: Launch, argv: Sequence[str], env: Mapping[str, str]) -> Child:
    try:
        return await spawn(
            [*launch.prefix, *argv],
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


def redactor_for(launch: Launch) -> Redactor:
    """For all that comes from the agent, before it is shortened: half a secret would not be recognised."""
    env = launch.agent_env
    env.pop(TOKEN_VARIABLE, None)  # it is worthless once the run ends
    return Redactor(env)


async def read_text(stream: asyncio.StreamReader, redact: Redactor) -> AsyncIterator[str]:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    held = ""
    while data := await stream.read(2**16):
        text, held = redact.split(held + decoder.decode(data))
        if text:
            yield text
    if text := held + decoder.decode(b"", final=True):
        yield text


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exited with status {code}"
    try:
        return f"was ended by {signal.Signals(-code).name}"
    except ValueError:
        return f"was ended by signal {-code}"
