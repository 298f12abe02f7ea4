"""Telling a gain from noise.

Two trees are measured in pairs, so that drift in the machine's speed falls on both alike. After each pair, a
one-sided paired t-test on the relative differences says whether to keep, drop or measure again.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, variance
from typing import Literal

from pydantic import BaseModel

MOST_PAIRS = 13
_FEWEST_PAIRS_TO_KEEP = 3
# Each look is one more chance of a false gain, so each must be far stricter than the 1% allowed for a try.
_TO_KEEP = NormalDist().inv_cdf(1 - 0.0019)
# Below this line of scores, a try is so unlikely to win that more measurements would be wasted.
_TO_DROP_AT_FIRST, _TO_DROP_RISE = -1.15, 0.32
_CONFIDENCE = NormalDist().inv_cdf(0.975)
# Only the last few tries tell of the noise, since a machine gets busier and quieter.
_MOST_REMEMBERED = 30
_MOST_RISE_IN_VARIANCE = 4

Call = Literal["better", "not_better", "undecided"]


class Noise(BaseModel, frozen=True):
    """The variance of one measurement, relative to its value, and the degrees of freedom behind it."""

    variance: float = 0
    weight: int = 0

    def with_repeats(self, *series: Sequence[float]) -> "Noise":
        """Each series has measurements of one tree."""
        parts = [
            (self.variance, self.weight),
            *((_spread(each), len(each) - 1) for each in series if each[1:]),
        ]
        weight = sum(weight for _, weight in parts)
        pooled = sum(spread * weight for spread, weight in parts) / (weight or 1)
        return Noise(variance=pooled, weight=min(weight, _MOST_REMEMBERED))


class Gain(BaseModel, frozen=True):
    """How one tree compares with another."""

    before: float
    after: float
    low: float
    high: float
    """With `low`, the 95% confidence interval of `after - before`."""
    pairs: int


@dataclass(frozen=True)
class Pairs:
    """Interleaved measurements of the best tree and of a try."""

    best: Sequence[float]
    tried: Sequence[float]
    minimize: bool

    def call(self, earlier: Noise) -> Call:
        pairs = len(self.tried)
        score = self._score(earlier)
        if score is None:
            return "undecided"
        if score >= _TO_KEEP and pairs >= _FEWEST_PAIRS_TO_KEEP:
            return "better"
        is_hopeless = score < _TO_DROP_AT_FIRST + _TO_DROP_RISE * (pairs - 1)
        return "not_better" if is_hopeless or pairs >= MOST_PAIRS else "undecided"

    def is_clearly_worse(self, earlier: Noise) -> bool:
        return (self._score(earlier) or 0) <= -_CONFIDENCE

    def _score(self, earlier: Noise) -> float | None:
        """The t statistic as a normal score, above 0 when the try is ahead."""
        sign = 1 if self.minimize else -1
        leads = [sign * _relative(*pair) for pair in zip(self.best, self.tried, strict=True)]
        own, freedom = variance(leads) if leads[1:] else 0, len(leads) - 1
        # A quiet past must not vouch for a noisy present.
        weight = earlier.weight if own <= _MOST_RISE_IN_VARIANCE * 2 * earlier.variance else 0
        if not freedom + weight:
            return None
        spread = (2 * earlier.variance * weight + own * freedom) / (freedom + weight)
        lead = fmean(leads)
        if not spread:
            return math.copysign(math.inf, lead if lead else -1)
        return _normal_score(lead / math.sqrt(spread / len(leads)), freedom + weight)


def gain_between(before: Sequence[float], after: Sequence[float]) -> Gain:
    differences = [new - old for old, new in zip(before, after, strict=True)]
    pairs, mean = len(differences), fmean(differences)
    margin = _t_value(_CONFIDENCE, pairs - 1) * math.sqrt(variance(differences) / pairs) if pairs > 1 else 0
    return Gain(before=_mean(before), after=_mean(after), low=mean - margin, high=mean + margin, pairs=pairs)


def _mean(values: Sequence[float]) -> float:
    return float(f"{fmean(values):.12g}")


def _relative(old: float, new: float) -> float:
    return 0 if old == new else 2 * (old - new) / (abs(old) + abs(new))


def _spread(values: Sequence[float]) -> float:
    size = fmean(map(abs, values))
    return variance([value / size for value in values]) if size else 0


def _normal_score(t: float, freedom: int) -> float:
    """Wallace's approximation, since the standard library has the normal distribution but not Student's."""
    score = math.sqrt(freedom * math.log1p(t * t / freedom)) * (8 * freedom + 1) / (8 * freedom + 3)
    return math.copysign(score, t)


def _t_value(score: float, freedom: int) -> float:
    """The inverse of `_normal_score`."""
    return math.sqrt(freedom * math.expm1((score * (8 * freedom + 3) / (8 * freedom + 1)) ** 2 / freedom))
