import subprocess

import pytest

from loopd.workspace.stash import Stash
from loopd.workspace.worktrees import add_worktree
from tests.support.repos import GIT_ENV, git
from tests.workspace.folders import read, tree

FILES = {"a": "1\n", "b": "1\n"}


def listing(checkout):
    return git(checkout.root, "stash", "list", "--format=%H %gs")


def shell(checkout, script):
    subprocess.run(script, shell=True, cwd=checkout.root, env=GIT_ENV, check=True, capture_output=True)


@pytest.fixture
async def stashed(checkout_of, tmp_path):
    checkout = await checkout_of(FILES)
    shell(
        checkout, "echo older > b; git stash; echo mine > a; echo mine > note; git stash push -um 'my idea'"
    )
    before = await tree(checkout)
    return checkout, await add_worktree(checkout, tmp_path / "work", before), before


@pytest.mark.parametrize(
    ("worker", "told"),
    [
        ("git stash; git stash pop; echo work > b", ["my idea"]),
        ("git stash clear; echo work > b", ["WIP on main", "my idea"]),
        ("echo work > b; git stash; git stash pop", []),
        ("echo try > a; git stash; echo work > b", ["moved it to refs/loopd/"]),
    ],
)
async def test_the_stash_is_as_it_was_and_the_work_has_none_of_it(stashed, worker, told):
    checkout, worktree, before = stashed
    stash, entries = Stash(), listing(checkout)
    watch = await stash.watch(checkout)
    shell(worktree, worker)
    notices = await stash.mend(watch, worktree, checkout, before)
    assert (listing(checkout), read(worktree.root)) == (entries, {"a": "1\n", "b": "work\n"})
    assert all(words in notice for words, notice in zip(told, notices, strict=True))
    assert await checkout.refs("stash/") == []


async def test_stashed_lines_that_cannot_be_taken_out_again_are_named(stashed):
    checkout, worktree, before = stashed
    watch = await (stash := Stash()).watch(checkout)
    shell(worktree, "git stash pop; echo work >> a")
    assert (await stash.mend(watch, worktree, checkout, before))[-1].endswith("with its own in a.")


async def test_an_entry_that_the_user_pops_or_adds_meanwhile_is_left_to_them(stashed):
    checkout, worktree, before = stashed
    stash = Stash()
    watch = await stash.watch(checkout)
    shell(checkout, "git stash pop; echo other > b; git stash push b")
    entries = listing(checkout)
    assert await stash.mend(watch, worktree, checkout, before) == []
    assert listing(checkout) == entries


async def test_the_worker_that_popped_need_not_be_the_first_to_end(stashed, tmp_path):
    checkout, worktree, before = stashed
    other = await add_worktree(checkout, tmp_path / "other", before)
    stash, entries = Stash(), listing(checkout)
    first, second = await stash.watch(checkout), await stash.watch(checkout)
    shell(worktree, "git stash pop")
    assert len(await stash.mend(second, other, checkout, before)) == 1
    assert await stash.mend(first, worktree, checkout, before) == []
    assert (listing(checkout), read(worktree.root)) == (entries, FILES)


async def test_an_entry_that_went_before_a_crash_comes_back(stashed):
    checkout, worktree, _ = stashed
    entries = listing(checkout)
    await Stash().watch(checkout)
    shell(worktree, "git stash drop; git gc --prune=now")
    for _ in range(2):
        await Stash().recover(checkout)
        assert listing(checkout) == entries
