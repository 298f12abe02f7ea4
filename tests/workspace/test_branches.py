import pytest

from loopd.domain.errors import Refusal
from loopd.workspace.branches import (
    commit_tree,
    delete_branch,
    free_branch_name,
    require_new_branch,
    set_branch,
)
from tests.support.repos import git, write
from tests.workspace.folders import tree


async def test_a_branch_is_set_moved_and_deleted(checkout_of):
    checkout = await checkout_of()
    tip = (await checkout.head()).commit
    for message, content in (("- First é", "1"), ("Second", "2")):
        write(checkout.root, {"a": content})
        tip = await commit_tree(checkout, tree=await tree(checkout), parent=tip, message=message)
        await set_branch(checkout, "loopd/x", tip)

    log = git(checkout.root, "log", "--format=%an: %s", "main..loopd/x")
    assert log.splitlines() == ["Loopd: Second", "Loopd: - First é"]
    for _ in range(2):
        assert git(checkout.root, "rev-parse", await delete_branch(checkout, "loopd/x", save_as="x")) == tip
    assert git(checkout.root, "branch") == "* main"


async def test_commits_are_in_the_users_name_when_there_is_one(checkout_of):
    checkout = await checkout_of()
    git(checkout.root, "config", "user.name", "user")
    git(checkout.root, "config", "user.email", "user@example.invalid")
    commit = await commit_tree(checkout, tree=await tree(checkout), parent="HEAD", message="Work")
    assert git(checkout.root, "show", "--format=%an %ce", commit) == "user user@example.invalid"


async def test_a_branch_that_is_checked_out_or_unknown_is_refused(checkout_of, tmp_path):
    checkout = await checkout_of()
    git(checkout.root, "worktree", "add", "-b", "other", str(tmp_path / "other"))
    for name in ("main", "other"):
        for call in (set_branch(checkout, name, "HEAD"), delete_branch(checkout, name, save_as="x")):
            with pytest.raises(Refusal, match=f"{name} is checked out in"):
                await call
    with pytest.raises(Refusal, match="names no commit"):
        await delete_branch(checkout, "missing", save_as="x")


@pytest.mark.parametrize(
    ("title", "existing", "expected"),
    [
        ("Fix the café's ../tests.lock!", [], "loopd/fix-the-cafe-s-tests-lock"),
        ("修复", [], "loopd/loop"),
        ("word " * 30, [], "loopd/" + "-".join(["word"] * 8)),
        ("x", ["loopd/X", "loopd/x-2/y"], "loopd/x-3"),
        ("x", ["loopd"], "loopd-x"),
    ],
)
async def test_free_names(checkout_of, title, existing, expected):
    checkout = await checkout_of()
    for name in existing:
        git(checkout.root, "branch", name)
    assert await free_branch_name(checkout, title) == expected
    await set_branch(checkout, expected, "HEAD")


async def test_a_chosen_name_must_be_valid_and_new(checkout_of):
    checkout = await checkout_of()
    git(checkout.root, "branch", "fix/a")
    git(checkout.root, "update-ref", "refs/remotes/origin/release", "HEAD")
    for name in ("-f", "a b", "a..b", "HEAD", "@{-1}", "a\nb", "x.lock", "refs/heads/x"):
        with pytest.raises(Refusal, match="allows no branch"):
            await require_new_branch(checkout, name)
    for name in ("main", "Main", "main/x", "fix", "release"):
        with pytest.raises(Refusal, match="already"):
            await require_new_branch(checkout, name)
    await require_new_branch(checkout, "fix/é;$(b)")
