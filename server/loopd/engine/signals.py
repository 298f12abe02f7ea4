"""Telling listeners in this process that something happened."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

T = TypeVar("T")
log = logging.getLogger(__name__)


class Signal(Generic[T]):
    def __init__(self) -> None:
        self._listeners: list[Callable[[T], object]] = []

    def connect(self, listener: Callable[[T], object]) -> None:
        self._listeners.append(listener)

    @contextlib.contextmanager
    def listening(self, listener: Callable[[T], object]) -> Iterator[None]:
        self.connect(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    async def until(self, holds: Callable[[], object]) -> None:
        """Asks `holds` now, and again after each emission."""
        emitted = asyncio.Event()
        with self.listening(lambda _: emitted.set()):
            while not holds():
                await emitted.wait()
                emitted.clear()

    def emit(self, value: T) -> None:
        for listener in list(self._listeners):
            try:
                listener(value)
            except Exception:
                log.exception("a listener failed")
