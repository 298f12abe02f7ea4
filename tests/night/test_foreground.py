"""`--foreground` and `--report`."""

import json
import signal

import psutil
import pytest

from tests.support.server import Gate


def run(project, verify, worker, *options):
    report = project.scratch / "out/report.md"
    arguments = ["Tidy up", "--verify", verify, "--worker", worker, "--report", report, *options]
    return project.loopd.start("run", *arguments), report


def is_gone(project):
    pid = int(project.lines("pid")[-1])
    return not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("during", ["work", "arming"])
def test_sigterm_ends_every_worker_and_still_writes_the_report(project, during):
    gate = Gate(project.scratch)
    lingers = f"{project.counting('pid', '$$')}; {gate.wait}"
    process, report = run(
        project, lingers if during == "arming" else "false", lingers, "--foreground", "--json"
    )
    with gate.reached():
        process.send_signal(signal.SIGTERM)
        result = json.loads(process.communicate()[0])
        assert process.returncode == 143
        assert is_gone(project)
    assert report.read_text().startswith("# Tidy up\n")
    if during == "arming":
        assert result["errorCode"] == "cancelled"
        assert "No loop was started" in report.read_text()
    else:
        assert result["loop"]["outcome"] == "stopped_by_user"
        assert project.resume(worker="touch done", verify_command="test -e done")["outcome"] == "goal_met"
        project.ok("settle_loop", loop_id=result["loop"]["id"])
        assert report.read_text() == project.ok("get_loop_report")["document"]["text"]


def test_a_foreground_loop_outlives_its_server_but_not_its_command(project):
    gate = Gate(project.scratch)
    process, report = run(project, "false", f"{project.counting('pid', '$$')}; {gate.wait}", "--foreground")
    with gate.reached():
        project.loopd.kill_server()
        project.until(lambda loop: loop["iterations"] == 2)
    process.kill()
    loop = project.end()
    assert loop["reason"] == "The process that ran it in the foreground ended."
    project.ok("settle_loop", loop_id=loop["id"])
    assert is_gone(project)
    assert loop["reason"] in report.read_text()


def test_a_link_that_a_worker_puts_in_the_reports_place_is_not_followed(project):
    other = project.scratch / "other"
    other.write_text("mine")
    plants = f"mkdir {project.scratch}/out; ln -s {other} {project.scratch}/out/report.md; touch done"
    process, _ = run(project, "test -e done", plants)
    assert "could not be written" in process.communicate()[1]
    assert other.read_text() == "mine"


def test_a_foreground_loop_does_not_wait_for_an_answer(project):
    worker = """loopd call question '{"question": "Which one?"}' > answer"""
    process, _ = run(project, "test -s answer", worker, "--foreground")
    process.communicate()
    assert process.returncode == 0 and "Nobody can answer" in project.read("answer")
