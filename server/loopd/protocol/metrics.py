"""What a loop that improves a number tells of it."""

from typing import Annotated, Literal

from pydantic import BeforeValidator

from loopd.protocol.rows import Shape, Text

Target = Annotated[
    Text,
    BeforeValidator(
        lambda value: str(value) if isinstance(value, int | float) else value,
        json_schema_input_type=str | float,
    ),
]
"""A number, or one with a unit."""


class TryInfo(Shape):
    task_id: str
    idea: str
    value: float | None
    """Null when it was dropped before it was measured."""
    against: float | None
    """The best tree's value in the same measurement."""
    kept: bool
    why: str
    """Why it was dropped."""
    measurements: int


class MetricInfo(Shape):
    command: str
    direction: Literal["minimize", "maximize"]
    unit: str
    """Every value is in this unit, which the first measurement had."""
    baseline: float
    best: float
    target: float | None
    improved: bool
    """The best tree beats the baseline by more than the noise."""
    interval: list[float] | None
    """The 95% confidence interval of `best - baseline`, once both have been measured afresh."""
    history: list[TryInfo]
