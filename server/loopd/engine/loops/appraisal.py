"""Bringing a stopped loop's verdict up to date after the user has acted on its work."""

import asyncio
import contextlib
from collections.abc import Collection
from pathlib import Path

from loopd.domain.callers import Caller
from loopd.domain.errors import Refusal
from loopd.domain.evidence import Evidence, worth
from loopd.domain.loops.assessment import Assessment
from loopd.domain.loops.deciding import Situation, revised_ending
from loopd.domain.loops.endings import concluding
from loopd.domain.loops.events import LoopTreeSeen, VerdictOutdated
from loopd.domain.loops.loop import Spec
from loopd.domain.loops.rulings import verified
from loopd.domain.loops.steps import Stop, Verify
from loopd.domain.state import Event, State
from loopd.engine.checking.examine import MOST_SECONDS_WAITED, Examiner
from loopd.engine.loops import judging
from loopd.engine.loops.context import LoopContext
from loopd.engine.metrics.measuring import measure_at_rest

_MOST_RUNS = 5
_OUT_OF_DATE = "The verdict is out of date until the verify command runs again."


async def users_changes(
    context: LoopContext, caller: Caller, spec: Spec | None = None, restored: Collection[str] = ()
) -> list[Event]:
    """What the user changed while the loop was stopped is theirs, but for the workers' trees `restored`."""
    loop, workdir = context.loop, await context.workdir()
    guard = context.guard(workdir, spec=spec)
    unaccounted = any(attempt.ending is None for attempt in loop.attempts.values())
    if caller.role != "user" or unaccounted or guard is None or loop.last_tree is None:
        return []
    sight = await context.examiner.look(workdir)
    # A fault may have come between the merge of an attempt and its record.
    unjudged = [each.ending.after for each in loop.attempts.values() if each.ending and each.ending.after]
    trees = {*restored, *unjudged}
    events = await guard.adopt_users_changes(loop.last_tree, sight, loop.left_beside_tree, trees)
    return events + (
        [LoopTreeSeen(loop_id=loop.id, tree=sight.tree)]
        if sight.tree and sight.tree != loop.last_tree
        else []
    )


async def reappraise(context: LoopContext, cause: str) -> str:
    """Verifies a stopped loop if need be, and corrects its outcome. Returns a sentence on the verdict."""
    loop, journal = context.loop, context.engine.journal
    with contextlib.suppress(TimeoutError, Refusal):
        async with asyncio.timeout(MOST_SECONDS_WAITED):
            await _verify_if_needed(context, cause)

    def revise(state: State) -> list[Event]:
        ending = None if loop.armed else revised_ending(loop, Situation.of(state, loop), cause)
        if isinstance(ending, Verify):
            ending = Stop("stopped_by_user", f"{cause}, and the result is not verified yet. Resume to go on.")
        if ending is None or (ending.outcome == loop.outcome == "goal_met"):
            return []
        return concluding(state, loop, ending.outcome, ending.reason)

    await journal.transact(revise)
    verdict = loop.checking.verdict
    if verdict is None or loop.checking.stale:
        return _OUT_OF_DATE
    if loop.outcome == "goal_met":
        return "The verify command passes, and the goal is met."
    return f"The verify command {'passes' if verdict.passed else 'fails'}."


async def _verify_if_needed(context: LoopContext, cause: str) -> None:
    loop, verdict, workdir = context.loop, context.loop.checking.verdict, await context.workdir()
    if loop.attempts:  # Their work must be judged first, and only a running loop does that.
        return
    sight = await context.examiner.look(workdir)
    if verdict is None or verdict.fingerprint != sight.fingerprint or verdict.tainted or loop.checking.stale:
        await context.engine.journal.commit(VerdictOutdated(loop_id=loop.id, by_loopd=False))
        await judging.verify(context)
    await measure_at_rest(context)
    for _ in range(_MOST_RUNS):
        step = revised_ending(loop, Situation.of(context.engine.state, loop), cause)
        if not isinstance(step, Verify):
            break
        await judging.verify(context, fresh=step.fresh, with_holdout=step.with_holdout)
    if workdir.checkout and (verdict := loop.checking.verdict) and verdict.tree:
        await workdir.checkout.keep({f"{loop.id}/end": verdict.tree})


async def verify_applied(context: LoopContext, source: Path) -> Evidence | None:
    """In the checkout to which isolated work was applied. None when it took too long to wait for."""
    loop, engine, evidence = context.loop, context.engine, None
    await engine.journal.commit(VerdictOutdated(loop_id=loop.id))
    folder = source / Path(loop.site.workdir).relative_to(loop.site.checkout)
    env = engine.environment(loop.id, loop.spec.env)
    with contextlib.suppress(TimeoutError, Refusal):
        async with asyncio.timeout(MOST_SECONDS_WAITED):
            workdir = await context.workshop.workdirs.open(loop.id, folder, env, loop.spec.settings)
            examiner = Examiner(context.examiner.byproducts.paths)
            evidence = await examiner.examine(workdir, context.checks())
            context.examiner.latest = examiner.latest

    def decide(state: State) -> list[Event]:
        if evidence is None:
            return []
        events = verified(Assessment(loop, evidence), elsewhere=True)
        if loop.outcome == "goal_met" and worth(evidence) == "failed":
            reason = (
                "The work passed on its branch, but the verify command fails in your checkout, where it was "
                "applied. Start a new loop there to mend that."
            )
            events += concluding(state, loop, "blocked", reason, can_resume=False)
        return events

    await engine.journal.transact(decide)
    return evidence
