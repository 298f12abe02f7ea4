"""The one task that works on a goal: it does whatever the state calls for, until the goal stops."""

import contextlib

from loopd.agents.contract import AgentError
from loopd.domain.errors import Refusal
from loopd.domain.goals.events import GoalSwitched, GoalSwitchFailed
from loopd.domain.goals.lifecycle import UNDER_WAY, allows
from loopd.domain.goals.model import Goal, Switch
from loopd.domain.goals.outcomes import block
from loopd.domain.goals.turns import due_events, lose_turn, start_turn, turn_due
from loopd.domain.state import Event, State
from loopd.domain.turns import TranscriptEntry
from loopd.engine.commands.service import CommandService
from loopd.engine.faults import reason_to_block
from loopd.engine.goals.context import GoalContext
from loopd.engine.goals.turn import TurnRunner
from loopd.engine.goals.worker import Worker
from loopd.engine.racing import first_of


def needs_driver(goal: Goal) -> bool:
    return goal.status in UNDER_WAY or goal.turn is not None or goal.switch is not None


class GoalDriver:
    def __init__(self, context: GoalContext, commands: CommandService, worker: Worker) -> None:
        self._context = context
        self._commands = commands
        self._engine = context.engine
        self._goal = context.goal
        self._worker = worker

    async def run(self) -> None:
        goal = self._goal
        try:
            if goal.turn:  # an earlier server's
                await self._engine.journal.commit(*lose_turn(goal))
            while needs_driver(goal):
                await self._step()
            if self._worker.run and goal.status != "complete":
                await self._see_off()
        except Exception as error:
            reason = reason_to_block(self._engine, goal.id, error)
            await self._worker.close()
            await self._engine.journal.transact(lambda _: _given_up(goal, reason))
        finally:
            await self._worker.close()

    async def _see_off(self) -> None:
        """What an agent left running may have written between turns, and must not pass for the user's."""
        await self._worker.close()
        with contextlib.suppress(Refusal, OSError):
            await self._context.take_stock()

    async def _step(self) -> None:
        engine, goal, now = self._engine, self._goal, self._engine.clock.now
        if goal.switch:
            await self._switch(goal.switch)
        elif self._worker.is_outdated(goal):
            await self._worker.close()
        elif due_events(engine.state, goal, now()):
            await engine.journal.transact(lambda state: due_events(state, goal, now()))
        elif turn_due(engine.state, goal, now()):
            await engine.journal.transact(self._start_turn)
            if goal.turn:
                await TurnRunner(self._context, self._commands, goal.turn, self._worker).run()
        else:
            await self._rest()

    def _start_turn(self, state: State) -> list[Event]:
        if self._worker.is_outdated(self._goal):
            return []
        return start_turn(state, self._goal, self._worker.run_id, self._engine.clock.now())

    async def _rest(self) -> None:
        engine, goal, retry_at = self._engine, self._goal, self._goal.retry_at

        def has_work() -> object:
            state, now = engine.state, engine.clock.now()
            changed = goal.retry_at != retry_at or goal.switch or not needs_driver(goal)
            return changed or due_events(state, goal, now) or turn_due(state, goal, now)

        # While checks run, the end of the wait is not due yet.
        alarms = [] if retry_at is None or goal.proposal else [engine.clock.sleep_until(retry_at)]
        proposal = goal.proposal
        await first_of(engine.journal.until(lambda: has_work() or goal.proposal is not proposal), *alarms)

    async def _switch(self, switch: Switch) -> None:
        engine, goal = self._engine, self._goal
        try:
            await self._worker.switch(goal, switch.identity)
        except AgentError as error:
            await self._worker.close()  # a new process is sure to have the old identity, whole
            reason = f"the switch to {switch.identity} failed: {error.fault.message}"
            await engine.journal.transact(lambda _: _switch_failed(goal, switch, reason))
            return
        await engine.journal.commit(GoalSwitched(goal_id=goal.id, identity=switch.identity))
        self._context.workshop.documents.transcript(goal.transcript).add(
            TranscriptEntry(role="host", content=f"Switched to {switch.identity}.")
        )


def _switch_failed(goal: Goal, switch: Switch, reason: str) -> list[Event]:
    if goal.switch != switch:
        return []
    failed = GoalSwitchFailed(goal_id=goal.id, reason=reason)
    if switch.deferred and allows(goal.status, "block"):
        return [failed, *block(goal, "switch", reason, "Choose another model or agent, then retry the goal.")]
    return [failed]


def _given_up(goal: Goal, reason: str) -> list[Event]:
    """Nothing may be left that would start the driver again."""
    events = lose_turn(goal) if goal.turn else []
    if goal.switch:
        events.append(GoalSwitchFailed(goal_id=goal.id, reason=reason))
    return events + (
        block(goal, "fault", reason, "Mend that, then retry the goal.")
        if allows(goal.status, "block")
        else []
    )
