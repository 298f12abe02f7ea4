import os
import signal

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


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A server takes a second to start, so the quick tests are those that share one or need none."""
    for item in items:
        if "loopd" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


def pytest_configure():
    """`nohup` and background jobs ignore these, and every program under test would inherit that."""
    defaults = {
        signal.SIGINT: signal.default_int_handler,
        signal.SIGHUP: signal.SIG_DFL,
        signal.SIGQUIT: signal.SIG_DFL,
    }
    for number, default in defaults.items():
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, default)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, since tests often wait for a process."""
    return (os.cpu_count() or 1) + 1
