"""Only the user, and a live run with its token, get anything from a server."""

import json
import os
import pwd
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from loopd.client.places import TOKEN_VARIABLE
from tests.support.fake_agent import FakeAgent
from tests.support.repos import make_repo
from tests.support.server import Loopd
from tests.support.workers import Endpoint

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
# It imports first and changes user after, as `nobody` may not be able to read this Python.
AS_NOBODY = """
import encodings.idna, http.client, json, os, pwd, socket, sys

user = pwd.getpwnam("nobody")
os.setgroups([])
os.setgid(user.pw_gid)
os.setuid(user.pw_uid)
address, listening, *paths = sys.argv[1:]

def can(attempt, *arguments):
    try:
        attempt(*arguments)
    except PermissionError:
        return False
    return True

connection = http.client.HTTPConnection(address)
connection.request("POST", "/mcp", '{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}')
print(json.dumps({
    "readable": [path for path in paths if can(os.open, path, os.O_RDONLY | os.O_NONBLOCK)],
    "connects": can(socket.socket(socket.AF_UNIX).connect, listening),
    "status": connection.getresponse().status,
}))
"""


@pytest.fixture
def in_the_open():
    """Unlike pytest's own folders, this one lets every user in, so only Loopd's modes keep them out."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        harness = Loopd(folder)
        yield harness
        assert not harness.close()


def start_worker(loopd, **arguments):
    fake = FakeAgent(loopd.scratch, turns=[[{"say": "Working."}, {"wait": None}]])
    loopd.configure(agents={"fake": fake.settings})
    loopd.ok("setup_loop", goal="g", verify_command="false", agent="fake", tasks=["t"], **arguments)
    fake.wait_for("waiting")
    return Endpoint(fake)


@needs_root
def test_another_user_gets_nothing_even_under_a_careless_umask(in_the_open):
    loopd = in_the_open
    make_repo(loopd.repo, {"a.txt": ""})
    loopd.run("status", umask=0)
    endpoint = start_worker(loopd, isolate=True)
    loopd.ok("loopd_command_start", command="echo", args=["output"])
    state, public = loopd.state_dir(), loopd.repo / "a.txt"
    worktree = Path(loopd.ok("get_loop")["loop"]["workdir"])
    private = [state.parent, state, *state.rglob("*"), worktree, worktree / "a.txt"]
    assert {"events.db", "server.log", "documents", "commands"} <= {path.name for path in private}

    arguments = [endpoint.url.netloc, state / "server.sock", public, *private]
    seen = subprocess.check_output([sys.executable, "-I", "-c", AS_NOBODY, *arguments], cwd="/", env={})
    assert json.loads(seen) == {"readable": [str(public)], "connects": False, "status": 401}


@needs_root
def test_a_client_keeps_its_environment_from_a_state_folder_of_another_user(loopd):
    state = loopd.state_dir()
    state.mkdir(parents=True)
    os.chown(state, pwd.getpwnam("nobody").pw_uid, -1)
    refused = loopd.run("status")
    assert (refused.returncode, "belongs to another user" in refused.stderr) == (1, True)
    assert not list(state.iterdir())


def test_a_state_folder_that_was_left_open_is_closed(loopd):
    state = loopd.state_dir()
    state.mkdir(parents=True)
    state.chmod(0o755)
    loopd.ok("loopd_status")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (state, state / "server.sock")] == [0o700, 0o600]


def test_only_a_live_runs_token_opens_the_port_or_the_socket(loopd):
    endpoint = start_worker(loopd)
    own = endpoint.credentials
    listening = [
        each.laddr for each in psutil.Process(loopd.pid()).net_connections() if each.status == "LISTEN"
    ]
    assert listening == [("127.0.0.1", endpoint.url.port)]

    def over_http(headers):
        return endpoint.call("task_create", {"title": "Added"}, headers)[0]

    def over_socket(tool, token):
        env = {TOKEN_VARIABLE: token}
        return json.loads(loopd.run("call", tool, env=env).stdout).get("errorCode")

    strangers = [
        ({}, 401),
        ({"Authorization": "Bearer "}, 401),
        ({"Authorization": f"Bearer {endpoint.token[:-1]}"}, 401),
        (own | {"Origin": "https://example.invalid"}, 403),
        (own | {"Origin": "null"}, 403),
        (own | {"Host": "example.invalid"}, 421),
    ]
    assert [(headers, over_http(headers)) for headers, _ in strangers] == strangers
    assert len(loopd.ok("task_list")["tasks"]) == 1
    assert over_socket("task_list", "wrong") == "invalid_token"

    assert (over_http(own), len(loopd.ok("task_list")["tasks"])) == (200, 2)
    assert over_socket("task_list", endpoint.token) is None
    assert (
        endpoint.call("stop_loop")[1]["errorCode"] == over_socket("stop_loop", endpoint.token) == "forbidden"
    )

    loopd.ok("stop_loop")
    assert (over_http(own), over_socket("task_list", endpoint.token)) == (401, "invalid_token")
