"""Many features in one night."""

import json

import pytest

from tests.metrics.scripted import FILES, SUM, commits, worker
from tests.night.jobs import job, save_jobs
from tests.night.test_schedules import NAME, fire, sleep_for_weeks
from tests.night.timers import FakeTimer
from tests.sandbox.conftest import confine
from tests.support.forge import FakeForge
from tests.support.loops import FIX, bad_files

pytestmark = pytest.mark.slow


@pytest.mark.offline
def test_a_scheduled_sandboxed_wide_job_with_a_fixer_a_reviewer_and_a_pull_request(project):
    loopd, timer = confine(project.loopd), FakeTimer(project.scratch, "cron")
    approve = f"loopd call review_verdict '{json.dumps({'approve': True})}'"
    loopd.configure(agents={"critic": {"command": ["sh", "-c", approve], "protocol": "exec"}})
    wide = job(
        worker=f"touch ~/escaped; {FIX}",
        fix="sed -i s/BAD/fixed/ src/f00.txt src/f01.txt",
        parallelism=4,
        reviewer="critic",
        isolate=True,
        pr=True,
        schedule="0 2 * * 1",
    )
    save_jobs(project, bad_files(6), **{NAME: wide})
    with FakeForge(loopd.scratch) as forge:
        loopd.env = forge.serve(loopd.repo, loopd.env)
        scheduled = project.run("job", "schedule", NAME, "--force")
        assert scheduled.returncode == 0, scheduled
        sleep_for_weeks(project)
        fire(project, timer, **loopd.env)
        loopd.until(lambda: project.call("get_loop")["ok"])
        loop = project.end()
        assert (loop["outcome"], loop["iterations"], loop["problems"][:2]) == ("goal_met", 4, [6, 4]), loop
        settled = project.ok("settle_loop", loop_id=loop["id"])
        assert not settled["warnings"]
        [request] = forge.requests
    assert not request.draft and not (loopd.home / "escaped").exists()
    assert project.git("show", f"{loop['branch']}:src/f00.txt", f"{loop['branch']}:src/f05.txt").split() == [
        "fixed",
        "good",
    ]


def test_a_metric_loop_through_an_outage_and_a_kill(project):
    project.commit(FILES)
    down = f"test -e {project.scratch}/up || exit 75"
    tries = {"Left": "echo 50 > left.txt", "Right": f"{down}; echo 30 > right.txt"}
    project.arm(**SUM, worker=worker(project.scratch, tries), target=80)
    waiting = project.until(lambda loop: loop["waiting"])
    assert (waiting["metric"]["best"], commits(project, waiting)) == (90, ["Left"])
    project.loopd.kill_server()
    project.reconnect()
    (project.scratch / "up").touch()
    assert project.ok("get_loop")["loop"]["waiting"] == waiting["waiting"]
    project.ok("resume_loop_now")
    loop = project.end()
    assert (loop["outcome"], commits(project, loop)) == ("goal_met", ["Left", "Right"])
