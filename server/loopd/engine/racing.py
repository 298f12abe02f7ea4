"""Waiting for whichever of several things comes first."""

import asyncio
from collections.abc import Awaitable
from typing import Any

from loopd.engine.background import cancel_and_wait


async def first_of(*waits: Awaitable[Any]) -> None:
    """The others are cancelled, and gone, when it returns. An error of the first is raised."""
    tasks: list[Any] = [asyncio.ensure_future(wait) for wait in waits]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await cancel_and_wait(*tasks)
    for task in done:
        task.result()
