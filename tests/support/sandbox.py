"""Giving tests the sandbox program."""

import functools
import os
import sys
from pathlib import Path

import pytest

from loopd.processes.sandbox.probe import find_program, try_program
from tests.support.programs import TOOLS, missing


@functools.cache
def _program_and_obstacle():
    program = find_program({"PATH": f"{os.environ['PATH']}:{TOOLS}/bubblewrap/bin"})
    return program, program and try_program(program)


def bubblewrap():
    if sys.platform != "linux":
        pytest.skip("bubblewrap is for Linux")
    program, obstacle = _program_and_obstacle()
    if program is None:
        missing("bwrap is missing: run .ci/install/bubblewrap")
    if obstacle:
        missing(f"{obstacle.reason} {obstacle.cure}")
    return program


def with_bubblewrap(loopd):
    """Puts it on the PATH of a `Loopd`, and returns the link."""
    link = Path(loopd.scratch, "bin", "bwrap")
    link.symlink_to(bubblewrap())
    return link
