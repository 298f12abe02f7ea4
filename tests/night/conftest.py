import pytest

from tests.night.phone import Phone
from tests.support.loops import Project


@pytest.fixture
def phone():
    service = Phone()
    yield service
    service.close()


@pytest.fixture
def project(loopd):
    Project.prepare(loopd)
    return Project(loopd, loopd.repo, loopd.scratch)
