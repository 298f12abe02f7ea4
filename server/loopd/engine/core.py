"""The engine: a journal, the services that act on its state, and the tasks that they own."""

import asyncio
import contextlib
import hashlib
import os
import secrets
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path

from loopd.config import Config, load_config
from loopd.domain.environments import StoredEnvironment
from loopd.domain.rates import Allowances
from loopd.domain.state import State
from loopd.engine.background import Background
from loopd.engine.clock import Clock
from loopd.engine.journal import Journal, Log
from loopd.engine.signals import Signal


class Service:
    """One area's effects. `engine/services.py` lists them, and hands each what it needs."""

    def __init__(self, engine: "Engine") -> None:
        self.engine = engine

    async def recover(self) -> None:
        """At start, once an earlier server's processes are gone and before any request."""

    def reconcile(self) -> None:
        """At start and after every commit: start whatever the state says should be running."""

    def busy(self) -> bool:
        """Whether the server must stay up."""
        return False

    async def make_room(self, checkout: str) -> None:
        """Somebody wants the checkout's writer slot: see off any work there that has stopped."""

    async def stop(self) -> None:
        """At a clean stop, before the remaining background tasks are cancelled."""


class Engine:
    def __init__(self, state_dir: Path, config_file: Path, log: Log, state: State, clock: Clock) -> None:
        self.state_dir = state_dir
        self.config_file = config_file
        self.state = state
        self.clock = clock
        self.journal = Journal(log, state, clock)
        self.background = Background()
        self.changed: Signal[None] = Signal()
        """Something that a view shows may be different: a commit, or a change that is only in memory."""
        self.allowances = Allowances()
        self.stopping = False
        self.mark_prefix = hashlib.sha256(os.fsencode(state_dir)).hexdigest()[:16] + "-"
        self._environments: dict[str, Mapping[str, str]] = {}
        self._hold_ended = asyncio.Event()
        self._services: Sequence[Service] = ()

    def config(self, checkout: Path | None = None) -> Config:
        return load_config(self.config_file, checkout)

    def new_mark(self) -> str:
        """For `processes.spawn`. The prefix lets the next server prove that a leftover is ours."""
        return self.mark_prefix + secrets.token_hex(6)

    def remember_environment(self, subject: str, env: Mapping[str, str]) -> None:
        self._environments[subject] = env

    def environment(self, subject: str, stored: StoredEnvironment) -> Mapping[str, str]:
        """That of the client that asked for the work; after a restart, as much of it as can be had."""
        return self._environments.get(subject) or stored.restored(os.environ)

    def busy(self) -> bool:
        return any(service.busy() for service in self._services)

    async def make_room(self, checkout: str) -> None:
        """Call it before `State.require_free`, since stopped work holds the slot until its agent is gone."""
        for service in self._services:
            await service.make_room(checkout)
        while checkout in self.state.held:
            await self._hold_ended.wait()

    @contextlib.asynccontextmanager
    async def holding(self, checkout: str, doing: str, subject: str | None = None) -> AsyncIterator[None]:
        """The writer slot, for an operation on the checkout's files. Only `subject` may be at work there."""
        await self.make_room(checkout)
        self.state.require_free(checkout, subject)
        self.state.held[checkout] = doing
        try:
            yield
        finally:
            del self.state.held[checkout]
            self._hold_ended.set()
            self._hold_ended.clear()

    def reconcile(self) -> None:
        if not self.stopping:
            for service in self._services:
                service.reconcile()
        self.changed.emit(None)

    async def start(self, services: Sequence[Service]) -> None:
        """They recover in this order."""
        self._services = services
        for service in self._services:
            await service.recover()
        self.journal.committed.connect(lambda _: self.reconcile())
        self.reconcile()

    async def stop(self) -> None:
        self.stopping = True
        for service in self._services:
            await service.stop()
        await self.background.close()


def new_id(prefix: str) -> str:
    return f"{prefix}-{secrets.token_hex(4)}"
