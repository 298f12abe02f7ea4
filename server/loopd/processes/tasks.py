"""Waiting for several calls at once, or for one that must not be cut short."""

import asyncio
from collections.abc import Awaitable, Iterable
from itertools import islice
from typing import TypeVar
from weakref import WeakKeyDictionary

T = TypeVar("T")
_AT_ONCE = 8
_turnstiles: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = WeakKeyDictionary()


async def a_few_at_a_time(calls: Iterable[Awaitable[T]]) -> list[T]:
    remaining, results = iter(calls), list[T]()
    while some := list(islice(remaining, _AT_ONCE)):
        results += await together(*some)
    return results


async def together(*calls: Awaitable[T]) -> list[T]:
    """Like `gather`, but no call is still running when a failure is raised."""
    results: list[T] = []
    for result in await asyncio.gather(*calls, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
        results.append(result)
    return results


async def finish_despite_cancellation(work: Awaitable[T]) -> T:
    task = asyncio.ensure_future(work)
    cancelled = False
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            cancelled = True
    result = task.result()
    if cancelled:
        raise asyncio.CancelledError
    return result


async def take_turn() -> None:
    """Lets one caller through in each round of the event loop, so that requests get in between.

    Starting a process blocks the loop for milliseconds, and a wide loop starts dozens at once.
    """
    async with _turnstiles.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
        await asyncio.sleep(0)
