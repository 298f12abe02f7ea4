"""A loop's agent runs: a worker on one task, or the planner."""

import asyncio
from dataclasses import replace

from loopd.agents.contract import AgentError
from loopd.agents.prompts.loops import planner_prompt, worker_prompt
from loopd.domain.errors import Refusal
from loopd.domain.loops.endings import stopping
from loopd.domain.loops.events import AttemptEnded, PlannerEnded, PlannerStarted
from loopd.domain.loops.faults import after_fault, is_blameless
from loopd.domain.loops.loop import Attempt, Ending
from loopd.domain.review import Reviews
from loopd.domain.state import Event, State
from loopd.domain.text import one_line, storable
from loopd.domain.turns import Fault, TurnResult
from loopd.domain.usage import Usage
from loopd.engine.core import new_id
from loopd.engine.isolation import Isolation
from loopd.engine.loops.context import LoopContext
from loopd.engine.loops.pool import Pool
from loopd.engine.runs import RunRequest, Runs
from loopd.processes.tree import finish_despite_cancellation

_MOST_LISTED_FILES = 200
_LAST_WORDS = 400
INTERRUPTED = TurnResult(status="cancelled")


class _Turn:
    """One agent, one prompt. What it got to is kept even when it is cancelled."""

    def __init__(self, context: LoopContext) -> None:
        self.result = INTERRUPTED
        self.usage = Usage()
        self._context = context
        self._identity = context.loop.spec.identity

    async def take(self, request: RunRequest, prompt: str) -> None:
        self._identity = request.identity
        try:
            async with self._context.engine.service(Runs).open(request) as run:
                try:
                    self.result = await run.turn(prompt)
                    if self.result.status == "cancelled" and not run.over_budget():
                        fault = Fault(kind="passing", message="the agent cancelled its own turn")
                        self.result = TurnResult(status="failed", fault=fault)
                finally:
                    self.usage = run.usage
        except AgentError as error:
            self.result = TurnResult(status="failed", fault=error.fault)

    def consequences(self, state: State) -> list[Event]:
        loop = self._context.loop
        if self.result.fault:
            return after_fault(
                state, loop, self._identity, self.result.fault, self._context.engine.clock.now()
            )
        if self.result.status == "finished" and (why := loop.spec.limits.budget().unmeasured_by(self.usage)):
            return stopping(state, loop, "blocked", f"{why[0].upper()}{why[1:]}.")
        return []


async def work(context: LoopContext, pool: Pool, attempt: Attempt) -> None:
    loop, now = context.loop, asyncio.get_running_loop().time
    task = loop.task_of(attempt)
    turn, started, prepared = _Turn(context), now(), False
    try:
        findings = context.engine.state.of(Reviews).open(loop.id)
        prompt = worker_prompt(loop, task, context.last_output(), findings)
        if attempt.before and not attempt.worktree:
            await context.engine.service(Isolation).start_from(loop.id, attempt.before)
        env = await pool.prepare(attempt) if attempt.worktree else context.env
        prepared = True
        if attempt.worktree:
            (await context.bench(attempt.worktree)).byproducts.note_start()
        to_undo = dict.fromkeys(finding.path for finding in findings if task.origin == "guard")
        files = task.files or (await context.bench()).relative(list(to_undo))
        variables = {
            "LOOPD_TASK_ID": task.id,
            "LOOPD_TASK_TITLE": task.title,
            "LOOPD_TASK_FILES": "\n".join(files),
        }
        request = context.run_request(
            attempt.run_id, "task_worker", context.folder_in(attempt.worktree), {**env, **variables}
        )
        await turn.take(replace(request, files=files), prompt)
    except Refusal as refusal:
        turn.result = TurnResult(status="failed", fault=Fault(kind="unavailable", message=refusal.message))
    finally:
        await finish_despite_cancellation(_end(context, attempt, turn, now() - started, look=prepared))


async def end_orphan(context: LoopContext, attempt: Attempt) -> None:
    """For a run that an earlier server left behind."""
    await _end(context, attempt, _Turn(context), 0, look=True)


async def _end(context: LoopContext, attempt: Attempt, turn: _Turn, seconds: float, *, look: bool) -> None:
    result, loop = turn.result, context.loop
    last_words = result.text.strip()
    ending = Ending(
        # A worker that has reported is done with its task, however its process then ends.
        finished=result.status == "finished" or attempt.reported is not None,
        exit_code=result.exit_code,
        last_words=one_line(last_words[-_LAST_WORDS:], _LAST_WORDS),
        seconds=seconds,
        usage=turn.usage,
    )
    if look:
        try:
            ending = await _with_changes(context, attempt, ending)
        except Refusal:
            # A full disk, or a folder that is gone. What can't be seen must not be held against the task.
            ending = ending.model_copy(update={"changed": True})
    counts = result.fault is not None and not is_blameless(result.fault)
    ended = AttemptEnded(loop_id=loop.id, run_id=attempt.run_id, ending=ending, counts=counts)
    await context.engine.journal.transact(lambda state: [ended, *turn.consequences(state)])


async def _with_changes(context: LoopContext, attempt: Attempt, ending: Ending) -> Ending:
    bench = await context.bench(attempt.worktree)
    snapshot = await bench.snapshot()
    fingerprint = await bench.fingerprint(snapshot)
    changed = fingerprint != attempt.before_fingerprint
    files = []
    if bench.checkout and snapshot and attempt.before:
        if attempt.worktree and (written := bench.byproducts.written_since_start()):
            # The checkpoint takes them along, and the verify after the merge tells whose they are.
            snapshot = await bench.checkout.snapshot(bench.byproducts.paths - written)
        name = f"{context.loop.id}/{attempt.run_id}"
        changes, _ = await asyncio.gather(
            bench.checkout.changes(attempt.before, snapshot.tree),
            bench.checkout.keep({f"{name}/before": attempt.before, f"{name}/after": snapshot.tree}),
        )
        # A snapshot has verify's own files as committed, so a commit alone can make it differ.
        own = [change.path for change in changes if change.path not in bench.byproducts.paths]
        changed = bool(own) if changes else changed
        files = list(map(storable, own[:_MOST_LISTED_FILES]))
    seen = {"after": snapshot and snapshot.tree, "novelty": fingerprint if changed else None}
    return ending.model_copy(update={**seen, "changed": changed, "files": files})


async def ask_planner(context: LoopContext) -> None:
    loop, journal = context.loop, context.engine.journal
    run_id, turn = new_id("run"), _Turn(context)
    await journal.commit(PlannerStarted(loop_id=loop.id, run_id=run_id))

    def ended(state: State) -> list[Event]:
        in_vain = None
        if turn.result.status == "finished" and loop.plan.next_claimable() is None:
            in_vain = one_line(turn.result.text[-_LAST_WORDS:], _LAST_WORDS)
        return [PlannerEnded(loop_id=loop.id, in_vain=in_vain), *turn.consequences(state)]

    try:
        request = context.run_request(run_id, "planner", context.workdir, context.env)
        await turn.take(request, planner_prompt(loop, context.last_output()))
    finally:
        await finish_despite_cancellation(journal.transact(ended))
