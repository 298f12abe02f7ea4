"""Parallel loops in real git, with dying workers, conflicts and a dying server."""

import json
import random
import shlex
import sys
from pathlib import Path

import pytest

from tests.resilience.sabotage import Sabotage
from tests.support.repos import git, make_repo, write

pytestmark = pytest.mark.slow


def random_graph(chance):
    """The first two tasks always conflict: each waits until the other has started."""
    graph = {
        name: {"needs": [], "deaths": 0, "contends": True, "waits_for": [other], "seconds": 0}
        for name, other in (("t0", "t1"), ("t1", "t0"))
    }
    for number in range(2, chance.randint(5, 8)):
        graph[f"t{number}"] = {
            "needs": [name for name in graph if chance.random() < 0.25],
            "deaths": chance.choice((0, 0, 1, 2)),
            "contends": chance.random() < 0.4,
            "waits_for": [],
            "seconds": chance.choice((0, 0.1, 0.4)),
        }
    return graph


def files_kept(repo):
    """In the checkout, or on any of Loopd's refs."""
    trees = set(git(repo, "for-each-ref", "--format=%(objectname)", "refs/loopd").split())
    saved = {name for tree in trees for name in git(repo, "ls-tree", "--name-only", tree).split()}
    return saved | {path.name for path in repo.iterdir()}


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(n, marks=pytest.mark.soak) for n in range(2, 30))])
def test_no_task_runs_early_no_worktree_is_shared_and_no_work_is_lost(loopd, seed):
    chance = random.Random(seed)
    graph = random_graph(chance)
    repo = make_repo(loopd.repo, {"ledger": "start\n", "mine": "committed\n"})
    write(repo, {"mine": "edited\n", "untracked": "mine too\n"})
    head, index = git(repo, "rev-parse", "HEAD"), git(repo, "ls-files", "--stage")
    write(loopd.scratch, {"graph/graph.json": json.dumps(graph)})
    night = Sabotage(loopd, kill_after=chance.sample(range(5, 25), chance.randint(1, 2)))

    worker = [sys.executable, "-IS", Path(__file__).with_name("graph_worker.py"), loopd.scratch / "graph"]
    night.ok(
        "setup_loop",
        goal="Do every task",
        verify_command=f"cat {' '.join(f'{name}.done' for name in graph)} >/dev/null 2>&1",
        worker=shlex.join(map(str, worker)),
        tasks=[{"id": name, "title": name, "needs": task["needs"]} for name, task in graph.items()],
        parallelism=chance.choice((2, 3, 3)),
        max_no_progress=30,
    )
    outcome, reason = night.loop_outcome()

    assert outcome == "goal_met", reason
    assert night.noted("wrong") == []
    assert night.tasks_run_after_completion() == []
    assert set(night.noted("wrote")) - files_kept(repo) == set()
    contenders = [name for name, task in graph.items() if task["contends"]]
    assert sorted((repo / "ledger").read_text().splitlines()) == ["start", *contenders]
    assert [(repo / name).read_text() for name in ("mine", "untracked")] == ["edited\n", "mine too\n"]
    assert (git(repo, "rev-parse", "HEAD"), git(repo, "ls-files", "--stage")) == (head, index)
    assert len(git(repo, "worktree", "list").splitlines()) == 1
    assert night.survivors() == []
    assert len(night.noted("ran")) > len(graph), "some work had to be redone"


def test_a_merge_that_the_server_dies_in_is_finished_by_the_next(loopd):
    text = "".join(f"line {number}\n" for number in range(20))
    repo = make_repo(loopd.repo, {"edited": "old\n", "moved": text, "removed": "old\n"})
    write(repo, {"untracked": "mine\n"})
    night = Sabotage(loopd, kill_merging_into=str(repo))
    work = "echo more >> edited; mkdir new; mv moved new/place; rm removed; echo new > z"
    night.ok(
        "setup_loop",
        goal="Change several files",
        verify_command="cat z 2>/dev/null",
        worker=f"{night.noting('ran', '$LOOPD_TASK_ID')}; {work}",
        tasks=[{"title": "Change them"}],
        parallelism=2,
    )

    assert night.loop_outcome()[0] == "goal_met"
    assert len(night.noted("killed")) == 2, "each server got one of the three files in"
    assert night.noted("ran") == ["t1"]
    paths = [path for path in repo.rglob("*") if path.is_file() and ".git" not in path.parts]
    assert {path.relative_to(repo).as_posix(): path.read_text() for path in paths} == {
        "edited": "old\nmore\n",
        "new/place": text,
        "z": "new\n",
        "untracked": "mine\n",
    }
