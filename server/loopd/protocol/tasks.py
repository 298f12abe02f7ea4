"""A loop's tasks."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from loopd.domain.inbox import Offer
from loopd.domain.loops.plan import Origin, TaskStatus
from loopd.protocol.rows import LOOP_WORKERS, OWNERS, USERS, Binding, Operation, Params, Result, Shape, Text

TaskId = Annotated[
    str,
    Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]+$"),
    BeforeValidator(lambda value: str(value) if type(value) is int else value),
]
Description = Annotated[str, Field(max_length=100_000)]


class LoopParams(Params):
    loop_id: str | None = None
    """By default a worker's own loop, or your latest."""


class TaskFields(Params):
    id: TaskId | None = None
    """A name for other tasks' `needs`; made up if left out."""
    title: Text
    """One line that says what to do."""
    description: Description = ""
    """All that a worker with no other context must know."""
    needs: list[TaskId] = Field(default_factory=list)
    """Ids of tasks that must be completed first."""
    worktree: Text | None = None
    """A git worktree's path, or a name for one that Loopd makes. Tasks that share it never run at once."""
    files: list[Text] = Field(default_factory=list)
    """The files that it concerns."""
    check: Text | None = None
    """A command that must exit 0 before the task counts as completed."""


class CreateParams(TaskFields, LoopParams):
    pass


class ListParams(LoopParams):
    status: TaskStatus | None = None
    """Only tasks in this state."""


class TaskParams(LoopParams):
    task_id: TaskId
    """The task's id."""


class UpdateParams(LoopParams):
    task_id: TaskId | None = None
    """By default a worker's own task."""
    status: TaskStatus | None = None
    """A worker reports `completed`, `failed` or `blocked`. `pending` puts a task back in the queue."""
    failed_approach: Text | None = None
    """A dead end, noted for later workers."""
    title: Text | None = None
    """A new title."""
    description: Description | None = Field(default=None, json_schema_extra={"x-clearable": True})
    """A new description."""
    needs: list[TaskId] | None = None
    """New dependencies."""
    worktree: Text | None = None
    """Another worktree."""
    files: list[Text] | None = None
    """Other files."""
    check: Description | None = None
    """Another check; an empty one removes it."""


class TaskInfo(Shape):
    id: str
    title: str
    description: str
    headings: list[str]
    """Those above it in the plan file, outermost first."""
    check: str | None
    status: TaskStatus
    needs: list[str]
    worktree: str | None
    files: list[str]
    notes: list[str]
    """Its failed approaches."""
    attempts: int
    """Failed ones."""
    origin: Origin
    optional: bool
    changed_files: list[str]


class TaskResult(Result):
    task: TaskInfo
    message: str = ""
    offers: list[Offer] = Field(default_factory=list)
    """The next step that `message` names."""


class TaskList(Result):
    tasks: list[TaskInfo]
    counts: dict[TaskStatus, int]
    """Of the whole plan, whatever the filter."""
    omitted: int = 0
    """A worker gets at most 200 tasks, the unfinished first."""


class FileDiff(Shape):
    path: str
    status: Literal["added", "modified", "deleted"]
    before: str | None
    """Empty for a missing side; null for a binary or huge file."""
    after: str | None


class Diff(Result):
    title: str
    diff: str
    files: list[FileDiff]
    diff_base64: str | None = None
    """The exact bytes, where `diff` can't hold them because they aren't UTF-8."""
    is_cut: bool = False
    """It was too long, so `diff` lacks its middle."""


class DiffParams(LoopParams):
    task_id: TaskId | None = None
    """Without it, all that changed since arming."""


class PlanParams(Params):
    path: Text
    """A checklist, PROGRESS.md, prd.json, tasks.json or issues.jsonl."""
    any_order: bool = False
    """A checklist's boxes don't depend on each other."""


class PlanPreview(Result):
    format: str
    tasks: list[TaskInfo]
    counts: dict[TaskStatus, int]
    goal: str | None
    verify_command: str | None
    prose: str
    """What the file says besides its tasks. Every worker gets it."""
    warnings: list[str]


def _on_task(command: str, icon: str, **more: object) -> Binding:
    return Binding.model_validate({"command": command, "icon": icon, "target": "tasks", **more})


TASK_LIST = Operation(
    "task_list",
    "loopd/task/list",
    "List tasks",
    "The loop's plan: each task with its status, needs and failed approaches, and the counts.",
    ListParams,
    TaskList,
    OWNERS | LOOP_WORKERS,
    read_only=True,
)
TASK_CREATE = Operation(
    "task_create",
    "loopd/task/create",
    "Add a task",
    "Adds a task to the loop's plan. Size it for one worker that knows only the goal and this task.",
    CreateParams,
    TaskResult,
    OWNERS | LOOP_WORKERS,
    Binding(command="task-add", icon="add", asks=["title"]),
)
TASK_UPDATE = Operation(
    "task_update",
    "loopd/task/update",
    "Edit the task",
    "Sets a task's status, notes a failed approach, or edits it. A worker reports on its own task, and "
    "the host checks the report when the run ends.",
    UpdateParams,
    TaskResult,
    OWNERS | {"task_worker"},
    _on_task("task-edit", "edit", asks=["title", "description"]),
)
TASK_RETRY = Operation(
    "task_retry",
    "loopd/task/retry",
    "Retry the task",
    "Puts a task back in the queue, with all its attempts.",
    TaskParams,
    TaskResult,
    USERS,
    _on_task("task-retry", "debug-restart", inline=True),
)
TASK_DROP = Operation(
    "task_drop",
    "loopd/task/drop",
    "Drop the task",
    "Takes a task out of the plan, and ends its worker. Tasks that need it no longer wait for it.",
    TaskParams,
    TaskResult,
    USERS,
    _on_task("task-drop", "close"),
)
TASK_INTEGRATE = Operation(
    "task_integrate",
    "loopd/task/integrate",
    "Merge the task's work",
    "Merges a task's finished work into the loop's tree. The loop does this by itself; call it to try again "
    "with work that was kept back after a conflict.",
    TaskParams,
    TaskResult,
    OWNERS,
    _on_task("task-merge", "git-merge"),
)
TASK_DIFF = Operation(
    "task_diff",
    "loopd/task/diff",
    "Show the changes",
    "What a task's runs changed, or the whole loop.",
    DiffParams,
    Diff,
    USERS,
    Binding(command="diff", icon="diff", target="progress", shows="diff", inline=True),
    read_only=True,
)
TASK_REVERT = Operation(
    "task_revert",
    "loopd/task/revert",
    "Revert the task",
    "Undoes one task's changes and drops it. Later work and your edits stay; a conflict changes nothing.",
    TaskParams,
    TaskResult,
    USERS,
    _on_task("task-revert", "discard", confirm="Undo this task's changes?", saves_first=True),
    destructive=True,
)
PREVIEW_PLAN = Operation(
    "preview_plan",
    "loopd/task/preview",
    "Preview a plan file",
    "The tasks that `tracking_file` would import from a file.",
    PlanParams,
    PlanPreview,
    OWNERS,
    read_only=True,
)
