"""Scheduled jobs, with a stand-in for the system's timer and the real command that it would run."""

import contextlib
import json
import sqlite3
import subprocess
import time

from tests.night.jobs import fates, inbox, job, save_jobs, stored
from tests.night.timers import FakeTimer
from tests.support.loops import FIX, bad_files
from tests.support.server import Gate

NAME = "tidy; 100% $(up)"
KEY = "made-up-Key-0123"


def fire(project, timer, **more):
    """As the system would: from another folder, with next to no environment."""
    [command] = timer.commands()
    env = {"HOME": str(project.loopd.home), **more}
    done = subprocess.run(command, cwd="/", env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def sleep_for_weeks(project):
    """Stops the server, and moves the time at which the job is due back."""
    [note] = project.loopd.loopd_home.glob("state/*/timers/*.json")
    long_ago = time.time() - 30 * 86_400
    project.loopd.stop_server()
    project.reconnect()
    note.write_text(json.dumps(json.loads(note.read_text()) | {"due_at": long_ago}))
    with contextlib.closing(sqlite3.connect(note.parents[1] / "events.db")) as database, database:
        paused = "SELECT json_extract(data, '$.paused') FROM events WHERE type = 'ScheduleAdvanced'"
        last = [None, *(row[0] for row in database.execute(paused))][-1]
        event = json.dumps({"job": NAME, "due_at": long_ago, "paused": last})
        database.execute("INSERT INTO events (type, data) VALUES ('ScheduleAdvanced', ?)", [event])


def test_missed_times_make_one_run_and_a_changed_job_makes_none(project):
    loopd, timer, gate = project.loopd, FakeTimer(project.scratch, "cron"), Gate(project.scratch)
    opened = project.scratch / "opened"
    weekly = job(worker=f"test -e {opened} || {gate.wait}; {FIX}", schedule="0 2 * * 1")
    save_jobs(project, bad_files(1), **{NAME: weekly})
    scheduled = project.run("job", "schedule", NAME)
    assert "with cron, at 02:00 on Monday" in scheduled.stdout
    loopd.stop_server()
    fire(project, timer)
    assert not list(loopd.loopd_home.glob("state/*/server.sock"))

    sleep_for_weeks(project)
    fire(project, timer)
    with gate.reached():
        fire(project, timer)
        sleep_for_weeks(project)
    fire(project, timer)  # the last run is still at work
    opened.touch()
    with contextlib.suppress(OSError):
        gate.path.open("r+b", buffering=0).close()
    assert fates(project) == ["started"]
    assert project.end()["outcome"] == "goal_met"

    save_jobs(project, bad_files(1), **{NAME: weekly | {"worker": project.counting("pulled")}})
    sleep_for_weeks(project)
    fire(project, timer)
    assert "has changed since you scheduled it" in dict(inbox(project))["schedule_paused"]
    [listed] = project.ok("list_jobs")["jobs"]
    assert listed["scheduled"]["paused"] and listed["scheduled"]["nextAt"] > time.time()
    assert (fates(project), project.lines("pulled")) == (["started"], [])
    assert project.ok("schedule_job", name=NAME)["scheduled"]["paused"] is None

    assert project.run("job", "unschedule", NAME).returncode == 0
    assert timer.traces() == list(loopd.loopd_home.glob("state/*/timers")) == []


def test_scheduling_checks_the_timers_environment_and_stores_no_key(project, monkeypatch):
    loopd, timer = project.loopd, FakeTimer(project.scratch, "systemd")
    loopd.env |= {"ANTHROPIC_API_KEY": KEY}
    agent = project.agent()
    daily = {"worker": None, "schedule": "@daily"}
    save_jobs(project, own=job(agent="builtin", **daily), other=job(agent=agent.name, **daily), once=job())

    assert "has no `schedule`" in project.refused("schedule_job", name="once")["message"]
    for force in (False, True):
        refusal = project.refused("schedule_job", name="own", force=force)
        assert refusal["errorCode"] == "missing_api_key"
        assert "`systemctl --user import-environment ANTHROPIC_API_KEY`" in refusal["message"]
    assert f"[agents.{agent.name}.env]" in project.refused("schedule_job", name="other")["message"]
    assert timer.traces() == []
    assert "has no ANTHROPIC_API_KEY" in project.ok("schedule_job", name="other", force=True)["warnings"][0]
    assert "ANTHROPIC_API_KEY" not in agent.events("start")[-1]["env"]
    timer.give("ANTHROPIC_API_KEY", KEY)
    assert "ANTHROPIC_API_KEY" not in "".join(project.ok("schedule_job", name="other")["warnings"])
    assert agent.prompts == []
    assert KEY.encode() not in stored(loopd)
    with project.as_owner("an agent", monkeypatch) as owner:
        assert owner.call("schedule_job", {"name": "other"})["errorCode"] == "forbidden"
