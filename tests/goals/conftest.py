import pytest

from tests.goals.bench import Bench
from tests.support.repos import git, make_repo
from tests.support.server import Loopd

FILES = {
    "README.md": "A project.\n",
    "sub/notes.txt": "Notes.\n",
    "check.sh": "#!/bin/sh\ntest -f done.txt\n",
}


@pytest.fixture(scope="package")
def shared_server(tmp_path_factory):
    loopd = Loopd(tmp_path_factory.mktemp("goals"))
    make_repo(loopd.repo, FILES)
    yield loopd
    faults = loopd.close()
    assert not faults, faults


@pytest.fixture
def bench(shared_server, tmp_path):
    """A worktree of its own on a server that tests share. Its goals are cleared afterwards."""
    repo = tmp_path.resolve() / "checkout"
    git(shared_server.repo, "worktree", "add", "-q", "--detach", str(repo))
    yield Bench(shared_server, repo, tmp_path)
    for goal in shared_server.ok("loopd_status")["goals"]:
        shared_server.ok("clear_goal", goal_id=goal["id"])


@pytest.fixture
def own_bench(loopd):
    """For a test that ends the server, or changes its environment or configuration."""
    return Bench(loopd, make_repo(loopd.repo, FILES), loopd.scratch)
