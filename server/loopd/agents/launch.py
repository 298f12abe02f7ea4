"""Starting an agent of any kind."""

import asyncio
import importlib
from functools import cache

from loopd.agents.contract import Launch, Listener, Session
from loopd.agents.exec import ExecSession


async def start_session(launch: Launch, listener: Listener) -> Session:
    """Raises AgentError. Nothing is left running after a failure or a cancellation."""
    if launch.agent.protocol == "exec":
        return ExecSession(launch, listener)
    await asyncio.to_thread(_import_acp)
    from loopd.agents.acp.session import AcpSession

    return await AcpSession.start(launch, listener)


@cache
def _import_acp() -> None:
    """This takes seconds, which the event loop must not wait for and an exec agent must not pay."""
    importlib.import_module("loopd.agents.acp.session")
