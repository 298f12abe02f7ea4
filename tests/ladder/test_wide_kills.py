"""The real server is killed just after a commit of a wide loop. No work is lost, and none lands twice."""

import pytest

from tests.ladder.migration import MEND, modules, plain_learner
from tests.resilience.sabotage import Sabotage
from tests.support.repos import git, make_repo

# More than a night makes when nothing is killed; the unharmed night checks that.
MOST_COMMITS = 70
FILES = 8


def wide_night(loopd, **plan):
    """Eight workers finish together, and one of them crashes the verify command, so the batch is halved."""
    sources = modules(FILES, calls=1)
    repo, night, scratch = make_repo(loopd.repo, sources), Sabotage(loopd, **plan), loopd.scratch
    together = (
        f"touch '{scratch}'/began-$LOOPD_TASK_ID; until [ -e '{scratch}/began-t{FILES}' ]; do sleep 0.1; done"
    )
    harm = f"[ $LOOPD_TASK_ID != t6 ] || grep -q 'verify [c]rashed' '{night.record}' || touch poison"
    worker = f"{night.noting('pid', '$$')}; {night.noting('ran', '$LOOPD_TASK_ID')}; {together}"
    night.once(
        lambda: night.events("LoopArmed"),
        "setup_loop",
        goal="Migrate",
        verify_command="sleep 0.3; if [ -e poison ]; then echo 'fatal: a bug'; exit 2; fi; ./lint.sh",
        worker=f"{worker}; {MEND}; echo '# done' >> {{files}}; {harm}",
        parallelism=FILES,
    )
    assert night.loop_outcome()[0] == "goal_met"
    night.plan()
    tasks = night.ok("get_loop")["loop"]["tasks"]
    for number, task in enumerate(tasks):
        assert (repo / task["files"][0]).read_text() == f"x0 = new({number})\n# done\n"
        assert (task["status"], task["changedFiles"]) == ("completed", task["files"])
    assert [task["id"] for task in tasks if task["notes"]] == ["t6"]
    finished = [each for each in night.events("AttemptEnded") if each["ending"]["finished"]]
    assert len(finished) == FILES + 1, "work that had ended was done again"
    assert (git(repo, "ls-files", "--others"), len(git(repo, "worktree", "list").splitlines())) == ("", 1)
    assert (night.tasks_run_after_completion(), night.survivors()) == ([], [])
    return night


def learning_night(loopd, **plan):
    """The fixer, the worker and a learned rule each do a part."""
    repo, night = make_repo(loopd.repo, modules(30, calls=3)), Sabotage(loopd, **plan)
    night.once(
        lambda: night.events("LoopArmed"),
        "setup_loop",
        goal="Migrate",
        verify_command="./lint.sh",
        fix="sed -i.bak '1s/old(/new(/' {files}; rm src/*.bak",
        worker=plain_learner(),
        learn=True,
        parallelism=2,
    )
    assert night.loop_outcome()[0] == "goal_met"
    night.plan()
    for name, text in modules(30, calls=3).items():
        assert name == "lint.sh" or (repo / name).read_text() == text.replace("old", "new")
    return night


@pytest.mark.soak
@pytest.mark.timeout(600)
def test_a_kill_after_every_kind_of_commit_of_a_wide_loop(loopd):
    night = wide_night(loopd, kill_after_each_kind=True)
    assert len(night.noted("killed")) >= 8
    assert any(each["half"] for each in night.events("AttemptsMoved"))


@pytest.mark.soak
def test_a_kill_after_every_kind_of_commit_of_a_loop_that_learns(loopd):
    night = learning_night(loopd, kill_after_each_kind=True)
    assert [rule["status"] for rule in night.ok("get_loop")["loop"]["rules"]] == ["applied"]


@pytest.mark.slow
def test_a_kill_after_each_merge_and_each_halving(loopd):
    night = wide_night(loopd, kill_after_event="AttemptsMoved", kills=4)
    assert len(night.noted("killed")) == 4
    assert any(each["half"] for each in night.events("AttemptsMoved"))


@pytest.mark.soak
def test_a_wide_night_without_harm(loopd):
    assert len(wide_night(loopd).noted("commit")) <= MOST_COMMITS


@pytest.mark.soak
@pytest.mark.parametrize("commit", range(1, MOST_COMMITS + 1))
def test_one_kill_after_each_commit_of_a_wide_loop(loopd, commit):
    night = wide_night(loopd, kill_after=[commit])
    if not night.noted("killed"):
        pytest.skip(f"this night had only {len(night.noted('commit'))} commits")
