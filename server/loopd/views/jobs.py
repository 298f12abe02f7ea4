"""The Jobs card: the queue, saved jobs with their schedules, and the day's spend against its cap."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from loopd.domain.callers import Caller
from loopd.domain.caps import DAY_SECONDS, Caps
from loopd.domain.cron import cron_in_words
from loopd.domain.jobs import Job, KnownJobs, Schedule, Schedules, is_at_work, why_paused
from loopd.domain.loops.loop import OUTCOME_WORDS, Loops
from loopd.domain.metrics.deciding import is_success
from loopd.domain.queue import Entry, Queue, is_waiting, waiting
from loopd.domain.runs import Spending
from loopd.domain.state import State
from loopd.domain.terms import LoopTerms, runs_of, stopped_at
from loopd.domain.text import one_line, plain
from loopd.protocol.jobs import JobInfo, ScheduleInfo
from loopd.protocol.views import Node, NodeState
from loopd.views.cards import Card, PillPart, joined, spend

_FATES: dict[str, tuple[str, NodeState]] = {
    "nothing_to_do": ("nothing to do", "done"),
    "refused": ("could not start", "failed"),
    "cancelled": ("cancelled", "stopped"),
}
_PAST_ENTRIES_SHOWN = 10


def job_infos(state: State, jobs: Iterable[Job]) -> list[JobInfo]:
    """With those that are gone but for their schedule."""
    by_name, schedules = {job.name: job for job in jobs}, state.of(Schedules).by_job
    infos = []
    for name in dict.fromkeys([*by_name, *schedules]):
        job, schedule = by_name.get(name), schedules.get(name)
        infos.append(
            JobInfo(
                name=name,
                file=job and job.file,
                arguments=job.arguments if job else {},
                schedule=job and job.cron,
                scheduled=schedule and schedule_info(state, schedule),
                fault=job and job.fault,
                last_loop_id=next(reversed(runs_of(state, name)), None),
            )
        )
    return infos


def schedule_info(state: State, schedule: Schedule) -> ScheduleInfo:
    """If its checkout's jobs have been read, a pause shows before the next time comes."""
    paused = schedule.paused
    if (jobs := state.of(KnownJobs).by_checkout.get(schedule.checkout)) is not None:
        paused = why_paused(schedule, next((job for job in jobs if job.name == schedule.job), None))
    return ScheduleInfo(
        cron=schedule.cron,
        timer=schedule.timer,
        checkout=schedule.checkout,
        next_at=schedule.due_at,
        paused=paused,
    )


def job_in_words(state: State, job: JobInfo) -> str:
    if job.fault:
        return one_line(job.fault, 1000)
    last = job.last_loop_id and f"last run: {how_it_went(state, job.last_loop_id)[0]}"
    return joined([one_line(job.arguments.get("goal", ""), 60), _schedule_in_words(job), last])


def _schedule_in_words(job: JobInfo) -> str | None:
    if job.scheduled is None:
        return job.schedule and "not scheduled"
    if job.scheduled.paused:
        return f"paused: {one_line(job.scheduled.paused)}"
    return f"{cron_in_words(job.scheduled.cron)}, next on {day_and_time(job.scheduled.next_at)}"


def day_and_time(moment: float) -> str:
    time = datetime.fromtimestamp(moment)
    return f"{time:%a} {time.day} {time:%b at %H:%M}"


def how_it_went(state: State, loop_id: str) -> tuple[str, NodeState]:
    """Of a loop or a queue entry."""
    loop, entry = state.of(Loops).by_id.get(loop_id), state.of(Queue).by_id.get(loop_id)
    if loop is None:
        if entry and entry.missing_keys:
            return "needs an API key", "blocked"
        if entry and entry.fate is None:
            return "queued", "pending"
        return _FATES.get(entry.fate or "" if entry else "", ("removed", "stopped"))
    if loop.outcome is None:
        return loop.status, "waiting" if loop.wait else "running"
    unmet: NodeState = "stopped" if loop.outcome == "stopped_by_user" else "blocked"
    return OUTCOME_WORDS[loop.outcome], "done" if is_success(loop, loop.outcome) else unmet


def entry_in_words(state: State, entry: Entry) -> str:
    job, cost = state.of(LoopTerms).of(entry.id).job, spend(state.of(Spending).of(entry.id))
    refusal = one_line(entry.reason) if entry.fate == "refused" else None
    return joined([how_it_went(state, entry.id)[0], job and f"job {job}", cost, entry.id, refusal])


def _entry_node(state: State, entry: Entry) -> Node:
    loop, shown = state.of(Loops).by_id.get(entry.id), how_it_went(state, entry.id)[1]
    if is_waiting(state, entry):
        actions = ["resume_loop"] * bool(entry.missing_keys) + ["cancel_queued_loop"]
    elif loop is None:
        actions = ["clear_loop"]
    else:
        may_resume = loop.outcome not in (None, "goal_met")
        actions = [
            "get_loop_report",
            *["resume_loop"] * may_resume,
            "stop_loop" if loop.armed else "clear_loop",
        ]
    return Node(
        id=f"queue/{entry.id}",
        parent="queue",
        label=one_line(entry.spec.goal),
        description=entry_in_words(state, entry),
        state=shown,
        tooltip=plain(loop.reason if loop else entry.reason),
        actions=actions,
        open="get_loop_report" if loop else None,
        args={"loop_id": entry.id},
        attention=shown in ("blocked", "failed"),
        finished=shown in ("done", "stopped"),
    )


def _queue_nodes(state: State, caller: Caller) -> Iterator[Node]:
    """What waits, and how the last night's entries went: the Progress card has only a checkout's latest."""
    loops = state.of(Loops).by_id
    entries = [
        entry
        for entry in state.of(Queue).by_id.values()
        if caller.sees(entry.owner)
        and (not loops[entry.id].cleared if entry.id in loops else entry.fate != "started")
        and not entry.was_routine
    ]
    ends = {entry.id: end for entry in entries if (end := stopped_at(state, entry.id))}
    past = [key for key, end in ends.items() if end > max(ends.values()) - DAY_SECONDS][-_PAST_ENTRIES_SHOWN:]
    if shown := [entry for entry in entries if entry.id not in ends or entry.id in past]:
        left = sum(is_waiting(state, entry) for entry in shown)
        description = f"{left:,} waiting" if left else "nothing waits"
        yield Node(id="queue", label="Queue", description=description, state="pending" if left else "info")
        yield from (_entry_node(state, entry) for entry in shown)


def _job_node(state: State, job: JobInfo) -> Node:
    goal, is_paused = str(job.arguments.get("goal", "")), bool(job.scheduled and job.scheduled.paused)
    shown: NodeState = "running" if is_at_work(state, job.name) else "waiting" if job.scheduled else "info"
    offered = {
        "run_job": job.file and not job.fault,
        "schedule_job": job.schedule and (is_paused or not job.scheduled),
        "unschedule_job": job.scheduled,
    }
    details = [goal, job.arguments and f"Verify: {job.arguments['verify_command']}", job.file]
    return Node(
        id=f"job/{job.name}",
        label=one_line(job.name),
        description=job_in_words(state, job),
        state="failed" if job.fault else "paused" if is_paused else shown,
        tooltip="\n".join(one_line(line, 500) for line in details if line),
        actions=[tool for tool, valid in offered.items() if valid],
        args={"name": job.name},
        attention=bool(job.fault) or is_paused,
    )


def _nodes(state: State, caller: Caller) -> Iterator[Node]:
    yield from _queue_nodes(state, caller)
    known = state.of(KnownJobs)
    if known.fault:
        yield Node(id="jobs/fault", label=one_line(known.fault, 500), state="failed", attention=True)
    yield from (_job_node(state, job) for job in job_infos(state, known.latest()))
    caps = state.of(Caps)
    if caps.cost_per_day is not None:
        yield Node(
            id="caps/cost_per_day",
            label=f"${caps.cost_today:.2f} of ${caps.cost_per_day:g}",
            description="spent in the last 24 hours, over all repositories",
            state="blocked" if caps.spent() else "info",
            attention=bool(caps.spent()),
        )


def _pill(state: State, caller: Caller) -> Iterator[PillPart]:
    if entries := [entry for entry in waiting(state) if caller.sees(entry.owner)]:
        is_stuck = any(entry.missing_keys for entry in entries)
        tooltip = f"Next: {one_line(entries[0].spec.goal, 80)}"
        yield PillPart(f"{len(entries):,} queued", "attention" if is_stuck else "running", tooltip)


Card(
    "jobs",
    "Jobs",
    "No jobs yet. A job is a loop's arguments, saved as [jobs.NAME] in .loopd.toml.",
    ["run_job", "list_jobs"],
    _nodes,
    _pill,
)
