"""A loop's read-only runs: the planner and the reviewer."""

from loopd.agents.prompts.loops import planner_prompt
from loopd.domain.evidence import Sight
from loopd.domain.loops.briefings import Briefings
from loopd.domain.loops.events import AdviserChanged, PlannerEnded, PlannerStarted
from loopd.domain.loops.faults import after_run
from loopd.domain.loops.loop import Adviser
from loopd.domain.state import Event, State
from loopd.domain.text import one_line
from loopd.engine.checking.reviewer import ask_reviewer
from loopd.engine.core import new_id
from loopd.engine.loops.context import LoopContext
from loopd.engine.one_turn import OneTurn
from loopd.engine.workdirs.workdir import Workdir
from loopd.processes.tasks import finish_despite_cancellation

_LAST_WORDS = 400


async def plan(context: LoopContext) -> None:
    loop, engine = context.loop, context.engine
    run_id, turn, identity = new_id("run"), OneTurn(), loop.spec.identity
    workdir = await context.workdir()
    await engine.journal.commit(PlannerStarted(loop_id=loop.id, run_id=run_id))

    def ended(state: State) -> list[Event]:
        in_vain = None
        if turn.result.status == "finished" and loop.plan.next_claimable() is None:
            in_vain = one_line(turn.result.text[-_LAST_WORDS:], _LAST_WORDS)
        consequences = after_run(
            state, loop, identity, turn.result, turn.usage, engine.clock.now(), replaceable=True
        )
        return [PlannerEnded(loop_id=loop.id, in_vain=in_vain), *consequences]

    try:
        assignment = context.assignment(run_id, "planner", identity)
        prompt = planner_prompt(loop, context.last_output(), engine.state.of(Briefings).of(loop.id))
        await turn.take(workdir, assignment, {"LOOPD_LOOP_ID": loop.id}, prompt)
    finally:
        await finish_despite_cancellation(engine.journal.transact(ended))


async def review(context: LoopContext) -> None:
    assert context.judged is not None
    await review_change(context, await context.workdir(), context.loop.site.base_tree, context.judged)


async def review_change(context: LoopContext, workdir: Workdir, base_tree: str | None, sight: Sight) -> None:
    loop, engine = context.loop, context.engine
    run_id, turn, identity = new_id("run"), OneTurn(), loop.spec.reviewer
    assert identity is not None
    await engine.journal.commit(
        AdviserChanged(loop_id=loop.id, adviser=Adviser(role="reviewer", run_id=run_id))
    )

    def ended(state: State) -> list[Event]:
        gone = AdviserChanged(loop_id=loop.id, adviser=None, finished=turn.result.status == "finished")
        return [
            gone,
            *after_run(state, loop, identity, turn.result, turn.usage, engine.clock.now(), replaceable=False),
        ]

    try:
        assignment, variables = context.assignment(run_id, "reviewer", identity), {"LOOPD_LOOP_ID": loop.id}
        await ask_reviewer(turn, workdir, assignment, variables, loop.spec.goal, base_tree, sight)
    finally:
        await finish_despite_cancellation(engine.journal.transact(ended))
