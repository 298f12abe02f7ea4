import pytest

from tests.done.work import GoalWork, LoopWork
from tests.loops.conftest import alone, project, shared_server

__all__ = ["alone", "project", "shared_server"]


@pytest.fixture(params=[LoopWork, GoalWork], ids=["loop", "goal"])
def work(request, project):
    work = request.param(project)
    yield work
    work.close()
