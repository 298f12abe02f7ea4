"""A loop's tasks, and the rule by which one is claimed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Literal, get_args

from pydantic import BaseModel, Field

from loopd.domain.errors import Refusal
from loopd.domain.text import one_line
from loopd.domain.usage import Usage

MOST_TASKS = 50_000
_MOST_GUARDED_CHECKS = 200
NO_USAGE = Usage()
TaskStatus = Literal["pending", "running", "completed", "blocked", "failed", "dropped"]
STATUSES: tuple[TaskStatus, ...] = get_args(TaskStatus)
CLOSED: tuple[TaskStatus, ...] = ("completed", "dropped")
Origin = Literal[
    "user",  # written by the loop's owner
    "problems",  # made from verify's output, and judged by it
    "agent",  # written by the planner or a worker
    "verify",  # "make verify pass", for a worker that can't plan
    "guard",  # "undo these findings"
    "holdout",  # "the held-out check fails"
    "reviewer",  # the reviewer's remarks
    "rule",  # a learned rule, which the host applies
    "try",  # "improve the metric", with an idea of the worker's own
]
_MADE_BY_HOST: tuple[Origin, ...] = ("problems", "verify", "guard", "holdout", "reviewer", "rule")

Rung = Literal["fix", "rule", "worker", "escalate"]
"""Who takes an attempt, the cheapest first."""


@dataclass(frozen=True, slots=True)
class RunRecord:
    """One worker run on a task. Every iteration leaves one, so it is not a model, which is far larger."""

    run_id: str
    started_at: float
    seconds: float = 0
    usage: Usage = NO_USAGE
    before: str | None = None
    after: str | None = None
    files: list[str] = field(default_factory=list)
    landed: bool = True
    """False when its work is only on a checkpoint, and not in the loop's tree."""
    saved_by_user: tuple[str, ...] = ()
    """Files whose change between `before` and `after` is not the worker's alone."""
    rung: Rung = "worker"
    agent: str = ""
    """Who ran, if it was not the loop's own worker."""
    fixed: int = 0
    """The problems that it removed."""
    summary: str = ""


@dataclass(slots=True, kw_only=True)
class Task:
    """A plan may hold 50,000, so it is not a model either."""

    id: str
    title: str
    description: str = ""
    headings: tuple[str, ...] = ()
    """Those above it in the plan file."""
    needs: list[str] = field(default_factory=list)
    worktree: str | None = None
    files: list[str] = field(default_factory=list)
    origin: Origin = "user"
    optional: bool = False
    check: str | None = None
    """A command that must exit 0 before it counts as completed."""
    status: TaskStatus = "pending"
    notes: list[str] = field(default_factory=list)
    attempts: int = 0
    """Failed ones."""
    run_id: str | None = None
    """The run that holds its claim."""
    cut_short: bool = False
    """A run changed the tree and was interrupted, so the next may rightly find nothing left to do."""
    clashed: bool = False
    """Its last run's work conflicted with another task's."""
    fixer_tried: bool = False
    escalations: int = 0
    """How far it has moved up the list of stronger agents."""
    runs: list[RunRecord] = field(default_factory=list)
    revision: int = 0
    """Rises with every change, so that views can reuse what they drew."""

    def changed_files(self) -> list[str]:
        return sorted({path for run in self.runs if run.landed for path in run.files})

    def __str__(self) -> str:
        return f"{self.id} “{one_line(self.title, 60)}”"


def _no_tasks() -> dict[TaskStatus, dict[str, None]]:
    return {status: {} for status in STATUSES}


class Plan(BaseModel):
    """With indexes, so that an iteration costs the same however long the plan is."""

    tasks: dict[str, Task] = Field(default_factory=dict)
    by_status: dict[TaskStatus, dict[str, None]] = Field(default_factory=_no_tasks)
    """The pending ones are in the order of the queue."""
    first: list[str] = Field(default_factory=list)
    """Pending tasks that jump the queue."""
    made_by_host: list[str] = Field(default_factory=list)
    """The tasks that follow from evidence."""
    checks: list[str] = Field(default_factory=list)
    """The first few different checks of its tasks, which the guard watches as it does the verify command."""
    asking: dict[str, str] = Field(default_factory=dict)
    """The tasks that wait for the user's answer, each with the id of its question."""

    def add(self, task: Task) -> None:
        self.tasks[task.id] = task
        self.by_status[task.status][task.id] = None
        if task.origin in _MADE_BY_HOST:
            self.made_by_host.append(task.id)
        self.note_check(task)

    def note_check(self, task: Task) -> None:
        if task.check and task.check not in self.checks and len(self.checks) < _MOST_GUARDED_CHECKS:
            self.checks.append(task.check)

    def move(self, task: Task, status: TaskStatus, *, first: bool = False) -> None:
        del self.by_status[task.status][task.id]
        self.by_status[status][task.id] = None
        self.first = [task.id] * first + [key for key in self.first if key != task.id]
        if status in CLOSED:
            self.asking.pop(task.id, None)
        task.status = status
        task.revision += 1

    def counts(self) -> dict[TaskStatus, int]:
        return {status: len(ids) for status, ids in self.by_status.items()}

    def having(self, *statuses: TaskStatus) -> Iterator[Task]:
        return (self.tasks[key] for status in statuses for key in self.by_status[status])

    def unfinished(self) -> Iterator[Task]:
        return (task for task in self.having("running", "failed", "blocked", "pending") if not task.optional)

    def hosts_own(self, origin: Origin) -> list[Task]:
        return [task for key in self.made_by_host if (task := self.tasks[key]).origin == origin]

    def unmet_needs(self, task: Task) -> list[str]:
        return [need for need in task.needs if self.tasks[need].status not in CLOSED]

    def next_claimable(self, held_by: Sequence[Task] = ()) -> Task | None:
        """All that it needs is done, and no live worker holds its worktree or, for problems, its files."""
        ids = {task.id for task in held_by}.union(self.asking)
        worktrees = {task.worktree for task in held_by if task.worktree}
        files = {path for task in held_by if task.origin == "problems" for path in task.files}
        # Tasks that clashed would only race each other again.
        redoing = any(task.clashed for task in held_by)
        optional = None
        for queue in (self.first, self.by_status["pending"]):
            for task in map(self.tasks.__getitem__, queue):
                held = task.worktree in worktrees or task.id in ids or (redoing and task.clashed)
                if held or self.unmet_needs(task) or (task.origin == "problems" and files & set(task.files)):
                    continue
                if not task.optional:
                    return task
                optional = optional or task
        return optional

    def fresh_ids(self, taken: Iterable[str] = ()) -> Iterator[str]:
        number, reserved = len(self.tasks), set(taken)
        while True:
            number += 1
            if (name := f"t{number}") not in self.tasks and name not in reserved:
                yield name

    def check_additions(self, tasks: Sequence[Task]) -> None:
        if len(self.tasks) + len(tasks) > MOST_TASKS:
            raise Refusal(
                "invalid_tasks", f"A plan holds at most {MOST_TASKS:,} tasks. Split it into several."
            )
        needs: dict[str, list[str]] = {}
        for task in tasks:
            if task.id in self.tasks or task.id in needs:
                raise Refusal("invalid_tasks", f"Two tasks have the id `{task.id}`. Give each its own.")
            needs[task.id] = task.needs
        self.check_needs(needs)

    def check_needs(self, changed: Mapping[str, Sequence[str]]) -> None:
        for task_id, needs in changed.items():
            for need in needs:
                if need not in self.tasks and need not in changed:
                    raise Refusal(
                        "invalid_tasks", f"Task `{task_id}` needs `{need}`, but no task has that id."
                    )
        # Nothing can need a task that is new, so only an edit can close a cycle through the old ones.
        edits = any(task_id in self.tasks for task_id in changed)
        old = {task.id: task.needs for task in self.tasks.values()} if edits else {}
        try:
            TopologicalSorter({**old, **changed}).prepare()
        except CycleError as error:
            cycle = one_line(" → ".join(reversed(error.args[1])))
            raise Refusal("invalid_tasks", f"These tasks need each other in a cycle: {cycle}.") from None


def task_from_text(task_id: str, text: str, origin: Origin) -> Task:
    title = one_line(text, 300)
    return Task(id=task_id, title=title, description="" if title == text.strip() else text, origin=origin)
