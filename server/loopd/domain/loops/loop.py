"""A loop's state."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, Field

from loopd.domain.agents import Identity
from loopd.domain.environments import StoredEnvironment
from loopd.domain.isolation import Shipping
from loopd.domain.loops.lessons import Lesson
from loopd.domain.loops.plan import Plan, Rung, Task
from loopd.domain.metrics.model import Climb, Metric
from loopd.domain.settings import WorkSettings
from loopd.domain.state import Section, Writer
from loopd.domain.usage import Budget, Usage

DEFAULT_ITERATIONS = 50
Outcome = Literal[
    "goal_met",
    "needs_review",
    "plateau",
    "oracle_too_weak",
    "oracle_tampered",
    "no_progress",
    "limit_reached",
    "blocked",
    "stopped_by_user",
]
ProblemCounts = dict[str, dict[str, int]]
"""Per file, how often each problem occurs. A problem's key leaves out its line."""
OUTCOME_WORDS = {
    "goal_met": "goal met",
    "needs_review": "needs your review",
    "plateau": "no more gain",
    "oracle_too_weak": "verify is too weak",
    "oracle_tampered": "the check was weakened",
    "no_progress": "no progress",
    "limit_reached": "limit reached",
    "blocked": "blocked",
    "stopped_by_user": "stopped",
}


class LoopLimits(BaseModel, frozen=True):
    max_iterations: int | None = None
    """A hard cap. Without one, iterations that make progress are not counted."""
    max_no_progress: int = 5
    max_attempts: int = 3
    cost_budget: float | None = None
    token_budget: int | None = None
    time_budget: float | None = None
    verify_timeout: float = 1800
    silence_timeout: float = 600

    def budget(self) -> Budget:
        return Budget(cost=self.cost_budget, tokens=self.token_budget)


class Spec(BaseModel, frozen=True):
    """What the owner asked for."""

    goal: str
    verify_command: str
    task_verify: str | None = None
    identity: Identity
    can_plan: bool
    """False for an exec worker."""
    fallbacks: list[Identity] = Field(default_factory=list)
    holdout: str | None = None
    reviewer: Identity | None = None
    fix: str | None = None
    learn: bool = False
    metric: Metric | None = None
    escalate: list[Identity] = Field(default_factory=list)
    shipping: Shipping = Shipping()
    settings: WorkSettings | None = None
    """None in a loop of the first release, which reads them once after each start of the server."""
    parallelism: int = 1
    finish_plan: bool = False
    confirm: int = 0
    protect: list[str] = Field(default_factory=list)
    allow: list[str] = Field(default_factory=list)
    limits: LoopLimits = LoopLimits()
    limits_set_by_user: list[str] = Field(default_factory=list)
    env: StoredEnvironment = StoredEnvironment()


class Site(BaseModel, frozen=True):
    """Where it works."""

    workdir: str
    checkout: str
    branch: str | None = None
    base_tree: str | None = None
    """The tree at arming; None outside git."""
    problem_files: list[str] = Field(default_factory=list)
    only_problems: list[str] = Field(default_factory=list)
    """Those in which every line had one, so that the fix may leave nothing."""
    isolated: bool = False


class Verdict(BaseModel, frozen=True):
    exit_code: int
    timed_out: bool = False
    fresh: bool
    """It was run, not taken from the cache."""
    tree: str | None = None
    log: str
    tainted: bool = False
    """The guard had open findings, so it says nothing of progress."""
    fingerprint: str | None = None
    unsettled: list[str] | None = None
    """Set when the folder never held still under the command: the files that kept changing."""
    holdout_passed: bool | None = None
    """None until the held-out check has run on this tree."""

    @property
    def passed(self) -> bool:
        return self.exit_code == 0


class Ending(BaseModel, frozen=True):
    """How a worker's run ended."""

    finished: bool
    """False when it was interrupted or the agent had a fault: the task is not to blame."""
    exit_code: int | None = None
    last_words: str = ""
    summary: str = ""
    """What the worker says that it did."""
    shortfall: str | None = None
    """Why the agent stopped short of the end of its turn, if it did."""
    after: str | None = None
    changed: bool = False
    novelty: str | None = None
    """The fingerprint that it left, if it changed anything."""
    files: list[str] = Field(default_factory=list)
    strays: list[str] = Field(default_factory=list)
    """What changed in the user's checkout, while it changed nothing in its own worktree."""
    left_unstored: bool = False
    """Its worktree has files that no tree holds, so it is kept until the merge."""
    seconds: float = 0
    usage: Usage = Usage()


class Attempt(BaseModel):
    run_id: str
    task_id: str
    started_at: float
    worktree: str | None = None
    """None when it works in the loop's own tree."""
    rung: Rung = "worker"
    identity: Identity | None = None
    """Set when a stronger agent stands in for the loop's worker."""
    before: str | None = None
    before_fingerprint: str | None = None
    reported: Literal["completed", "blocked", "failed", "pending"] | None = None
    """What its worker said; the host still judges."""
    noted: bool = False
    put_off: bool = False
    """Its worker was told to end the run, because its question had no answer yet."""
    saved_by_user: list[str] = Field(default_factory=list)
    ending: Ending | None = None
    """Set once it has finished and waits to be judged."""
    in_tree: bool = False
    """Its changes are in the loop's tree just now."""
    half: int = 0
    """Set when a batch was halved. The attempts with the highest number are examined next, together."""

    @property
    def needs_its_worktree(self) -> bool:
        return self.ending is None or self.ending.left_unstored

    @property
    def by_host(self) -> bool:
        """No agent takes part, so it is free, and counts toward no limit."""
        return self.rung in ("fix", "rule")


class Wait(BaseModel, frozen=True):
    cause: Literal["rate_limit", "outage", "backoff", "missing_key", "storage"]
    until: float | None
    since: float | None = None
    from_provider: bool = False
    message: str


class Checking(BaseModel):
    """What the verify command has said of the loop's tree."""

    verdict: Verdict | None = None
    stale: bool = False
    """The tree may have changed since the verdict."""
    outdated: bool = False
    """Loopd itself has changed the tree since the verdict."""
    moved: int = 0
    """How often in a row the tree changed between a pass and the end of the loop."""
    moving: list[str] = Field(default_factory=list)
    passed_at_arming: bool = False
    unverified: int = 0
    """Tasks judged by `task_verify` alone since the verdict."""
    passes: int = 0
    """In a row, on this tree."""
    flaky: bool = False


class Burndown(BaseModel):
    """The problems of the last verify run whose output could be trusted."""

    problems: ProblemCounts = Field(default_factory=dict)
    unlisted: int = 0
    """Those that the tool counted but didn't show."""
    exit_code: int | None = None
    masked: bool = False
    broken: bool = False
    """The latest run did not get to the end, so the next work can't be blamed if that goes on."""
    always_looks_crashed: bool = False
    """Its ordinary output has a sign of a crash, such as a missing optional tool."""
    curve: list[int] = Field(default_factory=list)


class Effort(BaseModel):
    """What the limits are measured against."""

    iterations: int = 0
    """Worker runs started."""
    counted: int = 0
    """Those that count toward a hard cap: all but the interrupted."""
    fruitless: int = 0
    """Those that count toward the default limit."""
    no_progress: int = 0
    seen: list[str] = Field(default_factory=list)
    seconds: float = 0
    """At work or waiting out an outage, without other waits, stops or a laptop's sleep."""
    paid_runs: int = 0
    """Worker runs that finished."""
    paid: Usage = Usage()
    """What those runs spent."""


class Planning(BaseModel):
    hint: str | None = None
    in_vain: str | None = None
    """The planner's last words, if it added nothing."""
    afterthoughts: list[str] = Field(default_factory=list)
    """The tasks that the owner added or queued again when verify was passing already."""


class Adviser(BaseModel, frozen=True):
    """A read-only run that the loop is waiting for."""

    role: Literal["planner", "reviewer", "rule_writer"]
    run_id: str


class Loop(BaseModel):
    id: str
    owner: str
    armed_at: float
    spec: Spec
    site: Site
    plan: Plan = Field(default_factory=Plan)
    planning: Planning = Field(default_factory=Planning)
    checking: Checking = Field(default_factory=Checking)
    burndown: Burndown = Field(default_factory=Burndown)
    effort: Effort = Field(default_factory=Effort)
    climb: Climb | None = None
    """Set when the loop improves a number."""
    lessons: dict[str, Lesson] = Field(default_factory=dict)

    cleared: bool = False
    outcome: Outcome | None = None
    reason: str = ""
    stopped_at: float | None = None
    wait: Wait | None = None
    just_waited: bool = False
    """No run has finished since the last wait."""
    faults: int = 0

    attempts: dict[str, Attempt] = Field(default_factory=dict)
    adviser: Adviser | None = None
    last_run: str | None = None
    last_tree: str | None = None
    """The last one that Loopd saw; whatever changed after it, no worker did."""
    left_beside_tree: list[str] = Field(default_factory=list)
    """The ids of the findings in files that no tree holds, when its workers last ended."""

    recent_notes: list[str] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
    guarded: list[str] = Field(default_factory=list)

    @property
    def armed(self) -> bool:
        return self.outcome is None

    @property
    def status(self) -> Literal["running", "waiting", "stopped"]:
        return "stopped" if not self.armed else "waiting" if self.wait else "running"

    @property
    def verdict_current(self) -> bool:
        verdict = self.checking.verdict
        return verdict is not None and not self.checking.outdated

    def task_of(self, attempt: Attempt) -> Task:
        return self.plan.tasks[attempt.task_id]

    def holds_claim(self, attempt: Attempt) -> bool:
        return self.task_of(attempt).run_id == attempt.run_id


class Loops(Section):
    by_id: dict[str, Loop] = Field(default_factory=dict)
    """Oldest first; resuming moves one to the end."""

    def at_work(self) -> list[Loop]:
        """Armed, or stopped with a worker whose end is not recorded yet."""
        return [
            loop
            for loop in self.by_id.values()
            if loop.armed or any(attempt.ending is None for attempt in loop.attempts.values())
        ]

    def current(self) -> list[Loop]:
        """The latest loop of each checkout, newest first."""
        latest = {loop.site.checkout: loop for loop in self.by_id.values()}
        return [
            loop
            for loop in reversed(self.by_id.values())
            if latest[loop.site.checkout] is loop and not loop.cleared
        ]

    def writers(self) -> Iterable[Writer]:
        return [
            Writer(loop.id, loop.site.checkout, f"The loop {loop.id}", "Stop it first")
            for loop in self.at_work()
        ]
