import asyncio
import contextlib
import gc
import signal

from loopd.interpreter import parse_one_at_a_time


async def _serve() -> None:
    from acp import run_agent

    from loopd.agents.builtin.server import BuiltinAgent

    agent = BuiltinAgent()
    serving = asyncio.create_task(run_agent(agent))  # type: ignore[arg-type]  # most of ACP is optional
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
    with contextlib.suppress(asyncio.CancelledError):
        await serving
    await agent.close()


if __name__ == "__main__":
    # The libraries make a million lasting objects; looking through them slows both the start and the exit.
    gc.set_threshold(200_000)
    parse_one_at_a_time()
    asyncio.run(_serve())
    gc.freeze()
