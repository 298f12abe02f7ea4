"""Creating goals, and what their owners can do with them."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator
from pydantic.alias_generators import to_camel

from loopd.domain.errors import Refusal
from loopd.protocol.documents import DocumentResult
from loopd.protocol.goal_shapes import GoalDetail, GoalInfo, GoalSummary, TranscriptMessage
from loopd.protocol.loops import AGENT_FLAG, FALLBACK_FLAG, MAIN, MODEL_FLAG, PR_FLAG, Holdout, Reviewer
from loopd.protocol.rows import (
    OWNERS,
    USERS,
    Allowance,
    Binding,
    Done,
    Flag,
    Location,
    Operation,
    Params,
    Result,
    Shape,
    Text,
    choices,
)
from loopd.protocol.tasks import Diff


def _refused_as(code: str, message: str) -> WrapValidator:
    def validate(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise Refusal(code, message) from None

    return WrapValidator(validate)


Count = Annotated[int, Field(gt=0, le=10**12, strict=True)]
Dollars = Annotated[
    float,
    Field(gt=0, strict=True),
    _refused_as("invalid_cost_budget", "`costBudget` must be a number of dollars above zero, such as 0.5."),
]
Tokens = Annotated[
    Count, _refused_as("invalid_token_budget", "`tokenBudget` must be a whole number above zero.")
]


class CreateParams(Params):
    model_config = ConfigDict(alias_generator=to_camel)

    name: Annotated[Text | None, Flag("TEXT")] = None
    """A short label; by default, the start of the objective."""
    objective: Text = Field(title="Objective")
    """What must be true at the end. The worker sees nothing of your conversation, so leave nothing out."""
    checks: Annotated[
        list[Text] | None,
        choices("verify_commands"),
        Flag("CMD", MAIN, "--check", "A shell command that must exit 0."),
    ] = Field(default=None, title="Check", max_length=100)
    """Shell commands that must all exit 0. A writing goal needs one, here or in `default_checks`."""
    check_cwd: Annotated[Text | None, Flag("DIR", "Checking")] = None
    """Where checks run: by default the working folder, or the artifact folder of a read-only goal."""
    workspace_write: bool = True
    """False makes a read-only goal, which writes only artifacts and can run beside other work."""
    agent: Annotated[Text | None, choices("agents"), AGENT_FLAG] = None
    """`name` or `name/mode`. Leave it out, to inherit, unless the user named one."""
    model: Annotated[Text | None, choices("models"), MODEL_FLAG] = None
    """`provider/model`. Leave it out, to inherit, unless the user named one."""
    worker: Annotated[Text | None, Flag("CMD", "Workers")] = None
    """A shell line to run each turn, in place of an agent."""
    fallback_models: Annotated[list[Text], FALLBACK_FLAG] = Field(default_factory=list)
    """Tried in order on a rate limit or an outage: `agent`, `provider/model` or `agent:provider/model`."""
    cost_budget: Annotated[Dollars | None, choices("budgets"), Flag("DOLLARS", MAIN)] = None
    """Dollars. The worker is stopped, in mid-turn too, when they are spent."""
    token_budget: Annotated[Tokens | None, Flag("N", "Limits")] = None
    """Tokens. The worker is stopped, in mid-turn too, when they are used."""
    max_turns: Annotated[Count | None, Flag("N", "Limits")] = None
    """Turns before the worker must give its final report; 50 by default."""
    max_no_progress: Annotated[Count | None, Flag("N", "Limits")] = None
    """Turns in a row that may change no file before the worker must give that report; 5 by default."""
    max_failures: Annotated[Count, Flag("N", "Limits")] = 3
    """Failed turns in a row that block the goal; 3 by default."""
    max_evaluator_rejections: Annotated[Count, Flag("N", "Limits", "--max-rejections")] = 3
    """Rejected completions that block the goal; 3 by default."""
    timeout_ms: Count = 300_000
    """How long the worker may be silent before its turn is ended."""
    compact_every: Annotated[Count | None, Flag("N", "Workers")] = None
    """Compact the worker's context after this many turns."""
    progress_file: Annotated[Text | None, Flag("FILE", "Where")] = None
    """Where progress reports are appended; `progress.md` in the artifact folder by default."""
    interactive: Annotated[bool, Flag(name="--manual")] = False
    """Manual mode: after the first turn, only your input, nudge, resume or retry starts one."""
    workdir: Annotated[Text | None, Flag("DIR", "Where")] = None
    """The folder to work in."""
    isolate: Annotated[bool, choices("isolation"), Flag(section=MAIN)] = Field(
        default=False, title="Where to work"
    )
    """Work in a git worktree of its own, and end on a branch."""
    branch: Annotated[Text | None, Flag("NAME", "Where")] = None
    """The name of isolated work's branch, which must be new."""
    commit_message: Annotated[Text | None, Flag("TEMPLATE", "Where")] = None
    """The subject of each commit on that branch; `{title}` and `{id}` are the goal's."""
    pr: Annotated[bool, PR_FLAG] = False
    """When isolated work stops, push its branch and open a pull request. Only if the user asked."""
    setup: Annotated[Text | None, Flag("CMD", "Where")] = None
    """A command that prepares each new worktree, such as `npm ci`. It overrides `worktree.setup`."""
    sandbox: Annotated[bool | None, Flag(section="Where")] = None
    """Whether to confine the worker and the checks. It overrides `sandbox.enabled`."""
    holdout: Holdout = None
    """A second check, run when the others pass. The worker never learns its command or output."""
    reviewer: Reviewer = None
    """An agent that must approve the diff, in a read-only run: `agent` or `agent:provider/model`."""
    protect: Annotated[list[Text], Flag("GLOB", "Checking")] = Field(default_factory=list)
    """Globs of paths that the worker must not change."""
    allow: Annotated[list[Allowance], Flag("WHAT", "Checking")] = Field(default_factory=list)
    """Kinds of finding, or globs of paths, that the guard lets through."""


class DefaultsApplied(Shape):
    """True for each one that you left out and Loopd filled in."""

    agent: bool
    model: bool
    checks: bool


class GoalResult(Done):
    goal: GoalInfo


class Created(GoalResult):
    goal_id: str = Field(alias="goalID")
    worker_session_id: str = Field(alias="workerSessionID")
    artifact_dir: str
    agent: str | None
    model: str | None
    cost_budget: float | None
    token_budget: int | None
    checks: list[str]
    workspace_write: bool
    defaults_applied: DefaultsApplied
    guarded: list[str]
    """What the guard watches."""
    details: list[str]
    """Lines for the user: what is writable in the sandbox, and what is hidden."""
    warnings: list[str]


class GoalParams(Params):
    goal_id: str | None = None
    """A goal's id or name. It may be left out when you have just one unfinished goal."""


class ListParams(Params):
    include_complete: bool = Field(default=False, alias="includeComplete")
    """List finished goals too."""


class GoalList(Result):
    goals: list[GoalSummary]


class InspectParams(GoalParams):
    include_transcript: bool = Field(default=True, alias="includeTranscript")
    """False leaves out the last messages."""


class Inspected(Result):
    goal: GoalDetail


class TranscriptParams(GoalParams):
    limit: int = Field(default=20, gt=0, le=1000)
    """How many of the latest messages."""


class GoalTranscript(Result):
    messages: list[TranscriptMessage]


class InputParams(GoalParams):
    message: Text = Field(title="Message to the worker")
    """Sent exactly as written."""


class InputResult(GoalResult):
    queued: bool
    """True when it must wait: until the goal is active again, or its checks have run."""


class ForceCompleteParams(GoalParams):
    summary: Text = "Declared complete by its owner."
    """What was achieved."""
    evidence: str = Field(default="", max_length=100_000)
    """How you know."""


class ForceBlockParams(GoalParams):
    reason: Text
    """Why it must stop."""
    needed: Text = "Retry it when that is settled."
    """What would let it go on."""


class ManualParams(GoalParams):
    interactive: bool | None = None
    """True for manual mode, false for automatic; left out, the other one."""


_LIMIT = choices("new_limits")


class BudgetParams(GoalParams):
    cost_budget: Annotated[Dollars | None, _LIMIT] = Field(
        default=None, alias="costBudget", title="Cost budget"
    )
    """The new total, in dollars."""
    token_budget: Annotated[Tokens | None, _LIMIT] = Field(
        default=None, alias="tokenBudget", title="Token budget"
    )
    """The new total, in tokens."""
    max_turns: Annotated[Count | None, _LIMIT] = Field(default=None, alias="maxTurns", title="Turn limit")
    """The new total of turns."""
    lift: list[Literal["costBudget", "tokenBudget"]] = Field(default_factory=list)
    """Budgets to do away with."""


def on_goal(command: str, icon: str, **options: Any) -> Binding:
    return Binding(command=f"goal-{command}", icon=icon, target="goals", **options)


CREATE = Operation(
    "loopd_create_goal",
    "loopd/goal/create",
    "Start a goal",
    "Starts one background worker that takes turn after turn until Loopd's own run of the checks passes. "
    "Use it for open-ended work with a clear end, once the user has agreed on the objective and the checks. "
    "To run or watch a process, start a command instead. The outcome arrives in your inbox.",
    CreateParams,
    Created,
    OWNERS,
    Binding(
        command="goal-start",
        icon="target",
        asks=["isolate", "objective", "checks", "agent", "model", "costBudget"],
        more=["tokenBudget", "maxTurns", "workspaceWrite", "holdout", "reviewer", "sandbox", "worker"],
        needs_agent=True,
        saves_first=True,
    ),
    destructive=True,
)
LIST = Operation(
    "list_background_goals",
    "loopd/goal/list",
    "List goals",
    "Your unfinished goals, each with its status, phase, turn, last progress and blocker.",
    ListParams,
    GoalList,
    OWNERS,
    read_only=True,
)
INSPECT = Operation(
    "inspect_background_goal",
    "loopd/goal/inspect",
    "Inspect a goal",
    "Everything about one goal: contract, counters, spend, progress, verdict, artifacts and last messages.",
    InspectParams,
    Inspected,
    OWNERS,
    read_only=True,
)
READ_TRANSCRIPT = Operation(
    "read_goal_transcript",
    "loopd/goal/transcript",
    "Read a goal's transcript",
    "The latest prompts, answers and tool calls of a goal's worker.",
    TranscriptParams,
    GoalTranscript,
    OWNERS,
    read_only=True,
)
OPEN_TRANSCRIPT = Operation(
    "open_goal_transcript",
    "loopd/goal/openTranscript",
    "Open a goal's transcript",
    "The worker's transcript, as a document that grows.",
    GoalParams,
    DocumentResult,
    USERS,
    on_goal("transcript", "comment-discussion", shows="document"),
    read_only=True,
)
OPEN_CHECKS = Operation(
    "open_goal_checks",
    "loopd/goal/openChecks",
    "Open a goal's failed check",
    "The output of the check that failed at the last rejection.",
    GoalParams,
    DocumentResult,
    USERS,
    on_goal("check-output", "output", shows="document"),
    read_only=True,
)
OPEN_PROGRESS = Operation(
    "open_goal_progress",
    "loopd/goal/openProgress",
    "Open a goal's progress file",
    "Where the worker's progress reports are written.",
    GoalParams,
    Location,
    USERS,
    on_goal("progress", "notebook", shows="location"),
    read_only=True,
)
DIFF = Operation(
    "goal_diff",
    "loopd/goal/diff",
    "Show a goal's changes",
    "All that changed in a writing goal's checkout since its creation.",
    GoalParams,
    Diff,
    USERS,
    on_goal("diff", "diff", shows="diff"),
    read_only=True,
)
REPORT = Operation(
    "get_goal_report",
    "loopd/goal/report",
    "Show a goal's report",
    "A page in Markdown: the outcome and why, spend, findings, changed files and tests, and progress.",
    GoalParams,
    DocumentResult,
    OWNERS,
    on_goal("report", "book", shows="document"),
    read_only=True,
)
SEND_INPUT = Operation(
    "send_goal_input",
    "loopd/goal/send",
    "Send words to a goal",
    "Gives the worker just these words as a turn. On an active goal they interrupt the present turn; "
    "on any other they wait until it is active again.",
    InputParams,
    InputResult,
    OWNERS,
    on_goal("send", "send", asks=["message"], inline=True),
)
NUDGE = Operation(
    "nudge_goal",
    "loopd/goal/nudge",
    "Nudge a goal",
    "Starts a turn now with the whole contract, progress and verdict, ending any turn under way.",
    GoalParams,
    GoalResult,
    OWNERS,
    on_goal("nudge", "zap"),
)
ABORT = Operation(
    "abort_goal_worker",
    "loopd/goal/abort",
    "Abort a goal's turn",
    "Ends the present turn and its processes. The goal keeps its status, so an active one goes on "
    "with a new turn in the same session.",
    GoalParams,
    GoalResult,
    OWNERS,
    on_goal("abort", "debug-stop"),
)
PAUSE = Operation(
    "pause_goal",
    "loopd/goal/pause",
    "Pause a goal",
    "Stops the worker and frees the checkout for other work. The session is kept.",
    GoalParams,
    GoalResult,
    OWNERS,
    on_goal("pause", "debug-pause", inline=True),
)
RESUME = Operation(
    "resume_goal",
    "loopd/goal/resume",
    "Resume a goal",
    "Makes a stopped goal active again, in the same session. On a blocked goal it is a retry.",
    GoalParams,
    GoalResult,
    OWNERS,
    on_goal("resume", "debug-continue", inline=True, saves_first=True),
)
RETRY = Operation(
    "retry_goal",
    "loopd/goal/retry",
    "Retry a goal",
    "Makes a blocked goal active again, with its failures, rejections and idle turns counted from zero.",
    GoalParams,
    GoalResult,
    OWNERS,
    on_goal("retry", "debug-restart", inline=True, saves_first=True),
)
CLEAR = Operation(
    "clear_goal",
    "loopd/goal/clear",
    "Clear a goal",
    "Stops a goal and forgets it and its transcript for good. Its edits and artifacts stay.",
    GoalParams,
    Done,
    OWNERS,
    on_goal("clear", "trash", confirm="Forget this goal and its transcript? Its edits and artifacts stay."),
    destructive=True,
)
FORCE_COMPLETE = Operation(
    "force_complete_goal",
    "loopd/goal/forceComplete",
    "Force a goal complete",
    "Marks a goal complete without running its checks, and records that this was forced. "
    "Only for work that was verified in another way.",
    ForceCompleteParams,
    GoalResult,
    OWNERS,
    on_goal(
        "force-complete",
        "pass",
        asks=["summary", "evidence"],
        confirm="Mark this goal complete without running its checks?",
    ),
    destructive=True,
)
FORCE_BLOCK = Operation(
    "force_block_goal",
    "loopd/goal/forceBlock",
    "Block a goal",
    "Stops a goal as blocked for a reason of yours, and records that this was forced.",
    ForceBlockParams,
    GoalResult,
    OWNERS,
    on_goal("block", "circle-slash", asks=["reason", "needed"]),
)
TOGGLE_MANUAL = Operation(
    "toggle_goal_manual",
    "loopd/goal/toggleManual",
    "Toggle a goal's manual mode",
    "In manual mode only input, a nudge, a resume or a retry starts a turn.",
    ManualParams,
    GoalResult,
    OWNERS,
    on_goal("manual", "person"),
)
RAISE_BUDGET = Operation(
    "raise_goal_budget",
    "loopd/goal/raiseBudget",
    "Raise a goal's budget",
    "Sets a higher total of dollars, tokens or turns. A goal that had stopped at that limit goes on, "
    "with its spend kept. An agent can't raise what the user set.",
    BudgetParams,
    GoalResult,
    OWNERS,
    on_goal("budget", "credit-card", asks=["costBudget", "tokenBudget", "maxTurns"]),
    destructive=True,
)
