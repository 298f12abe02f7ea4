"""One turn of a goal, from the checkpoint before it to the one after."""

import asyncio
import contextlib
import os
from collections.abc import Sequence

from loopd.agents.contract import AgentError
from loopd.agents.prompts.goals import input_prompt, steering_prompt
from loopd.domain.caps import Caps
from loopd.domain.errors import Refusal
from loopd.domain.evidence import Sight
from loopd.domain.goals.events import GoalSessionPrepared
from loopd.domain.goals.model import GoalTurn
from loopd.domain.goals.outcomes import notice
from loopd.domain.goals.turns import TurnFacts, budget_spent, end_turn
from loopd.domain.review import Reviews
from loopd.domain.runs import Spending, UsageRecorded
from loopd.domain.state import Event
from loopd.domain.text import count, one_line
from loopd.domain.turns import Fault, TurnResult
from loopd.engine.background import cancel_and_wait
from loopd.engine.checking.in_force import rules_for_goal
from loopd.engine.commands.service import CommandService
from loopd.engine.goals.context import GoalContext
from loopd.engine.goals.worker import Worker
from loopd.engine.racing import first_of
from loopd.engine.runs import Run
from loopd.processes.tasks import finish_despite_cancellation

GRACE_SECONDS = 15
# An agent that takes longer to honour a cancel loses its process.
_CANCEL_SECONDS = 4


class TurnRunner:
    def __init__(
        self, context: GoalContext, commands: CommandService, turn: GoalTurn, worker: Worker
    ) -> None:
        self._context = context
        self._commands = commands
        self._engine = context.engine
        self._goal = context.goal
        self._turn = turn
        self._worker = worker
        self._facts = TurnFacts()
        self._process_is_sound = True
        self._safekeeping = context.workshop.safekeeping

    async def run(self) -> None:
        engine, facts = self._engine, self._facts
        with engine.journal.committed.listening(self._count_usage):
            working = asyncio.create_task(self._work())
            try:
                await first_of(asyncio.wait([working]), self._told_to_end())
                if not working.done():
                    await self._interrupt(working)
            finally:
                await cancel_and_wait(working)
                await finish_despite_cancellation(self._safekeeping.mend_stash(self._context.vigil))
            if not working.cancelled():
                working.result()
            if run := self._worker.run:
                facts.last_activity_at = run.last_activity_at
                await run.calls.close()  # a question that outlived its turn has nobody to answer to
            if not self._keeps_process():
                await self._worker.close()
        news = await self._take_stock() if facts.prompted else []
        await engine.journal.transact(
            lambda state: [*end_turn(state, self._goal, facts, engine.clock.now()), *news]
        )

    def _keeps_process(self) -> bool:
        """Only after a turn that ended in good order. A new process is the cure for most faults."""
        facts, ending = self._facts, self._turn.ending
        interrupted = ending == "interrupt" and facts.prompted and facts.result.status == "cancelled"
        orderly = (facts.result.status == "finished" and ending != "abort") or interrupted
        return orderly and self._process_is_sound and self._goal.status == "active"

    async def _work(self) -> None:
        goal, facts = self._goal, self._facts
        try:
            checkpoint = f"turn-{self._turn.number}/before"
            sight = await self._context.take_stock(checkpoint, after_break=self._turn.after_break)
            facts.before = sight.fingerprint
            self._context.vigil = await self._safekeeping.begin(await self._context.workdir(), sight.tree)
            run = await self._worker.open()
            await self._prepare_session(run)
            prompt = await self._prompt(run, sight)
            if self._turn.ending is None and not budget_spent(self._engine.state, goal):
                facts.prompted = True
                facts.remembered = self._worker.briefed = run.session.session_id is not None
                facts.result = await run.turn(prompt)
                facts.responded = run.responded
                facts.met_budget = facts.result.status == "cancelled" and run.over_budget() is not None
        except (AgentError, Refusal, OSError) as error:
            facts.result = _failure(error)

    async def _prepare_session(self, run: Run) -> None:
        goal, every = self._goal, self._goal.limits.compact_every
        compacts = self._worker.briefed and every is not None and goal.effort.turns_since_compaction >= every
        fault = None
        if compacts:
            result = await run.compact()
            done, fault = result.status == "finished", result.fault
            run.note("The context was compacted." if done else "The agent did not compact its context.")
        if compacts or run.session.session_id != goal.session_id:
            await self._engine.journal.commit(
                GoalSessionPrepared(goal_id=goal.id, session_id=run.session.session_id)
            )
        if fault:  # only now, so that the next turn does without
            raise AgentError(fault)

    async def _prompt(self, run: Run, sight: Sight) -> str:
        goal, state, new_session = self._goal, self._engine.state, not self._worker.briefed
        is_exec = run.session.session_id is None
        if self._turn.kind == "input" and (is_exec or not new_session):
            return input_prompt(goal, self._turn)
        hands_over = new_session and self._turn.number > 1
        return steering_prompt(
            goal,
            self._turn,
            spent=state.of(Spending).of(goal.id),
            findings=state.of(Reviews).open(goal.id),
            changed_files=await self._context.changed_files(goal.contract.base_tree, sight.tree)
            if hands_over
            else [],
            new_session=new_session,
            has_mcp=not is_exec,
            rules=rules_for_goal(goal.contract),
        )

    async def _told_to_end(self) -> None:
        engine, turn = self._engine, self._turn
        await engine.journal.until(lambda: turn.ending or engine.state.of(Caps).spent())
        await first_of(
            engine.journal.until(lambda: turn.ending != "grace"),
            engine.clock.sleep_until(engine.clock.now() + GRACE_SECONDS),
        )

    async def _interrupt(self, working: asyncio.Task[None]) -> None:
        if self._facts.prompted and (run := self._worker.run):
            run.note("The turn was ended early.")
            self._process_is_sound = False
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_CANCEL_SECONDS):
                    await run.session.cancel()
                    await asyncio.wait([working])
                    self._process_is_sound = True

    async def _take_stock(self) -> list[Event]:
        engine, goal = self._engine, self._goal
        if goal.status == "complete":  # first, so that their last edits are reported too
            await self._commands.end_for_goal(goal.id)
        started = engine.clock.now()
        try:
            sight = await self._context.take_stock(f"turn-{self._turn.number}/after")
            self._facts.after, self._facts.tree = sight.fingerprint, sight.tree
            if (vigil := self._context.vigil) and vigil.home:
                progress = os.path.relpath(goal.contract.progress_file, vigil.home.root)
                did_work = sight.fingerprint != self._facts.before
                await self._safekeeping.name_strays(vigil, did_work=did_work, explained=[progress])
            self._facts.all_seen = not self._context.commands_ran_since(started)
            passed = goal.completion.tree if goal.completion else None
            late = await self._context.changed_files(passed, sight.tree)
            if goal.status != "active" and goal.completion is None:
                await self._context.record_on_branch(f"Unfinished: {goal.contract.name}")
        except (Refusal, OSError) as error:
            self._facts.result = _failure(error)
            return []
        news = f"Its checks ran before these edits to {count(len(late), 'file')}: {one_line(', '.join(late))}"
        return [notice(goal, "late_changes", news, "open_goal_transcript")] if late else []

    def _count_usage(self, events: Sequence[Event]) -> None:
        for event in events:
            if isinstance(event, UsageRecorded) and event.subject == self._goal.id:
                self._facts.usage += event.usage


def _failure(error: AgentError | Refusal | OSError) -> TurnResult:
    if isinstance(error, AgentError):
        return TurnResult(status="failed", fault=error.fault)
    is_gone = isinstance(error, Refusal) and error.code == "invalid_workdir"
    fault = Fault(kind="unavailable" if is_gone else "passing", message=one_line(str(error), 500))
    return TurnResult(status="failed", fault=fault)
