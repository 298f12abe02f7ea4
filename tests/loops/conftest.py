import pytest

from tests.support.loops import Project
from tests.support.server import Loopd


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    """One server for many tests, each of which gets a worktree of its repository."""
    harness = Loopd(tmp_path_factory.mktemp("shared"))
    Project.prepare(harness)
    yield harness
    faults = harness.close()
    assert not faults, faults


@pytest.fixture
def project(shared_server, tmp_path):
    project = Project.in_worktree(shared_server, tmp_path)
    yield project
    project.close()


@pytest.fixture
def alone(loopd):
    """A project with a server of its own."""
    Project.prepare(loopd)
    return Project(loopd, loopd.repo, loopd.scratch)
