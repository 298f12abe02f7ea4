"""Carrying out a loop's steps until it stops."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Coroutine
from typing import Any

from loopd.domain.commit_messages import CommitMessage
from loopd.domain.errors import Refusal
from loopd.domain.inbox import MessagePosted, Offer
from loopd.domain.loops import steps
from loopd.domain.loops.attempts import AttemptStarted
from loopd.domain.loops.deciding import Situation, next_step
from loopd.domain.loops.endings import stopping
from loopd.domain.loops.events import (
    AdviserChanged,
    LoopLeftFindings,
    LoopTreeMoved,
    LoopWaited,
    LoopWorked,
    VerdictOutdated,
)
from loopd.domain.loops.learning import RuleAsked
from loopd.domain.loops.loop import Attempt, Outcome, Wait
from loopd.domain.loops.plan import Task
from loopd.domain.state import Event, State
from loopd.domain.text import one_line, storable
from loopd.engine.background import cancel_and_wait
from loopd.engine.core import new_id
from loopd.engine.faults import reason_to_block
from loopd.engine.loops import advisers, attempts, judging, rules
from loopd.engine.loops.context import LoopContext
from loopd.engine.loops.landing import Landing
from loopd.engine.loops.pool import Pool
from loopd.engine.metrics import trying
from loopd.engine.metrics.benches import TryPool
from loopd.engine.racing import first_of
from loopd.processes.tasks import finish_despite_cancellation

log = logging.getLogger(__name__)
_EXAMINER = "examiner"
# After a wait, workers that all came back at once would meet the same limit again.
_SECONDS_BETWEEN_RETURNS = 1.0
_MOST_NAMED_FILES = 20


class LoopDriver:
    def __init__(self, context: LoopContext) -> None:
        self._context = context
        self._loop = context.loop
        self._engine = context.engine
        self._pool = TryPool(context) if context.loop.climb else Pool(context)
        self._landing = Landing(context)
        self._running: dict[str, asyncio.Task[None]] = {}
        """The attempts by their run's id, and the examination that goes on beside them."""
        self._changed = asyncio.Event()
        # The event loop's time, unlike the wall clock, leaves out a laptop's sleep.
        self._now = asyncio.get_running_loop().time
        self._counted_until = self._now()
        self._next_return = 0.0

    async def drive(self) -> None:
        loop = self._loop
        try:
            with self._engine.journal.committed.listening(lambda _: self._changed.set()):
                await self._take_over()
                while loop.armed:
                    self._changed.clear()
                    await self._reap()
                    await self._perform(self._next_step(self._engine.state))
                    if self._time_left() == 0:
                        await self._engine.journal.commit(self._time_worked())
        except Exception as error:
            reason = reason_to_block(self._engine, loop.id, error)
            await self._end_all()
            await self._tidy("blocked")
            await self._engine.journal.transact(lambda state: stopping(state, loop, "blocked", reason))
        finally:
            await finish_despite_cancellation(self._wind_down())

    def _next_step(self, state: State) -> steps.Step:
        return next_step(self._loop, Situation.of(state, self._loop, examining=_EXAMINER in self._running))

    async def _take_over(self) -> None:
        """Whatever is under way in the state was begun by a driver that is gone."""
        loop, context, journal = self._loop, self._context, self._engine.journal
        context.left_by_worker = None
        for attempt in list(loop.attempts.values()):
            if attempt.ending is None:
                await attempts.end_orphan(context, attempt)
        if loop.adviser:
            await journal.commit(AdviserChanged(loop_id=loop.id, adviser=None))
        if not loop.armed:
            return
        if not (context.judged and context.examiner.latest):  # The stored verdict may be of another tree.
            await journal.commit(VerdictOutdated(loop_id=loop.id, by_loopd=False))
        if missing := loop.spec.env.missing_from(self._engine.environment(loop.id, loop.spec.env)):
            await self._wait_for_keys(missing)
        elif loop.wait and loop.wait.cause == "missing_key":
            await journal.commit(LoopWaited(loop_id=loop.id, wait=None))

    async def _wait_for_keys(self, missing: list[str]) -> None:
        loop = self._loop
        text = f"{', '.join(missing)} was lost in a restart. Run `loopd resume` where it is set."
        if loop.wait is None or loop.wait.message != text:
            offer = Offer(title="Resume", tool="resume_loop", args={"loop_id": loop.id})
            wait = Wait(cause="missing_key", until=None, since=self._engine.clock.now(), message=text)
            await self._engine.journal.commit(
                LoopWaited(loop_id=loop.id, wait=wait),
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
        context = self._context
        match step:
            case steps.Judge() | steps.Measure() | steps.AskReviewer() if isinstance(self._pool, TryPool):
                self._start(_EXAMINER, trying.perform(context, self._pool.benches, step))
            case steps.Idle():
                await self._idle(self._time_left())
            case steps.Sleep():
                await self._sleep(step)
            case steps.Interrupt(run_ids):
                await cancel_and_wait(*(self._running[run_id] for run_id in run_ids))
            case steps.Judge(batch):
                self._start(_EXAMINER, judging.judge(context, self._landing, batch))
            case steps.Verify(fresh, with_holdout):
                self._start(_EXAMINER, judging.verify(context, fresh=fresh, with_holdout=with_holdout))
            case steps.Work() if self._loop.just_waited and self._now() < self._next_return:
                await self._idle(self._next_return - self._now())
            case steps.Work(task):
                self._next_return = self._now() + _SECONDS_BETWEEN_RETURNS
                await self._claim(
                    step, self._workers_attempt(task), lambda each: attempts.work(context, self._pool, each)
                )
            case steps.Fix(tasks):
                attempt = self._new_attempt(tasks[0], rung="fix")
                await self._claim(step, attempt, lambda each: attempts.fix(context, each, tasks))
            case steps.ApplyRule(task):
                attempt = self._new_attempt(task, rung="rule")
                await self._claim(step, attempt, lambda each: rules.apply_rule(context, each))
            case steps.AskRuleWriter(lesson):
                asked = RuleAsked(loop_id=self._loop.id, lesson=lesson, run_id=new_id("run"))
                if await self._commit_if_still(step, lambda _: [asked]):
                    self._start(asked.run_id, rules.ask_for_rule(context, lesson, asked.run_id))
            case steps.AddTasks(event):
                await self._commit_if_still(step, lambda _: [event])
            case steps.AskPlanner() | steps.AskReviewer():
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(self._time_left()):
                        await (advisers.plan if step == steps.AskPlanner() else advisers.review)(context)
            case steps.Stop():
                await self._stop(step)

    def _time_left(self) -> float | None:
        """None without a time budget, and once the state shows that it is spent."""
        budget, counted = self._loop.spec.limits.time_budget, self._loop.effort.seconds
        if budget is None or counted >= budget:
            return None
        return max(0, budget - counted - (self._now() - self._counted_until))

    def _time_worked(self) -> LoopWorked:
        since, self._counted_until = self._counted_until, self._now()
        return LoopWorked(loop_id=self._loop.id, seconds=self._counted_until - since)

    async def _idle(self, seconds: float | None) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._changed.wait()

    def _start(self, key: str, work: Coroutine[Any, Any, None]) -> None:
        self._running[key] = asyncio.create_task(work)
        self._running[key].add_done_callback(lambda _: self._changed.set())

    async def _reap(self) -> None:
        failure = None
        for key, task in list(self._running.items()):
            if task.done():
                del self._running[key]
                if not task.cancelled() and (error := task.exception()):
                    failure = error
                    continue
                if (attempt := self._loop.attempts.get(key)) and attempt.ending is None:
                    await attempts.end_orphan(
                        self._context, attempt
                    )  # It was cancelled, and couldn't say so.
                if self._loop.adviser and self._loop.adviser.run_id == key:
                    await self._engine.journal.commit(AdviserChanged(loop_id=self._loop.id, adviser=None))
        if failure is not None:
            raise failure

    async def _sleep(self, step: steps.Sleep) -> None:
        journal, wait = self._engine.journal, self._loop.wait
        await journal.commit(self._time_worked())
        waits = [journal.until(lambda: self._next_step(self._engine.state) != step)]
        if step.until is not None:
            waits.append(self._engine.clock.sleep_until(step.until))
        # An outage has no known end, so the time budget is what bounds the wait for it.
        is_counted = wait is not None and wait.cause == "outage"
        if is_counted and (left := self._time_left()) is not None:
            waits.append(asyncio.sleep(left))
        try:
            await first_of(*waits)
        finally:
            if not is_counted:
                self._counted_until = self._now()
        if step.until is not None and self._engine.clock.now() >= step.until:
            woken = LoopWaited(loop_id=self._loop.id, wait=None)
            await journal.transact(lambda _: [woken] if self._loop.wait is wait else [])

    def _new_attempt(self, task: Task, **how: Any) -> Attempt:
        sight = self._context.judged
        assert sight is not None, "a loop verifies before it starts an attempt"
        return Attempt(
            run_id=new_id("run"),
            task_id=task.id,
            started_at=self._engine.clock.now(),
            before=sight.tree,
            before_fingerprint=sight.fingerprint,
            **how,
        )

    def _workers_attempt(self, task: Task) -> Attempt:
        stronger = self._loop.spec.escalate[: task.escalations][-1:]
        how = {"rung": "escalate", "identity": stronger[0]} if stronger else {}
        return self._new_attempt(task, worktree=self._pool.choose(task), **how)

    async def _claim(
        self, step: steps.Step, attempt: Attempt, run: Callable[[Attempt], Coroutine[Any, Any, None]]
    ) -> None:
        started = AttemptStarted(loop_id=self._loop.id, attempt=attempt)
        if await self._commit_if_still(step, lambda _: [self._time_worked(), started]):
            self._start(attempt.run_id, run(self._loop.attempts[attempt.run_id]))

    async def _commit_if_still(self, step: steps.Step, decide: Callable[[State], list[Event]]) -> bool:
        """Other commits may have come in since the step was chosen."""
        return bool(
            await self._engine.journal.transact(
                lambda state: decide(state) if self._loop.armed and self._next_step(state) == step else []
            )
        )

    async def _stop(self, step: steps.Stop) -> None:
        loop, context, verdict = self._loop, self._context, self._loop.checking.verdict
        workdir = await context.workdir()
        if workdir.checkout and verdict and verdict.tree:
            await workdir.checkout.keep({f"{loop.id}/end": verdict.tree})
        await self._tidy(step.outcome)
        if step.outcome in ("goal_met", "needs_review", "plateau") and verdict and context.judged:
            sight = await context.examiner.look(workdir)  # The pass must be of the files as they are now.
            edited = context.examiner.byproducts.edited(workdir)
            if sight.fingerprint != verdict.fingerprint or edited:
                moved = [*await workdir.differences(context.judged, sight), *edited][:_MOST_NAMED_FILES]
                await self._engine.journal.commit(
                    LoopTreeMoved(loop_id=loop.id, paths=list(map(storable, moved)))
                )
                return
        await self._commit_if_still(
            step, lambda state: [self._time_worked(), *stopping(state, loop, step.outcome, step.reason)]
        )

    async def _end_all(self) -> None:
        await cancel_and_wait(*self._running.values())
        with contextlib.suppress(Exception):  # whatever failed a worker has been dealt with, or will recur
            await self._reap()

    async def _wind_down(self) -> None:
        await self._end_all()
        if self._loop.outcome:
            with contextlib.suppress(Refusal, OSError):
                if self._loop.outcome == "stopped_by_user":
                    await self._engine.journal.commit(self._time_worked())
                await self._note_what_workers_left()
            await self._tidy(self._loop.outcome)

    async def _note_what_workers_left(self) -> None:
        """For a loop that was stopped before the guard saw their last changes."""
        loop = self._loop
        if not (loop.attempts or loop.checking.stale):
            return
        workdir = await self._context.workdir()
        if guard := self._context.guard(workdir):
            await self._context.examiner.look(workdir)
            left = sorted(finding.id for finding in await guard.beside_the_tree())
            if left != loop.left_beside_tree:
                await self._engine.journal.commit(LoopLeftFindings(loop_id=loop.id, finding_ids=left))

    async def _tidy(self, outcome: Outcome) -> None:
        loop, context = self._loop, self._context
        verb = "Finish" if outcome in ("goal_met", "needs_review") else "Unfinished work on"
        try:
            await self._pool.clear()
            message = CommitMessage(f"{verb}: {one_line(loop.spec.goal, 60)}")
            await context.workshop.isolation.record(loop.id, message, context.examiner.byproducts.paths)
        except (Refusal, OSError) as error:
            log.warning("can't tidy up after %s: %s", loop.id, error)
