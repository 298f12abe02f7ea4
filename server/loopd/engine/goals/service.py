"""Keeps a driver, a judge and a watch going for each goal that needs one."""

import asyncio
import contextlib
import itertools
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from functools import partial
from pathlib import Path

from loopd.domain.environments import StoredEnvironment, without_foreign_keys
from loopd.domain.errors import Refusal
from loopd.domain.goals.events import GoalCleared, GoalEnvironmentSet, GoalGraceEnded, GoalWoken
from loopd.domain.goals.lifecycle import UNDER_WAY
from loopd.domain.goals.model import Await, Goal, Goals, Proposal, goal_in
from loopd.domain.goals.outcomes import notice
from loopd.domain.goals.steering import halt
from loopd.domain.goals.turns import turn_due
from loopd.domain.state import Event, State
from loopd.engine.commands.service import CommandService
from loopd.engine.core import Service
from loopd.engine.goals.checks import check_proposal
from loopd.engine.goals.context import GoalContext
from loopd.engine.goals.driver import GoalDriver, needs_driver
from loopd.engine.goals.worker import Worker
from loopd.engine.racing import first_of
from loopd.engine.workshop import Workshop

Decide = Callable[[State], Iterable[Event]]
_KEY_CURE = "Run `loopd goal resume` in a shell that has it."


class GoalService(Service):
    def __init__(self, workshop: Workshop, commands: CommandService) -> None:
        super().__init__(workshop.engine)
        self.workshop = workshop
        self._commands = commands
        self._contexts: dict[str, GoalContext] = {}
        self._workers: dict[str, Worker] = {}
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    @property
    def _goals(self) -> Iterable[Goal]:
        return self.engine.state.of(Goals).by_id.values()

    async def recover(self) -> None:
        events: list[Event] = []
        for goal in (goal for goal in self._goals if goal.status in UNDER_WAY):
            missing = goal.environment.missing_from(self.engine.environment(goal.id, goal.environment))
            if missing != goal.missing_keys:
                events.append(
                    GoalEnvironmentSet(goal_id=goal.id, environment=goal.environment, missing_keys=missing)
                )
                if missing:
                    news = f"It waits for {', '.join(missing)}, which the new server lacks. {_KEY_CURE}"
                    events.append(notice(goal, "missing_key", news, "resume_goal"))
        await self.engine.journal.commit(*events)

    def reconcile(self) -> None:
        ensure = partial(self.engine.background.ensure, then=self.engine.reconcile)
        for goal in self._goals:
            if needs_driver(goal):
                ensure(("goal", goal.id), partial(self._drive, goal))
            if goal.proposal and not goal.missing_keys:
                ensure(("goal checks", goal.id), partial(self._judge, goal, goal.proposal))
            for waiting in itertools.chain(*goal.mail.awaits.values()):
                ensure(("goal await", waiting.id), partial(self._wake, goal, waiting))

    def busy(self) -> bool:
        return any(needs_driver(goal) and not goal.missing_keys for goal in self._goals)

    def context(self, goal: Goal) -> GoalContext:
        if goal.id not in self._contexts:
            self._contexts[goal.id] = GoalContext(self.workshop, goal)
        return self._contexts[goal.id]

    def worker_of(self, goal: Goal) -> Worker:
        if goal.id not in self._workers:
            self._workers[goal.id] = Worker(self.context(goal))
        return self._workers[goal.id]

    async def make_room(self, checkout: str) -> None:
        def finishing() -> list[Goal]:
            here = (
                goal for goal in self._goals if goal.contract.writes and goal.contract.checkout == checkout
            )
            return [goal for goal in here if goal.turn and goal.status not in UNDER_WAY]

        await self.engine.journal.transact(
            lambda _: [GoalGraceEnded(goal_id=goal.id) for goal in finishing()]
        )
        await self.engine.journal.until(lambda: not finishing())

    @contextlib.asynccontextmanager
    async def operating_on(self, goal: Goal) -> AsyncIterator[None]:
        """Owners' operations on one goal take turns."""
        async with self._locks[goal.id]:
            goal_in(self.engine.state, goal.id)
            yield

    async def change(self, goal: Goal, decide: Decide, *, keys_from: Mapping[str, str] | None = None) -> None:
        """Returns when a turn or check that the change ends is gone, and one that it asks for has begun."""
        await self.engine.journal.transact(
            lambda state: [*decide(state), *(() if keys_from is None else self._adopt_keys(goal, keys_from))]
        )
        if (turn := goal.turn) and turn.ending in ("interrupt", "abort"):
            await self.engine.journal.until(lambda: goal.turn is not turn)
        await self.engine.journal.until(
            lambda: not (goal.mail.wanted and turn_due(self.engine.state, goal, self.engine.clock.now()))
        )
        if not needs_driver(goal):
            await self.engine.background.join(("goal checks", goal.id))
            await self.engine.background.join(("goal", goal.id))

    def environment_with(self, goal: Goal, offered: Mapping[str, str]) -> dict[str, str]:
        """The goal's own, with the caller's API keys, and whatever else of it a restart has lost."""
        own = self.engine.environment(goal.id, goal.environment)
        offered = without_foreign_keys(offered, own)
        keys = {name: offered[name] for name in StoredEnvironment.of(offered).missing_from({})}
        env = {**goal.environment.restored(offered), **own, **keys}
        if missing := goal.environment.missing_from(env):
            raise Refusal("missing_api_key", f"{goal.label} needs {', '.join(missing)}. {_KEY_CURE}")
        return env

    async def clear(self, goal: Goal) -> str | None:
        """Returns the ref that keeps an isolated goal's work."""
        await self.change(goal, lambda _: halt(goal))
        await self.engine.background.join(("goal", goal.id))
        await self._commands.end_for_goal(goal.id)
        kept = await self._remove_work(goal)
        await self.engine.journal.commit(GoalCleared(goal_id=goal.id))
        self.workshop.documents.remove(goal.id)
        self._workers.pop(goal.id, None)
        self._contexts.pop(goal.id, None)
        del self._locks[goal.id]
        return kept

    async def _remove_work(self, goal: Goal) -> str | None:
        folder, isolation = Path(goal.contract.workdir), self.workshop.isolation
        if (
            goal.contract.base_tree
            and folder.is_dir()
            and (checkout := await self.workshop.workdirs.checkout(folder))
        ):
            await checkout.forget(f"{goal.id}/turn-")
            await checkout.forget(f"{goal.id}/base")
        if (isolated := isolation.of(goal.id)) is None:
            return None
        async with self.engine.holding(isolated.worktree, f"discarding {isolated.branch}"):
            is_open = isolated.status == "open"
            return await isolation.discard(isolated, self.context(goal).left_out()) if is_open else None

    def _adopt_keys(self, goal: Goal, offered: Mapping[str, str]) -> list[Event]:
        env = self.environment_with(goal, offered)
        self.engine.remember_environment(goal.id, env)
        stored = StoredEnvironment.of(env)
        unchanged = stored == goal.environment and not goal.missing_keys
        return [] if unchanged else [GoalEnvironmentSet(goal_id=goal.id, environment=stored, missing_keys=[])]

    async def _drive(self, goal: Goal) -> None:
        await GoalDriver(self.context(goal), self._commands, self.worker_of(goal)).run()
        if goal.status == "complete":
            await self._commands.end_for_goal(goal.id)

    async def _judge(self, goal: Goal, proposal: Proposal) -> None:
        await self._while(lambda: goal.proposal == proposal, check_proposal(self.context(goal), proposal))

    async def _wake(self, goal: Goal, waiting: Await) -> None:
        def is_awaited() -> bool:
            exists = goal.id in self.engine.state.of(Goals).by_id
            return exists and waiting in goal.mail.awaits.get(waiting.command_id, ())

        async def wait() -> None:
            awaited = await self._commands.wait_for(
                waiting.command_id, until=waiting.until, ignore_case=waiting.ignore_case
            )
            evidence = awaited.evidence
            if waiting.until is not None and not awaited.matched:
                evidence = f"No line matched `{waiting.until}`.\n{evidence}"
            events: list[Event] = [
                GoalWoken(
                    goal_id=goal.id, command_id=waiting.command_id, evidence=evidence, await_id=waiting.id
                )
            ]
            if goal.manual:
                news = f"Its wait for {waiting.command_id} is over. Nudge it."
                events.append(notice(goal, "woken", news, "nudge_goal", level="info"))
            await self.engine.journal.transact(lambda _: events if is_awaited() else [])

        await self._while(is_awaited, wait())

    async def _while(self, holds: Callable[[], bool], work: Awaitable[None]) -> None:
        await first_of(work, self.engine.journal.until(lambda: not holds()))
