import asyncio
import subprocess
from functools import cache

import pytest

from loopd.verify.guard import Guard, Policy
from loopd.workspace.checkout import open_checkout
from tests.guard.projects import Link, edited
from tests.support.repos import GIT_ENV, make_repo


@cache
def import_tree(repository, files):
    """One git process for each tree keeps hundreds of cases quick."""
    stream = b"commit refs/heads/case\nmark :1\ncommitter t <t@example.invalid> 0 +0000\ndata 0\n"
    for path, content in files:
        data = content.encode() if isinstance(content, str) else content
        mode = 120000 if isinstance(content, Link) else 644
        stream += b"M %d inline %s\ndata %d\n%s\n" % (mode, path.encode(), len(data), data)
    command = [
        "git",
        "-c",
        "fastimport.unpackLimit=0",
        "-c",
        "core.fsync=none",
        "fast-import",
        "--quiet",
        "--force",
    ]
    stream += b'\nls :1 ""\n'
    done = subprocess.run(command, input=stream, cwd=repository, env=GIT_ENV, capture_output=True, check=True)
    return done.stdout.split()[2].decode()


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    """Gives a project's guard, and a function that inspects the project after some edits."""
    scratch = tmp_path_factory.mktemp("guard")
    repository = make_repo(scratch / "repo")
    checkout = asyncio.run(open_checkout(repository, scratch / "state"))

    guards = {}

    def tree_of(files):
        return import_tree(repository, tuple(files.items()))

    def arm(project):
        base, policy = tree_of(project.files), Policy([project.verify], **project.policy)
        # As in a loop, one guard sees many trees, so a stale cache would show.
        guard = guards.setdefault((base, repr(policy)), Guard(checkout, base, policy))
        return guard, lambda edits: guard.inspect(tree_of(edited(project.files, edits)))

    return arm
