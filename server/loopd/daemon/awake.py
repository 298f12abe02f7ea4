"""Keeping the machine from idle sleep while there is work."""

import asyncio
import contextlib
import logging
import os

from loopd.domain.errors import Refusal
from loopd.engine.core import Engine
from loopd.processes.wake_lock import take_wake_lock


async def keep_awake(engine: Engine) -> None:
    """Returns when the engine has no more work."""
    idle = asyncio.Event()
    async with contextlib.AsyncExitStack() as stack:
        try:
            _, child = await take_wake_lock(os.environ, engine.new_mark())
            stack.push_async_callback(child.close)
        except Refusal as refusal:
            logging.getLogger(__name__).info("%s", refusal.message)
        with engine.changed.listening(lambda _: None if engine.busy() else idle.set()):
            if engine.busy():
                await idle.wait()
