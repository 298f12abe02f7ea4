"""A plan as read from a file, whatever its format."""

from pydantic import BaseModel, ConfigDict

from loopd.domain.loops.plan import MOST_TASKS


class PlanTask(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: str
    title: str
    description: str = ""
    needs: list[str] = []
    done: bool = False
    optional: bool = False
    """The goal can be met without it, and no required task needs it."""


class Plan(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: str
    """checklist, progress, ralph, taskmaster or beads."""
    tasks: list[PlanTask]
    goal: str | None = None
    verify_command: str | None = None
    failed_approaches: list[str] = []
    warnings: list[str] = []


class PlanError(Exception):
    """What is wrong and where. `read_plan` adds the file's name."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.line = line


def check_size(tasks: int) -> None:
    if tasks > MOST_TASKS:
        raise PlanError(f"there are more than {MOST_TASKS:,} tasks. Split the plan.")
