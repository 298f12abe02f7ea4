"""What happens to a goal. Each event carries its decision, so a replay never decides again."""

from typing import Literal

from pydantic import Field

from loopd.domain.agents import Identity, program_of
from loopd.domain.environments import StoredEnvironment
from loopd.domain.goals.lifecycle import UNDER_WAY, Status
from loopd.domain.goals.model import (
    Await,
    Blocker,
    Completion,
    Contract,
    Goal,
    Goals,
    Limits,
    Progress,
    Proposal,
    ProviderLimit,
    Rejection,
    Switch,
    Turn,
    TurnKind,
)
from loopd.domain.review import Reviews
from loopd.domain.state import Event, State
from loopd.domain.text import excerpt

_REPORTS_KEPT = 50
_INPUTS_KEPT = 10


class GoalCreated(Event):
    goal_id: str
    owner: str
    contract: Contract
    limits: Limits
    identity: Identity
    environment: StoredEnvironment
    manual: bool

    def apply(self, state: State) -> None:
        state.of(Goals).by_id[self.goal_id] = Goal(
            id=self.goal_id,
            owner=self.owner,
            created_at=self.at,
            contract=self.contract,
            limits=self.limits,
            identity=self.identity,
            environment=self.environment,
            manual=self.manual,
        )


class GoalCleared(Event):
    goal_id: str

    def apply(self, state: State) -> None:
        state.of(Goals).by_id.pop(self.goal_id, None)
        state.of(Reviews).forget(self.goal_id)


class GoalEvent(Event):
    goal_id: str

    def apply(self, state: State) -> None:
        if goal := state.of(Goals).by_id.get(self.goal_id):
            self.change(goal)

    def change(self, goal: Goal) -> None:
        raise TypeError(f"{type(self).__name__} is only a base for other events")


class GoalStopped(GoalEvent):
    status: Status
    blocker: Blocker | None = None
    completion: Completion | None = None
    grace: bool = False
    """The worker brought this about, and may finish its sentence."""

    def change(self, goal: Goal) -> None:
        goal.status, goal.blocker, goal.completion = self.status, self.blocker, self.completion
        goal.proposal = goal.retry_at = goal.wanted = None
        goal.missing_keys = []
        if self.status == "complete":
            goal.awaits, goal.switch = {}, None
        if goal.turn:
            goal.turn.ending = (goal.turn.ending or "grace") if self.grace else "abort"


class GoalActivated(GoalEvent):
    afresh: bool = False
    """Count failures, rejections and idle turns from zero."""
    wants_turn: bool = True

    def change(self, goal: Goal) -> None:
        goal.had_break |= goal.status not in UNDER_WAY
        goal.status, goal.blocker, goal.retry_at = "active", None, None
        goal.final_report_given = goal.stuck = False
        if self.wants_turn:
            goal.wanted = goal.wanted or "any"
        if self.afresh:
            goal.failures = goal.rejections = goal.no_progress = 0
        if goal.turn and goal.turn.ending == "grace":
            goal.turn.ending = "interrupt"


class GoalSteered(GoalEvent):
    """Words from the owner or, without any, a nudge."""

    words: str | None = None
    now: bool = True

    def change(self, goal: Goal) -> None:
        if self.words is not None:
            goal.inputs.append(self.words)
        if self.now:
            goal.status, goal.retry_at = "active", None
            goal.wanted = "steering" if self.words is None else goal.wanted or "any"
            if goal.turn and goal.turn.ending is None:
                goal.turn.ending = "interrupt"


class GoalAborted(GoalEvent):
    def change(self, goal: Goal) -> None:
        goal.aborted_at, goal.just_aborted = self.at, True
        if goal.turn:
            goal.turn.ending = "abort"


class GoalGraceEnded(GoalEvent):
    def change(self, goal: Goal) -> None:
        if goal.turn:
            goal.turn.ending = "abort"


class GoalModeSet(GoalEvent):
    manual: bool

    def change(self, goal: Goal) -> None:
        goal.manual = self.manual


class GoalLimitsSet(GoalEvent):
    limits: Limits

    def change(self, goal: Goal) -> None:
        goal.limits = self.limits
        goal.final_report_given &= goal.limit_reached is not None


class GoalEnvironmentSet(GoalEvent):
    environment: StoredEnvironment
    missing_keys: list[str]

    def change(self, goal: Goal) -> None:
        goal.environment, goal.missing_keys = self.environment, list(self.missing_keys)


class GoalTurnStarted(GoalEvent):
    run_id: str
    kind: TurnKind
    charged: bool

    def change(self, goal: Goal) -> None:
        steers = self.kind != "input"
        goal.turns_started += 1
        goal.just_aborted = False
        goal.turns_charged += self.charged
        goal.free_retry &= self.charged
        goal.wanted = goal.retry_at = None
        goal.turn_started_at = goal.last_activity_at = self.at
        goal.turn = Turn(
            number=goal.turns_started,
            run_id=self.run_id,
            kind=self.kind,
            charged=self.charged,
            words=len(goal.inputs),
            wakes=len(goal.wakes) if steers else 0,
            verdict=goal.rejection.id if steers and goal.rejection and goal.verdict_unheard else None,
            after_break=goal.had_break and not goal.unseen_work,
        )
        goal.had_break = False


class GoalSessionPrepared(GoalEvent):
    """The worker's context is new, or was just compacted."""

    session_id: str | None

    def change(self, goal: Goal) -> None:
        goal.session_id, goal.turns_since_compaction = self.session_id, 0


class GoalTurnEnded(GoalEvent):
    counts: bool = False
    """False for a turn that was lost through no doing of the worker's."""
    heard: bool = False
    """The worker got the words, wakes and verdict that the turn carried."""
    maybe_heard: bool = False
    """Otherwise they are sent again; with this, marked as a repeat."""
    progress: Literal["made", "none"] | None = None
    fingerprints: list[str] = Field(default_factory=list)
    """Those that are new."""
    tree: str | None = None
    unseen_work: bool = False
    finished: bool = False
    failure: str | None = None
    stuck: bool = False
    retry_at: float | None = None
    last_words: str = ""
    seconds: float = 0
    last_activity_at: float | None = None

    def change(self, goal: Goal) -> None:
        turn, goal.turn, goal.turn_started_at = goal.turn, None, None
        if turn is None:
            return
        goal.seconds += self.seconds
        goal.last_tree = self.tree or goal.last_tree
        goal.seen += self.fingerprints
        goal.unseen_work = self.unseen_work
        goal.last_words = self.last_words or goal.last_words
        goal.last_activity_at = self.last_activity_at or goal.last_activity_at
        goal.retry_at = self.retry_at
        if not self.counts:
            goal.turns_charged -= turn.charged
            goal.free_retry |= not turn.charged
        if self.heard:
            delivered = [excerpt(words, 1000) for words in goal.inputs[: turn.words]]
            goal.told = [*goal.told, *delivered][-_INPUTS_KEPT:]
            del goal.inputs[: turn.words]
            del goal.wakes[: turn.wakes]
            goal.inputs_sent = max(0, goal.inputs_sent - turn.words)
            goal.wakes_sent = max(0, goal.wakes_sent - turn.wakes)
            goal.turns_since_compaction += 1
            if goal.rejection and goal.rejection.id == turn.verdict:
                goal.verdict_unheard = False
        elif self.maybe_heard:
            goal.inputs_sent = max(goal.inputs_sent, turn.words)
            goal.wakes_sent = max(goal.wakes_sent, turn.wakes)
        if self.progress:
            goal.no_progress = 0 if self.progress == "made" else goal.no_progress + 1
        if self.failure:
            goal.failures += 1
            goal.last_error = self.failure
            goal.stuck |= self.stuck
        elif self.finished:
            goal.failures = goal.rate_limit_waits = 0
            goal.last_error, goal.stuck = None, False
        gave_report = turn.kind == "final_report" and self.heard and turn.ending is None
        goal.final_report_given = (gave_report or goal.final_report_given) and goal.limit_reached is not None


class GoalProgressReported(GoalEvent):
    summary: str
    next: str | None = None
    evidence: str | None = None

    def change(self, goal: Goal) -> None:
        report = Progress(at=self.at, summary=self.summary, next=self.next, evidence=self.evidence)
        goal.progress = [*goal.progress, report][-_REPORTS_KEPT:]
        goal.failures = 0
        if goal.turn:
            goal.turn.reported = True


class GoalProposed(GoalEvent):
    proposal: Proposal

    def change(self, goal: Goal) -> None:
        goal.proposal = self.proposal
        if goal.turn:
            goal.turn.reported = True


class GoalRejected(GoalEvent):
    rejection: Rejection
    free_retry: bool

    def change(self, goal: Goal) -> None:
        goal.proposal, goal.rejection, goal.rejections = None, self.rejection, self.rejection.number
        goal.verdict_unheard, goal.free_retry = True, self.free_retry


class GoalAwaited(GoalEvent):
    waiting: Await

    def change(self, goal: Goal) -> None:
        earlier = goal.awaits.get(self.waiting.command_id, [])
        others = [each for each in earlier if not self.waiting.repeats(each)]
        goal.awaits[self.waiting.command_id] = [*others, self.waiting]
        if goal.turn:
            goal.turn.reported = goal.turn.awaited = True


class GoalWoken(GoalEvent):
    command_id: str
    evidence: str
    await_id: str | None = None
    """None ends every wait for the command."""

    def change(self, goal: Goal) -> None:
        earlier = goal.awaits.pop(self.command_id, [])
        if others := [each for each in earlier if self.await_id not in (None, each.id)]:
            goal.awaits[self.command_id] = others
        goal.wakes.append(self.evidence)


class GoalRateLimited(GoalEvent):
    limit: ProviderLimit
    fallback: str | None = None
    """The entry of `fallbackModels` that takes over."""
    retry_at: float | None = None
    """Otherwise, when to try again."""

    def change(self, goal: Goal) -> None:
        goal.provider_limit = self.limit
        if self.fallback is not None:
            goal.fallbacks_tried.append(self.fallback)
        if self.retry_at is not None:
            goal.status, goal.retry_at = "usage_limited", self.retry_at
            goal.rate_limit_waits += 1


class GoalWaitEnded(GoalEvent):
    def change(self, goal: Goal) -> None:
        goal.status, goal.retry_at = "active", None


class GoalSwitchRequested(GoalEvent):
    switch: Switch

    def change(self, goal: Goal) -> None:
        goal.switch, goal.switch_failure = self.switch, None


class GoalSwitched(GoalEvent):
    identity: Identity

    def change(self, goal: Goal) -> None:
        if program_of(self.identity) != program_of(goal.identity):
            goal.session_id = None
        if goal.switch and goal.switch.identity == self.identity:
            goal.switch = None
        goal.switched_from, goal.identity = goal.identity, self.identity
        goal.rate_limit_waits = 0


class GoalSwitchFailed(GoalEvent):
    reason: str

    def change(self, goal: Goal) -> None:
        goal.switch, goal.switch_failure = None, self.reason
