"""What is known of a goal."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, Field

from loopd.domain.agents import Identity
from loopd.domain.environments import StoredEnvironment
from loopd.domain.errors import Refusal
from loopd.domain.goals.lifecycle import UNDER_WAY, Status
from loopd.domain.settings import WorkSettings
from loopd.domain.state import Section, State, Writer
from loopd.domain.usage import Budget

TurnKind = Literal["steering", "input", "final_report"]
BlockCause = Literal[
    "worker",
    "forced",
    "fault",
    "failures",
    "rejections",
    "findings",
    "needs_review",
    "turns",
    "no_progress",
    "unmeasured",
    "switch",
]
Phase = Literal["idle", "running", "checking", "waiting_retry", "waiting_command", "waiting_key"]


class Contract(BaseModel, frozen=True):
    """Fixed at creation."""

    name: str
    objective: str
    checks: list[str]
    writes: bool
    workdir: str
    checkout: str
    check_cwd: str
    artifact_dir: str
    progress_file: str
    isolated: bool = False
    base_tree: str | None = None
    """What the guard compares with; None for a read-only goal, and outside git."""
    protect: list[str] = Field(default_factory=list)
    allow: list[str] = Field(default_factory=list)
    fallbacks: list[str] = Field(default_factory=list)
    holdout: str | None = None
    reviewer: Identity | None = None
    reported: list[str] = Field(default_factory=list)
    """The files in which the checks found problems at the start."""
    settings: WorkSettings | None = None
    """None in a goal of the first release, which reads them once after each start of the server."""


class GoalLimits(BaseModel, frozen=True):
    turns: int
    no_progress: int
    failures: int
    rejections: int
    timeout_ms: int
    compact_every: int | None = None
    budget: Budget = Budget()
    set_by_user: list[str] = Field(default_factory=list)
    """Those of `cost`, `tokens` and `turns` that an agent may not raise."""


class GoalTurn(BaseModel):
    number: int
    run_id: str
    kind: TurnKind
    charged: bool
    """Whether it counts toward the limit on turns."""
    words: int
    """How many of the queued inputs it carries."""
    wakes: int
    verdict: str | None
    """The id of the rejection that it opens with."""
    after_break: bool
    """The goal was stopped before it, and what changed since the last turn can't be the worker's doing."""
    reported: bool = False
    """The worker told of progress, proposed completion or began to wait."""
    awaited: bool = False
    ending: Literal["grace", "interrupt", "abort"] | None = None
    """It must end: after the worker's last words, at once, or together with its process."""


class Progress(BaseModel, frozen=True):
    at: float
    summary: str
    next: str | None = None
    evidence: str | None = None


class Proposal(BaseModel, frozen=True):
    """A worker's claim to be done, while the host checks it."""

    id: str
    summary: str
    evidence: str


class FailedCheck(BaseModel, frozen=True):
    command: str
    exit_code: int
    output: str
    document: str
    """The id of its whole log."""
    log_path: str


class Rejection(BaseModel, frozen=True):
    id: str
    """The proposal's."""
    number: int
    text: str
    failed: list[FailedCheck]
    findings: list[str]
    objections: int = 0
    """How many of the reviewer's objections the worker has been told of."""


class Completion(BaseModel, frozen=True):
    summary: str
    evidence: str
    forced: bool = False
    tree: str | None = None
    """The one that passed."""


class Blocker(BaseModel, frozen=True):
    cause: BlockCause
    reason: str
    needed: str


class Await(BaseModel, frozen=True):
    id: str
    command_id: str
    until: str | None = None
    ignore_case: bool = False

    def repeats(self, other: "Await") -> bool:
        return self.until == other.until and (self.until is None or self.ignore_case == other.ignore_case)


class Switch(BaseModel, frozen=True):
    identity: Identity
    deferred: bool
    """Nobody waits for its outcome, so a failure blocks the goal."""


class ProviderLimit(BaseModel, frozen=True):
    at: float
    identity: Identity
    message: str
    retry_at: float | None
    """Only when the provider said so."""
    cause: Literal["rate_limit", "outage"] = "rate_limit"
    since: float | None = None


class TurnCounts(BaseModel):
    turns_started: int = 0
    turns_charged: int = 0
    turns_since_compaction: int = 0
    seconds: float = 0
    turn_started_at: float | None = None
    last_activity_at: float | None = None


class Breaks(BaseModel):
    """What happened between the last turn and the next."""

    aborted_at: float | None = None
    just_aborted: bool = False
    had_break: bool = False
    unseen_work: bool = False
    """The worker may have written since the guard last looked."""


class Mail(BaseModel):
    """What the worker is still to be told, and what it waits to hear of."""

    wanted: Literal["any", "steering"] | None = "steering"
    """A turn that an owner asked for, the only kind that manual mode takes. Creation asks for the first."""
    inputs: list[str] = Field(default_factory=list)
    inputs_sent: int = 0
    """How many of them the worker may have had already, in a turn that failed or was lost."""
    told: list[str] = Field(default_factory=list)
    """The latest inputs that were delivered, for a session that never heard them."""
    awaits: dict[str, list[Await]] = Field(default_factory=dict)
    """By command."""
    wakes: list[str] = Field(default_factory=list)
    wakes_sent: int = 0


class Headway(BaseModel):
    reports: list[Progress] = Field(default_factory=list)
    seen: list[str] = Field(default_factory=list)
    """Every fingerprint of the work so far."""
    last_tree: str | None = None
    last_words: str = ""
    no_progress: int = 0
    final_report_given: bool = False


class Verdicts(BaseModel):
    """What became of the worker's proposals."""

    latest: Proposal | None = None
    rejection: Rejection | None = None
    rejections: int = 0
    verdict_unheard: bool = False
    free_retry: bool = False
    as_applied: Literal["unverified", "passes", "fails"] | None = None
    """What its checks said in the checkout to which its isolated work was applied."""


class Trouble(BaseModel):
    """The faults of the goal's agent and its provider."""

    failures: int = 0
    last_error: str | None = None
    stuck: bool = False
    fallbacks_tried: list[str] = Field(default_factory=list)
    provider_limit: ProviderLimit | None = None
    rate_limit_waits: int = 0


class Switching(BaseModel):
    """How the last change of agent or model went."""

    previous: Identity | None = None
    failure: str | None = None


class Goal(BaseModel):
    id: str
    owner: str
    created_at: float
    contract: Contract
    limits: GoalLimits
    identity: Identity
    environment: StoredEnvironment
    manual: bool

    status: Status = "active"
    blocker: Blocker | None = None
    completion: Completion | None = None
    stopped_at: float | None = None
    turn: GoalTurn | None = None
    session_id: str | None = None
    proposal: Proposal | None = None
    switch: Switch | None = None
    retry_at: float | None = None
    missing_keys: list[str] = Field(default_factory=list)

    effort: TurnCounts = Field(default_factory=TurnCounts)
    breaks: Breaks = Field(default_factory=Breaks)
    mail: Mail = Field(default_factory=Mail)
    headway: Headway = Field(default_factory=Headway)
    verdicts: Verdicts = Field(default_factory=Verdicts)
    trouble: Trouble = Field(default_factory=Trouble)
    switching: Switching = Field(default_factory=Switching)

    @property
    def label(self) -> str:
        return f"Goal “{self.contract.name}”"

    @property
    def transcript(self) -> str:
        return f"{self.id}/worker.jsonl"

    @property
    def open_to_worker(self) -> bool:
        return self.status == "active" and self.turn is not None and self.turn.ending is None

    @property
    def phase(self) -> Phase:
        if self.proposal:
            return "checking"
        if self.status not in UNDER_WAY:
            return "idle"
        if self.turn:
            return "running"
        if self.missing_keys:
            return "waiting_key"
        if self.retry_at is not None:
            return "waiting_retry"
        return "waiting_command" if self.mail.awaits and not self.mail.wakes else "idle"

    @property
    def limit_reached(self) -> Literal["turns", "no_progress"] | None:
        if self.effort.turns_charged >= self.limits.turns:
            return "turns"
        return "no_progress" if self.headway.no_progress >= self.limits.no_progress else None


class Goals(Section):
    by_id: dict[str, Goal] = Field(default_factory=dict)

    def writers(self) -> Iterable[Writer]:
        """A goal that has stopped holds the slot until its worker is gone."""
        return [
            Writer(goal.id, goal.contract.checkout, f"{goal.label} ({goal.id})", "Pause it first")
            for goal in self.by_id.values()
            if goal.contract.writes and (goal.status in UNDER_WAY or goal.turn)
        ]


def goal_in(state: State, goal_id: str) -> Goal:
    goal = state.of(Goals).by_id.get(goal_id)
    if goal is None:
        raise Refusal("not_found", f"The goal {goal_id} was cleared.")
    return goal
