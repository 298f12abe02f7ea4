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
        live_through_it(loopd, Path(folder), crash=what_else == "crash")
    finally:
        faults = loopd.close()
    assert not faults, faults


if __name__ == "__main__":
    main(*sys.argv[1:])
