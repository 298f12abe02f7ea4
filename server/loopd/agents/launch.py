"""Starting an agent of any kind."""

from loopd.agents.contract import Launch, Listener, Session
from loopd.agents.exec import ExecSession
from loopd.interpreter import import_in_background


async def start_session(launch: Launch, listener: Listener) -> Session:
    """Raises AgentError. Nothing is left running after a failure or a cancellation."""
    if launch.agent.protocol == "exec":
        return ExecSession(launch, listener)
    # The event loop must not wait for this, and an exec agent must not pay for it.
    await import_in_background("loopd.agents.acp.session")
    from loopd.agents.acp.session import AcpSession

    return await AcpSession.start(launch, listener)
