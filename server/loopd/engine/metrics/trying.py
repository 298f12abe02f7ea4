"""Keeping or dropping a try. The loop's own tree never holds anything but the best."""

from dataclasses import replace

from loopd.agents.exec import with_files
from loopd.domain.commit_messages import CommitMessage, public_name
from loopd.domain.environments import Redactor
from loopd.domain.evidence import Check, Evidence, Sight
from loopd.domain.levels import Circumstances
from loopd.domain.loops import steps
from loopd.domain.loops.events import LoopTreeSeen
from loopd.domain.loops.loop import Attempt
from loopd.domain.metrics.deciding import climbing
from loopd.domain.metrics.events import TryWon
from loopd.domain.metrics.model import Try, Winner
from loopd.domain.metrics.rulings import judged, new_try, reason_not_to_examine, reason_to_drop
from loopd.domain.metrics.words import value_in_words
from loopd.domain.opinions import Opinions, opinion_on
from loopd.domain.review import Reviews
from loopd.engine.loops import advisers
from loopd.engine.loops.context import LoopContext
from loopd.engine.loops.judging import is_named_by
from loopd.engine.loops.landing import move_work
from loopd.engine.metrics.benches import Benches
from loopd.engine.metrics.measuring import measure_afresh, measure_try
from loopd.processes.tasks import finish_despite_cancellation

_CLASH = "It conflicts with a try that was kept meanwhile. The idea may still be good."


async def perform(context: LoopContext, benches: Benches, step: steps.Step) -> None:
    """The steps that take place on the benches."""
    match step:
        case steps.Judge([attempt]):
            await _judge(context, benches, attempt)
        case steps.AskReviewer():
            await _review(context, benches)
        case steps.Measure():
            await measure_afresh(context, benches)


async def _judge(context: LoopContext, benches: Benches, attempt: Attempt) -> None:
    """A winner is only stored here. The next call, after any review, keeps it."""
    loop, journal = context.loop, context.engine.journal
    async with context.tree_lock:
        if winner := climbing(loop)[1].winner:
            await finish_despite_cancellation(_keep(context, attempt, winner))
            return
        match await _examine(context, benches, attempt):
            case Winner() as winner:
                await journal.commit(TryWon(loop_id=loop.id, winner=winner))
            case Try() as tried:
                why = Redactor((await context.workdir()).env)(tried.why)  # It may quote a check's output.
                await journal.transact(lambda _: judged(loop, _dropped(tried, why)))


async def _review(context: LoopContext, benches: Benches) -> None:
    winner = climbing(context.loop)[1].winner
    assert winner is not None
    bench = await benches.holding(winner.tree, beside=winner.base)
    await advisers.review_change(context, bench.workdir, winner.base, Sight(winner.tree, winner.fingerprint))


async def _examine(context: LoopContext, benches: Benches, attempt: Attempt) -> Winner | Try:
    """Each step costs more than the one before, and the first objection ends it."""
    loop, own = context.loop, await context.workdir()
    tried, task = new_try(loop, attempt), loop.task_of(attempt)
    if why := reason_not_to_examine(loop, attempt):
        return _dropped(tried, why)
    best = (await context.examiner.look(own)).tree
    assert best and attempt.before and attempt.ending and attempt.ending.after and own.checkout
    after = await own.checkout.with_files_of(
        attempt.before, context.examiner.byproducts.paths, attempt.ending.after
    )
    tree = await own.merged_tree(attempt.before, best, after)
    if tree is None or tree == best:
        return _dropped(tried, _CLASH if tree is None else "The best tree has this change already.")
    guard = context.guard(own, Circumstances(task_names=lambda path: is_named_by([task], path)))
    assert guard is not None
    known, sight = context.engine.state.of(Reviews).of(loop.id), Sight(tree, tree)
    if why := reason_to_drop(Evidence(sight, findings=await guard.findings(sight)), known):
        return _dropped(tried, why)
    timeout, checks = loop.spec.limits.verify_timeout, context.checks()
    checks += [Check("check", with_files(task.check, task.files), timeout)] if task.check else []
    bench = await benches.examine(tree, checks, guard, beside=best)
    evidence = bench.evidence
    if why := reason_to_drop(evidence, known):
        return _dropped(tried, why)
    measured = await measure_try(context, benches, bench, best)
    numbers = {"value": measured.value, "against": measured.against, "measurements": measured.measurements}
    tried, results = tried.model_copy(update=numbers), [*evidence.results, measured.result]
    if measured.result.passed and loop.spec.holdout:
        results.append(await bench.examiner.run(bench.workdir, Check("holdout", loop.spec.holdout, timeout)))
    if why := reason_to_drop(replace(evidence, results=results), known):
        return _dropped(tried, why)
    await own.checkout.keep({f"{loop.id}/{attempt.run_id}/measured": tree})
    return Winner(tried=tried, base=best, tree=tree, fingerprint=tree)


async def _keep(context: LoopContext, attempt: Attempt, winner: Winner) -> None:
    """After a crash it starts again, and whatever was done already changes nothing."""
    loop, own, tried = context.loop, await context.workdir(), winner.tried
    opinion = opinion_on(context.engine.state.of(Opinions).of(loop.id), winner.fingerprint)
    review = Evidence(Sight(winner.tree, winner.fingerprint), [opinion.as_result()] if opinion else [])
    why = reason_to_drop(review, ())
    if (
        not why
        and not (
            await move_work(context, own, winner.base, winner.tree, f"{tried.run_id}/before-merge")
        ).applied
    ):
        why = "It conflicts with your own changes."
    if why:
        await context.engine.journal.transact(lambda _: judged(loop, _dropped(tried, why)))
        return
    metric = climbing(loop)[0]
    assert tried.against is not None
    gain = f"The metric went from {metric.words(tried.against)} to {value_in_words(metric, tried)}."
    message = CommitMessage(
        tried.idea, gain, tried.task_id, public_name(attempt.identity or loop.spec.identity)
    )
    await context.workshop.isolation.record(loop.id, message, context.examiner.byproducts.paths)
    seen, kept = LoopTreeSeen(loop_id=loop.id, tree=winner.tree), tried.model_copy(update={"kept": True})
    await context.engine.journal.transact(lambda _: [seen, *judged(loop, kept)])


def _dropped(tried: Try, why: str) -> Try:
    return tried.model_copy(update={"why": why})
