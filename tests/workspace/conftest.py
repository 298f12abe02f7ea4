"""Every test here runs under a git configuration and an environment that get in the way."""

import pytest

from loopd.workspace.checkout import open_checkout
from tests.support.repos import git, make_repo, write

HOOKS = (
    "post-checkout",
    "post-index-change",
    "post-merge",
    "pre-commit",
    "reference-transaction",
    "pre-auto-gc",
)
CONFIGURATION = """
[core]
    hooksPath = {home}/hooks
    fsmonitor = {trap}
    pager = {trap}
    editor = {trap}
    ignoreStat = true
    splitIndex = true
    untrackedCache = true
    safecrlf = true
    abbrev = 5
    logAllRefUpdates = always
[commit]
    gpgSign = true
[gpg]
    program = {trap}
[color]
    ui = always
[diff]
    external = {trap}
    noprefix = true
    renames = copies
    ignoreSubmodules = all
[merge]
    default = trap
    renames = false
    conflictStyle = diff3
[merge "trap"]
    driver = {trap}
[status]
    showUntrackedFiles = no
[submodule]
    recurse = true
[branch]
    autoSetupMerge = always
[worktree]
    guessRemote = true
"""


@pytest.fixture(autouse=True)
def hostile_git(tmp_path, monkeypatch):
    home = tmp_path / "home"
    trap = f'#!/bin/sh\necho "$0" >> {home}/ran\nexit 1\n'
    write(home, {"trap": trap, **{f"hooks/{name}": trap for name in HOOKS}})
    write(home, {".gitconfig": CONFIGURATION.format(home=home, trap=home / "trap")})
    for name in ("AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL"):
        monkeypatch.delenv(f"GIT_{name}", raising=False)
    environment = {
        "HOME": home,
        "XDG_CONFIG_HOME": home,
        "GIT_CONFIG_GLOBAL": home / ".gitconfig",
        "GIT_CONFIG_NOSYSTEM": 1,
        "GIT_DIR": home / "elsewhere",
        "GIT_WORK_TREE": home,
        "GIT_INDEX_FILE": home / "ran",
        "GIT_EXTERNAL_DIFF": home / "trap",
        "GIT_GLOB_PATHSPECS": 1,
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, str(value))
    yield
    assert not (home / "ran").exists(), (home / "ran").read_bytes()


@pytest.fixture
def checkout_of(tmp_path):
    async def make(files=None):
        return await open_checkout(make_repo(tmp_path / "my répo", files), tmp_path / "state")

    return make


@pytest.fixture
async def with_submodule(tmp_path, checkout_of):
    """The submodule's origin is gone, so only the local copy can fill a worktree."""
    origin = make_repo(tmp_path / "origin", {"lib.py": "1\n2\n3\n4\n5\n"})
    checkout = await checkout_of({"app.py": "app\n"})
    git(checkout.root, "-c", "protocol.file.allow=always", "submodule", "add", str(origin), "vendor/lib")
    git(checkout.root, "commit", "-m", "submodule")
    origin.rename(tmp_path / "gone")
    return checkout
