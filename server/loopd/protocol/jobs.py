"""Saved jobs, their schedules, the queue and notifications."""

from typing import Annotated, Any, Literal

from pydantic import Field

from loopd.domain.jobs import TimerKind
from loopd.protocol.loops import LoopInfo
from loopd.protocol.rows import OWNERS, USERS, Binding, Done, Operation, Params, Result, Shape, Text, choices
from loopd.protocol.server import Diagnosis


class JobParams(Params):
    name: Annotated[Text, choices("jobs")] = Field(title="Job")
    """The NAME of a `[jobs.NAME]` table in `.loopd.toml` or `config.toml`."""


class RunJobParams(JobParams, extra="allow"):
    """Any argument of `setup_loop` may be added, and replaces the job's own."""


class ScheduleParams(JobParams):
    force: bool = False
    """Schedule it although the timer lacks an API key that is set here."""


class EntryParams(Params):
    loop_id: Text
    """A queued loop keeps its id when it starts."""


class SettleParams(Params):
    loop_id: str | None = None
    """Leave it out to wait for the end of a foreground loop's arming that was given up."""
    notifications: bool = False
    """Also wait, for up to 20 seconds, until notifications have been tried."""


class Settled(Result):
    warnings: list[str]
    pull_requests: list[str]
    """Their addresses."""
    pull_request_failed: bool


class ScheduleInfo(Shape):
    cron: str
    timer: TimerKind
    checkout: str
    next_at: float
    """Seconds since the epoch."""
    paused: str | None
    """Why it doesn't run."""


class JobInfo(Shape):
    name: str
    file: str | None
    """Null when only its schedule is left."""
    arguments: dict[str, Any]
    """Those of `setup_loop`."""
    schedule: str | None
    """Its cron expression. It has no effect until the user schedules the job."""
    scheduled: ScheduleInfo | None
    fault: str | None
    """Why it can't be run."""
    last_loop_id: str | None


class JobList(Done):
    jobs: list[JobInfo]


class JobRun(Done):
    loop: LoopInfo | None
    """Null when there was nothing to do."""
    nothing_to_do: bool = False
    warnings: list[str] = Field(default_factory=list)
    details: list[str] = Field(default_factory=list)


class Scheduled(Done):
    scheduled: ScheduleInfo
    warnings: list[str] = Field(default_factory=list)


class EntryInfo(Shape):
    id: str
    """Also the id of the loop that it becomes."""
    owner: str
    goal: str
    job: str | None
    checkout: str
    status: Literal["queued", "started", "nothing_to_do", "refused", "cancelled"]
    reason: str
    queued_at: float


class QueueList(Done):
    entries: list[EntryInfo]


class Trial(Diagnosis):
    message: str


def _on_job(command: str, icon: str, **more: object) -> Binding:
    return Binding.model_validate({"command": command, "icon": icon, "asks": ["name"], **more})


LIST_JOBS = Operation(
    "list_jobs",
    "loopd/job/list",
    "Read the jobs again",
    "The saved jobs of this checkout and of the user, each a named set of `setup_loop`'s arguments.",
    Params,
    JobList,
    OWNERS,
    Binding(command="jobs", icon="refresh"),
    read_only=True,
)
RUN_JOB = Operation(
    "run_job",
    "loopd/job/run",
    "Run a job",
    "Starts a saved job as a loop. Any argument of `setup_loop` may be added, such as `queue`. "
    "If the job's verify command already passes, nothing is started and `nothingToDo` is true.",
    RunJobParams,
    JobRun,
    OWNERS,
    _on_job("job-run", "play", inline=True, saves_first=True),
    destructive=True,
    abandonable=True,
)
SCHEDULE_JOB = Operation(
    "schedule_job",
    "loopd/job/schedule",
    "Schedule a job",
    "Has the system's timer queue a job at the times in its `schedule` key, for as long as the job stays "
    "as it is now.",
    ScheduleParams,
    Scheduled,
    USERS,
    _on_job("job-schedule", "calendar", saves_first=True),
    destructive=True,
)
UNSCHEDULE_JOB = Operation(
    "unschedule_job",
    "loopd/job/unschedule",
    "Unschedule a job",
    "Removes a job's schedule and its timer. A run that is under way goes on.",
    JobParams,
    Done,
    USERS,
    Binding(command="job-unschedule", icon="circle-slash", target="jobs"),
    destructive=True,
)
TICK = Operation(
    "run_job_if_due",
    "loopd/job/tick",
    "Run a scheduled job if it is due",
    "What the system's timer calls. However many times were missed, it queues the job once.",
    JobParams,
    Done,
    USERS,
    plumbing=True,
)
LIST_QUEUE = Operation(
    "list_queue",
    "loopd/queue/list",
    "List the queue",
    "The loops that wait for a checkout, in order, and what became of the latest that did.",
    Params,
    QueueList,
    OWNERS,
    read_only=True,
)
CANCEL_ENTRY = Operation(
    "cancel_queued_loop",
    "loopd/queue/cancel",
    "Take it out of the queue",
    "Cancels a loop that has not started yet.",
    EntryParams,
    Done,
    USERS,
    Binding(command="queue-cancel", icon="close", target="jobs", inline=True),
)
HOLD_LOOP = Operation(
    "hold_loop",
    "loopd/loop/hold",
    "Hold a foreground loop",
    "Keeps a `foreground` loop alive while this connection is open. Call it again after the server restarts.",
    EntryParams,
    Done,
    OWNERS,
    plumbing=True,
)
SETTLE_LOOP = Operation(
    "settle_loop",
    "loopd/loop/settle",
    "Wait for a stopped loop's last effects",
    "Answers when a stopped loop's workers are gone, and its `pr` and `report` have been dealt with.",
    SettleParams,
    Settled,
    OWNERS,
    read_only=True,
    abandonable=True,
    plumbing=True,
)
TRIAL_NOTIFICATION = Operation(
    "send_trial_notification",
    "loopd/server/trialNotification",
    "Send a trial notification",
    "Sends one message to each destination under `[notify]`, and says how each fared.",
    Params,
    Trial,
    USERS,
    Binding(command="notify-trial", icon="bell"),
    abandonable=True,
)
