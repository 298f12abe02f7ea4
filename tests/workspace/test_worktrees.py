import asyncio
import shutil

import pytest

from loopd.domain.errors import Refusal
from loopd.workspace.checkout import Head, open_checkout
from loopd.workspace.lent import Lent
from loopd.workspace.merge import Merge, merge_into
from loopd.workspace.set_aside import SET_ASIDE
from loopd.workspace.worktree_records import registered
from loopd.workspace.worktrees import add_worktree, remove_worktree, reset_worktree
from tests.support.repos import commit, git, make_repo, write
from tests.workspace.folders import read, tree, users_state


async def test_three_at_once_start_from_the_uncommitted_tree(with_submodule, tmp_path):
    checkout, inner = with_submodule, with_submodule.root / "vendor/lib"
    write(checkout.root, {"app.py": None, "new.py": "new", "vendor/lib/lib.py": "edited"})
    start, state = await tree(checkout), users_state(checkout)
    paths = [tmp_path / f"pool {number}/work" for number in range(3)]

    for worktree in await asyncio.gather(*(add_worktree(checkout, path, start) for path in paths)):
        assert read(worktree.root) == read(checkout.root)
        assert await tree(worktree) == start
        assert await worktree.head() == Head(None, git(worktree.root, "rev-parse", "HEAD"), None)
        assert git(worktree.root, "rev-parse", "HEAD^", "HEAD^{tree}").split() == [
            (await checkout.head()).commit,
            start,
        ]
    assert sorted(await registered(checkout)) == [checkout.root, *paths]
    await asyncio.gather(*(remove_worktree(checkout, p, save_as=f"w{n}") for n, p in enumerate(paths)))
    assert list(await registered(checkout)) == [checkout.root]
    assert len(git(inner, "worktree", "list").splitlines()) == 1
    assert users_state(checkout) == state
    assert len(list(checkout.state_dir.glob("*/*"))) == 2, (
        "only the indexes of the checkout and its submodule"
    )


@pytest.mark.parametrize("discard", ["reset --hard", "checkout HEAD -- .", "stash"])
async def test_a_worker_that_discards_its_try_is_back_where_it_started(with_submodule, tmp_path, discard):
    checkout = with_submodule
    worktree = await add_worktree(checkout, tmp_path / "work", await tree(checkout))
    assert await worktree.head() == Head(None, (await checkout.head()).commit, None)
    for text in ("first", "second"):
        write(checkout.root, dict.fromkeys(["app.py", "notes", "vendor/lib/lib.py", "vendor/lib/new"], text))
        await reset_worktree(worktree, start := await tree(checkout))
        write(worktree.root, {"app.py": "try", "vendor/lib/lib.py": "try"})
        for folder in (worktree.root / "vendor/lib", worktree.root):
            git(folder, *discard.split())
        assert (read(worktree.root), await tree(worktree)) == (read(checkout.root), start)
        assert git(worktree.root, "rev-parse", "HEAD^") == (await checkout.head()).commit


async def test_the_users_worktree_follows_the_tree_and_keeps_what_is_theirs(checkout_of, tmp_path):
    checkout = await checkout_of({"a": "1", "b": "1"})
    git(checkout.root, "worktree", "add", "--detach", str(tmp_path / "mine"))
    mine, first = await open_checkout(tmp_path / "mine", checkout.state_dir), await tree(checkout)
    lent = Lent(mine, refs="loop/lent", runs="loop")

    async def run(name, work):
        given, conflicts = await lent.update(first, await tree(checkout), f"loop/{name}/before-update")
        await lent.begin(name, given, await tree(mine))
        seen = read(mine.root)
        write(mine.root, work)
        await mine.keep({f"loop/{name}/after": await tree(mine)})
        return seen, conflicts

    write(mine.root, {"wip": "mine", "b": "mine"})
    await run("z", {"a": "2", "never merged": "1", "wip": "edited"})
    write(checkout.root, {"a": "3", "b": "3"})
    assert await run("y", {}) == ({"a": "3", "b": "mine", "wip": "edited"}, ["b"])
    write(mine.root, {"b": "1"})
    write(checkout.root, {"a": "1"})
    assert await run("x", {}) == ({"a": "1", "b": "3", "wip": "edited"}, [])


async def test_a_task_sees_the_one_before_it_and_a_clash_keeps_both_sides(checkout_of, tmp_path):
    checkout = await checkout_of({"shared": "0\n"})
    base = await tree(checkout)
    first, second = [await add_worktree(checkout, tmp_path / name, base) for name in "ab"]
    write(first.root, {"shared": "1\n", "added": "by a"})
    write(second.root, {"shared": "2\n"})

    assert (await merge_into(checkout, base=base, theirs=await tree(first), save_as="a")).applied
    clash = await merge_into(checkout, base=base, theirs=await tree(second), save_as="b")
    assert clash == Merge(False, ["shared"], [])
    assert read(second.root) == {"shared": "2\n"}
    await reset_worktree(second, await tree(checkout))
    assert read(second.root) == read(checkout.root) == {"shared": "1\n", "added": "by a"}


async def test_a_file_that_the_worker_ignores_is_not_deleted_from_the_checkout(checkout_of, tmp_path):
    checkout = await checkout_of()
    write(checkout.root, {"notes": "mine"})
    base = await tree(checkout)
    worktree = await add_worktree(checkout, tmp_path / "work", base)
    write(worktree.root, {".gitignore": "notes"})
    await merge_into(checkout, base=base, theirs=await tree(worktree), save_as="before")
    assert read(checkout.root) == {"notes": "mine", ".gitignore": "notes"}


async def test_reset_undoes_whatever_a_worker_did_and_keeps_ignored_files(with_submodule, tmp_path):
    checkout = with_submodule
    commit(checkout.root, {".gitignore": "node_modules/"})
    start, head = await tree(checkout), await checkout.head()
    worktree = await add_worktree(checkout, tmp_path / "work", start)
    root = worktree.root
    git(root, "switch", "-c", "workers")
    commit(root, {"committed": "1", "node_modules/x": "kept"})
    tip = git(root, "rev-parse", "workers")
    git(root, "update-index", "--skip-worktree", "app.py")
    write(root, {"app.py": "hidden", "d/.gitignore": "x", "d/x": "1", "vendor/lib/junk": "1"})
    write(worktree.git_dir, {"index.lock": "", "MERGE_HEAD": tip, "rebase-merge/onto": tip})
    make_repo(root / "clone", {"precious": "1"})

    await reset_worktree(worktree, start, commit=head.commit)
    assert read(root) == {**read(checkout.root), "node_modules/x": "kept"}
    assert await tree(worktree) == start
    assert await worktree.head() == Head(None, head.commit, None)
    assert git(root, "rev-parse", "workers") == tip
    assert len(list(checkout.state_dir.glob(f"{SET_ASIDE}/*/clone/precious"))) == 1


async def test_removal_saves_everything_first(checkout_of, tmp_path):
    checkout = await checkout_of({"a": "1", ".gitignore": "cache"})
    worktree = await add_worktree(checkout, tmp_path / "work", await tree(checkout))
    write(checkout.root, {".env": "copied"})
    write(worktree.root, {"a": "unsaved", ".env": "copied", ".env.example": "new", "cache/x": ""})
    (worktree.root / "cache").chmod(0o500)
    make_repo(worktree.root / "clone", {"precious": "1"})

    for _ in range(2):
        ref = await remove_worktree(checkout, worktree.root, save_as="loop/work")
        assert git(checkout.root, "show", f"{ref}:a") == "unsaved"
    assert not worktree.root.exists()
    aside = read(checkout.state_dir / SET_ASIDE)
    assert sorted(path.partition("/")[2] for path in aside) == [".env.example", "clone/precious"]


async def test_removing_a_folder_that_is_gone_spares_the_users_worktrees(checkout_of, tmp_path):
    checkout = await checkout_of()
    git(checkout.root, "worktree", "add", "--detach", str(tmp_path / "unmounted"))
    await add_worktree(checkout, tmp_path / "work", await tree(checkout))
    for name in ("unmounted", "work"):
        shutil.rmtree(tmp_path / name)
    assert await remove_worktree(checkout, tmp_path / "work", save_as="work") is None
    assert list(await registered(checkout)) == [checkout.root, tmp_path / "unmounted"]


@pytest.mark.parametrize(
    "damage", ["folder gone", "registration gone", "half registered", "link gone", "none"]
)
async def test_adding_over_an_earlier_one(checkout_of, damage):
    checkout = await checkout_of({"a": "1"})
    start, path = await tree(checkout), checkout.state_dir / "work"
    git_dir = (await add_worktree(checkout, path, start)).git_dir
    write(path, {"a": "unsaved"})
    if damage == "half registered":
        write(git_dir, {"loopd.json": None, "HEAD": None, "commondir": "", "locked": "initializing"})
        write(path, {"a": None})
    elif damage == "link gone":
        write(path, {".git": None})
    elif damage != "none":
        shutil.rmtree(path if damage == "folder gone" else git_dir)

    await add_worktree(checkout, path, start)
    assert read(path) == {"a": "1"}
    assert list(await registered(checkout)) == [checkout.root, path]
    saved = [git(path, "show", f"refs/loopd/{name}:a") for name in await checkout.refs("recovered/")]
    saved += read(checkout.state_dir / SET_ASIDE).values()
    assert saved == ([] if damage in ("folder gone", "half registered") else ["unsaved"])


async def test_the_users_folders_are_refused(checkout_of, tmp_path):
    checkout = await checkout_of({"a": "1"})
    start = await tree(checkout)
    git(checkout.root, "worktree", "add", "--detach", str(tmp_path / "theirs"))
    for folder in (checkout.root, tmp_path / "theirs", tmp_path / "plain"):
        write(folder, {"a": "mine"})
        calls = [add_worktree(checkout, folder, start), remove_worktree(checkout, folder, save_as="x")]
        if folder.name != "plain":
            calls.append(reset_worktree(await open_checkout(folder, checkout.state_dir), start))
        for call in calls:
            with pytest.raises(Refusal, match="not a worktree that Loopd made"):
                await call
        assert read(folder) == {"a": "mine"}


async def test_a_repository_with_no_commit_is_refused(tmp_path):
    git(tmp_path, "init", "new")
    checkout = await open_checkout(tmp_path / "new", tmp_path / "state")
    with pytest.raises(Refusal, match="Commit first"):
        await add_worktree(checkout, tmp_path / "work", await tree(checkout))


async def test_a_worktree_of_a_sparse_checkout_is_whole(checkout_of, tmp_path):
    checkout = await checkout_of({"in/a": "1", "out/b": "1"})
    git(checkout.root, "sparse-checkout", "set", "--cone", "--sparse-index", "in")
    base = await tree(checkout)
    worktree = await add_worktree(checkout, tmp_path / "work", base)
    assert read(worktree.root) == {"in/a": "1", "out/b": "1"}
    write(worktree.root, {"out/b": "2"})
    await merge_into(checkout, base=base, theirs=await tree(worktree), save_as="before")
    assert await tree(checkout) == await tree(worktree) != base
