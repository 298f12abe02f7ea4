"""Arming, watching, stopping and resuming loops."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from loopd.domain.findings import Finding
from loopd.domain.loops.loop import Outcome
from loopd.domain.loops.plan import TaskStatus
from loopd.domain.usage import Usage
from loopd.protocol.documents import DocumentResult
from loopd.protocol.rows import (
    LOOP_WORKERS,
    OWNERS,
    USERS,
    Allowance,
    Binding,
    Done,
    Operation,
    Params,
    Result,
    Shape,
    Text,
    choices,
)
from loopd.protocol.tasks import LoopParams, TaskFields, TaskInfo

TitleOrTask = Annotated[
    TaskFields,
    BeforeValidator(
        lambda task: {"title": task} if isinstance(task, str) else task,
        json_schema_input_type=str | TaskFields,
    ),
]


class Adjustable(Params):
    max_iterations: PositiveInt | None = None
    """A hard cap on worker runs. Without it, the loop allows 50 that make no countable progress."""
    max_no_progress: PositiveInt | None = None
    """Stop after this many iterations in a row without progress (5)."""
    max_attempts: PositiveInt | None = None
    """Failed attempts before a task is failed (3)."""
    cost_budget: PositiveFloat | None = None
    """Dollars, for the whole loop."""
    token_budget: PositiveInt | None = None
    """Tokens, for the whole loop."""
    time_budget: PositiveFloat | None = None
    """Seconds at work, for the whole loop."""
    verify_timeout: PositiveFloat | None = None
    """Seconds for one verify run (30 minutes, or three times the run at arming if that is more)."""
    agent: Annotated[Text | None, choices("agents")] = None
    """`name` or `name/mode`. Leave it out to use yours, or the default."""
    worker: Text | None = None
    """A shell command to use in place of an agent; `{files}` stands for the task's files."""
    model: Annotated[Text | None, choices("models")] = None
    """`provider/model`. Leave it out to use yours, or the default."""
    task_verify: Text | None = None
    """A quick command, with `{files}`, that judges each task when the full one is slow."""
    finish_plan: bool = False
    """Work through the tasks even while verify passes."""
    allow: list[Allowance] = Field(default_factory=list)
    """Changes that the guard lets through: a kind of finding, a path glob, or `kind:glob`."""


class SetupParams(Adjustable):
    goal: Text
    """What must be true in the end, in plain words."""
    verify_command: Annotated[Text, choices("verify_commands")]
    """A shell command that fails now, and exits 0 only when the goal is met."""
    tasks: list[TitleOrTask] = Field(default_factory=list)
    """The plan, if you have one: titles, or tasks in full."""
    first_task_hint: Text | None = None
    """Where to start, when there are no tasks."""
    tracking_file: Text | None = None
    """A plan file to import once. It is never written."""
    any_order: bool = False
    """The boxes of an imported checklist don't depend on each other."""
    workdir: Text | None = None
    """A folder in this checkout, or in a worktree of the same repository."""
    isolate: Annotated[bool, choices("isolation")] = Field(default=False, title="Where to work")
    """Work in a new worktree and end on a branch, leaving the checkout alone."""
    parallelism: int = 1
    """Workers at once, 1 to 3, each in a worktree."""
    protect: list[Text] = Field(default_factory=list)
    """Globs of paths that workers must not change."""
    confirm: int = Field(default=0, ge=0, le=100)
    """Repeat the final verify this many times."""
    fallback_models: list[Text] = Field(default_factory=list)
    """Tried in order on a rate limit: `provider/model`, `agent:provider/model` or `agent:`."""
    force: bool = False
    """Arm although verify passes, or over an earlier plan's unfinished tasks, which are dropped."""


class ResumeParams(Adjustable, LoopParams):
    verify_command: Text | None = None
    """A better verify command."""


class LogParams(LoopParams):
    task_id: str | None = None
    """Show this task's last run, not the loop's."""


class WaitInfo(Shape):
    cause: Literal["rate_limit", "backoff", "missing_key"]
    resume_at: float | None
    """Seconds since the epoch."""
    source: Literal["provider", "backoff"]
    """Whether the time is the provider's or our own guess."""
    message: str


class LoopInfo(Shape):
    id: str
    owner: str
    goal: str
    verify_command: str
    status: Literal["running", "waiting", "stopped"]
    outcome: Outcome | None
    reason: str
    waiting: WaitInfo | None
    iterations: int
    """Worker runs started."""
    workdir: str
    branch: str | None
    """The branch of an isolated loop."""
    agent: str | None
    model: str | None
    worker: str | None
    parallelism: int
    limits: dict[str, float | int | None]
    tasks: list[TaskInfo]
    counts: dict[TaskStatus, int]
    problems: list[int]
    """The count at each verify run where it could be read, from arming on."""
    findings: list[Finding]
    """Those that are open or in review."""
    flaky: bool
    usage: Usage
    seconds: float
    armed_at: float
    passed_tree: str | None
    """The git tree on which the goal was met."""
    warnings: list[str]


class LoopResult(Result):
    loop: LoopInfo
    message: str = ""
    warnings: list[str] = Field(default_factory=list)
    details: list[str] = Field(default_factory=list)
    """At arming: the limits in force, and what is guarded."""


class VerifyParams(LoopParams):
    fresh: bool = False
    """Run it even if this tree has been checked."""


class VerifyResult(Result):
    exit_code: int
    output: str
    """Its start and end, when it is long."""
    cached: bool
    timed_out: bool
    problems: int
    log_path: str


class GcParams(Params):
    days: float = Field(default=14, ge=0)
    """Remove loops that stopped at least this long ago."""


def _on_loop(command: str, icon: str, **more: object) -> Binding:
    return Binding.model_validate({"command": command, "icon": icon, "target": "progress", **more})


SETUP_LOOP = Operation(
    "setup_loop",
    "loopd/loop/setup",
    "Start a loop",
    "Arms a loop: background workers take one task each until the verify command exits 0 and none is left. "
    "Use it for a long, checkable grind such as a lint burn-down or a migration. It runs the command once "
    "first, and refuses if that already passes. The outcome arrives in your inbox.",
    SetupParams,
    LoopResult,
    OWNERS,
    Binding(
        command="start",
        icon="play",
        asks=["isolate", "goal", "verify_command", "agent", "model"],
        saves_first=True,
    ),
    destructive=True,
    abandonable=True,
)
GET_LOOP = Operation(
    "get_loop",
    "loopd/loop/get",
    "Get a loop",
    "A loop's status, outcome, tasks, problem counts, findings and spend.",
    LoopParams,
    LoopResult,
    OWNERS,
    read_only=True,
)
STOP_LOOP = Operation(
    "stop_loop",
    "loopd/loop/stop",
    "Stop the loop",
    "Disarms a loop and ends its workers. The plan is kept, and `resume_loop` goes on with it.",
    LoopParams,
    LoopResult,
    OWNERS,
    _on_loop("stop", "debug-stop", inline=True),
)
RESUME_LOOP = Operation(
    "resume_loop",
    "loopd/loop/resume",
    "Resume the loop",
    "Arms a stopped loop again, with its failed and blocked tasks back in the queue, or ends a wait. "
    "It needs no arguments; any that you give replace the loop's own.",
    ResumeParams,
    LoopResult,
    OWNERS,
    _on_loop("resume", "debug-continue", inline=True, saves_first=True),
    destructive=True,
)
ADJUST_LOOP = Operation(
    "adjust_loop",
    "loopd/loop/adjust",
    "Resume with other limits",
    "`resume_loop`, for an editor that prompts for new limits first.",
    ResumeParams,
    LoopResult,
    USERS,
    _on_loop(
        "adjust",
        "settings",
        asks=["verify_command", "max_iterations", "cost_budget", "token_budget", "time_budget"],
        saves_first=True,
    ),
)
RESUME_NOW = Operation(
    "resume_loop_now",
    "loopd/loop/resumeNow",
    "Resume now",
    "Ends a loop's wait for a rate limit at once.",
    LoopParams,
    LoopResult,
    OWNERS,
    _on_loop("resume-now", "debug-continue", inline=True),
)
CLEAR_LOOP = Operation(
    "clear_loop",
    "loopd/loop/clear",
    "Clear the loop",
    "Stops a loop, drops its unfinished tasks and takes it off the cards. Its work stays where it is.",
    LoopParams,
    Done,
    OWNERS,
    _on_loop("clear", "clear-all", confirm="Drop this loop's unfinished tasks and take it off the list?"),
    destructive=True,
)
RUN_VERIFY = Operation(
    "run_verify",
    "loopd/loop/verify",
    "Run the verify command",
    "Runs the loop's verify command and returns its exit code and output. A tree that has been checked "
    "already gets the stored answer.",
    VerifyParams,
    VerifyResult,
    OWNERS | LOOP_WORKERS,
    read_only=True,
    abandonable=True,
)
VERIFY_OUTPUT = Operation(
    "get_verify_output",
    "loopd/loop/output",
    "Show the verify output",
    "The output of the verify run that is under way, or of the last one.",
    LoopParams,
    DocumentResult,
    USERS,
    _on_loop("output", "output", shows="document"),
    read_only=True,
)
LOOP_TRANSCRIPT = Operation(
    "get_loop_transcript",
    "loopd/loop/transcript",
    "Show the transcript",
    "What the latest worker or planner was told, said and did.",
    LogParams,
    DocumentResult,
    USERS,
    _on_loop("transcript", "comment-discussion", shows="document"),
    read_only=True,
)
LOOP_REPORT = Operation(
    "get_loop_report",
    "loopd/loop/report",
    "Show the report",
    "One Markdown page on a loop: the outcome and why, each task's changes and cost, and the findings.",
    LoopParams,
    DocumentResult,
    OWNERS,
    _on_loop("report", "book", shows="document"),
    read_only=True,
)
COLLECT_GARBAGE = Operation(
    "remove_old_loops",
    "loopd/loop/gc",
    "Remove old loops",
    "Removes loops that stopped long ago, with their transcripts, logs and checkpoints. "
    "One with work that is not in your tree stays until that is applied, discarded or cleared.",
    GcParams,
    Done,
    USERS,
    Binding(
        command="gc",
        icon="trash",
        confirm="Remove loops that stopped over 14 days ago, with their checkpoints?",
    ),
    destructive=True,
)
