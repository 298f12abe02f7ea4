"""Saying so while the state folder can't be written, which the log itself can't record."""

import asyncio
import contextlib
import tempfile
from pathlib import Path

from loopd.domain.callers import USER
from loopd.domain.errors import Refusal
from loopd.domain.inbox import MessagePosted
from loopd.domain.text import duration
from loopd.engine.core import Engine, Service
from loopd.engine.signals import Signal

_RETRY_SECONDS = 2


def why_unwritable(state_dir: Path) -> str | None:
    try:
        with tempfile.TemporaryFile(dir=state_dir, buffering=0) as file:
            file.write(bytes(4096))
    except OSError as error:
        return error.strerror
    return None


class StorageWatch(Service):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.failed: Signal[str] = Signal()
        """Once for each time that the folder can't be written, with the cause."""
        engine.journal.failed.connect(self._note_fault)

    def _note_fault(self, cause: str) -> None:
        engine = self.engine
        if engine.state.storage_fault is None:
            engine.state.storage_fault = (
                f"Loopd can't write to {engine.state_dir} ({cause}), so all work stands still. "
                "It goes on by itself once you free some space or make the folder writable."
            )
            self.failed.emit(cause)
            engine.changed.emit(None)
            engine.background.spawn(self._wait_for_room(cause))

    async def _wait_for_room(self, cause: str) -> None:
        engine, since = self.engine, self.engine.clock.now()
        while engine.state.storage_fault:
            await asyncio.sleep(_RETRY_SECONDS)
            span = duration(engine.clock.now() - since)
            text = f"For {span}, Loopd couldn't write to its state folder ({cause}). The work goes on now."
            with contextlib.suppress(Refusal):
                if why_unwritable(engine.state_dir) is None:
                    message = MessagePosted(owner=USER, subject="server", kind="storage_recovered", text=text)
                    await engine.journal.commit(message)
                    engine.state.storage_fault = None
        engine.changed.emit(None)
