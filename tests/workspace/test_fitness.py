"""What a worktree needs to be fit for work: a plain path, installed packages and a recent git."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from loopd.domain.errors import Refusal
from loopd.workspace import dependencies
from loopd.workspace.environments import points_back
from loopd.workspace.programs import point_to_program
from loopd.workspace.pushing import without_pushing
from loopd.workspace.worktree_places import worktree_path
from loopd.workspace.worktrees import add_worktree
from tests.support.programs import system_program
from tests.support.repos import GIT_ENV, git, make_repo, write
from tests.workspace.folders import Link, edit, read, tree


def test_no_worktrees_path_has_a_space_but_earlier_ones_are_found(tmp_path, monkeypatch):
    spaced = tmp_path / "Application Support/abc"
    (spaced / "worktrees/old").mkdir(parents=True)
    assert worktree_path(tmp_path / "abc", "new") == tmp_path / "abc/worktrees/new"
    assert worktree_path(spaced, "new") == Path.home() / ".loopd/worktrees/abc/new"
    monkeypatch.setenv("HOME", str(tmp_path / "my home"))
    assert " " not in str(worktree_path(spaced, "new"))
    assert worktree_path(spaced, "old") == spaced / "worktrees/old"


async def test_copied_environments_run_the_worktrees_code(checkout_of, tmp_path):
    checkout = await checkout_of({".gitignore": "node_modules\nbuild/", "src/app.py": "", "web/pkg/x.js": ""})
    root, site = checkout.root, f".venv/lib/python3.{sys.version_info.minor}/site-packages"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / ".venv"], check=True)
    launcher = f"#!/bin/sh\nexec '{root}/.venv/bin/python' -Bc 'import app; print(app.__file__)'\n"
    origin = f'{{"url": "{root.as_uri()}", "dir_info": {{"editable": true}}}}'
    write(root / site, {"app.pth": f"{root}/src\n{root}-other\n", "app.dist-info/direct_url.json": origin})
    write(root, {".venv/.gitignore": "*", ".venv/bin/tool": launcher, "build/node_modules/x": ""})
    edit(root, {"web/node_modules/near": Link("../pkg"), "web/node_modules/far": Link(f"{root}/web/pkg")})
    worktree, before = await add_worktree(checkout, tmp_path / "work", await tree(checkout)), read(root)

    folders = await dependencies.installed_in(checkout)
    assert folders == [".venv", "web/node_modules"]
    assert [await dependencies.fit_within(root, folders, most) for most in (100, 2**30)] == [False, True]
    write(worktree.root, {".venv/.loopd-copying": "", ".venv/half": ""})
    for folder in folders:
        await dependencies.copy_installed(root, worktree.root, folder)
    there = worktree.root
    assert subprocess.check_output([there / ".venv/bin/tool"], text=True) == f"{there}/src/app.py\n"
    assert f"{root}-other" in (there / site / "app.pth").read_text()
    assert {link.resolve() for link in (there / "web/node_modules").iterdir()} == {there / "web/pkg"}
    assert points_back({}, root, there) is None
    assert (read(root), await tree(worktree)) == (before, await tree(checkout))


@pytest.mark.parametrize(
    ("output", "path"),
    [
        ("/bin/sh: 1: mypy: not found\n", "../.venv/bin/mypy"),
        ("/bin/sh: line 1: mypy: command not found", "../.venv/bin/mypy"),
        ("zsh:1: command not found: eslint", "node_modules/.bin/eslint"),
        ("make: mypy: No such file or directory\nmake: *** [Makefile:2: x] Error 127", "../.venv/bin/mypy"),
        ("/bin/sh: 1: pytest: not found", None),
    ],
)
def test_a_program_that_the_project_has_is_pointed_to(tmp_path, output, path):
    write(tmp_path, dict.fromkeys([".venv/bin/mypy", "web/node_modules/.bin/eslint"], "#!"))
    advice = point_to_program(output, tmp_path / "web", tmp_path)
    assert f"has {path}:" in advice if path else advice is None


async def test_an_old_git_is_named_before_a_worktree_is_made(checkout_of, tmp_path, monkeypatch):
    checkout = await checkout_of()
    old = f"""#!/bin/sh
        case "$*" in *" version") echo git version 2.34.1;; *) exec {system_program("git")} "$@";; esac"""
    write(tmp_path, {"bin/git": old})
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    with pytest.raises(Refusal, match=r"need git 2\.39 or newer, and this is git 2\.34\.1"):
        await add_worktree(checkout, tmp_path / "work", await tree(checkout))


async def test_a_worker_can_fetch_and_push_its_own_repositories_but_not_this_one(checkout_of, tmp_path):
    checkout, remote = await checkout_of(), tmp_path / 'the "remote"'
    git(tmp_path, "init", "--bare", remote)
    git(checkout.root, "remote", "add", "origin", remote)
    git(checkout.root, "remote", "add", "other", "../nowhere")
    git(checkout.root, "config", "remote.other.pushurl", remote.as_uri())
    worktree = await add_worktree(checkout, tmp_path / "it's [work]", await tree(checkout))
    env = without_pushing(GIT_ENV, worktree.root)

    def works(folder, *args):
        return subprocess.run(["git", *args], cwd=folder, env=env, capture_output=True).returncode == 0

    for target in ("origin", "other", f"../{remote.name}"):
        assert not works(worktree.root, "push", target, "HEAD:refs/heads/leak")
    assert works(make_repo(tmp_path / "scratch"), "push", remote, "main")
    assert works(worktree.root, "fetch", "origin")
    assert git(remote, "branch", "--format=%(refname:short)") == "main"
