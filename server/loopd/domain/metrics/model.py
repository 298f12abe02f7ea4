"""The state of a loop that improves a number."""

from pydantic import BaseModel, Field

from loopd.domain.metrics.noise import Gain, Noise
from loopd.domain.metrics.numbers import in_words


class Metric(BaseModel, frozen=True):
    """What the owner asked to improve."""

    command: str
    minimize: bool
    pattern: str | None = None
    unit: str = ""
    """That of the first measurement. Every value is stored in it."""
    target: float | None = None

    def beats(self, value: float, other: float) -> bool:
        return value < other if self.minimize else value > other

    def is_reached_by(self, value: float) -> bool:
        return self.target is not None and not self.beats(self.target, value)

    def words(self, value: float) -> str:
        return in_words(value, self.unit)


class Try(BaseModel, frozen=True):
    """One worker's idea, and what became of it."""

    run_id: str
    task_id: str
    idea: str
    kept: bool = False
    why: str = ""
    """Why it was dropped."""
    value: float | None = None
    """None when it was dropped before it was measured."""
    against: float | None = None
    """The best tree's value in the same measurement."""
    measurements: int = 0


class Winner(BaseModel, frozen=True):
    """A try that has beaten the best tree, and is not on the branch yet."""

    tried: Try
    base: str
    tree: str
    """The best tree `base`, with the try's changes."""
    fingerprint: str


class Climb(BaseModel):
    """The way from the baseline to the best tree."""

    baseline: float
    best: float
    tree: str
    """The one whose value is `best`."""
    exact: bool
    """The metric has always repeated exactly."""
    noise: Noise = Noise()
    seconds: float = 0
    """How long the slowest measurement of the baseline took."""
    line: str = ""
    """The line of output from which the baseline was read."""
    history: list[Try] = Field(default_factory=list)
    winner: Winner | None = None
    gain: Gain | None = None
    """Set once `tree` has been measured afresh against the baseline."""
    escalations: int = 0
    """How far up the list of stronger agents the last gain was made."""

    def has_improved(self, metric: Metric) -> bool:
        """The fresh measurement has the last word."""
        if self.gain:
            return metric.beats(self.gain.high if metric.minimize else self.gain.low, 0)
        return any(each.kept for each in self.history) and metric.beats(self.best, self.baseline)
