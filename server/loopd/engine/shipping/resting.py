"""Acting on isolated work while no worker is in it."""

import contextlib
from collections.abc import AsyncIterator

from loopd.domain.byproducts import KnownByproducts
from loopd.domain.errors import Refusal
from loopd.domain.goals.model import Goals
from loopd.domain.isolation import Isolated
from loopd.engine.core import Engine
from loopd.engine.goals.context import hosts_files


@contextlib.asynccontextmanager
async def at_rest(engine: Engine, isolated: Isolated, doing: str) -> AsyncIterator[list[str]]:
    """Refuses while it is at work, and keeps it so. Gives the files that are no part of the work."""
    await engine.make_room(isolated.worktree)
    if writer := engine.state.writer_of(isolated.worktree):
        raise Refusal("already active", f"{writer.description} is still at work there. {writer.cure}.")
    async with engine.holding(isolated.worktree, doing):
        await engine.background.join(isolated.subject)
        goal = engine.state.of(Goals).by_id.get(isolated.subject)
        byproducts = engine.state.of(KnownByproducts).of(isolated.subject)
        yield [*byproducts, *(hosts_files(goal.contract) if goal else ())]
