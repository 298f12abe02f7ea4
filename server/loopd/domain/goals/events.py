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
    GoalLimits,
    Goals,
    GoalTurn,
    Progress,
    Proposal,
    ProviderLimit,
    Rejection,
    Switch,
    TurnKind,
)
from loopd.domain.state import Event, State
from loopd.domain.subjects import forget_subject
from loopd.domain.text import excerpt

_REPORTS_KEPT = 50
_INPUTS_KEPT = 10


class GoalCreated(Event):
    goal_id: str
    owner: str
    contract: Contract
    limits: GoalLimits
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
        forget_subject(state, self.goal_id)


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
        goal.stopped_at = self.at
        goal.proposal = goal.retry_at = goal.mail.wanted = None
        goal.missing_keys = []
        if self.status == "complete":
            goal.mail.awaits, goal.switch = {}, None
        if goal.turn:
            goal.turn.ending = (goal.turn.ending or "grace") if self.grace else "abort"


class GoalActivated(GoalEvent):
    afresh: bool = False
    """Count failures, rejections and idle turns from zero."""
    wants_turn: bool = True

    def change(self, goal: Goal) -> None:
        goal.breaks.had_break |= goal.status not in UNDER_WAY
        goal.status, goal.blocker, goal.retry_at = "active", None, None
        goal.headway.final_report_given = goal.trouble.stuck = False
        if self.wants_turn:
            goal.mail.wanted = goal.mail.wanted or "any"
        if self.afresh:
            goal.trouble.failures = goal.verdicts.rejections = goal.headway.no_progress = 0
        if goal.turn and goal.turn.ending == "grace":
            goal.turn.ending = "interrupt"


class GoalSteered(GoalEvent):
    """Words from the owner or, without any, a nudge."""

    words: str | None = None
    now: bool = True

    def change(self, goal: Goal) -> None:
        if self.words is not None:
            goal.mail.inputs.append(self.words)
        if self.now:
            goal.status, goal.retry_at = "active", None
            goal.mail.wanted = "steering" if self.words is None else goal.mail.wanted or "any"
            if goal.turn and goal.turn.ending is None:
                goal.turn.ending = "interrupt"


class GoalAborted(GoalEvent):
    def change(self, goal: Goal) -> None:
        goal.breaks.aborted_at, goal.breaks.just_aborted = self.at, True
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
    limits: GoalLimits

    def change(self, goal: Goal) -> None:
        goal.limits = self.limits
        goal.headway.final_report_given &= goal.limit_reached is not None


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
        goal.effort.turns_started += 1
        goal.breaks.just_aborted = False
        goal.effort.turns_charged += self.charged
        goal.verdicts.free_retry &= self.charged
        goal.mail.wanted = goal.retry_at = None
        goal.effort.turn_started_at = goal.effort.last_activity_at = self.at
        goal.turn = GoalTurn(
            number=goal.effort.turns_started,
            run_id=self.run_id,
            kind=self.kind,
            charged=self.charged,
            words=len(goal.mail.inputs),
            wakes=len(goal.mail.wakes) if steers else 0,
            verdict=goal.verdicts.rejection.id
            if steers and goal.verdicts.rejection and goal.verdicts.verdict_unheard
            else None,
            after_break=goal.breaks.had_break and not goal.breaks.unseen_work,
        )
        goal.breaks.had_break = False


class GoalSessionPrepared(GoalEvent):
    """The worker's context is new, or was just compacted."""

    session_id: str | None

    def change(self, goal: Goal) -> None:
        goal.session_id, goal.effort.turns_since_compaction = self.session_id, 0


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
        turn, goal.turn, goal.effort.turn_started_at = goal.turn, None, None
        if turn is None:
            return
        goal.effort.seconds += self.seconds
        goal.headway.last_tree = self.tree or goal.headway.last_tree
        goal.headway.seen += self.fingerprints
        goal.breaks.unseen_work = self.unseen_work
        goal.headway.last_words = self.last_words or goal.headway.last_words
        goal.effort.last_activity_at = self.last_activity_at or goal.effort.last_activity_at
        goal.retry_at = self.retry_at
        if not self.counts:
            goal.effort.turns_charged -= turn.charged
            goal.verdicts.free_retry |= not turn.charged
        if self.heard:
            delivered = [excerpt(words, 1000) for words in goal.mail.inputs[: turn.words]]
            goal.mail.told = [*goal.mail.told, *delivered][-_INPUTS_KEPT:]
            del goal.mail.inputs[: turn.words]
            del goal.mail.wakes[: turn.wakes]
            goal.mail.inputs_sent = max(0, goal.mail.inputs_sent - turn.words)
            goal.mail.wakes_sent = max(0, goal.mail.wakes_sent - turn.wakes)
            goal.effort.turns_since_compaction += 1
            if goal.verdicts.rejection and goal.verdicts.rejection.id == turn.verdict:
                goal.verdicts.verdict_unheard = False
        elif self.maybe_heard:
            goal.mail.inputs_sent = max(goal.mail.inputs_sent, turn.words)
            goal.mail.wakes_sent = max(goal.mail.wakes_sent, turn.wakes)
        if self.progress:
            goal.headway.no_progress = 0 if self.progress == "made" else goal.headway.no_progress + 1
        if self.failure:
            goal.trouble.failures += 1
            goal.trouble.last_error = self.failure
            goal.trouble.stuck |= self.stuck
        elif self.finished:
            goal.trouble.failures = goal.trouble.rate_limit_waits = 0
            goal.trouble.last_error, goal.trouble.stuck = None, False
        gave_report = turn.kind == "final_report" and self.heard and turn.ending is None
        goal.headway.final_report_given = (
            gave_report or goal.headway.final_report_given
        ) and goal.limit_reached is not None


class GoalProgressReported(GoalEvent):
    summary: str
    next: str | None = None
    evidence: str | None = None

    def change(self, goal: Goal) -> None:
        report = Progress(at=self.at, summary=self.summary, next=self.next, evidence=self.evidence)
        goal.headway.reports = [*goal.headway.reports, report][-_REPORTS_KEPT:]
        goal.trouble.failures = 0
        if goal.turn:
            goal.turn.reported = True


class GoalProposed(GoalEvent):
    proposal: Proposal

    def change(self, goal: Goal) -> None:
        goal.proposal = goal.verdicts.latest = self.proposal
        if goal.turn:
            goal.turn.reported = True


class GoalRejected(GoalEvent):
    rejection: Rejection
    free_retry: bool

    def change(self, goal: Goal) -> None:
        goal.proposal, goal.verdicts.rejection, goal.verdicts.rejections = (
            None,
            self.rejection,
            self.rejection.number,
        )
        goal.verdicts.verdict_unheard, goal.verdicts.free_retry = True, self.free_retry


class GoalApplied(GoalEvent):
    passes: bool | None
    """Whether its checks pass in the checkout that got its work; None while that is unknown."""

    def change(self, goal: Goal) -> None:
        goal.verdicts.as_applied = (
            "unverified" if self.passes is None else "passes" if self.passes else "fails"
        )


class GoalAwaited(GoalEvent):
    waiting: Await

    def change(self, goal: Goal) -> None:
        earlier = goal.mail.awaits.get(self.waiting.command_id, [])
        others = [each for each in earlier if not self.waiting.repeats(each)]
        goal.mail.awaits[self.waiting.command_id] = [*others, self.waiting]
        if goal.turn:
            goal.turn.reported = goal.turn.awaited = True


class GoalWoken(GoalEvent):
    command_id: str
    evidence: str
    await_id: str | None = None
    """None ends every wait for the command."""

    def change(self, goal: Goal) -> None:
        earlier = goal.mail.awaits.pop(self.command_id, [])
        if others := [each for each in earlier if self.await_id not in (None, each.id)]:
            goal.mail.awaits[self.command_id] = others
        goal.mail.wakes.append(self.evidence)


class GoalRateLimited(GoalEvent):
    limit: ProviderLimit
    fallback: str | None = None
    """The entry of `fallbackModels` that takes over."""
    retry_at: float | None = None
    """Otherwise, when to try again."""

    def change(self, goal: Goal) -> None:
        goal.trouble.provider_limit = self.limit
        if self.fallback is not None:
            goal.trouble.fallbacks_tried.append(self.fallback)
        if self.retry_at is not None:
            goal.status, goal.retry_at = "usage_limited", self.retry_at
            goal.trouble.rate_limit_waits += 1


class GoalWaitEnded(GoalEvent):
    def change(self, goal: Goal) -> None:
        goal.status, goal.retry_at = "active", None


class GoalSwitchRequested(GoalEvent):
    switch: Switch

    def change(self, goal: Goal) -> None:
        goal.switch, goal.switching.failure = self.switch, None


class GoalSwitched(GoalEvent):
    identity: Identity

    def change(self, goal: Goal) -> None:
        if program_of(self.identity) != program_of(goal.identity):
            goal.session_id = None
        if goal.switch and goal.switch.identity == self.identity:
            goal.switch = None
        goal.switching.previous, goal.identity = goal.identity, self.identity
        goal.trouble.rate_limit_waits = 0


class GoalSwitchFailed(GoalEvent):
    reason: str

    def change(self, goal: Goal) -> None:
        goal.switch, goal.switching.failure = None, self.reason
