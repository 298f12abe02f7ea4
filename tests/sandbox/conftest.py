import subprocess
import tempfile
from pathlib import Path

import pytest

from loopd.processes.sandbox import bubblewrap as prefixes
from loopd.processes.sandbox.denials import find_denial
from loopd.processes.sandbox.layout import Layout, policy_for
from loopd.processes.sandbox.variables import filtered
from tests.support.loops import Project
from tests.support.repos import GIT_ENV
from tests.support.sandbox import bubblewrap, with_bubblewrap
from tests.support.server import PATIENCE, Loopd, ordinary_path


class Box:
    """The sandbox without a server, around a project in a scratch home."""

    def __init__(self, folder):
        self.home = folder / "home"
        self.tree = self.home / "my prøject"
        self.scratch = folder / "scratch"
        for each in (self.tree, self.scratch / "tmp"):
            each.mkdir(parents=True)
        (self.scratch / "empty").touch()
        self.env = GIT_ENV | {
            "HOME": str(self.home),
            "PATH": ordinary_path(folder / "bin"),
            "LANG": "C.UTF-8",
        }

    def layout(self, **options):
        return Layout(**{"tree": self.tree, "env": self.env, "scratch": self.scratch} | options)

    def policy(self, **options):
        return policy_for(self.layout(**options))

    def run(self, command, **options):
        """The result also has `denial`: the message that a user would get, or None."""
        layout = self.layout(**options)
        policy, env = policy_for(layout), filtered(self.env, [])
        done = subprocess.run(
            [*prefixes.prefix(bubblewrap(), policy), "/bin/sh", "-c", command],
            cwd=layout.tree,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=PATIENCE,
        )
        denial = find_denial(done.stdout, layout.tree, layout, policy, self.env.keys() - env.keys())
        done.denial = denial and denial.message
        return done

    def ok(self, command, **options):
        done = self.run(command, **options)
        assert (done.returncode, done.denial) == (0, None), done.stdout
        return done.stdout


@pytest.fixture
def box(tmp_path):
    return Box(tmp_path.resolve())


def confine(loopd):
    """As on a user's machine, the project and Loopd's own files are in the home folder."""
    loopd.home = loopd.scratch
    loopd.env["HOME"] = str(loopd.home)
    loopd.bwrap = with_bubblewrap(loopd)
    loopd.configure(sandbox={"enabled": True})
    return loopd


@pytest.fixture
def confined(loopd):
    return confine(loopd)


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    loopd = confine(Loopd(tmp_path_factory.mktemp("confined")))
    Project.prepare(loopd)
    yield loopd
    assert not loopd.close()


@pytest.fixture
def project(shared_server):
    """A worktree of its own, on a server that other tests use too. `scratch` is read-only in the sandbox."""
    folder = Path(tempfile.mkdtemp(dir=shared_server.home))
    shared_server.configure(sandbox={"enabled": True, "writable": [], "hidden": [], "network": True})
    project = Project.in_worktree(shared_server, folder)
    project.name = f"~/{folder.name}"
    yield project
    project.close()
