"""Loopd is upgraded in place while an older server runs."""

from pathlib import Path

import psutil
import pytest

import loopd as package
from tests.support.repos import make_repo
from tests.support.server import PATIENCE, Gate

pytestmark = pytest.mark.slow
OLDER = "0.0.1"


@pytest.fixture
def upgrade(loopd):
    """Installs the package under an older version, and gives the function that upgrades it."""
    installed, source = loopd.scratch / "site" / "loopd", Path(package.__file__)
    installed.mkdir(parents=True)
    for entry in source.parent.iterdir():
        if entry.name not in (source.name, "__pycache__"):
            (installed / entry.name).symlink_to(entry)
    (installed / source.name).write_text(source.read_text().replace(package.__version__, OLDER))
    loopd.env["PYTHONPATH"] = str(installed.parent)

    def upgrade():
        (installed / source.name).write_text(f"{source.read_text()}\n")  # another size outdates the bytecode

    return upgrade


def server_of(loopd):
    status = loopd.json("server", "status")
    return status["version"], psutil.Process(status["pid"])


def hang_up(client):
    client.process.stdin.close()
    client.process.wait(PATIENCE)


def test_a_busy_server_finishes_its_work_and_then_gives_way(loopd, upgrade):
    make_repo(loopd.repo)
    gate = Gate(loopd.scratch)
    arguments = {"goal": "Write it", "verify_command": "cat done", "worker": f"{gate.wait}; echo yes > done"}
    loop_id = loopd.ok("setup_loop", **arguments)["loop"]["id"]
    hang_up(loopd.client)

    with gate.reached():
        upgrade()
        version, old = server_of(loopd)
        assert version == OLDER
        assert loopd.ok("get_loop")["loop"]["status"] == "running"
    assert loopd.until(lambda: loopd.ok("get_loop")["loop"]["outcome"]) == "goal_met"
    assert server_of(loopd) == (OLDER, old), "it keeps the clients that it has"
    hang_up(loopd.client)

    loop = loopd.ok("get_loop")["loop"]
    assert (loop["id"], loop["outcome"]) == (loop_id, "goal_met")
    assert server_of(loopd)[0] == package.__version__
    assert psutil.wait_procs([old], timeout=PATIENCE)[1] == []
    assert [message["kind"] for message in loopd.ok("read_inbox")["messages"]] == ["loop_outcome"]
