"""Listing, running and scheduling saved jobs."""

import contextlib
from dataclasses import replace
from typing import Any

from loopd.client.places import checkout_root
from loopd.domain.cron import cron_in_words
from loopd.domain.errors import Refusal
from loopd.domain.jobs import Job, Schedules
from loopd.domain.text import one_line
from loopd.domain.validation import suggestion
from loopd.engine.unattended.jobs import job_params, refresh_jobs, runnable_job
from loopd.engine.unattended.queue import nothing_to_do
from loopd.operations.arming import start_loop
from loopd.operations.dispatch import Call, handles
from loopd.operations.views import offers_choices
from loopd.protocol import jobs as rows
from loopd.protocol.jobs import JobList, JobParams, JobRun, RunJobParams, Scheduled, ScheduleParams
from loopd.protocol.rows import Done, Params
from loopd.protocol.views import Choices, Option
from loopd.views.jobs import day_and_time, job_in_words, job_infos, schedule_info


def _read(call: Call) -> dict[str, Job]:
    return refresh_jobs(call.engine, checkout_root(call.caller.folder))


@offers_choices("jobs")
async def job_names(call: Call, args: dict[str, Any]) -> Choices:
    options = [
        Option(value=job.name, label=job.name, description=one_line(job.arguments["goal"], 80))
        for job in _read(call).values()
        if not job.fault
    ]
    if not options:
        raise Refusal("not_found", "There is no job to choose. Add a [jobs.NAME] table to .loopd.toml.")
    return Choices(options=options, closed=True, prompt="Which job?")


@handles(rows.LIST_JOBS)
async def list_jobs(call: Call, params: Params) -> JobList:
    jobs = job_infos(call.state, _read(call).values())
    width = max((len(one_line(job.name)) for job in jobs), default=0)
    lines = [f"{one_line(job.name):{width}}  {job_in_words(call.state, job)}" for job in jobs]
    empty = "There are no jobs. Add a [jobs.NAME] table, with a goal and a verify_command, to .loopd.toml."
    return JobList(jobs=jobs, message="\n".join(lines) or empty)


@handles(rows.RUN_JOB)
async def run_job(call: Call, params: RunJobParams) -> JobRun:
    job, folder = runnable_job(_read(call), params.name), call.caller.folder
    checkout = checkout_root(folder)
    setup = job_params(job, checkout, folder, params.model_extra or {})
    try:
        started = await start_loop(replace(call, caller=replace(call.caller, folder=checkout)), setup, job)
    except Refusal as refusal:
        if refusal.code == "already_passing":
            return JobRun(message=nothing_to_do(job.name), loop=None, nothing_to_do=True)
        for offer in refusal.details.get("offers", ()):
            offer["tool"] = rows.RUN_JOB.tool if offer["tool"] == "setup_loop" else offer["tool"]
        raise
    return JobRun(
        loop=started.loop, message=started.message, warnings=started.warnings, details=started.details
    )


@handles(rows.SCHEDULE_JOB)
async def schedule_job(call: Call, params: ScheduleParams) -> Scheduled:
    job = runnable_job(_read(call), params.name)
    schedule, warnings = await call.services.scheduler.schedule(call.caller, job, force=params.force)
    return Scheduled(
        message=f"Scheduled {job.name} with {schedule.timer}, {cron_in_words(schedule.cron)}. "
        f"Its first run is on {day_and_time(schedule.due_at)}.",
        scheduled=schedule_info(call.state, schedule),
        warnings=warnings,
    )


@handles(rows.UNSCHEDULE_JOB)
async def unschedule_job(call: Call, params: JobParams) -> Done:
    if await call.services.scheduler.unschedule(call.caller, params.name):
        return Done(message=f"Unscheduled {params.name}, and removed its timer.")
    if params.name not in _read(call):
        hint = suggestion(params.name, call.state.of(Schedules).by_job)
        raise Refusal("not_found", f"No job `{one_line(params.name)}` is scheduled.{hint}")
    return Done(message=f"The job {params.name} was not scheduled.")


@handles(rows.TICK)
async def run_job_if_due(call: Call, params: JobParams) -> Done:
    with contextlib.suppress(Refusal):  # the schedule pauses, and tells of the fault
        _read(call)
    return Done(message=await call.services.scheduler.tick(call.caller, params.name))
