"""Keeps a loop's terms: stops a foreground loop whose client is gone, and writes a stopped loop's report."""

import asyncio
import contextlib
import os
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from functools import partial
from pathlib import Path
from typing import Any

from loopd.domain.errors import Refusal
from loopd.domain.inbox import MessagePosted
from loopd.domain.jobs import Job
from loopd.domain.loops.loop import Loops
from loopd.domain.pull_requests import is_due
from loopd.domain.queue import Queue
from loopd.domain.state import Event
from loopd.domain.terms import LoopTerms, Terms, TermsSet, is_under_way, stopped_at
from loopd.engine.core import Engine, Service
from loopd.engine.loops.service import LoopService
from loopd.engine.unattended.queue import QueueService, nothing_to_do
from loopd.protocol.loops import SetupParams

# After a crash, a client that is still there has connected again long before this.
_SECONDS_TO_RETURN = 10
_ORPHANED = "The process that ran it in the foreground ended."
_CUT_SHORT = "It was stopped while the verify command ran for the first time."


class TermsService(Service):
    def __init__(self, engine: Engine, loops: LoopService, queue: QueueService) -> None:
        super().__init__(engine)
        self.draw_report: Callable[[str], Awaitable[str]] | None = None
        """Set by the daemon, since the engine draws nothing."""
        self._loops = loops
        self._queue = queue
        self._holders: defaultdict[str, list[Callable[[], bool]]] = defaultdict(list)
        self._awaited: set[str] = set()
        """After a restart, the foreground loops whose client may yet come back."""
        self._armings: dict[str, asyncio.Event] = {}

    async def recover(self) -> None:
        state = self.engine.state
        for loop_id, terms in state.of(LoopTerms).by_loop.items():
            if terms.foreground and is_under_way(state, loop_id):
                self._awaited.add(loop_id)
        if self._awaited:
            self.engine.background.ensure("holders", self._give_up_on_holders, self.engine.reconcile)

    async def _give_up_on_holders(self) -> None:
        await asyncio.sleep(_SECONDS_TO_RETURN)
        self._awaited.clear()

    def reconcile(self) -> None:
        engine = self.engine
        for loop_id, terms in engine.state.of(LoopTerms).by_loop.items():
            if not terms.foreground and not terms.report:
                continue
            if stopped_at(engine.state, loop_id) not in (None, terms.reported_stop):
                engine.background.ensure(("terms", loop_id), partial(self._close, loop_id), engine.reconcile)
            elif terms.foreground and is_under_way(engine.state, loop_id) and not self._is_held(loop_id):
                engine.background.ensure(("terms", loop_id), partial(self._stop, loop_id), engine.reconcile)

    def hold(self, loop_id: str, is_gone: Callable[[], bool]) -> Coroutine[Any, Any, None]:
        """The loop is held from now on, until what is returned has been run and cancelled."""
        self._holders[loop_id].append(is_gone)
        self._awaited.discard(loop_id)

        async def holding() -> None:
            try:
                await asyncio.Event().wait()
            finally:
                self._holders[loop_id].remove(is_gone)
                self.engine.reconcile()

        return holding()

    @contextlib.asynccontextmanager
    async def arming(
        self, loop_id: str, terms: Terms, unstarted: Callable[[str], str]
    ) -> AsyncIterator[None]:
        """If no loop comes of it, the report says why. `unstarted` draws that page from the reason."""
        self._armings[loop_id] = ended = asyncio.Event()
        try:
            yield
        except (Refusal, asyncio.CancelledError) as error:
            reason = error.message if isinstance(error, Refusal) else _CUT_SHORT
            if terms.job and isinstance(error, Refusal) and error.code == "already_passing":
                reason = nothing_to_do(terms.job)
            if terms.report and not is_under_way(self.engine.state, loop_id):
                with contextlib.suppress(OSError, Refusal):
                    _write(Path(terms.report), unstarted(reason))
            raise
        finally:
            del self._armings[loop_id]
            ended.set()

    async def given_up_armings(self) -> None:
        """Returns when those of foreground loops whose client has left are over."""
        for loop_id, ended in list(self._armings.items()):
            if loop_id in self._holders and not self._is_held(loop_id):
                await ended.wait()

    async def settled(self, loop_id: str) -> Terms:
        """Returns when the loop's latest stop has been dealt with."""
        state = self.engine.state

        def is_settled() -> bool:
            terms = state.of(LoopTerms).of(loop_id)
            has_nothing_due = not terms.foreground and not terms.report
            is_closed = has_nothing_due or stopped_at(state, loop_id) in (None, terms.reported_stop)
            return is_closed and not is_due(state, loop_id)

        await self.engine.journal.until(is_settled)
        return state.of(LoopTerms).of(loop_id)

    def _is_held(self, loop_id: str) -> bool:
        return loop_id in self._awaited or not all(is_gone() for is_gone in self._holders[loop_id])

    async def _stop(self, loop_id: str) -> None:
        if entry := self.engine.state.of(Queue).by_id.get(loop_id):
            await self._queue.cancel(entry, _ORPHANED)
        if loop := self.engine.state.of(Loops).by_id.get(loop_id):
            await self._loops.disarm(loop, _ORPHANED)

    async def _close(self, loop_id: str) -> None:
        """A later resume is in the background, and writes the report again."""
        engine, state = self.engine, self.engine.state
        terms, stop, fault = state.of(LoopTerms).of(loop_id), stopped_at(state, loop_id), None
        await engine.journal.until(
            lambda: (
                stopped_at(state, loop_id) != stop
                or not (self._has_workers(loop_id) or is_due(state, loop_id))
            )
        )
        if terms.report and self.draw_report:
            try:
                _write(Path(terms.report), await self.draw_report(loop_id))
            except (OSError, Refusal) as error:
                cause = error.message if isinstance(error, Refusal) else f"{error.strerror}."
                fault = f"The report of {loop_id} could not be written to {terms.report}: {cause}"
        closed = terms.model_copy(update={"foreground": False, "reported_stop": stop, "report_fault": fault})
        events: list[Event] = [TermsSet(loop_id=loop_id, terms=closed)]
        if fault and (loop := state.of(Loops).by_id.get(loop_id)):
            events.append(
                MessagePosted(
                    owner=loop.owner, subject=loop_id, kind="report_failed", level="warning", text=fault
                )
            )
        await engine.journal.commit(*events)

    def _has_workers(self, loop_id: str) -> bool:
        return any(loop.id == loop_id for loop in self.engine.state.of(Loops).at_work())


def terms_for(folder: Path, params: SetupParams, job: Job | None) -> Terms:
    report = _report_path(folder, params.report) if params.report else None
    if report and job and job.is_shared and params.report == job.arguments.get("report"):
        # The server writes it, outside any sandbox.
        root = Path(job.file).parent
        if not report.is_relative_to(root) or any(part[0] == "." for part in report.relative_to(root).parts):
            reason = "The `report` of a repository's job must be in its checkout, and not hidden."
            raise Refusal("invalid_config", f"{job.file}: {reason}")
    return Terms(job=job and job.name, report=report and str(report), foreground=params.foreground)


def _report_path(folder: Path, name: str) -> Path:
    """Refuses now what would only fail in the morning."""
    given = folder / Path(name).expanduser()
    path = given.resolve()
    existing = next(each for each in (path, *path.parents) if each.exists())
    is_stream = str(given).startswith(("/dev/std", "/dev/fd/", "/proc/"))
    if is_stream or not (existing.is_file() if existing == path else existing.is_dir()):
        raise Refusal(
            "invalid_arguments", f"The `report` can't be written to {given}. Name an ordinary file."
        )
    if not os.access(existing, os.W_OK):
        raise Refusal("invalid_arguments", f"The `report` can't be written, since {existing} is read-only.")
    return path


def _write(path: Path, text: str) -> None:
    """A link that a worker put in its way must not lead the server to another file."""
    if path.resolve() != path:
        raise Refusal("invalid_arguments", "It has become a symbolic link.")
    path.parent.mkdir(parents=True, exist_ok=True)
    flags = os.O_NOFOLLOW | os.O_NONBLOCK
    with open(
        path, "w", encoding="utf-8", opener=lambda name, mode: os.open(name, mode | flags, 0o666)
    ) as file:
        file.write(text)
