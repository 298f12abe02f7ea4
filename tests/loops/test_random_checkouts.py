"""A random checkout, a random worker that also uses git, and then a revert, an apply or a discard.

A seed reproduces any failure. `LOOPD_CHECKOUT_SEEDS=300` tries more of them.
"""

import os
import random
import re
from pathlib import Path

import pytest

from tests.workspace.folders import Link, edit, read

pytestmark = pytest.mark.slow

SEEDS = int(os.environ.get("LOOPD_CHECKOUT_SEEDS", "9"))
COMMITTED = {
    ".gitignore": "*.ignored\n",
    ".gitattributes": "*.nb filter=strip\n*.crlf text\n",
    ".worktreeinclude": "included.ignored\n",
    **{name: f"{name}\n" for name in ("plain", "staged", "both", "unstaged", "deleted", "stashed", "a.nb")},
    "a.crlf": "one\r\ntwo\r\n",
    "a.bin": b"\0\xff",
    "link": Link("plain"),
}
STAGED = {"staged": "staged edit\n", "both": "first edit\n", "added": "new, and staged\n"}
UNSTAGED = {
    "both": "second edit\n",
    "unstaged": "edit\n",
    "deleted": None,
    "a.nb": "a.nb\nOUTPUT 1\n",
    "a.crlf": "one\r\ntwo\nmixed\r\n",
    "a.bin": b"\0\xfe",
    "link": Link("unstaged"),
}
UNTRACKED = {
    "note": "private\n",
    "deep/é note": "private too\n",
    "new.nb": "code\nOUTPUT 2\n",
    "new.crlf": "x\r\n",
    "new.bin": b"\0\x01",
    "new-link": Link("nowhere"),
    ".env": "KEY=1\n",
    "huge": b"\0" * 11_000_000,
    "build.ignored": "built\n",
    "included.ignored": "secret\n",
}
EDITABLE = ("plain", "staged", "both", "unstaged", "a.nb", "a.crlf", "a.bin", "note", "new.nb", "new.crlf")
GIT_ANYWHERE = ("git add -A", "git add -Af", "git add -A; git commit -qm work", "git stash drop")
# In the user's own checkout, these would be the worker destroying files, which only the sandbox can stop.
GIT_IN_A_WORKTREE = ("git stash; git stash pop", "git stash -u", "git reset --hard", "git clean -fdx")


def some(dice, files):
    return {name: content for name, content in files.items() if dice.random() < 0.65}


def make_checkout(project, dice):
    """Returns the names of its untracked files."""
    project.git("config", "filter.strip.clean", "sed /OUTPUT/d")
    edit(project.folder, COMMITTED)
    project.commit({})
    project.git("stash", "clear")
    if dice.random() < 0.7:
        project.write({"stashed": "an idea\n"})
        project.git("stash")
    edit(project.folder, some(dice, STAGED))
    project.git("add", "-A")
    edit(project.folder, some(dice, UNSTAGED) | (untracked := some(dice, UNTRACKED)))
    return set(untracked)


def make_worker(dice, commands):
    """Returns its script, and the files that it edits."""
    edited = dice.sample(EDITABLE, dice.randint(0, 4))
    steps = [f"echo worker >> {name}" for name in edited] + dice.sample(commands, dice.randint(1, 2))
    dice.shuffle(steps)
    return "; ".join([*steps, "echo done > result"]), set(edited)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_every_byte_of_the_users_is_in_place_or_set_aside_and_named(alone, seed):
    project = alone  # The stash is the whole repository's, and is tidied only when no worker runs in it.
    dice, ending = random.Random(seed), ("task_revert", "apply_work", "discard_work")[seed % 3]
    untracked = make_checkout(project, dice)
    isolate, parallelism = ending != "task_revert" or dice.random() < 0.2, dice.choice((1, 1, 2))
    in_place = not isolate and parallelism == 1
    worker, edited = make_worker(dice, GIT_ANYWHERE + (() if in_place else GIT_IN_A_WORKTREE))
    print(f"{ending}, {isolate=}, {parallelism=}: {worker}")

    def git_state():
        own = "" if in_place else project.git("ls-files", "--stage") + project.git("rev-parse", "HEAD")
        return own, project.git("stash", "list", "--format=%H %gs")

    before, state = read(project.folder), git_state()
    loop = project.finish(
        "test -f result", tasks=["a"], worker=worker, isolate=isolate, parallelism=parallelism
    )
    assert loop["outcome"] == "goal_met", loop["tasks"]
    if isolate:
        assert read(project.folder) == before
        published = project.git("-c", "core.quotePath=no", "log", "--name-only", "--format=", loop["branch"])
        assert untracked.intersection(published.splitlines()) <= edited
        assert project.git("show", f"{loop['branch']}:stashed") == "stashed"
    task = {"task_id": "t1"} if ending == "task_revert" else {}
    told = " ".join([*loop["warnings"], project.ok(ending, loop_id=loop["id"], **task)["message"], ""])

    after, kept = (
        read(project.folder),
        re.findall(r"no exact copy of (.*?), so Loopd kept one in (.*?)\. ", told),
    )
    assert git_state() == state
    assert after.keys() - before.keys() <= ({"result", *edited} if ending == "apply_work" else set())
    for name, content in before.items():
        copies = [after.get(name), *(read(Path(place)).get(name) for names, place in kept if name in names)]
        if name in edited:  # A copy may have the worker's line too.
            assert after[name].count("worker") <= (ending == "apply_work")
            copies = [re.sub("worker\r?\n", "", each) for each in copies if each]
        assert content in copies, (name, told)
