"""Keeps one driver running for each armed loop."""

from functools import partial

from loopd.domain.evidence import CheckResult, Sight
from loopd.domain.loops.endings import stopping
from loopd.domain.loops.loop import Loop, Loops
from loopd.engine.checking.examine import Examiner
from loopd.engine.core import Service
from loopd.engine.loops.context import LoopContext
from loopd.engine.loops.driver import LoopDriver
from loopd.engine.workshop import Workshop

_MOST_STOPPED_CONTEXTS = 4


class LoopService(Service):
    def __init__(self, workshop: Workshop) -> None:
        super().__init__(workshop.engine)
        self.workshop = workshop
        self._contexts: dict[str, LoopContext] = {}
        self._handed_over: dict[str, tuple[Examiner, Sight]] = {}

    def hand_over(self, loop_id: str, examiner: Examiner, sight: Sight) -> None:
        """So that a loop about to be armed starts from the verify run that armed it."""
        self._handed_over[loop_id] = examiner, sight

    def context(self, loop: Loop) -> LoopContext:
        if loop.id not in self._contexts:
            stopped = [key for key, context in self._contexts.items() if not context.loop.armed]
            for key in stopped[:-_MOST_STOPPED_CONTEXTS]:
                del self._contexts[key]
            self._contexts[loop.id] = LoopContext(
                self.workshop, loop, *self._handed_over.pop(loop.id, (None, None))
            )
        return self._contexts[loop.id]

    def examiner_of(self, loop: Loop) -> Examiner | None:
        """Only if the loop has been looked at since the server started."""
        context = self._contexts.get(loop.id)
        return context.examiner if context else None

    def latest(self, loop: Loop) -> CheckResult | None:
        examiner = self.examiner_of(loop)
        return examiner.latest if examiner else None

    def reconcile(self) -> None:
        for loop in self.engine.state.of(Loops).at_work():
            self.engine.background.ensure(
                loop.id, partial(self._drive, self.context(loop)), self.engine.reconcile
            )

    def busy(self) -> bool:
        return bool(self.engine.state.of(Loops).at_work())

    async def make_room(self, checkout: str) -> None:
        for loop in self.engine.state.of(Loops).at_work():
            if loop.site.checkout == checkout and not loop.armed:
                await self.engine.background.join(loop.id)

    async def disarm(self, loop: Loop, reason: str) -> None:
        """Returns when its workers are gone."""
        if await self.engine.journal.transact(lambda state: stopping(state, loop, "stopped_by_user", reason)):
            await self.engine.background.cancel(loop.id)
        if not loop.armed:
            await self.engine.background.join(loop.id)

    async def _drive(self, context: LoopContext) -> None:
        await LoopDriver(context).drive()
