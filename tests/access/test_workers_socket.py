"""The socket that a sandbox shows admits a live run's token, and nobody else."""

import json

from loopd import __version__
from loopd.client import sockets
from loopd.client.places import SERVER_VARIABLE, TOKEN_VARIABLE, Place
from tests.access.test_strangers import start_worker


def greet(place, **more):
    with sockets.dial(place.socket) as link, link.makefile("rb") as stream:
        hello = {"handshake": 1, "version": __version__, "folder": "/"} | more
        link.sendall(json.dumps(hello).encode() + b"\n")
        return json.loads(stream.readline()).get("errorCode")


def test_it_gives_a_run_its_own_rights_and_others_none(loopd):
    loopd.run("status")
    pid, place = loopd.pid(), Place(loopd.state_dir()).for_workers()
    # An idle server makes room for a newer client, but not for one that comes this way.
    assert greet(place, version="999.0.0") == greet(place, version="999.0.0", token="x") == "invalid_token"
    assert loopd.pid() == pid

    token = start_worker(loopd).token

    def call(tool, **env):
        done = loopd.run("call", tool, env={SERVER_VARIABLE: str(place.state_dir)} | env)
        return json.loads(done.stdout).get("errorCode")

    assert call("task_list", **{TOKEN_VARIABLE: token}) is None
    assert call("stop_loop", **{TOKEN_VARIABLE: token}) == "forbidden"
    assert call("stop_loop") == "invalid_token"
    assert greet(place, owner="somebody") == greet(place, token="") == "invalid_token"

    loopd.ok("stop_loop")
    assert greet(place, token=token) == "invalid_token"
