"""Loops that wait for their checkout, and saved jobs."""

import json

from tests.night.jobs import fates, inbox, job, save_jobs, stored
from tests.support.loops import FIX, bad_files, statuses
from tests.support.server import Gate


def test_entries_take_turns_and_one_that_fails_holds_up_no_other(project):
    gate, log = Gate(project.scratch), project.counting

    def queue(name, worker=None, verify=None, **more):
        worker = worker or f"{log('order', name)}; touch {name}"
        return project.arm(verify or f"test -e {name}", goal=name, worker=worker, queue=True, **more)

    first = project.arm("test -e first", worker=f"{gate.wait}; touch first")
    refusal = project.refused("setup_loop", goal="Next", verify_command="false", worker="true")
    assert {"queue": True} in [offer["args"] for offer in refusal["offers"]]
    assert project.refused("setup_loop", goal="x", verify_command="x", agent="nobody", queue=True)
    stuck = queue("stuck", f"{log('order', 'stuck')}; false", tasks=["One", "Two"], max_iterations=1)
    passing, dropped = queue("passing", verify="true"), queue("dropped")
    apart, last = queue("apart", isolate=True), queue("last", force=True)
    assert [loop["status"] for loop in project.ok("loopd_status")["loops"]] == ["running"] + ["queued"] * 5
    assert project.ok("get_loop", loop_id=dropped["id"])["loop"]["reason"] == "It is number 3 in the queue."
    project.client.wait(lambda: "5 queued" in project.client.pill["text"])
    assert project.client.cards["jobs"][f"queue/{dropped['id']}"]["actions"] == ["cancel_queued_loop"]
    assert project.ok("stop_loop", loop_id=dropped["id"])["loop"]["outcome"] == "stopped_by_user"

    gate.open()
    assert project.end(last["id"])["outcome"] == "goal_met"
    assert project.lines("order") == ["stuck", "apart", "last"]
    assert fates(project) == ["started", "refused", "cancelled", "started", "started"]
    assert project.refused("get_loop", loop_id=passing["id"])["errorCode"] == "already_passing"
    assert [text for kind, text in inbox(project) if kind == "queue_refused" and passing["id"] in text]
    assert project.end(apart["id"])["armedAt"] > project.end(first["id"])["armedAt"]
    assert "has already started" in project.refused("cancel_queued_loop", loop_id=last["id"])["message"]
    assert statuses(project.end(stuck["id"])) == ["pending", "pending"]
    resumed = project.resume(loop_id=stuck["id"], worker="touch stuck", max_iterations=9, finish_plan=True)
    assert resumed["status"] == "stopped" and resumed["iterations"] > 1


def test_the_queue_outlasts_a_restart_and_an_entry_waits_for_the_key_that_it_lost(project):
    loopd, gate, key = project.loopd, Gate(project.scratch), {"SOME_API_KEY": "made-up-Key-0123"}
    slow = f"test -e {project.scratch}/restarted || {gate.wait}; test -e slow"
    assert fates(project) == []  # the server starts without the key
    options = ["--queue", "--detach", "--json"]
    arming = loopd.start("run", "Slow", "--verify", slow, "--worker", "touch slow", "--isolate", *options)
    with gate.reached():
        keyed = loopd.lsp(env=key).call(
            "setup_loop",
            goal="Keyed",
            verify_command="test -s key",
            worker="echo $SOME_API_KEY > key",
            queue=True,
        )["loop"]
        plain = project.arm("test -e plain", worker="touch plain", queue=True)
        (project.scratch / "restarted").touch()
        loopd.kill_server()
    project.reconnect()
    first = json.loads(arming.communicate()[0])["loop"]
    assert project.end(plain["id"])["outcome"] == project.end(first["id"])["outcome"] == "goal_met"
    assert fates(project) == ["started", "queued", "started"]
    assert len(project.git("worktree", "list").splitlines()) == 2
    assert f"`loopd resume {keyed['id']}`" in dict(inbox(project))["loop_waiting"]
    assert key["SOME_API_KEY"].encode() not in stored(loopd)
    assert project.refused("resume_loop", loop_id=keyed["id"])["errorCode"] == "missing_api_key"
    assert project.run("resume", keyed["id"], env=key).returncode == 0
    assert project.read("key") == key["SOME_API_KEY"] + "\n"


def test_a_job_runs_from_the_top_of_its_checkout_and_then_has_nothing_to_do(project):
    worker = f"{project.counting('runs')}; {FIX}"
    save_jobs(project, bad_files(2), tidy=job(worker=worker, max_iterations=1), broken=job(isolated=True))
    listed = project.run("job", "list")
    assert listed.returncode == 1
    assert (
        ".loopd.toml: In the job `broken`: Unknown key `isolated`. Did you mean `isolate`?" in listed.stdout
    )
    assert project.refused("run_job", name="broken")["errorCode"] == "invalid_config"

    assert (
        project.run("job", "run", "tidy", "--max-iterations", "5", cwd=project.folder / "src").returncode == 0
    )
    runs = project.lines("runs")
    again = project.run("job", "run", "tidy", "--report", "report.md", "--json")
    assert (again.returncode, json.loads(again.stdout)["nothingToDo"]) == (0, True)
    assert project.lines("runs") == runs != []
    assert "has nothing to do" in project.read("report.md")
    node = project.client.wait(lambda: project.client.cards["jobs"].get("job/tidy"))
    assert node["actions"] == ["run_job"]
    assert "last run: goal met" in project.ok("list_jobs")["message"]
