"""What the server says about a goal."""

from typing import Literal

from pydantic import Field

from loopd.domain.findings import Finding
from loopd.domain.goals.lifecycle import Status
from loopd.domain.goals.model import BlockCause, Phase
from loopd.protocol.rows import Shape
from loopd.protocol.sandbox import SandboxInfo


class ProgressInfo(Shape):
    at: float
    summary: str
    next: str | None
    evidence: str | None


class BlockerInfo(Shape):
    reason: str
    needed: str
    cause: BlockCause
    forced: bool


class CompletionInfo(Shape):
    summary: str
    evidence: str
    forced: bool
    tree: str | None
    """The git tree on which the checks passed."""


class GoalSummary(Shape):
    id: str
    name: str
    owner: str
    status: Status
    phase: Phase
    turn: int
    agent: str | None
    model: str | None
    interactive: bool
    last_progress: ProgressInfo | None
    blocker: BlockerInfo | None


class GoalLimits(Shape):
    max_turns: int
    max_no_progress: int
    max_failures: int
    max_evaluator_rejections: int
    timeout_ms: int
    compact_every: int | None


class GoalConfig(GoalLimits):
    agent: str | None
    model: str | None
    worker: str | None
    checks: list[str]
    check_cwd: str
    workspace_write: bool
    workdir: str
    isolate: bool
    artifact_dir: str
    progress_file: str
    cost_budget: float | None
    token_budget: int | None
    fallback_models: list[str]
    interactive: bool
    protect: list[str]
    allow: list[str]
    limits: GoalLimits


class GoalRuntime(Shape):
    phase: Phase
    run_count: int
    """Turns started."""
    budget_turn_count: int
    """Those of them that count toward `maxTurns`."""
    run_generation: int
    """Rises with each turn. A result from an earlier one is dropped."""
    active_run_id: str | None = Field(alias="activeRunID")
    agent_session_id: str | None = Field(alias="agentSessionID")
    evaluator_rejection_count: int
    free_retry_pending: bool
    consecutive_failures: int
    no_progress_count: int
    force_finish_requested: bool
    stuck: bool
    last_error: str | None
    last_activity_at: float | None
    worker_aborted_at: float | None
    retry_at: float | None
    awaited_commands: list[str]
    missing_keys: list[str]
    tokens_used: int
    cost_used: float | None
    usage_estimated: bool
    time_used_seconds: float


class IdentityInfo(Shape):
    agent: str | None
    model: str | None


class SwitchInfo(Shape):
    pending: str | None
    last: str | None
    failure: str | None


class FallbackInfo(Shape):
    attempted: list[str]
    status: Literal["none", "ready", "applied", "exhausted"]


class ProviderLimitInfo(Shape):
    """A refusal that the worker ran into. It says nothing of the quota that is left."""

    source: Literal["agent"] = "agent"
    status: Literal["rate_limited", "outage"]
    observed_at: float
    since: float
    """When the first of the refusals in a row came."""
    agent: str | None
    model: str | None
    message: str
    retry_at: float | None
    """Only when the provider gave a time."""


class Assignment(GoalSummary):
    pending_identity: IdentityInfo | None
    model_switch: SwitchInfo
    agent_switch: SwitchInfo
    model_fallback: FallbackInfo
    last_provider_limit: ProviderLimitInfo | None


class GoalInfo(Assignment):
    objective: str
    created_at: float
    worker_session_id: str = Field(alias="workerSessionID")
    """Names the worker's transcript. It stays the same across restarts and agents."""
    config: GoalConfig
    runtime: GoalRuntime
    completion_evidence: CompletionInfo | None
    last_verdict: str | None
    """The host's latest rejection."""
    findings: list[Finding]
    progress_history: list[ProgressInfo]
    pending_inbox: list[str]
    sandbox: SandboxInfo | None
    """Null for a goal that runs without one."""


class TranscriptMessage(Shape):
    role: str
    content: str
    timestamp: float
    message_id: str = Field(alias="messageID")


class Artifact(Shape):
    path: str
    bytes: int


class GoalDetail(GoalInfo):
    transcript_tail: list[TranscriptMessage] | None
    active_tool_call_ids: list[str] = Field(alias="activeToolCallIDs")
    artifact_summary: list[Artifact]
