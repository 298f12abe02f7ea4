"""The only way to change state: commit events."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from loopd.domain.errors import Refusal
from loopd.domain.state import Event, State
from loopd.engine.clock import Clock
from loopd.engine.signals import Signal
from loopd.processes.tasks import finish_despite_cancellation


class Log(Protocol):
    async def append(self, events: Sequence[Event]) -> None: ...

    async def retract(self, number: int) -> State:
        """Removes the latest events, and returns the state that the others give."""

    async def snapshot_if_due(self, state: State) -> None: ...


class Journal:
    def __init__(self, log: Log, state: State, clock: Clock) -> None:
        self.state = state
        self.committed: Signal[Sequence[Event]] = Signal()
        self.failed: Signal[str] = Signal()
        """The state folder can't be written, for this reason."""
        self._log = log
        self._clock = clock
        self._lock = asyncio.Lock()

    async def transact(self, decide: Callable[[State], Iterable[Event]]) -> Sequence[Event]:
        """Decide on the present state and commit the result, with no other change in between."""
        async with self._lock:
            events = list(decide(self.state))
            if events:
                await finish_despite_cancellation(self._commit(events))
            return events

    async def commit(self, *events: Event) -> None:
        await self.transact(lambda _: events)

    async def until(self, holds: Callable[[], object]) -> None:
        await self.committed.until(holds)

    async def _commit(self, events: Sequence[Event]) -> None:
        now = self._clock.now()
        for event in events:
            event.at = now
        try:
            await self._log.append(events)
        except Refusal as refusal:
            self.failed.emit(str(refusal.__cause__ or refusal.message))
            raise
        try:
            for event in events:
                event.apply(self.state)
        except Exception:  # Left in the log, it would fail again at every start.
            self.state.become(await self._log.retract(len(events)))
            raise
        self.committed.emit(events)
        await self._log.snapshot_if_due(self.state)
