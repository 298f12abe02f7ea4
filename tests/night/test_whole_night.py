"""Three jobs are queued in the evening, and the server is killed in the night."""

import json

import pytest

from tests.night.jobs import job, save_jobs
from tests.support.forge import FakeForge
from tests.support.loops import FIX, bad_files
from tests.support.server import Gate


@pytest.mark.offline
def test_a_whole_night(project, phone):
    loopd, gate, killed = project.loopd, Gate(project.scratch), project.scratch / "killed"
    fails = f"test -e {killed} || {gate.wait}; echo 'error: some output'; false"
    agent = project.agent(
        turns=[[{"cost": 0.25}, {"shell": FIX.format(files="src/f*.txt")}, {"say": "Fixed both files."}]]
    )
    save_jobs(
        project,
        bad_files(2),
        port=job("Port it to the moon", "test -e moon", fails, isolate=True, tasks=["Go"], max_attempts=1),
        format=job("The code is formatted", "true", project.counting("formatted")),
        lint=job("No lint", worker=None, agent=agent.name, isolate=True, pr=True),
    )
    loopd.configure(notify={"urls": [phone.url]})
    with FakeForge(loopd.scratch) as forge:
        loopd.env = forge.serve(loopd.repo, loopd.env)
        for name in ("port", "format", "lint"):
            assert project.run("job", "run", name, "--queue", "--detach").returncode == 0
        with gate.reached():
            [evening] = loopd.json("status", "--all")["repositories"]
            assert [loop["status"] for loop in evening["loops"]] == ["running", "queued", "queued"]
            killed.touch()
            loopd.kill_server()
        phone.wait_for(4)
        project.ok("settle_loop", notifications=True)
        loopd.stop_server()

        [request] = forge.requests
        assert not request.draft
        assert forge.branches() == sorted(["main", request.head])
    assert phone.messages == [
        ("Blocked in repo", "The job port (“Port it to the moon”) is blocked. It finished 0 of 1 task."),
        (
            "Nothing to do in repo",
            "The job format (“The code is formatted”) had nothing to do: its check already passes.",
        ),
        ("Done in repo", "The job lint (“No lint”) met its goal, after $0.25. Its work is on a branch."),
        (
            "Pull request in repo",
            f"The job lint (“No lint”) has a pull request for you to review: {request.url}",
        ),
    ]
    assert project.lines("formatted") == []
    assert project.git("status", "--porcelain") == ""

    morning = json.loads(loopd.run("status", "--all", "--json", cwd=loopd.home).stdout)
    [repository] = morning["repositories"]
    assert (repository["path"], repository["serverRunning"]) == (str(loopd.repo), False)
    assert [loop["outcome"] for loop in repository["loops"]] == ["blocked", "goal_met"]
    assert [entry["status"] for entry in repository["queue"]] == ["started", "nothing_to_do", "started"]
    assert morning["costToday"] == 0.25
    rows = loopd.run("status", "--all", cwd=loopd.home, env={"COLUMNS": "200"}).stdout.splitlines()
    assert [row.split(" · ")[0] for row in rows[1:4]] == [
        "! Port it to the moon  blocked",
        "✓ The code is formatted  nothing to do",
        "✓ No lint  goal met",
    ]
    assert len(list(loopd.loopd_home.glob("state/*"))) == 1
    assert not list(loopd.loopd_home.glob("state/*/server.sock"))
