import pytest

from tests.support.server import Loopd

pytest_plugins = ["tests.support.offline"]


@pytest.fixture
def loopd(tmp_path):
    """The real command and server. A traceback in the server's log fails the test."""
    harness = Loopd(tmp_path)
    yield harness
    faults = harness.close()
    assert not faults, faults
