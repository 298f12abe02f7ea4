"""The things that a loop can do next. `deciding.py` chooses among them."""

from dataclasses import dataclass

from loopd.domain.loops.events import TasksAdded
from loopd.domain.loops.loop import Attempt, Outcome
from loopd.domain.loops.plan import Task


@dataclass(frozen=True)
class Idle:
    """Until something changes."""


@dataclass(frozen=True)
class Sleep:
    until: float | None


@dataclass(frozen=True)
class Verify:
    fresh: bool = False
    with_holdout: bool = False


@dataclass(frozen=True)
class Judge:
    """These finished attempts are merged and examined together."""

    attempts: list[Attempt]


@dataclass(frozen=True)
class Measure:
    """The loop's tree against its baseline, afresh."""


@dataclass(frozen=True)
class Interrupt:
    run_ids: list[str]


@dataclass(frozen=True)
class Work:
    task: Task


@dataclass(frozen=True)
class Fix:
    """One run of the fixer, over the files of all these tasks."""

    tasks: list[Task]


@dataclass(frozen=True)
class ApplyRule:
    task: Task


@dataclass(frozen=True)
class AskRuleWriter:
    lesson: str


@dataclass(frozen=True)
class AddTasks:
    event: TasksAdded


@dataclass(frozen=True)
class AskPlanner:
    pass


@dataclass(frozen=True)
class AskReviewer:
    pass


@dataclass(frozen=True)
class Stop:
    outcome: Outcome
    reason: str


Step = (
    Idle
    | Sleep
    | Verify
    | Judge
    | Measure
    | Interrupt
    | Work
    | Fix
    | ApplyRule
    | AskRuleWriter
    | AddTasks
    | AskPlanner
    | AskReviewer
    | Stop
)
