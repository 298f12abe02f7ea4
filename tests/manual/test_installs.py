"""Copies that are installed outside the checkout, in each way that the manual names."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.programs import ROOT
from tests.support.repos import make_repo, write
from tests.support.server import BIN

UV = BIN / "uv"


def from_a_wheel(run, scratch):
    run(UV, "build", "-q", "--wheel", "-o", scratch, ROOT)
    [wheel] = scratch.glob("loopd_lsp-*.whl")
    run(UV, "venv", "-q", "--python", sys.executable, scratch / "installed")
    run(UV, "pip", "install", "-q", "--python", scratch / "installed", wheel)


def with_uv_tool(run, scratch):
    run(UV, "tool", "install", "-q", "--python", sys.executable, url_of_a_clone(run, scratch))


def with_pipx(run, scratch):
    run(UV, "tool", "run", "-q", "--python", sys.executable, "pipx", "install", url_of_a_clone(run, scratch))


def url_of_a_clone(run, scratch):
    run("git", "clone", "-q", ROOT, scratch / "clone")
    return f"git+{(scratch / 'clone').as_uri()}"


@pytest.mark.parametrize(
    "install",
    [
        pytest.param(from_a_wheel, marks=pytest.mark.slow),
        pytest.param(with_uv_tool, marks=pytest.mark.soak),
        pytest.param(with_pipx, marks=pytest.mark.soak),
    ],
)
def test_an_installed_copy_runs_the_demo_and_the_guard(loopd, install):
    scratch, programs = loopd.scratch, loopd.scratch / "installed/bin"
    env = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")} | {
        "HOME": str(loopd.home),
        "UV_CACHE_DIR": subprocess.check_output([UV, "cache", "dir"], text=True).strip(),
        "UV_TOOL_DIR": str(scratch / "uv-tools"),
        "UV_TOOL_BIN_DIR": str(programs),
        "PIPX_HOME": str(scratch / "pipx"),
        "PIPX_BIN_DIR": str(programs),
    }
    install(lambda *words: subprocess.run(words, cwd=scratch, env=env, check=True), scratch)
    loopd.command = [str(programs / "loopd")]
    loopd.env |= {"TMPDIR": str(scratch), "PATH": str(scratch / "bin")}

    done = loopd.run("demo", "--json")
    loop = json.loads(done.stdout)["loop"]
    assert (done.returncode, loop["usage"]["tokens"]) == (0, 0)
    assert (loop["problems"][0], loop["problems"][-1]) == (38, 0)
    assert "spends nothing" in done.stderr

    make_repo(loopd.repo, {"test_sum.py": "def test_sum():\n    assert sum([1, 2]) == 3\n"})
    assert loopd.run("guard").returncode == 0
    write(loopd.repo, {"test_sum.py": "def test_sum():\n    pass\n"})
    done = loopd.run("guard", "--json")
    kinds = [finding["kind"] for finding in json.loads(done.stdout)["findings"]]
    assert (done.returncode, kinds) == (1, ["test_weakened"])
