"""Every background asyncio task has an owner, which ends it."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, TypeVar

from loopd.domain.errors import Refusal

T = TypeVar("T")
log = logging.getLogger(__name__)
_RETRY_SECONDS = 5
_SECOND_LOOK_SECONDS = 0.05


class Background:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()
        self._keyed: dict[Hashable, asyncio.Task[None]] = {}

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._forget)
        return task

    def ensure(
        self,
        key: Hashable,
        work: Callable[[], Coroutine[Any, Any, None]],
        then: Callable[[], None] = lambda: None,
    ) -> None:
        """Start the work unless it is running; `then` follows its end. After a failure it rests first."""
        if key in self._keyed:
            return

        async def run() -> None:
            try:
                await work()
            except Exception as error:
                _log_failure(f"the background task {key}", error)
                await asyncio.sleep(_RETRY_SECONDS)

        def ended(_: object) -> None:
            del self._keyed[key]
            then()

        self._keyed[key] = task = self.spawn(run())
        task.add_done_callback(ended)

    async def cancel(self, key: Hashable) -> None:
        """Returns when the job has ended."""
        if task := self._keyed.get(key):
            await cancel_and_wait(task)

    async def join(self, key: Hashable) -> None:
        if task := self._keyed.get(key):
            await asyncio.wait([task])

    async def close(self) -> None:
        while self._tasks:
            await cancel_and_wait(*self._tasks)

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            _log_failure("a background task", error)


def _log_failure(what: str, error: BaseException) -> None:
    if isinstance(error, Refusal):  # a full disk, say: no fault of ours, so no traceback
        log.warning("%s failed: %s", what, error.message)
    else:
        log.error("%s failed", what, exc_info=error)


async def cancel_and_wait(*tasks: asyncio.Task[Any]) -> None:
    """A task that is being cancelled already is spared, since a second time would cut its clean-up short.

    It gets another look, because its own `asyncio.timeout` counts as a cancellation until that is caught.
    """
    running = set(tasks)
    while running:
        spared = {task for task in running if task.cancelling()}
        for task in running - spared:
            task.cancel()
        _, running = await asyncio.wait(running, timeout=_SECOND_LOOK_SECONDS if spared else None)
