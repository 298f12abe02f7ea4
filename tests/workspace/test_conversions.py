"""Files whose bytes git doesn't hold exactly: filtered, converted, or kept in LFS."""

import os
import shutil

import pytest

from loopd.workspace import unstored
from loopd.workspace.merge import merge_into
from loopd.workspace.set_aside import SET_ASIDE, SetAside
from loopd.workspace.worktrees import add_worktree, remove_worktree, reset_worktree
from tests.support import repos
from tests.support.programs import installed_program
from tests.support.repos import commit, git, write
from tests.workspace.folders import read, tree

STRIP = "* filter=strip"
# The attributes, the user's bytes, the worker's, those afterwards, and whether the user's are set aside.
CASES = {
    "stripped outputs": (STRIP, "code\nOUT 1\n", "new\n", "new\n", True),
    "stripped, then deleted": (STRIP, "code\nOUT 1\n", None, None, True),
    "nothing to strip": (STRIP, "code\n", "new\n", "new\n", False),
    "CRLF that git hides": ("* text=auto", "a\r\nb\r\n", "a\nc\n", "a\r\nc\r\n", False),
    "LF where git would write CRLF": ("f eol=crlf", "a\nb\n", "a\nc\n", "a\nc\n", False),
    "CRLF as git writes it": ("f eol=crlf", "a\r\n", "b\n", "b\r\n", False),
    "mixed line ends": ("* text=auto", "a\r\nb\r\nc\n", "d\n", "d\r\n", True),
    "the task is to convert to LF": ("", "a\r\n", "a\n", "a\n", False),
    "the task is to convert to CRLF": ("", "a\n", "a\r\n", "a\r\n", False),
    "a keyword": ("f ident", "$Id: by hand $\n", "b\n", "b\n", True),
}


def set_aside(checkout):
    return {path.partition("/")[2]: text for path, text in read(checkout.state_dir / SET_ASIDE).items()}


@pytest.fixture
def filtered(checkout_of, tmp_path):
    async def make(attributes, mine):
        checkout = await checkout_of({".gitattributes": attributes})
        git(checkout.root, "config", "filter.strip.clean", "sed /^OUT/d")
        commit(checkout.root, {"f": mine})
        return checkout, await add_worktree(checkout, tmp_path / "work", await tree(checkout))

    return make


@pytest.mark.parametrize(("attributes", "mine", "theirs", "after", "is_set_aside"), CASES.values(), ids=CASES)
async def test_a_merge_keeps_or_sets_aside_the_real_bytes(
    filtered, attributes, mine, theirs, after, is_set_aside
):
    checkout, worktree = await filtered(attributes, mine)
    write(worktree.root, {"f": theirs})
    merge = await merge_into(checkout, base=await tree(checkout), theirs=await tree(worktree), save_as="x")
    assert read(checkout.root).get("f") == after
    assert set_aside(checkout) == ({"f": mine} if is_set_aside else {})
    assert (f"copy of f, so Loopd kept one in {checkout.state_dir}" in merge.notice) == is_set_aside


async def test_outputs_made_in_a_worktree_outlast_it(filtered):
    checkout, worktree = await filtered(STRIP, "code\n")
    write(worktree.root, {"f": "code\nOUT 2\n", "plain": "1"})
    aside = SetAside(checkout.state_dir, worktree.root)
    await remove_worktree(checkout, worktree.root, save_as="x", aside=aside)
    assert (set_aside(checkout), "copy of f," in aside.notice) == ({"f": "code\nOUT 2\n"}, True)


async def test_files_that_are_new_only_because_of_git_add_are_told_apart(checkout_of):
    checkout = await checkout_of({".gitignore": "*.key", ".env.example": "KEY="})
    write(checkout.root, {".env": "secret", "a b.key": "secret", "big": b"0" * 11_000_000})
    before = await tree(checkout)
    write(checkout.root, {"new": "1", ".env.example": None, "app/.env.example": "KEY="})
    git(checkout.root, "add", "-Af")
    assert await unstored.only_tracked(checkout, before, await tree(checkout)) == {".env", "a b.key", "big"}


async def test_lfs_uses_what_was_downloaded_and_downloads_nothing(checkout_of, tmp_path, monkeypatch):
    path = f"{installed_program('git-tools/bin/git-lfs', 'git-tools').parent}:{os.environ['PATH']}"
    monkeypatch.setenv("PATH", path)
    monkeypatch.setitem(repos.GIT_ENV, "PATH", path)
    checkout = await checkout_of({".gitattributes": "*.bin filter=lfs -text"})
    root, objects = checkout.root, checkout.common_dir / "lfs/objects"
    git(root, "lfs", "install", "--local")
    commit(root, {"absent.bin": "on the server"})
    git(tmp_path, "init", "--bare", "server")
    git(root, "remote", "add", "origin", (tmp_path / "server").as_uri())
    git(root, "push", "origin", "main")
    shutil.rmtree(objects)
    pointer = git(root, "show", "HEAD:absent.bin") + "\n"
    commit(root, {"absent.bin": pointer, "here.bin": "downloaded"})
    write(root, {"a pointer as data": git(root, "show", "HEAD:here.bin") + "\n"})

    base = await tree(checkout)
    worktree = await add_worktree(checkout, tmp_path / "work", base)
    assert (read(worktree.root), git(worktree.root, "status", "--short")) == (read(root), "")
    write(worktree.root, {"here.bin": "edited", "absent.bin": None, "moved.bin": pointer})
    merge = await merge_into(checkout, base=base, theirs=await tree(worktree), save_as="x")
    assert (read(root), merge.notice) == (read(worktree.root), "")
    await reset_worktree(worktree, base)
    assert [read(worktree.root)[name] for name in ("absent.bin", "here.bin")] == [pointer, "downloaded"]
    assert sorted(read(objects).values()) == ["downloaded", "edited"]
