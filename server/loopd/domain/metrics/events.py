"""Everything that can happen to a loop's metric."""

from loopd.domain.loops.events import LoopEvent
from loopd.domain.loops.loop import Loop
from loopd.domain.metrics.model import Climb, Try, Winner
from loopd.domain.metrics.noise import Gain, Noise


class BaselineMeasured(LoopEvent):
    value: float
    tree: str
    exact: bool
    noise: Noise
    line: str
    seconds: float = 0

    def change(self, loop: Loop) -> None:
        loop.climb = Climb(
            baseline=self.value,
            best=self.value,
            tree=self.tree,
            exact=self.exact,
            noise=self.noise,
            line=self.line,
            seconds=self.seconds,
        )


class NoiseSeen(LoopEvent):
    """The metric gave several values for one tree."""

    noise: Noise

    def change(self, loop: Loop) -> None:
        if loop.climb:
            loop.climb.exact, loop.climb.noise = False, self.noise


class TryWon(LoopEvent):
    """It is stored before the review and the merge, so that a crash loses no winner."""

    winner: Winner

    def change(self, loop: Loop) -> None:
        if loop.climb:
            loop.climb.winner = self.winner


class TryJudged(LoopEvent):
    tried: Try

    def change(self, loop: Loop) -> None:
        if (climb := loop.climb) is None:
            return
        winner, climb.winner = climb.winner, None
        climb.history.append(self.tried)
        if self.tried.kept and winner and self.tried.value is not None:
            climb.best, climb.tree, climb.gain = self.tried.value, winner.tree, None
            climb.escalations = max(climb.escalations, loop.plan.tasks[self.tried.task_id].escalations)
            loop.checking.stale = loop.checking.outdated = True


class BestMeasured(LoopEvent):
    """The loop's tree was measured afresh against the baseline."""

    tree: str
    gain: Gain

    def change(self, loop: Loop) -> None:
        if climb := loop.climb:
            climb.tree, climb.gain = self.tree, self.gain
            climb.baseline, climb.best = self.gain.before, self.gain.after
