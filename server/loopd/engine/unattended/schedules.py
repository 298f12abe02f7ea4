"""Scheduling jobs with the system's timer, and what happens when the timer calls."""

import asyncio
import hashlib
import json
import os
import re
import sys
from dataclasses import replace
from pathlib import Path

from loopd.client.places import checkout_root, repository_of
from loopd.domain.callers import USER, Caller
from loopd.domain.cron import minutes_of, next_time
from loopd.domain.environments import StoredEnvironment
from loopd.domain.errors import Refusal
from loopd.domain.inbox import MessagePosted, Offer
from loopd.domain.jobs import (
    Job,
    JobScheduled,
    JobUnscheduled,
    Schedule,
    ScheduleAdvanced,
    Schedules,
    is_at_work,
    why_paused,
)
from loopd.domain.state import Event
from loopd.domain.terms import TermsSet
from loopd.domain.text import one_line
from loopd.engine.core import Engine, new_id
from loopd.engine.unattended.fitness import Fitness
from loopd.engine.unattended.jobs import job_params, read_jobs
from loopd.engine.unattended.queue import QueueService
from loopd.engine.unattended.terms import terms_for
from loopd.engine.unattended.timers import TIMERS, Timer, install_whole, system_timer
from loopd.processes.programs import Programs
from loopd.workspace.disk import write_whole

# With these, the timer's command finds the same configuration and state. A blank counts as unset.
_PLACES = ("LOOPD_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME")


class Scheduler:
    def __init__(self, engine: Engine, queue: QueueService, fitness: Fitness) -> None:
        self._engine = engine
        self._queue = queue
        self._fitness = fitness
        self._lock = asyncio.Lock()

    async def schedule(self, caller: Caller, job: Job, *, force: bool) -> tuple[Schedule, list[str]]:
        """Also returns warnings."""
        engine, name, checkout = self._engine, job.name, checkout_root(caller.folder)
        if job.cron is None:
            cure = f'Add one to it in {job.file}, such as schedule = "0 2 * * 1" for Mondays at 02:00.'
            raise Refusal("invalid_config", f"The job `{name}` has no `schedule`. {cure}")
        timer = await system_timer(Programs(caller.env, engine.new_mark))
        env = StoredEnvironment.of(caller.env).harmless | {key: os.environ.get(key, "") for key in _PLACES}
        env.pop("TMPDIR", None)  # it may last only as long as this login
        params = job_params(job, checkout, checkout, {})
        terms_for(checkout, params, job)
        warnings = await self._fitness.check(
            replace(caller, folder=checkout), params, timer, env, force=force
        )
        schedule = Schedule(
            job=name,
            checkout=str(checkout),
            cron=job.cron,
            digest=job.digest,
            timer=timer.kind,
            due_at=next_time(job.cron, engine.clock.now()),
        )
        async with self._lock:
            await self._remove(caller, name)
            await self._install(schedule, timer, env)
        return schedule, [*warnings, *filter(None, [timer.caveat])]

    async def unschedule(self, caller: Caller, name: str) -> bool:
        """Whether it was scheduled."""
        async with self._lock:
            return await self._remove(caller, name)

    async def tick(self, caller: Caller, name: str) -> str:
        """Returns what came of it, for the timer's log."""
        async with self._lock:
            schedule = self._engine.state.of(Schedules).by_job.get(name)
            if schedule is None:  # a crash came between the timer and its event
                await self._remove(caller, name)
                return f"The job {name} is not scheduled, so its timer was removed."
            is_due = schedule.due_at <= self._engine.clock.now()
            outcome = (
                await self._run(replace(caller, folder=Path(schedule.checkout)), schedule) if is_due else None
            )
            if (note := self._note(name)).exists():
                _write_note(note, json.loads(note.read_bytes()) | {"due_at": schedule.due_at})
            return outcome or f"The job {name} is not due."

    async def _run(self, caller: Caller, schedule: Schedule) -> str:
        """The next time is counted from now, so any number of missed times make one run."""
        engine, name = self._engine, schedule.job
        try:
            job = read_jobs(engine.config_file, caller.folder).get(name)
            paused = why_paused(schedule, job)
        except Refusal as refusal:
            job, paused = None, refusal.message.rstrip(".")
        advanced = ScheduleAdvanced(
            job=name, due_at=next_time(schedule.cron, engine.clock.now()), paused=paused
        )
        if paused or job is None:
            text = f"The schedule of the job {name} is paused: {paused}."
            await engine.journal.commit(advanced, *([] if schedule.paused else [_pause_message(name, text)]))
            return text
        if is_at_work(engine.state, name):
            await engine.journal.commit(advanced)
            return f"The job {name} is still at work, so this time is passed over."
        try:
            return f"Queued the job {name} as {await self._enqueue(caller, job, advanced)}."
        except Refusal as refusal:
            text = f"The scheduled job {name} could not start. {refusal.message}"
            told = MessagePosted(owner=USER, subject=name, kind="queue_refused", level="warning", text=text)
            await engine.journal.commit(advanced, told)
            return text

    async def _enqueue(self, caller: Caller, job: Job, advanced: Event) -> str:
        loop_id = new_id("loop")
        params = job_params(job, caller.folder, caller.folder, {"queue": True, "foreground": False})
        along = [advanced, TermsSet(loop_id=loop_id, terms=terms_for(caller.folder, params, job))]
        await self._queue.add(caller, params, loop_id, along, scheduled=True)
        return loop_id

    async def _install(self, schedule: Schedule, timer: Timer, env: dict[str, str]) -> None:
        """The timer names only this note, by which its command knows without a server that nothing is due."""
        note = self._note(schedule.job)
        folders = [schedule.checkout, str(repository_of(Path(schedule.checkout)))]
        fields = {"job": schedule.job, "timer": timer.kind, "due_at": schedule.due_at}
        _write_note(note, fields | {"folders": folders, "env": env})
        argv = [sys.executable, "-P", "-m", "loopd", "job", "tick", str(note)]
        try:
            await install_whole(timer, note.stem, argv, minutes_of(schedule.cron))
        except (Refusal, OSError):
            _remove_note(note)
            raise
        await self._engine.journal.commit(JobScheduled(schedule=schedule))

    async def _remove(self, caller: Caller, name: str) -> bool:
        note, schedule = self._note(name), self._engine.state.of(Schedules).by_job.get(name)
        if schedule is None and not note.exists():
            return False
        kind = schedule.timer if schedule else json.loads(note.read_bytes())["timer"]
        await TIMERS[kind](Programs(caller.env, self._engine.new_mark)).remove(note.stem)
        await self._engine.journal.commit(JobUnscheduled(job=name))
        _remove_note(note)
        return True

    def _note(self, job: str) -> Path:
        """Its stem is the timer's name."""
        digest = hashlib.sha256(os.fsencode(f"{self._engine.state_dir}\0{job}")).hexdigest()[:10]
        words = re.findall("[A-Za-z0-9]+", job[:40])
        return self._engine.state_dir / "timers" / f"{'-'.join(['loopd', *words, digest])}.json"


def _write_note(note: Path, fields: dict[str, object]) -> None:
    note.parent.mkdir(exist_ok=True)
    write_whole(note, json.dumps(fields))


def _remove_note(note: Path) -> None:
    note.unlink(missing_ok=True)
    if note.parent.exists() and not any(note.parent.iterdir()):
        note.parent.rmdir()


def _pause_message(name: str, text: str) -> MessagePosted:
    return MessagePosted(
        owner=USER,
        subject=name,
        kind="schedule_paused",
        level="warning",
        text=f"{one_line(text, 1000)} Read the job, then run `loopd job schedule` on it again.",
        offers=[
            Offer(title="Schedule it as it is now", tool="schedule_job", args={"name": name}),
            Offer(title="Unschedule it", tool="unschedule_job", args={"name": name}),
        ],
    )
