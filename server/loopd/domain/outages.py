"""What work does when its provider is rate limited or down: use another agent, wait, or give up.

One policy serves loops, goals and chats. Each identity has its own time for the next try, and the work always
goes to the one whose time comes first.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, Field

from loopd.domain.agents import Identity
from loopd.domain.retries import backoff_seconds, rate_limit_wait
from loopd.domain.state import Event, Section, State
from loopd.domain.text import one_line
from loopd.domain.turns import LASTING_FAULTS, PROVIDER_FAULTS, Fault, TurnResult

MOST_TRIES_UNANSWERED = 2


class Setback(BaseModel, frozen=True):
    """Why one identity can't work just now."""

    identity: Identity
    cause: Literal["rate_limit", "outage"]
    message: str
    since: float
    tries: int
    until: float
    from_provider: bool = False
    doubtful: bool = False
    hopeless: bool = False
    """Waiting won't mend it, so it is tried no more."""


class Standing(BaseModel):
    """What one loop, goal or chat has seen of its providers."""

    answered: list[Identity] = Field(default_factory=list)
    setbacks: list[Setback] = Field(default_factory=list)
    first: Identity | None = None
    stand_in: Identity | None = None
    """The fallback that works in place of `first`."""

    def setback_of(self, identity: Identity) -> Setback | None:
        return next((setback for setback in self.setbacks if setback.identity == identity), None)

    def first_choice(self, present: Identity) -> Identity:
        """An identity that this policy didn't put there is the user's new choice."""
        return self.first if self.first and present == self.stand_in else present

    def forget_setback(self, identity: Identity) -> None:
        self.setbacks = [setback for setback in self.setbacks if setback.identity != identity]


class Outages(Section):
    by_subject: dict[str, Standing] = Field(default_factory=dict)

    def of(self, subject: str) -> Standing:
        return self.by_subject.get(subject) or Standing()


class StandingEvent(Event):
    subject: str

    def apply(self, state: State) -> None:
        self.change(state.of(Outages).by_subject.setdefault(self.subject, Standing()))

    def change(self, standing: Standing) -> None:
        raise TypeError("StandingEvent is only a base for other events")


class ProviderAnswered(StandingEvent):
    identity: Identity

    def change(self, standing: Standing) -> None:
        standing.forget_setback(self.identity)
        if self.identity not in standing.answered:
            standing.answered.append(self.identity)


class ProviderFailed(StandingEvent):
    setback: Setback
    answered: bool
    """Its server is known to be the right one, if only by its errors."""

    def change(self, standing: Standing) -> None:
        standing.forget_setback(self.setback.identity)
        standing.setbacks.append(self.setback)
        if self.answered and self.setback.identity not in standing.answered:
            standing.answered.append(self.setback.identity)


class StandInChanged(StandingEvent):
    """With neither field, the present identity is the first choice."""

    first: Identity | None = None
    stand_in: Identity | None = None

    def change(self, standing: Standing) -> None:
        standing.first, standing.stand_in = self.first, self.stand_in


class SetbacksForgotten(StandingEvent):
    """Every identity gets a fresh start."""

    def change(self, standing: Standing) -> None:
        standing.setbacks = []


@dataclass(frozen=True)
class Course:
    events: list[Event]
    setback: Setback
    """That of the identity that failed."""
    identity: Identity
    """Who goes on."""
    wait: Setback | None = None
    """What must pass before that."""
    gives_up: bool = False


def after_setback(
    state: State, subject: str, choices: Sequence[Identity], identity: Identity, fault: Fault, now: float
) -> Course | None:
    """`choices` has the first choice, then the fallbacks. None when the fault is not the provider's."""
    standing = state.of(Outages).of(subject)
    setback = _setback(standing, identity, fault, now, is_fallback=identity != choices[0])
    if setback is None:
        return None
    answered = fault.after_answers or not (fault.doubtful or setback.hopeless)
    events: list[Event] = [ProviderFailed(subject=subject, setback=setback, answered=answered)]
    setbacks = {each: setback if each == identity else standing.setback_of(each) for each in choices}
    hopeful = {each: its for each, its in setbacks.items() if not (its and its.hopeless)}
    if not hopeful:
        events.append(SetbacksForgotten(subject=subject))
        return Course(
            [*events, *_changed(subject, choices, identity, choices[0])], setback, choices[0], gives_up=True
        )
    heir, wait = min(hopeful.items(), key=lambda choice: choice[1].until if choice[1] else 0)
    events += _changed(subject, choices, identity, heir)
    return Course(events, setback, heir, wait if wait and wait.until > now else None)


def after_answer(
    state: State, subject: str, choices: Sequence[Identity], identity: Identity, now: float
) -> tuple[list[Event], Identity]:
    """Who goes on after a turn that the provider served. An earlier choice is tried again once it is due."""
    standing = state.of(Outages).of(subject)
    is_news = identity not in standing.answered or standing.setback_of(identity)
    events: list[Event] = [ProviderAnswered(subject=subject, identity=identity)] if is_news else []
    for choice in choices:
        setback = standing.setback_of(choice)
        if choice == identity or setback is None or (setback.until <= now and not setback.hopeless):
            return [*events, *_changed(subject, choices, identity, choice)], choice
    return events, identity


def was_served(result: TurnResult) -> bool:
    """The provider saw the turn through, whatever the agent made of it."""
    return result.status == "finished" or (result.fault is not None and result.fault.kind == "unfinished")


def why_given_up(setback: Setback) -> str:
    if setback.doubtful:
        return f"{setback.identity} never got an answer, so its address may be wrong: {setback.message}"
    return f"{setback.identity} can't work: {setback.message}"


def in_words(setback: Setback) -> str:
    if setback.cause == "rate_limit":
        return f"{setback.identity} hit a rate limit"
    return f"{setback.identity} can't work" if setback.hopeless else f"{setback.identity} has an outage"


def _changed(subject: str, choices: Sequence[Identity], present: Identity, heir: Identity) -> list[Event]:
    if heir == present:
        return []
    if heir == choices[0]:
        return [StandInChanged(subject=subject)]
    return [StandInChanged(subject=subject, first=choices[0], stand_in=heir)]


def _setback(
    standing: Standing, identity: Identity, fault: Fault, now: float, *, is_fallback: bool
) -> Setback | None:
    has_answered = fault.after_answers or identity in standing.answered
    passes = fault.kind in PROVIDER_FAULTS or (fault.doubtful and has_answered)
    # A fallback that is set up wrongly must not end work that the first choice will be able to do.
    if not passes and not (is_fallback and fault.kind in LASTING_FAULTS):
        return None
    # Only a whole turn ends an outage, or one that always fails halfway would be paid for every minute.
    earlier = standing.setback_of(identity)
    tries = earlier.tries + 1 if earlier else 1
    seconds, from_provider = rate_limit_wait(fault, tries - 1)
    if wrong_address := fault.doubtful and not has_answered:
        seconds = backoff_seconds(tries)
    return Setback(
        identity=identity,
        cause="rate_limit" if fault.kind == "rate_limit" else "outage",
        message=one_line(fault.message, 500),
        since=earlier.since if earlier else now,
        tries=tries,
        until=now + seconds,
        from_provider=from_provider,
        doubtful=fault.doubtful,
        hopeless=not passes or (wrong_address and tries >= MOST_TRIES_UNANSWERED),
    )
