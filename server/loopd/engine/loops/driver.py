"""Carrying out a loop's steps until it stops."""

import asyncio
import contextlib
import logging

from loopd.domain.errors import Refusal
from loopd.domain.inbox import MessagePosted, Offer
from loopd.domain.loops import steps
from loopd.domain.loops.endings import stopping
from loopd.domain.loops.events import AttemptStarted, LoopWaited, LoopWorked, PlannerEnded
from loopd.domain.loops.loop import Attempt, Outcome, Wait
from loopd.domain.review import Reviews
from loopd.domain.runs import Spending
from loopd.domain.state import Event, State
from loopd.domain.text import one_line
from loopd.engine.core import new_id
from loopd.engine.isolation import Isolation
from loopd.engine.jobs import cancel_and_wait
from loopd.engine.loops.agents import ask_planner, end_orphan, work
from loopd.engine.loops.authorship import note_what_workers_left
from loopd.engine.loops.context import LoopContext
from loopd.engine.loops.examine import examine
from loopd.engine.loops.pool import Pool
from loopd.engine.racing import first_of
from loopd.processes.tree import finish_despite_cancellation

log = logging.getLogger(__name__)
_MOST_FINAL_CHECKS = 3


class Driver:
    def __init__(self, context: LoopContext) -> None:
        self._context = context
        self._loop = context.loop
        self._engine = context.engine
        self._pool = Pool(context)
        self._workers: dict[str, asyncio.Task[None]] = {}
        self._changed = asyncio.Event()
        self._final_checks = 0
        # The event loop's time, unlike the wall clock, leaves out a laptop's sleep.
        self._now = asyncio.get_running_loop().time
        self._counted_until = self._now()

    async def drive(self) -> None:
        try:
            with self._engine.journal.committed.listening(lambda _: self._changed.set()):
                await self._take_over()
                while self._loop.armed:
                    self._changed.clear()
                    await self._reap()
                    await self._perform(self._next_step(self._engine.state))
        except Refusal as refusal:
            if refusal.code == "storage_failed":
                raise  # nothing can be recorded, so rest and take over again
            await self._give_up(refusal.message)
        except Exception as error:
            log.exception("the loop %s failed", self._loop.id)
            await self._give_up(f"{one_line(repr(error))}. Details: {self._engine.state_dir}/server.log")
        finally:
            await finish_despite_cancellation(self._wind_down())

    def _next_step(self, state: State) -> steps.Step:
        return steps.next_step(
            self._loop, state.of(Reviews).open(self._loop.id), state.of(Spending).of(self._loop.id)
        )

    async def _take_over(self) -> None:
        """Whatever is under way in the state was begun by a driver that is gone."""
        loop, journal = self._loop, self._engine.journal
        for attempt in list(loop.attempts.values()):
            if attempt.ending is None:
                await end_orphan(self._context, attempt)
        if loop.planner_run:
            await journal.commit(PlannerEnded(loop_id=loop.id))
        if not loop.armed:
            return
        if missing := loop.spec.env.missing_from(self._context.env):
            await self._wait_for_keys(missing)
        elif loop.wait and loop.wait.cause == "missing_key":
            await journal.commit(LoopWaited(loop_id=loop.id, wait=None))

    async def _wait_for_keys(self, missing: list[str]) -> None:
        loop = self._loop
        text = f"{', '.join(missing)} was lost in a restart. Run `loopd resume` where it is set."
        if loop.wait is None or loop.wait.message != text:
            offer = Offer(title="Resume", tool="resume_loop", args={"loop_id": loop.id})
            await self._engine.journal.commit(
                LoopWaited(loop_id=loop.id, wait=Wait(cause="missing_key", until=None, message=text)),
                MessagePosted(
                    owner=loop.owner,
                    subject=loop.id,
                    kind="loop_waiting",
                    level="warning",
                    text=f"Loop {loop.id} is waiting: {text}",
                    offers=[offer],
                ),
            )
        await self._engine.journal.until(lambda: loop.wait is None)
        self._counted_until = self._now()

    async def _perform(self, step: steps.Step) -> None:
        context, loop = self._context, self._loop
        match step:
            case steps.Idle():
                await self._idle()
            case steps.Sleep():
                await self._sleep(step)
            case steps.Interrupt(run_ids):
                await cancel_and_wait(*(self._workers[run_id] for run_id in run_ids))
            case steps.Judge(attempt):
                await examine(context, attempt)
            case steps.Verify(fresh):
                await examine(context, fresh=fresh)
            case _ if (await context.bench()).latest is None:
                await examine(context)  # after a restart: the stored verdict may be of another tree
            case steps.Work(task):
                await self._start_worker(step, self._pool.choose(task))
            case steps.AddTasks(event):
                await self._engine.journal.transact(
                    lambda state: [event] if self._next_step(state) == step else []
                )
            case steps.AskPlanner():
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(self._time_left()):
                        await ask_planner(context)
            case steps.Stop():
                await self._stop(step)
        if loop.spec.limits.time_budget is not None and self._time_left() == 0:
            await self._engine.journal.commit(self._time_worked())

    def _time_left(self) -> float | None:
        budget = self._loop.spec.limits.time_budget
        return (
            None
            if budget is None
            else max(0, budget - self._loop.seconds - (self._now() - self._counted_until))
        )

    def _time_worked(self) -> LoopWorked:
        since, self._counted_until = self._counted_until, self._now()
        return LoopWorked(loop_id=self._loop.id, seconds=self._counted_until - since)

    async def _idle(self) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._time_left()):
                await self._changed.wait()

    async def _reap(self) -> None:
        failure = None
        for run_id, worker in list(self._workers.items()):
            if worker.done():
                del self._workers[run_id]
                if not worker.cancelled() and (error := worker.exception()):
                    failure = error
                    continue
                if (attempt := self._loop.attempts.get(run_id)) and attempt.ending is None:
                    await end_orphan(self._context, attempt)  # it was cancelled before it began
        if failure is not None:
            raise failure

    async def _sleep(self, step: steps.Sleep) -> None:
        journal, wait = self._engine.journal, self._loop.wait
        await journal.commit(self._time_worked())
        waits = [journal.until(lambda: self._next_step(self._engine.state) != step)]
        if step.until is not None:
            waits.append(self._engine.clock.sleep_until(step.until))
        try:
            await first_of(*waits)
        finally:
            self._counted_until = self._now()
        if step.until is not None and self._engine.clock.now() >= step.until:
            woken = LoopWaited(loop_id=self._loop.id, wait=None)
            await journal.transact(lambda _: [woken] if self._loop.wait is wait else [])

    async def _start_worker(self, step: steps.Work, worktree: str | None) -> None:
        loop, bench = self._loop, await self._context.bench()
        snapshot = await bench.snapshot(reuse=True)
        attempt = Attempt(
            run_id=new_id("run"),
            task_id=step.task.id,
            started_at=self._engine.clock.now(),
            worktree=worktree,
            before=snapshot and snapshot.tree,
            before_fingerprint=await bench.fingerprint(snapshot),
        )

        def claim(state: State) -> list[Event]:
            still_wanted = loop.armed and self._next_step(state) == step
            return (
                [self._time_worked(), AttemptStarted(loop_id=loop.id, attempt=attempt)]
                if still_wanted
                else []
            )

        if await self._engine.journal.transact(claim):
            worker = asyncio.create_task(work(self._context, self._pool, loop.attempts[attempt.run_id]))
            worker.add_done_callback(lambda _: self._changed.set())
            self._workers[attempt.run_id] = worker

    async def _stop(self, step: steps.Stop) -> None:
        loop, bench = self._loop, await self._context.bench()
        if step.outcome == "goal_met" and bench.latest and self._final_checks < _MOST_FINAL_CHECKS:
            self._final_checks += 1
            # The pass must be of the tree as it is now.
            if await bench.snapshot() != bench.latest.snapshot or not bench.latest.verdict.passed:
                await examine(self._context)
                return
        if bench.checkout and loop.verdict and loop.verdict.tree:
            await bench.checkout.keep({f"{loop.id}/end": loop.verdict.tree})
        await self._tidy(step.outcome)

        def stop(state: State) -> list[Event]:
            if self._next_step(state) != step:
                return []
            return [self._time_worked(), *stopping(state, loop, step.outcome, step.reason)]

        await self._engine.journal.transact(stop)

    async def _give_up(self, reason: str) -> None:
        await self._end_workers()
        await self._tidy("blocked")
        await self._engine.journal.transact(lambda state: stopping(state, self._loop, "blocked", reason))

    async def _end_workers(self) -> None:
        await cancel_and_wait(*self._workers.values())
        with contextlib.suppress(Exception):  # whatever failed a worker has been dealt with, or will recur
            await self._reap()

    async def _wind_down(self) -> None:
        await self._end_workers()
        if self._loop.outcome:
            with contextlib.suppress(Refusal, OSError):
                await note_what_workers_left(self._context)
            await self._tidy(self._loop.outcome)

    async def _tidy(self, outcome: Outcome) -> None:
        loop = self._loop
        message = (
            f"{'Finish' if outcome == 'goal_met' else 'Unfinished work on'}: {one_line(loop.spec.goal, 60)}"
        )
        try:
            await self._pool.clear()
            await self._engine.service(Isolation).record(loop.id, message, loop.written_by_verify)
        except (Refusal, OSError) as error:
            log.warning("can't tidy up after %s: %s", loop.id, error)
