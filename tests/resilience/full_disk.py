"""A loop whose disk fills up, checkout and state alike. `test_mishaps.py` runs this in a mount namespace."""

import contextlib
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import psutil

from tests.support.repos import make_repo
from tests.support.server import PATIENCE, Gate, Loopd


def fill(path):
    with contextlib.suppress(OSError), path.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def says_what_is_wrong(loopd, cause):
    loop = loopd.until(lambda: (loop := loopd.ok("get_loop")["loop"])["waiting"] and loop)
    assert (loop["status"], loop["waiting"]["cause"]) == ("waiting", "storage")
    assert cause in loop["waiting"]["message"] and cause in loopd.ok("loopd_status")["storageFault"]
    assert "stands still" in loopd.run("status").stdout
    loopd.client.wait(lambda: "stands still" in loopd.client.pill["text"])


def turn_read_only(loopd):
    """By a mount on top, since root may write whatever the modes say."""
    gate = Gate(loopd.scratch)
    make_repo(loopd.repo)
    worker = f"test -e ../waited || {{ touch ../waited; {gate.wait}; }}; touch a"
    loopd.ok("setup_loop", goal="Write it", verify_command="test -e a", worker=worker)
    folder = loopd.state_dir()
    with gate.reached():
        subprocess.run(["mount", "--bind", "-o", "ro", folder, folder], check=True)
    says_what_is_wrong(loopd, "Read-only")
    subprocess.run(["umount", "--lazy", folder], check=True)
    assert loopd.until(lambda: loopd.ok("get_loop")["loop"]["outcome"]) == "goal_met"
    told = [message["kind"] for message in loopd.ok("read_inbox")["messages"]]
    assert sorted(told) == ["loop_outcome", "storage_recovered"]


def live_through_it(loopd, outside, *, crash):
    repo, runs, gate = make_repo(loopd.repo), outside / "runs", Gate(outside)
    filler = loopd.scratch / "filler"
    once = f"[ $LOOPD_TASK_ID = b ] && mkdir '{outside}/waited' 2>/dev/null"
    loopd.ok(
        "setup_loop",
        goal="Write the files",
        verify_command="cat a b c >/dev/null 2>&1",
        worker=f"echo $LOOPD_TASK_ID >> '{runs}'; echo yes > $LOOPD_TASK_ID; if {once}; then {gate.wait}; fi",
        tasks=[{"id": name, "title": name} for name in "abc"],
    )
    server, database = psutil.Process(loopd.pid()), loopd.state_dir() / "events.db"
    with gate.reached():
        fill(filler)
        refused = loopd.call("task_create", id="refused", title="x" * 200, description="x" * 20_000)
        assert refused.get("errorCode") == "storage_failed", refused
        assert "space" in refused["message"], refused
        worker = server.children()
    psutil.wait_procs(worker, timeout=PATIENCE)
    if crash:
        server.send_signal(signal.SIGKILL)
        psutil.wait_procs([server], timeout=PATIENCE)
        loopd.client.process.wait(PATIENCE)
    status = loopd.run("status")
    assert status.returncode == 0 or "space" in status.stderr, status
    if not crash:
        says_what_is_wrong(loopd, "full")
    assert runs.read_text().split() == ["a", "b"], "no agent starts while its start can't be recorded"

    filler.unlink()
    outcome = loopd.until(lambda: loopd.ok("get_loop")["loop"]["outcome"])
    assert outcome == "goal_met", loopd.ok("get_loop")
    assert {task["id"]: task["status"] for task in loopd.ok("task_list")["tasks"]} == dict.fromkeys(
        "abc", "completed"
    )
    assert runs.read_text().split() in (["a", "b", "c"], ["a", "b", "b", "c"]), runs.read_text()
    assert [(repo / name).read_text() for name in "abc"] == ["yes\n"] * 3
    with contextlib.closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as log:
        assert log.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def main(folder, what_else):
    disk = Path(folder, "disk")
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk], check=True)
    loopd = Loopd(disk)
    try:
        if what_else == "read-only":
            turn_read_only(loopd)
        else:
            live_through_it(loopd, Path(folder), crash=what_else == "crash")
    finally:
        faults = loopd.close()
    assert not faults, faults


if __name__ == "__main__":
    main(*sys.argv[1:])
