"""Saved jobs, and the schedules that the user gave them."""

import hashlib
import json
from typing import Any, Literal

from pydantic import BaseModel, Field

from loopd.domain.state import Event, Section, State
from loopd.domain.terms import is_under_way, runs_of

TimerKind = Literal["systemd", "launchd", "cron"]


class Job(BaseModel, frozen=True):
    name: str
    file: str
    is_shared: bool = False
    """It is a repository's, not the user's own."""
    arguments: dict[str, Any] = Field(default_factory=dict)
    """Those of `setup_loop`."""
    cron: str | None = None
    fault: str | None = None
    """Why it can't be run."""

    @property
    def digest(self) -> str:
        """It ignores comments, layout and the order of keys."""
        text = json.dumps([self.arguments, self.cron, self.fault], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()


class KnownJobs(Section):
    """For the card. They come from files, so they are never stored."""

    by_checkout: dict[str, list[Job]] = Field(default_factory=dict, exclude=True)
    fault: str | None = Field(default=None, exclude=True)
    """Why the last reading failed."""

    def latest(self) -> list[Job]:
        """Those of the checkout that was read last. A repository's worktrees rarely differ in them."""
        return next(reversed(self.by_checkout.values()), [])


class Schedule(BaseModel):
    job: str
    checkout: str
    cron: str
    digest: str
    """Of the job as the user scheduled it."""
    timer: TimerKind
    due_at: float
    paused: str | None = None
    """Why its last time was passed over."""


class Schedules(Section):
    by_job: dict[str, Schedule] = Field(default_factory=dict)


class JobScheduled(Event):
    schedule: Schedule

    def apply(self, state: State) -> None:
        state.of(Schedules).by_job[self.schedule.job] = self.schedule.model_copy()


class JobUnscheduled(Event):
    job: str

    def apply(self, state: State) -> None:
        state.of(Schedules).by_job.pop(self.job, None)


class ScheduleAdvanced(Event):
    job: str
    due_at: float
    paused: str | None = None

    def apply(self, state: State) -> None:
        if schedule := state.of(Schedules).by_job.get(self.job):
            schedule.due_at, schedule.paused = self.due_at, self.paused


def why_paused(schedule: Schedule, job: Job | None) -> str | None:
    """Nothing runs unattended but the text that the user scheduled."""
    if job is None:
        return "the job is gone"
    return None if job.digest == schedule.digest else "the job has changed since you scheduled it"


def is_at_work(state: State, job: str) -> bool:
    return any(is_under_way(state, loop_id) for loop_id in runs_of(state, job))
