"""A pytest plugin: a test marked `offline` runs in a network namespace that has only loopback.

The test is run again, fixtures and all, by a pytest under `unshare`. Where no namespace can be made (macOS,
some containers) it runs in place.
"""

import fcntl
import functools
import os
import socket
import struct
import subprocess
import sys

import pytest

_INSIDE = "LOOPD_TEST_OFFLINE"
_UNSHARE = ["unshare", "--map-root-user", "--net"]
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


@functools.cache
def can_isolate():
    try:
        return subprocess.run([*_UNSHARE, "true"], capture_output=True).returncode == 0
    except OSError:
        return False


def pytest_configure(config):
    config.addinivalue_line("markers", "offline: runs in a network namespace that has only loopback")
    if _INSIDE in os.environ:
        with socket.socket() as handle:
            fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sh22x", b"lo", _UP))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if item.get_closest_marker("offline") and _INSIDE not in os.environ and can_isolate():
        item.setup = lambda: None
        item.runtest = lambda: _run_inside(item)


def _run_inside(item):
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    done = subprocess.run(
        [*_UNSHARE, sys.executable, "-m", "pytest", "-qrs", "-pno:cacheprovider", "-m", "", item.nodeid],
        cwd=item.config.rootpath,
        env=env | {_INSIDE: "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if done.returncode:
        pytest.fail(done.stdout, pytrace=False)
    for line in done.stdout.splitlines():
        if line.startswith("SKIPPED"):
            pytest.skip(line.partition(": ")[2])
