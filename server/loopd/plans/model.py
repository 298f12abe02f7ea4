"""A plan as read from a file, whatever its format."""

from pydantic import BaseModel, ConfigDict

from loopd.domain.loops.plan import MOST_TASKS


class PlanTask(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: str
    title: str
    description: str = ""
    """The text below it, after what its heading says for every task under it."""
    headings: list[str] = []
    """The headings and containing tasks above it, outermost first."""
    check: str | None = None
    """A command that must pass for this task to be done."""
    needs: list[str] = []
    done: bool = False
    optional: bool = False
    """The goal can be met without it, and no required task needs it."""


class Plan(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: str
    """checklist, progress, cursor, ralph, taskmaster or beads."""
    tasks: list[PlanTask]
    goal: str | None = None
    verify_command: str | None = None
    prose: str = ""
    """What the file says besides its tasks and the fields here, as Markdown."""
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
