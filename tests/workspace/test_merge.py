import itertools
import os
import subprocess
import sys

import pytest

from loopd.workspace import merge_files
from loopd.workspace.merge import Merge, merge_into
from loopd.workspace.worktrees import add_worktree, remove_worktree
from tests.support.repos import commit, git, write
from tests.workspace.folders import Link, edit, read, tree, users_state

TEXT = "".join(f"line {number}\n" for number in range(10))
TOP, BOTTOM = TEXT.replace("line 0", "top"), TEXT.replace("line 9", "bottom")
BOTH, CLASH = TOP.replace("line 9", "bottom"), TEXT.replace("line 0", "clash")
IGNORE = {".gitignore": "*.log\n"}

# The committed files, the user's edits, the worker's edits, and the files afterwards.
CLEAN = {
    "one file, two places": ({"a": TEXT}, {"a": TOP}, {"a": BOTTOM}, {"a": BOTH}),
    "the same edit": ({"a": TEXT}, {"a": TOP}, {"a": TOP}, {"a": TOP}),
    "untracked files": ({}, {"mine": "1"}, {"-é b/new": "2"}, {"mine": "1", "-é b/new": "2"}),
    "worker renames": ({"a": TEXT}, {"a": TOP}, {"a": None, "b": BOTTOM}, {"b": BOTH}),
    "user renames": ({"a": TEXT}, {"a": None, "b": TOP}, {"a": BOTTOM}, {"b": BOTH}),
    "moved folder": ({"d/a": TEXT}, {"d/b": "1"}, {"d": None, "e/a": TEXT}, {"d/b": "1", "e/a": TEXT}),
    "binary": ({"a": "\0a"}, {"b": "1"}, {"a": "\0b"}, {"a": "\0b", "b": "1"}),
    "file to folder": ({"a": "1"}, {"b": "1"}, {"a": None, "a/x": "2"}, {"a/x": "2", "b": "1"}),
    "folder to file": ({"a/x/y": "1", "a/.gitignore": ""}, {}, {"a": "2"}, {"a": "2"}),
    "folder to link": ({"a/x": "1", "b/x": "2"}, {}, {"a": Link("b")}, {"a": Link("b"), "b/x": "2"}),
    "link to folder": ({"a": Link("b"), "b/x": "2"}, {}, {"a": None, "a/x": "1"}, {"a/x": "1", "b/x": "2"}),
    "link to file": ({"a": Link("b"), "b": "2"}, {}, {"a": "1"}, {"a": "1", "b": "2"}),
}  # fmt: skip

# The committed files, the user's edits, the worker's edits, and the conflicts.
CONFLICTS = {
    "one line": ({"a": TEXT}, {"a": TOP}, {"a": CLASH}, ["a"]),
    "both add": ({}, {"a": "1"}, {"a": "2"}, ["a"]),
    "worker deletes": ({"a": TEXT}, {"a": TOP}, {"a": None}, ["a"]),
    "user deletes": ({"a": TEXT}, {"a": None}, {"a": TOP}, ["a"]),
    "binary": ({"a": "\0a"}, {"a": "\0b"}, {"a": "\0c"}, ["a"]),
    "worker renames": ({"a": TEXT}, {"a": TOP}, {"a": None, "b": CLASH}, ["b"]),
    "user renames": ({"a": TEXT}, {"a": None, "b": TOP}, {"a": CLASH}, ["b"]),
    "both rename": ({"a": TEXT}, {"a": None, "b": TEXT}, {"a": None, "c": TEXT}, ["a", "b", "c"]),
    "file and folder": ({}, {"a": "1"}, {"a/x": "2"}, ["a"]),
    "folder and file": ({}, {"a/x": "1"}, {"a": "2"}, ["a"]),
    "file and link": ({}, {"a": "1"}, {"a": Link("b")}, ["a"]),
    "ignored file": ({}, {".git/info/exclude": "a", "a": "1"}, {"a": "2"}, ["a"]),
    "rename, ignored": ({"a": TEXT}, {".git/info/exclude": "b", "b": "1"}, {"a": None, "b": TEXT}, ["b"]),
    "ignored file in a folder": ({**IGNORE, "a/x": "1"}, {"a/y.log": "1"}, {"a": "2"}, ["a"]),
    "ignored folder link": ({"b/y": "1"}, {".git/info/exclude": "a", "a": Link("b")}, {"a/x": "2"}, ["a/x"]),
    "unstored file": ({}, {".env": "mine"}, {".env": "theirs"}, [".env"]),
}  # fmt: skip


@pytest.fixture
def diverge(checkout_of):
    async def make(files, users, workers):
        checkout = await checkout_of()
        root = checkout.root
        trees = []
        for edits in (files, workers):
            edit(root, edits)
            commit(root)
            trees.append(git(root, "rev-parse", "HEAD^{tree}"))
        git(root, "reset", "--hard", "HEAD~")
        edit(root, users)
        return checkout, {"base": trees[0], "theirs": trees[1], "save_as": "before"}

    return make


@pytest.mark.parametrize(("files", "users", "workers", "expected"), CLEAN.values(), ids=CLEAN)
async def test_clean_merges(diverge, files, users, workers, expected):
    checkout, request = await diverge(files, users, workers)
    state, before, old = users_state(checkout), await tree(checkout), read(checkout.root)
    changed = sorted(path for path in old | expected if old.get(path) != expected.get(path))

    assert await merge_into(checkout, **request) == Merge(True, [], changed)
    assert read(checkout.root) == expected
    assert users_state(checkout) == state
    assert git(checkout.root, "rev-parse", "refs/loopd/before") == before


@pytest.mark.parametrize(("files", "users", "workers", "conflicts"), CONFLICTS.values(), ids=CONFLICTS)
async def test_a_conflict_writes_nothing_or_only_the_rest(diverge, files, users, workers, conflicts):
    checkout, request = await diverge(files, {**users, "untracked": "kept"}, {**workers, "rest": "new"})
    before = read(checkout.root)

    assert await merge_into(checkout, **request) == Merge(False, conflicts, [])
    assert read(checkout.root) == before
    assert await merge_into(checkout, **request, skip_conflicts=True) == Merge(True, conflicts, ["rest"])
    assert read(checkout.root) == {**before, "rest": "new"}


async def test_modes_line_ends_and_untouched_files(diverge):
    files = {".gitattributes": "*.bat eol=crlf", "run": "x", "private": "1", "a.bat": "1\n", "same": "1"}
    checkout, request = await diverge(files, {}, {"run": "#!x", "private": "2", "a.bat": "2\n"})
    root = checkout.root
    (root / "private").chmod(0o600)
    untouched = (root / "same").stat().st_ctime_ns
    await merge_into(checkout, **request)

    assert os.access(root / "run", os.X_OK)
    assert (root / "private").stat().st_mode & 0o777 == 0o600
    assert (root / "a.bat").read_bytes() == b"2\r\n"
    assert (root / "same").stat().st_ctime_ns == untouched


async def test_files_that_verify_writes_are_left_out(diverge):
    checkout, request = await diverge({"report": "0"}, {"report": "mine"}, {"report": "theirs", "a": "1"})
    assert await merge_into(checkout, **request, ignore=["report"]) == Merge(True, [], ["a"])
    assert read(checkout.root) == {"report": "mine", "a": "1"}


@pytest.mark.parametrize("step", ["versions", "install"])
async def test_an_edit_during_the_merge_is_a_conflict(diverge, monkeypatch, step):
    checkout, request = await diverge({"a": TEXT}, {}, {"a": TOP})
    original = getattr(merge_files, step)

    def save_first(*arguments):
        write(checkout.root, {"a": "just saved"})
        return original(*arguments)

    monkeypatch.setattr(merge_files, step, save_first)
    assert await merge_into(checkout, **request) == Merge(False, ["a"], [])
    assert read(checkout.root) == {"a": "just saved"}


async def test_reverting_keeps_later_work(checkout_of):
    checkout = await checkout_of({"a": TEXT})
    before = await tree(checkout)
    write(checkout.root, {"a": TOP, "task/new": "1"})
    after = await tree(checkout)
    write(checkout.root, {"a": BOTH, "later": "2"})
    assert (await merge_into(checkout, base=after, theirs=before, save_as="undone")).applied
    assert read(checkout.root) == {"a": BOTTOM, "later": "2"}
    assert not (checkout.root / "task").exists()


async def test_reverting_an_ignore_rule_spares_the_files_that_it_covered(checkout_of):
    checkout = await checkout_of({".gitignore": "data/"})
    write(checkout.root, {"data/mine": "1"})
    before = await tree(checkout)
    write(checkout.root, {".gitignore": "", "new": "2"})
    merge = await merge_into(checkout, base=await tree(checkout), theirs=before, save_as="undone")
    assert merge == Merge(True, [], [".gitignore", "new"])
    assert read(checkout.root) == {".gitignore": "data/", "data/mine": "1"}


async def test_repeating_a_merge_that_brought_an_ignore_rule_changes_nothing(diverge):
    checkout, request = await diverge({"a": TEXT}, {}, {"a": None, "b": TOP, ".gitignore": "a"})
    git(checkout.root, "rm", "--cached", "a")
    for _ in range(2):
        assert await merge_into(checkout, **request) == Merge(True, [], [".gitignore", "b"])
        assert read(checkout.root) == {"a": TEXT, "b": TOP, ".gitignore": "a"}


KILLED_MERGE = """
import asyncio, itertools, os, signal, sys
from pathlib import Path
from loopd.workspace.checkout import open_checkout
from loopd.workspace.merge import merge_into

root, state, base, theirs, last = sys.argv[1:]
steps = itertools.count()

def die(event, arguments):
    if event in ("os.rename", "os.remove") and str(arguments[0]).startswith(root):
        if os.path.lexists(arguments[0]) and next(steps) == int(last):
            os.kill(os.getpid(), signal.SIGKILL)

async def main():
    checkout = await open_checkout(Path(root), Path(state))
    await merge_into(checkout, base=base, theirs=theirs, save_as="before")

sys.addaudithook(die)
asyncio.run(main())
"""


async def test_a_merge_killed_at_any_step_is_finished_by_the_same_call(diverge):
    files, users = {"old": TEXT, "swap": "1"}, {"old": TOP}
    checkout, request = await diverge(files, users, {"old": None, "new": BOTTOM, "swap": None, "swap/x": "2"})
    before = await tree(checkout)
    for step in itertools.count():
        arguments = [checkout.root, checkout.state_dir, request["base"], request["theirs"], str(step)]
        code = subprocess.run([sys.executable, "-c", KILLED_MERGE, *arguments]).returncode

        assert await merge_into(checkout, **request) == Merge(True, [], ["new", "old", "swap", "swap/x"])
        assert read(checkout.root) == {"new": BOTH, "swap/x": "2"}
        assert git(checkout.root, "rev-parse", "refs/loopd/before") == before
        if code != -9:
            break
        edit(checkout.root, {"new": None, **files, **users})
    assert (code, step) == (0, 4)


@pytest.mark.parametrize("commits", [False, True])
async def test_work_inside_a_submodule_is_carried_over(with_submodule, tmp_path, commits):
    checkout, inner = with_submodule, await with_submodule.submodule("vendor/lib")
    write(inner.root, {"draft": "the user's"})
    base, state = await tree(checkout), users_state(inner)
    worktree = await add_worktree(checkout, tmp_path / "work", base)
    (commit if commits else write)(worktree.root / "vendor/lib", {"lib.py": "one\n2\n3\n4\n5\n"})
    theirs = await tree(worktree)
    await remove_worktree(checkout, worktree.root, save_as="work")
    git(inner.root, "gc", "--prune=now")

    write(inner.root, {"lib.py": "clash\n2\n3\n4\n5\n"})
    request = {"base": base, "theirs": theirs, "save_as": "before"}
    assert await merge_into(checkout, **request) == Merge(False, ["vendor/lib/lib.py"], [])
    write(inner.root, {"lib.py": "1\n2\n3\n4\nfive\n"})
    assert await merge_into(checkout, **request) == Merge(True, [], ["vendor/lib/lib.py"])
    assert read(inner.root) == {"lib.py": "one\n2\n3\n4\nfive\n", "draft": "the user's"}
    assert users_state(inner) == state
