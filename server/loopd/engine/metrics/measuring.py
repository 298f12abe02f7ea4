"""Measuring two trees against each other."""

import asyncio
from dataclasses import dataclass, field
from statistics import median

from loopd.domain.errors import Refusal
from loopd.domain.evidence import CheckResult
from loopd.domain.loops.loop import Loop
from loopd.domain.metrics.deciding import climbing
from loopd.domain.metrics.events import BestMeasured, NoiseSeen
from loopd.domain.metrics.noise import Pairs, gain_between
from loopd.domain.metrics.numbers import Unreadable
from loopd.domain.metrics.rulings import measuring_timeout
from loopd.domain.state import Event
from loopd.domain.text import listed
from loopd.engine.loops.context import LoopContext
from loopd.engine.metrics.benches import Bench, Benches, TryPool
from loopd.engine.metrics.gauge import Gauge
from loopd.processes.tasks import finish_despite_cancellation

_FINAL_PAIRS, _FEWEST_FINAL_PAIRS = 10, 3
_ENOUGH_SECONDS = 300


@dataclass
class Contest:
    """The measurements of one tree, and of the one that it must beat."""

    loop: Loop
    old: list[float] = field(default_factory=list)
    new: list[float] = field(default_factory=list)

    async def measure(self, bench: Bench) -> float:
        """Raises Unreadable."""
        return await Gauge(climbing(self.loop)[0], measuring_timeout(self.loop)).value(bench.workdir)

    async def add_pair(self, old: Bench, new: Bench) -> None:
        """The two take turns in going first, so that neither gains from a warm cache."""
        new_goes_first = len(self.new) % 2 == 0
        if new_goes_first:
            self.new.append(await self.measure(new))
        self.old.append(await self._measure_known(old))
        if not new_goes_first:
            self.new.append(await self.measure(new))

    def lessons(self) -> list[Event]:
        varies = len(set(self.old)) > 1 or len(set(self.new)) > 1
        noise = climbing(self.loop)[1].noise.with_repeats(self.old, self.new)
        return [NoiseSeen(loop_id=self.loop.id, noise=noise)] if varies else []

    async def _measure_known(self, bench: Bench) -> float:
        """This tree has given a number before, so one failure is taken for a mishap."""
        try:
            return await self.measure(bench)
        except Unreadable:
            try:
                return await self.measure(bench)
            except Unreadable as error:
                message = f"On a tree that it has measured before, the metric command {error}."
                raise Refusal("invalid_metric", message) from None


@dataclass(frozen=True)
class Measured:
    result: CheckResult
    """It passes if the try beats the best tree. Its output says why not."""
    value: float | None = None
    against: float | None = None
    measurements: int = 0


async def measure_try(context: LoopContext, benches: Benches, tried: Bench, best: str) -> Measured:
    loop = context.loop
    (metric, climb), contest = climbing(loop), Contest(loop)
    try:
        if climb.exact and (measured := await _exactly(contest, tried)):
            return await _unless_rewritten(tried, measured)
        await context.engine.journal.commit(*contest.lessons())
        spent, contest = len(contest.new), Contest(loop)
        pairs, holder = (
            Pairs(contest.old, contest.new, metric.minimize),
            await benches.holding(best, beside=tried.tree),
        )
        while not contest.new or pairs.call(climb.noise) == "undecided":
            await contest.add_pair(holder, tried)
    except Unreadable as error:
        return Measured(_result(f"The metric command {error}."))
    why = "It is worse." if pairs.is_clearly_worse(climb.noise) else "It is no better beyond the noise."
    result = _result(None if pairs.call(climb.noise) == "better" else why)
    await context.engine.journal.commit(*contest.lessons())
    measured = Measured(result, median(contest.new), median(contest.old), spent + 2 * len(contest.new))
    return await _unless_rewritten(tried, measured)


async def measure_afresh(context: LoopContext, benches: Benches) -> None:
    """The loop's tree against the baseline. The tries' own numbers flatter, since the lucky ones are kept."""
    loop, verdict, now = context.loop, context.loop.checking.verdict, asyncio.get_running_loop().time
    assert verdict is not None and verdict.tree is not None and loop.site.base_tree is not None
    tree, base, contest, climb = verdict.tree, loop.site.base_tree, Contest(loop), climbing(loop)[1]
    if tree == base:
        contest.old = contest.new = [climb.baseline]
    else:
        new, old = await benches.holding(tree, beside=base), await benches.holding(base, beside=tree)
        enough = now() + _ENOUGH_SECONDS
        try:
            await contest.add_pair(old, new)
            repeats = climb.exact and contest.old + contest.new == [climb.baseline, climb.best]
            while not repeats and len(contest.new) < (
                _FINAL_PAIRS if now() < enough else _FEWEST_FINAL_PAIRS
            ):
                await contest.add_pair(old, new)
                repeats = climb.exact and not contest.lessons()
        except Unreadable as error:
            raise Refusal("invalid_metric", f"On the best tree, the metric command {error}.") from None
    measured = BestMeasured(loop_id=loop.id, tree=tree, gain=gain_between(contest.old, contest.new))
    await context.engine.journal.commit(*contest.lessons(), measured)


async def measure_at_rest(context: LoopContext) -> None:
    """For a stopped loop whose tree the user has changed, as by a revert."""
    loop, verdict = context.loop, context.loop.checking.verdict
    if loop.climb and verdict and verdict.passed and verdict.tree != loop.climb.tree and not loop.armed:
        pool = TryPool(context)
        try:
            await measure_afresh(context, pool.benches)
        finally:
            await finish_despite_cancellation(pool.clear())


async def _exactly(contest: Contest, tried: Bench) -> Measured | None:
    """None if a winner does not repeat: a coarse clock can look exact for a while."""
    metric, climb = climbing(contest.loop)
    contest.new.append(value := await contest.measure(tried))
    if not metric.beats(value, climb.best):
        return Measured(
            _result("It is no better." if value == climb.best else "It is worse."), value, climb.best, 1
        )
    contest.new.append(await contest.measure(tried))
    return None if contest.lessons() else Measured(_result(None), value, climb.best, 2)


async def _unless_rewritten(tried: Bench, measured: Measured) -> Measured:
    if measured.result.passed and (paths := await tried.rewritten()):
        return Measured(_result(f"It changes {listed(paths)} while it is measured."))
    return measured


def _result(why_not: str | None) -> CheckResult:
    return CheckResult("metric", exit_code=int(why_not is not None), output=why_not or "")
