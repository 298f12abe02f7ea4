"""Arming, watching, stopping and resuming loops."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from loopd.domain.findings import Finding
from loopd.domain.loops.loop import Outcome
from loopd.domain.loops.plan import TaskStatus
from loopd.domain.usage import Usage
from loopd.protocol.documents import DocumentResult
from loopd.protocol.metrics import MetricInfo, Target
from loopd.protocol.rows import (
    LOOP_WORKERS,
    OWNERS,
    USERS,
    Allowance,
    Binding,
    Done,
    Flag,
    Operation,
    Params,
    Result,
    Shape,
    Text,
    choices,
)
from loopd.protocol.rules import RuleInfo, RungInfo
from loopd.protocol.sandbox import SandboxInfo
from loopd.protocol.tasks import LoopParams, TaskFields, TaskInfo

MAIN = "Main options"
AGENT_FLAG = Flag("NAME", MAIN, help="The agent to use; `loopd doctor` lists yours. NAME/MODE picks a mode.")
MODEL_FLAG = Flag("NAME", "Workers", help="The agent's model, usually as provider/model.")
FALLBACK_FLAG = Flag("AGENT", "Workers", "--fallback")
_FOREGROUND = "The loop lives and dies with this process, as CI needs."
_MORE_OPTIONS = """
    agent model cost_budget time_budget max_iterations parallelism holdout reviewer sandbox fix learn escalate
    metric minimize maximize target tracking_file protect setup worker branch pr queue
"""
_TIME_BUDGET = "The most time at work, such as 90m or 8h."
_VERIFY_TIMEOUT = "The most time for one verify run (default 30m, or more if it is slow)."
_FORCE = "Start even if verify passes already, or an earlier plan has unfinished tasks, which are dropped."
PR_FLAG = Flag(section="Where", help="When isolated work stops, push its branch and open a pull request.")

Holdout = Annotated[Text | None, Flag("CMD", "Checking")]
Reviewer = Annotated[Text | None, choices("agents"), Flag("AGENT", "Checking")]
TitleOrTask = Annotated[
    TaskFields,
    BeforeValidator(
        lambda task: {"title": task} if isinstance(task, str) else task,
        json_schema_input_type=str | TaskFields,
    ),
]


class Adjustable(Params):
    agent: Annotated[Text | None, choices("agents"), AGENT_FLAG] = None
    """`name` or `name/mode`. Leave it out to use yours, or the default."""
    model: Annotated[Text | None, choices("models"), MODEL_FLAG] = None
    """`provider/model`. Leave it out to use yours, or the default."""
    worker: Annotated[Text | None, Flag("CMD", "Workers")] = None
    """A shell command to use in place of an agent; `{files}` stands for the task's files."""
    fix: Annotated[Text | None, Flag("CMD", "Workers")] = None
    """A command, such as `ruff check --fix {files}`, that gets each task's files before any worker does."""
    learn: Annotated[bool, Flag(section="Workers")] = False
    """Turn repeated fixes of one kind of problem into an ast-grep rule, which fixes the rest."""
    escalate: Annotated[list[Text], Flag("AGENT", "Workers")] = Field(default_factory=list, max_length=16)
    """Who takes a task after a failed attempt, in order: `agent` or `agent:provider/model`."""
    finish_plan: Annotated[bool, Flag(section="Tasks")] = False
    """Work through the tasks even while verify passes."""
    task_verify: Annotated[Text | None, Flag("CMD", "Checking")] = None
    """A quick command, with `{files}`, that judges each task when the full one is slow."""
    holdout: Holdout = None
    """A second check, run when verify passes. Workers learn that it failed, never its command or output."""
    reviewer: Reviewer = None
    """An agent that must approve the diff, in a read-only run: `agent` or `agent:provider/model`."""
    target: Annotated[Target | None, Flag("N", "Metric")] = None
    """The metric's value at which the goal is met, such as `90` or `200ms`."""
    allow: Annotated[list[Allowance], Flag("WHAT", "Checking")] = Field(default_factory=list)
    """Changes that the guard lets through: a kind of finding, a path glob, or `kind:glob`."""
    cost_budget: Annotated[PositiveFloat | None, Flag("DOLLARS", MAIN)] = None
    """The most dollars that the whole loop may spend."""
    token_budget: Annotated[PositiveInt | None, Flag("N", "Limits")] = None
    """The most tokens that the whole loop may use."""
    time_budget: Annotated[PositiveFloat | None, Flag("TIME", "Limits", help=_TIME_BUDGET)] = None
    """Seconds at work, for the whole loop."""
    max_iterations: Annotated[PositiveInt | None, Flag("N", "Limits")] = None
    """A hard cap on worker runs. By default the cap is 50, and runs that make progress don't count."""
    max_no_progress: Annotated[PositiveInt | None, Flag("N", "Limits")] = None
    """Stop after this many iterations in a row without progress (default 5)."""
    max_attempts: Annotated[PositiveInt | None, Flag("N", "Limits")] = None
    """Failed attempts before a task is failed (default 3)."""
    verify_timeout: Annotated[PositiveFloat | None, Flag("TIME", "Limits", help=_VERIFY_TIMEOUT)] = None
    """Seconds for one verify run (30 minutes, or three times the run at arming if that is more)."""


class SetupParams(Adjustable):
    goal: Text
    """What must be true in the end, in plain words."""
    verify_command: Annotated[Text, choices("verify_commands"), Flag("CMD", MAIN, "--verify")]
    """A shell command that fails now, and exits 0 only when the goal is met."""
    tasks: Annotated[list[TitleOrTask], Flag("TEXT", "Tasks", "--task", "A task of the plan.")] = Field(
        default_factory=list
    )
    """The plan, if you have one: titles, or tasks in full."""
    metric: Annotated[Text | None, Flag("CMD", "Metric")] = None
    """A command that prints a number to improve. Verify must then pass already, and the work is isolated."""
    minimize: Annotated[bool, Flag(section="Metric")] = False
    """A lower metric is better."""
    maximize: Annotated[bool, Flag(section="Metric")] = False
    """A higher metric is better."""
    metric_pattern: Annotated[Text | None, Flag("REGEX", "Metric")] = None
    """A pattern whose first group is the metric's value. By default, the last number printed is."""
    first_task_hint: Annotated[Text | None, Flag("TEXT", "Tasks", "--hint")] = None
    """Where to start, when there are no tasks."""
    tracking_file: Text | None = None
    """A plan file to import once. It is never written."""
    any_order: Annotated[bool, Flag(section="Tasks")] = False
    """The boxes of an imported checklist don't depend on each other."""
    workdir: Annotated[Text | None, Flag("DIR", "Where")] = None
    """The folder to work in, inside this checkout or a worktree of the same repository."""
    isolate: Annotated[bool, choices("isolation"), Flag(section=MAIN)] = Field(
        default=False, title="Where to work"
    )
    """Work in a new worktree and end on a branch, leaving the checkout alone."""
    parallelism: Annotated[int, Flag("N", "Workers")] = 1
    """How many workers run at once, each in a worktree: 1 to 32."""
    branch: Annotated[Text | None, Flag("NAME", "Where")] = None
    """The name of isolated work's branch, which must be new."""
    commit_message: Annotated[Text | None, Flag("TEMPLATE", "Where")] = None
    """The subject of each commit on that branch; `{title}` and `{id}` are the task's."""
    pr: Annotated[bool, PR_FLAG] = False
    """When isolated work stops, push its branch and open a pull request. Only if the user asked."""
    setup: Annotated[Text | None, Flag("CMD", "Where")] = None
    """A command that prepares each new worktree, such as `npm ci`. It overrides `worktree.setup`."""
    sandbox: Annotated[bool | None, Flag(section="Where")] = None
    """Whether to confine agents and checks. It overrides `sandbox.enabled`."""
    protect: Annotated[list[Text], Flag("GLOB", "Checking")] = Field(default_factory=list)
    """Globs of paths that workers must not change."""
    confirm: Annotated[int, Flag("N", "Checking")] = Field(default=0, ge=0, le=100)
    """Repeat the final verify this many times."""
    fallback_models: Annotated[list[Text], FALLBACK_FLAG] = Field(default_factory=list)
    """Tried in order on a rate limit or an outage: `agent`, `provider/model` or `agent:provider/model`."""
    queue: Annotated[bool, Flag(section="Unattended")] = False
    """If other work is using the checkout, wait in line instead of being refused."""
    foreground: Annotated[bool, Flag(section="Unattended", help=_FOREGROUND)] = False
    """The loop stops when this connection closes. It is for CI scripts, not for agents."""
    report: Annotated[Text | None, Flag("FILE", "Unattended")] = None
    """A file to write the report to whenever the loop stops."""
    force: Annotated[bool, Flag(help=_FORCE)] = False
    """Arm although verify passes, or over an earlier plan's unfinished tasks, which are dropped."""


class ResumeParams(Adjustable, LoopParams):
    verify_command: Annotated[Text | None, Flag("CMD", MAIN, "--verify")] = None
    """A better verify command."""


class LogParams(LoopParams):
    task_id: str | None = None
    """Show this task's last run, not the loop's."""


class WaitInfo(Shape):
    cause: Literal["rate_limit", "outage", "backoff", "missing_key", "storage"]
    since: float | None
    """When it began, in seconds since the epoch."""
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
    status: Literal["running", "waiting", "stopped", "queued"]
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
    ladder: list[RungInfo]
    """Who fixed how many problems, the cheapest first."""
    rules: list[RuleInfo]
    """Those that `learn` asked for."""
    metric: MetricInfo | None
    """Set when the loop improves a number."""
    findings: list[Finding]
    """Those that are open or in review."""
    verdict_current: bool
    """False when Loopd has changed the tree since the verify command last ran."""
    sandbox: SandboxInfo | None
    """Null for a loop that runs without one."""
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
    "first, and refuses if that already passes. With `metric`, it improves a number instead, and keeps only "
    "the tries that measure better while verify still passes. The outcome arrives in your inbox.",
    SetupParams,
    LoopResult,
    OWNERS,
    Binding(
        command="start",
        icon="play",
        asks=["isolate", "goal", "verify_command"],
        more=_MORE_OPTIONS.split(),
        needs_agent=True,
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
    "One with work that is not in your tree stays until that is applied or discarded or, "
    "if it is not isolated, cleared.",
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
