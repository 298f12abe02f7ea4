"""One server per repository: starting, restarting and leaving."""

import json
import signal
import socket
import sqlite3
import stat

import psutil
import pytest

from tests.support.repos import git, make_repo
from tests.support.server import PATIENCE, Loopd


def test_ten_clients_at_once_get_one_server_despite_a_stale_socket(loopd):
    state = loopd.state_dir()
    assert not state.exists()
    state.mkdir(parents=True, mode=0o700)
    with socket.socket(socket.AF_UNIX) as stale, pytest.MonkeyPatch.context() as patch:
        patch.chdir(state)
        stale.bind("server.sock")
    clients = [loopd.start("call", "loopd_status") for _ in range(10)]
    assert [json.loads(client.communicate()[0])["ok"] for client in clients] == [True] * 10
    assert (state / "server.log").read_text().count("is serving") == 1
    assert stat.S_IMODE((state / "server.sock").stat().st_mode) == 0o600


def test_worktrees_and_subfolders_share_a_server_and_other_folders_do_not(loopd):
    make_repo(loopd.repo, {"sub/file": ""})
    git(loopd.repo, "worktree", "add", "-q", loopd.scratch / "side")
    folders = [loopd.repo, loopd.repo / "sub", loopd.scratch / "side", loopd.home]
    sockets = [loopd.json("server", "status", cwd=folder)["socket"] for folder in folders]
    assert sockets[0] == sockets[1] == sockets[2] != sockets[3]


def test_a_long_home_and_a_restart_after_a_crash(tmp_path):
    loopd = Loopd(tmp_path / ("très long " * 15))
    try:
        assert loopd.ok("loopd_status")["loops"] == []
        relay, first = loopd.client.process, loopd.pid()
        loopd.kill_server()
        assert relay.wait(PATIENCE) == 0
        status = loopd.json("server", "status")
        assert (status["running"], status["pid"] != first) == (True, True)
        keeper = psutil.Process(status["pid"]).parent()
        client = loopd.client
        loopd.stop_server()
        client.wait(lambda: client.received("loopd/server/stopping"))
        assert not psutil.wait_procs([keeper], timeout=PATIENCE)[1]
        assert loopd.run("lsp", "--no-start").returncode == 3
    finally:
        assert not loopd.close()


def test_an_idle_server_exits(loopd):
    loopd.configure(server={"idle_seconds": 0.5})
    client = loopd.client
    server = psutil.Process(loopd.pid())
    client.process.send_signal(signal.SIGKILL)
    assert not psutil.wait_procs([server], timeout=PATIENCE)[1]
    assert loopd.json("server", "status")["running"] is False


def make_newer(path):
    with sqlite3.connect(path) as database:
        database.execute("PRAGMA user_version = 999")
    database.close()


def add_event(kind, data):
    def add(path):
        with sqlite3.connect(path) as database:
            database.execute("INSERT INTO events (type, data) VALUES (?, ?)", (kind, data))
        database.close()

    return add


def test_a_damaged_or_newer_database_is_reported_and_left_as_it_is(loopd):
    assert loopd.json("run", "g", "--verify", "test -f a", "--worker", "touch a")["ok"]
    loopd.stop_server()
    path = loopd.state_dir() / "events.db"
    healthy = path.read_bytes()
    harms = [
        (lambda path: path.write_bytes(b"not a database" * 100), "database_damaged"),
        (lambda path: path.write_bytes(healthy[:4096] + b"\xff" * (len(healthy) - 4096)), "database_damaged"),
        (add_event("LoopStopped", "{broken"), "database_damaged"),
        (add_event("FromTheFuture", "{}"), "database_newer"),
        (make_newer, "database_newer"),
    ]
    for harm, code in harms:
        path.write_bytes(healthy)
        harm(path)
        harmed = path.read_bytes()
        result = loopd.json("status")
        assert (result["errorCode"], str(path) in result["message"]) == (code, True)
        assert path.read_bytes() == harmed
    path.write_bytes(healthy)
    assert loopd.json("status")["loops"][0]["outcome"] == "goal_met"


def test_a_folder_that_is_gone_is_one_line(loopd):
    loopd.command = ["sh", "-c", 'rmdir "$PWD" && exec "$0" "$@"', *loopd.command]
    done = loopd.run("status", env={"PATH": "/bin:/usr/bin", "PWD": str(loopd.repo)})
    assert (done.returncode, done.stderr) == (
        1,
        "loopd: The current folder is gone. Change to one that exists.\n",
    )


@pytest.mark.parametrize(
    ("name", "cure"), [("opencode/plan", "npm"), ("opencod", "Did you mean `opencode`?")]
)
def test_doctor_fails_when_the_default_agent_cannot_be_used(loopd, name, cure):
    loopd.configure(default_agent=name)
    [failed] = [
        each for each in loopd.ok("loopd_doctor")["checks"] if each["required"] and not each["passed"]
    ]
    assert cure in failed["detail"]


def test_doctor_names_what_is_missing(loopd):
    checks = {check["name"]: check for check in loopd.json("doctor")["checks"]}
    assert (checks["git"]["passed"], checks["agent opencode"]["passed"]) == (True, False)
    (loopd.loopd_home / "config.toml").write_text("default_agnet = 'x'\n")
    done = loopd.run("doctor")
    assert (done.returncode, "Did you mean `default_agent`?" in done.stdout) == (1, True)


def test_shell_completion(loopd):
    env = {"_LOOPD_COMPLETE": "complete_bash", "COMP_WORDS": "loopd call task_l", "COMP_CWORD": "2"}
    assert loopd.run(env=env).stdout.split() == ["task_list"]
    assert loopd.run(env=env | {"COMP_WORDS": "loopd res", "COMP_CWORD": "1"}).stdout.split() == ["resume"]
