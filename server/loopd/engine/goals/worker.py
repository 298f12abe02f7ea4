"""A goal's agent process. It serves turn after turn, and a new one takes over its session."""

import contextlib
from collections.abc import Mapping

from loopd.domain.agents import Catalog, Identity, mode_of, program_of
from loopd.domain.goals.model import Goal
from loopd.domain.usage import Budget
from loopd.engine.core import new_id
from loopd.engine.goals.context import GoalContext
from loopd.engine.runs import Assignment, Run
from loopd.engine.sandbox.agents import provider_of


class Worker:
    def __init__(self, context: GoalContext) -> None:
        self.run: Run | None = None
        self.run_id = new_id("run")
        self.briefed = False
        """Its session has had the contract."""
        self.catalogs: dict[str, Catalog] = {}
        """What each program offered when it last started."""
        self._context = context
        self._engine = context.engine
        self._stack = contextlib.AsyncExitStack()
        self._started_with: tuple[Identity, Budget, Mapping[str, str]] | None = None

    def is_outdated(self, goal: Goal) -> bool:
        """A process learns its budget and environment only at its start."""
        return self.run is not None and self._started_with != self._needs(goal, goal.identity)

    async def open(self) -> Run:
        """Raises AgentError."""
        goal = self._context.goal
        if self.run is None:
            needs, workdir = self._needs(goal, goal.identity), await self._context.workdir()
            assignment = Assignment(
                run_id=self.run_id,
                owner=goal.owner,
                role="goal_worker" if goal.contract.writes else "goal_reader",
                identity=goal.identity,
                transcript=goal.transcript,
                silence_timeout=goal.limits.timeout_ms / 1000,
                budget=lambda: goal.limits.budget,
                read_only=not goal.contract.writes,
                session_id=goal.session_id,
            )
            self.run = await self._stack.enter_async_context(
                workdir.open_run(assignment, {"LOOPD_GOAL_ID": goal.id})
            )
            self.briefed, self._started_with = self.run.session.resumed, needs
            self.catalogs[program_of(goal.identity)] = self.run.session.catalog
        return self.run

    async def switch(self, goal: Goal, identity: Identity) -> None:
        """Raises AgentError and changes nothing when the agent refuses. Some switches need a new process."""
        old = goal.identity
        mode = mode_of(identity) if mode_of(identity) != mode_of(old) else None
        # Only a start applies an agent's own default, or its read-only settings.
        needs_start = (
            program_of(identity) != program_of(old)
            or (mode_of(old) and not mode_of(identity))
            or (mode and not goal.contract.writes)
            # In the sandbox, a process has only its own provider's key.
            or (self.run and self.run.confinement and provider_of(identity.model) != provider_of(old.model))
        )
        if self.run is None or needs_start or self.is_outdated(goal):
            await self.close()
            return
        await self.run.session.switch(
            model=identity.model if identity.model != old.model else None, mode=mode
        )
        self._started_with = self._needs(goal, identity)

    async def close(self) -> None:
        self.run, self.run_id = None, new_id("run")
        await self._stack.aclose()

    def _needs(self, goal: Goal, identity: Identity) -> tuple[Identity, Budget, Mapping[str, str]]:
        return identity, goal.limits.budget, self._engine.environment(goal.id, goal.environment)
