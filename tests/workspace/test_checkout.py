import asyncio
import contextlib
import os
import random
import shutil
import subprocess
import sys

import psutil
import pytest

from loopd.domain.errors import Refusal
from loopd.workspace import git as git_module
from loopd.workspace.checkout import Head, open_checkout
from loopd.workspace.index import LARGEST_UNTRACKED_BYTES
from tests.support.repos import GIT_ENV, commit, git, make_repo, write
from tests.workspace.folders import Link, edit, stored, tree, users_state

ODD_NAMES = ["a b", "é", "-rf", "*", ":(top)x", "new\nline", "tab\t", 'quo"te']
ODD_NAMES += [os.fsdecode(b"caf\xe9")] if sys.platform == "linux" else []


async def read_file(checkout, tree, path):
    code, content, _ = await checkout.git.attempt("cat-file", "blob", f"{tree}:{path}")
    return None if code else content


async def test_opening(checkout_of, tmp_path):
    checkout = await checkout_of({"src/a": "a", ".gitignore": "build/"})
    root, state = checkout.root, checkout.state_dir
    git(root, "worktree", "add", "--detach", str(tmp_path / "linked"))
    write(root, {"build/x": ""})

    assert (await open_checkout(root / "src", state)).root == root
    linked = await open_checkout(tmp_path / "linked", state)
    assert (linked.root, linked.common_dir) == (tmp_path / "linked", root / ".git")
    for outside in (tmp_path / "home", root / "build", root / ".git"):
        assert await open_checkout(outside, state) is None


async def test_a_repository_with_no_commit(tmp_path):
    git(tmp_path, "init", "-b", "trunk", "new")
    write(tmp_path / "new", {"a": "a", "log": "x"})
    checkout = await open_checkout(tmp_path / "new", tmp_path / "state")
    assert await checkout.head() == Head("trunk", None, None)
    assert await stored(checkout, ["log"]) == {"a": "a"}


async def test_head_names_the_operation_under_way(checkout_of):
    checkout = await checkout_of({"a": "0"})
    root = checkout.root
    git(root, "branch", "other")
    commit(root, {"a": "1"})
    git(root, "switch", "other")
    commit(root, {"a": "2"})
    assert await checkout.head() == Head("other", git(root, "rev-parse", "HEAD"), None)
    for operation, branch in (("merge", "other"), ("cherry-pick", "other"), ("rebase", None)):
        subprocess.run(["git", operation, "main"], cwd=root, env=GIT_ENV, capture_output=True)
        head = await checkout.head()
        assert (head.operation, head.branch) == (operation, branch)
        assert "<<<<<<<" in (await stored(checkout))["a"]
        git(root, operation, "--abort")


async def test_any_file_name_works(checkout_of):
    checkout = await checkout_of()
    before, state = await tree(checkout), users_state(checkout)
    write(checkout.root, dict.fromkeys(ODD_NAMES, "x\n"))
    after = await tree(checkout)

    assert {change.path for change in await checkout.changes(before, after)} == set(ODD_NAMES)
    for name in ODD_NAMES:
        assert await read_file(checkout, after, name) == b"x\n"
        assert (await checkout.diff(before, after, [name])).count(b"diff --git") == 1
    assert await tree(checkout, ODD_NAMES) == before
    assert users_state(checkout) == state


async def test_changes_and_reading(checkout_of):
    checkout = await checkout_of({"edited": "1\n", "gone": "2\n", "dir/old": "same\n"})
    before = await tree(checkout)
    write(checkout.root, {"edited": b"\xff\n", "gone": None, "dir/old": None, "new": "same\n", "empty": ""})
    after = await tree(checkout)
    changes = await checkout.changes(before, after)
    blobs = await checkout.read_blobs([*filter(None, (c.new_blob for c in changes)), "0" * 40])

    assert [(c.status, c.old_path, c.path, bool(c.old_blob), blobs.get(c.new_blob)) for c in changes] == [
        ("modified", "edited", "edited", True, b"\xff\n"),
        ("added", "empty", "empty", False, b""),
        ("deleted", "gone", "gone", True, None),
        ("renamed", "dir/old", "new", True, b"same\n"),
    ]
    assert len(blobs) == 3
    assert await read_file(checkout, after, "gone") is await read_file(checkout, before, "dir") is None
    assert b"--- a/edited\n+++ b/edited\n@@ -1 +1 @@\n-1\n+\xff\n" in await checkout.diff(before, after)


@pytest.mark.parametrize("seed", range(3))
async def test_after_any_history_a_snapshot_is_what_git_add_gives(checkout_of, tmp_path, seed):
    checkout = await checkout_of({"a": "0", "b/x": "0", "c": "0"})
    root, chance = checkout.root, random.Random(seed)
    for _ in range(30):
        for _ in range(chance.randint(1, 3)):
            name = chance.choice("abcd")
            content = chance.choice(
                [None, "1", "2", "#!", Link("." if name == "b" else "b"), {"x": "1"}, {"x": "2", "y": "3"}]
            )
            edit(root, {name: None})
            edit(*((root / name, content) if isinstance(content, dict) else (root, {name: content})))
        match chance.randrange(8):
            case 0:
                write(root, {".gitignore": chance.choice("abcdxy")})
            case 1:
                git(root, "add", "-A", "-f")
            case 2:
                commit(root)
            case 3:
                await checkout.snapshot([chance.choice(["a", "b/x", "d"])])
        shutil.copy2(root / ".git/index", tmp_path / "index")
        env = {**GIT_ENV, "GIT_INDEX_FILE": str(tmp_path / "index")}
        expected = subprocess.check_output("git add -A && git write-tree", shell=True, cwd=root, env=env)
        assert await tree(checkout) == expected.decode().strip()


@pytest.mark.parametrize("committed", [True, False])
async def test_line_endings_that_git_converts_count_but_a_touch_does_not(checkout_of, committed):
    checkout = await checkout_of({".gitattributes": "* text=auto\n"})
    files = {"a b": b"1\r\n", "other": b"2\r\n"}
    (commit if committed else write)(checkout.root, files)
    before = await checkout.snapshot()
    os.utime(checkout.root / "other", (1, 1))
    assert await checkout.snapshot() == before
    write(checkout.root, {"a b": b"1\n"})
    after = await checkout.snapshot()
    assert (after.tree, after.fingerprint != before.fingerprint) == (before.tree, True)
    assert await checkout.snapshot() == after


async def test_a_folder_that_was_a_link_to_itself_for_a_while(checkout_of):
    checkout = await checkout_of({"a/x": "1"})
    before = await checkout.snapshot()
    edit(checkout.root, {"a": Link("a")})
    assert await stored(checkout) == {"a": "a"}
    edit(checkout.root, {"a": None, "a/x": "1"})
    assert await checkout.snapshot() == before


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
async def test_index_flags_hide_nothing(checkout_of, flag):
    checkout = await checkout_of({"a": "1", "b": "1"})
    await checkout.snapshot()
    git(checkout.root, "update-index", flag, "a", "b")
    write(checkout.root, {"a": "2", "b": None})
    assert await stored(checkout) == {"a": "2"}


@pytest.mark.parametrize("kind", ["--sparse-index", "--no-sparse-index"])
async def test_a_sparse_checkout_keeps_what_is_outside_it(checkout_of, kind):
    checkout = await checkout_of({"in/a": "1", "out/b": "1", "out/c": "1"})
    git(checkout.root, "sparse-checkout", "set", "--cone", kind, "in")
    write(checkout.root, {"in/a": "2"})
    assert await stored(checkout) == {"in/a": "2", "out/b": "1", "out/c": "1"}
    write(checkout.root, {"out/b": "3"})
    assert await stored(checkout) == {"in/a": "2", "out/b": "3", "out/c": "1"}


async def test_secrets_and_large_files_count_but_are_never_stored(checkout_of):
    checkout = await checkout_of({".env.example": "tracked"})
    root = checkout.root
    seen = [await checkout.snapshot()]
    assert seen[0].fingerprint == seen[0].tree
    write(root, {"grows": "small"})
    assert "grows" in await stored(checkout)
    for files in ({"grows": b"x" * (LARGEST_UNTRACKED_BYTES + 1)}, {"a/.env": "1"}, {"a/.env": "KEY=2"}):
        write(root, files)
        seen.append(await checkout.snapshot())

    assert len({s.fingerprint for s in seen}) == 4
    assert {s.tree for s in seen} == {seen[0].tree}
    assert await checkout.snapshot() == seen[-1]
    assert await checkout.snapshot(["grows", "a/.env"]) == seen[0]
    assert await checkout.read_blobs(git(root, "hash-object", "grows", "a/.env").split()) == {}


async def test_ignored_paths_stay_as_in_head(checkout_of):
    checkout = await checkout_of({"report": "1", "a": "1"})
    ignore = ["report", "new.log", "../outside"]
    before = await checkout.snapshot()
    for files in ({"report": "2", "new.log": "x"}, {"report": None}, {"report": "3"}):
        write(checkout.root, files)
        assert await checkout.snapshot(ignore) == before
    git(checkout.root, "add", "-A")
    assert await checkout.snapshot(ignore) == before
    assert await stored(checkout) == {"report": "3", "a": "1", "new.log": "x"}


async def test_nested_repositories(checkout_of):
    checkout = await checkout_of({"a": "1"})
    before = await checkout.snapshot()
    git(checkout.root, "init", "unborn")
    write(checkout.root, {"unborn/x": "x"})
    assert await checkout.snapshot() == before
    make_repo(checkout.root / "nested", {"y": "y"})
    [change] = await checkout.changes(before.tree, await tree(checkout))
    assert (change.status, change.path, change.new_blob) == ("added", "nested", None)
    shutil.rmtree(checkout.root / "nested/.git")
    assert await stored(checkout) == {"a": "1", "nested/y": "y"}


async def test_work_inside_a_submodule_counts(with_submodule):
    checkout, inner = with_submodule, await with_submodule.submodule("vendor/lib")
    state = users_state(inner)
    seen = [await checkout.snapshot()]
    assert seen[0].fingerprint == git(checkout.root, "rev-parse", "HEAD^{tree}")
    for files in ({"lib.py": "a"}, {"lib.py": "b"}, {"new": "c"}, {".env": "d"}):
        write(inner.root, files)
        seen.append(await checkout.snapshot())
    assert len({s.fingerprint for s in seen}) == 5
    assert await checkout.snapshot() == seen[-1]
    assert await checkout.snapshot(["vendor/lib/new", "vendor/lib/.env"]) == seen[2]
    assert users_state(inner) == state


@pytest.mark.parametrize("damage", ["lock", "garbage", "deleted", "gc"])
async def test_the_private_index_mends_itself(checkout_of, damage):
    checkout = await checkout_of({"a": "1"})
    write(checkout.root, {"b": "2"})
    os.utime(checkout.root / "b", (1, 1))
    await checkout.snapshot()
    if damage == "gc":
        git(checkout.root, "gc", "--prune=now")
    elif damage == "deleted":
        shutil.rmtree(checkout.state_dir)
    else:
        write(checkout.private_dir, {"index.lock" if damage == "lock" else "index": "x" * 100})
        write(checkout.root, {"a": "1"})
    assert await stored(checkout) == {"a": "1", "b": "2"}


async def test_snapshots_at_once_agree(checkout_of):
    checkout = await checkout_of({"a": "1"})
    write(checkout.root, {"a": "2", ".git/index.lock": ""})
    others = [await open_checkout(checkout.root, checkout.state_dir) for _ in range(4)]
    [found] = set(await asyncio.gather(*map(tree, others)))
    assert await read_file(checkout, found, "a") == b"2"


async def test_refs_survive_gc_and_upset_nothing(checkout_of):
    checkout = await checkout_of({"a": "1"})
    write(checkout.root, {"a": "2"})
    kept = await tree(checkout)
    await checkout.keep({"l1/a": kept, "l1/b/c": (await checkout.head()).commit, "l10/a": kept})
    for command in (["log", "--all"], ["gc", "--prune=now"], ["fsck", "--strict"]):
        git(checkout.root, *command)

    assert await read_file(checkout, kept, "a") == b"2"
    assert await checkout.refs("l1/") == ["l1/a", "l1/b/c"]
    await checkout.forget("l1/")
    assert await checkout.refs("") == ["l10/a"]


async def test_a_filter_that_hangs_is_ended_at_the_deadline(checkout_of, tmp_path, monkeypatch):
    checkout = await checkout_of({"a": "1"})
    await checkout.snapshot()
    git(checkout.root, "config", "filter.slow.clean", f"echo $$ > {tmp_path}/pid; exec sleep 600")
    write(checkout.root, {".gitattributes": "*.big filter=slow", "x.big": "x"})
    monkeypatch.setattr(git_module, "DEADLINE_SECONDS", 1.5)
    with pytest.raises(Refusal) as refusal:
        await checkout.snapshot()
    assert refusal.value.code == "git_timeout"
    pid = int((tmp_path / "pid").read_text())
    with contextlib.suppress(psutil.NoSuchProcess):
        assert psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


async def test_failures_name_their_cause(checkout_of, monkeypatch):
    checkout = await checkout_of()
    with pytest.raises(Refusal, match="git diff-tree failed"):
        await checkout.changes("1" * 40, "2" * 40)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(Refusal, match="Install git"):
        await checkout.snapshot()
    shutil.rmtree(checkout.root)
    with pytest.raises(Refusal, match="is gone"):
        await checkout.snapshot()
