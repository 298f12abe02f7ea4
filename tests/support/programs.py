"""Finding the programs that tests drive."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / ".tools"


def missing(reason):
    """Skip the test; in CI, where everything is installed first, fail it."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def system_program(name):
    """An ordinary program from PATH. Never use this for an agent or an editor."""
    return shutil.which(name) or missing(f"{name} is not installed")


def installed_program(relative_path, installer):
    """A copy that one of the scripts in .ci/install put under .tools."""
    path = TOOLS / relative_path
    if not path.exists():
        missing(f".tools/{relative_path} is missing: run .ci/install/{installer}")
    return path
