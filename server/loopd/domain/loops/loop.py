"""A loop's state."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, Field

from loopd.domain.agents import Identity
from loopd.domain.environments import StoredEnvironment
from loopd.domain.loops.plan import Plan, Task
from loopd.domain.state import Section, Writer
from loopd.domain.usage import Budget, Usage

DEFAULT_ITERATIONS = 50
Outcome = Literal[
    "goal_met",
    "oracle_too_weak",
    "oracle_tampered",
    "no_progress",
    "limit_reached",
    "blocked",
    "stopped_by_user",
]
ProblemCounts = dict[str, dict[str, int]]
"""Per file, how often each problem occurs. A problem's key leaves out its line."""


class Limits(BaseModel, frozen=True):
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
    parallelism: int = 1
    finish_plan: bool = False
    confirm: int = 0
    protect: list[str] = Field(default_factory=list)
    allow: list[str] = Field(default_factory=list)
    limits: Limits = Limits()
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

    @property
    def passed(self) -> bool:
        return self.exit_code == 0


class Ending(BaseModel, frozen=True):
    """How a worker's run ended."""

    finished: bool
    """False when it was interrupted or the agent had a fault: the task is not to blame."""
    exit_code: int | None = None
    last_words: str = ""
    after: str | None = None
    changed: bool = False
    novelty: str | None = None
    """The fingerprint that it left, if it changed anything."""
    files: list[str] = Field(default_factory=list)
    seconds: float = 0
    usage: Usage = Usage()


class Attempt(BaseModel):
    run_id: str
    task_id: str
    started_at: float
    worktree: str | None = None
    """None when it works in the loop's own tree."""
    before: str | None = None
    before_fingerprint: str | None = None
    reported: Literal["completed", "blocked", "failed", "pending"] | None = None
    """What its worker said; the host still judges."""
    noted: bool = False
    saved_by_user: list[str] = Field(default_factory=list)
    ending: Ending | None = None
    """Set once it has finished and waits to be judged."""


class Wait(BaseModel, frozen=True):
    cause: Literal["rate_limit", "backoff", "missing_key"]
    until: float | None
    from_provider: bool = False
    message: str


class Loop(BaseModel):
    id: str
    owner: str
    armed_at: float
    spec: Spec
    site: Site
    plan: Plan = Field(default_factory=Plan)
    hint: str | None = None
    cleared: bool = False
    outcome: Outcome | None = None
    reason: str = ""
    stopped_at: float | None = None
    wait: Wait | None = None
    attempts: dict[str, Attempt] = Field(default_factory=dict)
    planner_run: str | None = None
    last_run: str | None = None
    last_tree: str | None = None
    """The last one that Loopd saw; whatever changed after it, no worker did."""
    left_beside_tree: list[str] = Field(default_factory=list)
    """The ids of the findings in files that no tree holds, when its workers last ended."""

    verdict: Verdict | None = None
    stale: bool = False
    """The tree may have changed since the verdict."""
    unverified: int = 0
    """Tasks judged by `task_verify` alone since the verdict."""
    passes: int = 0
    """In a row, on this tree."""
    flaky: bool = False
    written_by_verify: list[str] = Field(default_factory=list)
    problems: ProblemCounts = Field(default_factory=dict)
    problems_exit_code: int | None = None
    masked: bool = False
    always_looks_crashed: bool = False
    """Its ordinary output has a sign of a crash, such as a missing optional tool."""
    curve: list[int] = Field(default_factory=list)

    iterations: int = 0
    """Worker runs started."""
    counted: int = 0
    """Those that count toward a hard cap: all but the interrupted."""
    fruitless: int = 0
    """Those that count toward the default limit."""
    no_progress: int = 0
    seen: list[str] = Field(default_factory=list)
    faults: int = 0
    rate_limits: int = 0
    seconds: float = 0
    """At work, without waits, stops or a laptop's sleep."""
    planned_in_vain: str | None = None
    """The planner's last words, if it added nothing."""
    recent_notes: list[str] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
    guarded: list[str] = Field(default_factory=list)

    @property
    def armed(self) -> bool:
        return self.outcome is None

    @property
    def status(self) -> Literal["running", "waiting", "stopped"]:
        return "stopped" if not self.armed else "waiting" if self.wait else "running"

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
