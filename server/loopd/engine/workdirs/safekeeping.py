"""Looking after what a worker can reach although it is no part of the work: the stash, and the checkout."""

import asyncio
import contextlib
import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from loopd.domain.errors import Refusal
from loopd.domain.evidence import Sight
from loopd.domain.goals.model import Goals
from loopd.domain.goals.outcomes import notice
from loopd.domain.loops.events import LoopWarned
from loopd.domain.loops.loop import Loops
from loopd.domain.state import Event, State
from loopd.domain.text import listed, storable
from loopd.engine.core import Service
from loopd.engine.workdirs.service import Workdirs
from loopd.engine.workdirs.workdir import Workdir
from loopd.workspace import unstored
from loopd.workspace.checkout import Checkout
from loopd.workspace.stash import Stash, Watch

log = logging.getLogger(__name__)
_MOST_STRAYS = 20


@dataclass
class Vigil:
    """How things stood when a worker started."""

    subject: str
    place: Checkout
    tree: str
    stash: Watch | None
    """None once the worker has ended."""
    home: Workdir | None
    """The user's checkout, if the worker is elsewhere."""
    home_before: Sight | None


class Safekeeping(Service):
    def __init__(self, workdirs: Workdirs) -> None:
        super().__init__(workdirs.engine)
        self._workdirs = workdirs
        self._stash = Stash()
        self._lock = asyncio.Lock()
        self._told: set[tuple[str, bool]] = set()

    async def recover(self) -> None:
        """All checkouts share the stash, so that of any interrupted worker will do."""
        state = self.engine.state
        folders = [loop.site.checkout for loop in state.of(Loops).by_id.values() if loop.attempts]
        folders += [goal.contract.checkout for goal in state.of(Goals).by_id.values() if goal.turn]
        for folder in folders:
            with contextlib.suppress(Refusal, OSError):
                return await self._stash.recover(await self._workdirs.require_checkout(Path(folder)))
        return None

    async def begin(self, workdir: Workdir, tree: str | None, home: Sight | None = None) -> Vigil | None:
        """Call it before each worker starts on `tree`. `home` saves a look at the user's checkout."""
        if workdir.checkout is None or tree is None:
            return None
        users = None
        if workdir.source and workdir.source.is_dir():
            users = await self._workdirs.open(workdir.subject, workdir.source, workdir.env, workdir.settings)
            home = home or await users.look()
        async with self._lock:
            stash = await self._stash.watch(workdir.checkout)
        return Vigil(workdir.subject, workdir.checkout, tree, stash, users, home)

    async def mend_stash(self, vigil: Vigil | None, *, goes_on: bool = False) -> None:
        """Call it before a worker's files are judged: when it has ended, or while it waits and `goes_on`."""
        if vigil is None:
            return
        users, notices = (vigil.home and vigil.home.checkout) or vigil.place, []
        try:
            async with self._lock:
                if watch := vigil.stash:
                    vigil.stash = None
                    notices = await self._stash.mend(watch, vigil.place, users, vigil.tree)
                    vigil.stash = await self._stash.watch(users) if goes_on else None
        except (Refusal, OSError) as error:
            log.warning("can't look after the stash for %s: %s", vigil.subject, error)
        await self._tell(vigil.subject, notices)

    async def name_strays(
        self, vigil: Vigil | None, *, did_work: bool, explained: Iterable[str] = ()
    ) -> list[str]:
        """The files that changed in the user's checkout while a worker changed none of its own.

        Nobody can tell who changed them, so the user hears of it only once for workers that `did_work`,
        and once for those that did none.
        """
        if vigil is None or vigil.home is None or vigil.home_before is None:
            return []
        key, writer = (vigil.subject, did_work), self.engine.state.writer_of(str(vigil.home.root))
        # Loopd itself writes there when other work runs in the checkout, or a loop merges into it.
        if (writer and (writer.subject != vigil.subject or did_work)) or (did_work and key in self._told):
            return []
        try:
            changed = await vigil.home.differences(vigil.home_before, await vigil.home.look())
        except (Refusal, OSError):
            return []
        strays = sorted(set(map(storable, changed)).difference(explained))
        if strays and key not in self._told:
            self._told.add(key)
            idle = "" if did_work else " and changed nothing there"
            text = (
                f"{listed(strays)} changed in your checkout while a worker ran in its worktree{idle}. "
                "Unless that was you, the worker wrote outside its worktree. The sandbox prevents that."
            )
            await self._tell(vigil.subject, [text])
        return [] if did_work else strays[:_MOST_STRAYS]

    async def only_seem_new(self, workdir: Workdir, before: str, after: str) -> set[str]:
        """The user's ignored and unstored files that a worker's `git add` may have brought into `after`."""
        if workdir.checkout is None or workdir.source:
            return set()
        added = await unstored.only_tracked(workdir.checkout, before, after)
        return added.difference(unstored.delivered(workdir.checkout))

    async def _tell(self, subject: str, texts: list[str]) -> None:
        def events(state: State) -> list[Event]:
            if goal := state.of(Goals).by_id.get(subject):
                return [notice(goal, "warning", text, "open_goal_transcript") for text in texts]
            return [
                LoopWarned(loop_id=subject, text=text) for text in texts if subject in state.of(Loops).by_id
            ]

        if texts:
            await self.engine.journal.transact(events)
