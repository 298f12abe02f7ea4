"""Saved jobs, their schedules, and the queue."""

import json
import os
import time
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from loopd.cli.app import app
from loopd.cli.arming import start
from loopd.cli.calls import Refused, ask, ask_once, perform
from loopd.cli.commands.loops import Detach
from loopd.cli.declared import options_of
from loopd.cli.options import AsJson
from loopd.cli.output import say, warn
from loopd.cli.usage import Commands
from loopd.client.connection import Connection

job = Commands("Run and schedule the jobs saved in .loopd.toml or config.toml.")
app.add_typer(job, name="job", rich_help_panel="Loops")
queue = Commands("See or cancel the loops that wait for a checkout.")
app.add_typer(queue, name="queue", rich_help_panel="Loops")

JobName = Annotated[str, Argument(metavar="NAME", help="The job's name, from `loopd job list`.")]


@job.command("list")
def list_jobs(as_json: AsJson = False) -> None:
    """Show each job with its schedule and its last run. Exits 1 if one has a fault."""
    result = ask_once("list_jobs")
    print(json.dumps(result)) if as_json else say(result["message"])
    raise Exit(any(each["fault"] for each in result["jobs"]))


@job.command("run")
@options_of("setup_loop", all_optional=True)
def run_job(
    name: JobName,
    plan: Annotated[
        Path | None, Option(metavar="FILE", exists=True, dir_okay=False, help="A plan to import.")
    ] = None,
    detach: Detach = False,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Start a job as a loop, and follow it. An option replaces the job's own value.

    Exits 0 when the goal is met or there is nothing to do, 1 when the loop stops short, and 2 when it is
    refused.
    """
    try:
        jobs = ask_once("list_jobs")["jobs"]
    except Refused as refused:
        raise Refused(refused.result, 2) from None
    saved: dict[str, Any] = next((each["arguments"] for each in jobs if each["name"] == name), {})
    modes: dict[str, Any] = {key: saved[key] for key in ("foreground", "queue", "isolate") if key in saved}
    if detach and modes.get("foreground"):
        modes["foreground"] = False
    if plan:
        options["tracking_file"] = str(plan.absolute())
    start("run_job", {"name": name, **modes, **options}, detach=detach, as_json=as_json)


@job.command()
def schedule(
    name: JobName,
    force: Annotated[
        bool, Option("--force", help="Schedule it although the timer lacks an API key that is set here.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Have the system's timer run a job at the times in its `schedule` key."""
    result = ask_once("schedule_job", name=name, force=force)
    print(json.dumps(result)) if as_json else say(result["message"])
    warn(*result["warnings"])


@job.command()
def unschedule(name: JobName, as_json: AsJson = False) -> None:
    """Remove a job's schedule and its timer."""
    perform("unschedule_job", as_json, name=name)


@job.command()
def tick(note: Annotated[Path, Argument(metavar="FILE", help="The note that `schedule` wrote.")]) -> None:
    """What the system's timer calls. It starts a server only if the job is due."""
    try:
        schedule = json.loads(note.read_bytes())
        if time.time() < schedule["due_at"]:
            return
        folder = next(filter(os.path.isdir, schedule["folders"]), None)
        os.environ.update(schedule["env"])
    except (OSError, ValueError, LookupError, TypeError) as error:
        message = f"The schedule in {note} can't be read ({error}). Schedule or unschedule its job again."
        raise Refused.because("not_found", message) from None
    if folder is None:
        raise Refused.because("invalid_workdir", f"The folder {schedule['folders'][0]} is gone.")
    with Connection(Path(folder)) as connection:
        ask(connection, "run_job_if_due", name=schedule["job"])  # cron would mail whatever was printed


@queue.command("list")
def list_queue(as_json: AsJson = False) -> None:
    """Show what waits, in order, and what became of the latest entries."""
    perform("list_queue", as_json)


@queue.command()
def cancel(
    loop_id: Annotated[str, Argument(metavar="LOOP", help="Its id, from `loopd queue list`.")],
    as_json: AsJson = False,
) -> None:
    """Take a loop out of the queue."""
    perform("cancel_queued_loop", as_json, loop_id=loop_id)
