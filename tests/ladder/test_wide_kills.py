"""The real server is killed just after a commit of a wide loop. No work is lost, and none lands twice."""

import pytest

from tests.ladder.migration import MEND, modules, plain_learner
from tests.resilience.sabotage import Sabotage
from tests.support.repos import git, make_repo

# More than a night makes when nothing is killed; the unharmed night checks that.
MOST_COMMITS = 50
FILES = 8


def wide_night(loopd, *, in_one_batch=False, **plan):
    """Eight workers, one of whom crashes the verify command at first.

    With `in_one_batch`, the harm begins once seven of them, the culprit among them, wait to be merged.
    """
    repo, scratch = make_repo(loopd.repo, modules(FILES, calls=1)), loopd.scratch
    night = Sabotage(loopd, **{} if in_one_batch else plan)
    verify = "if [ -e poison ]; then echo 'fatal: a bug'; exit 2; fi; ./lint.sh"
    worker = f"{night.noting('pid', '$$')}; {night.noting('ran', '$LOOPD_TASK_ID')}"
    if in_one_batch:
        worker += f"; until [ $LOOPD_TASK_ID = t1 ] || [ -e '{scratch}/held' ]; do sleep 0.1; done"
        hold = f"touch '{scratch}/held'; until [ -e '{scratch}/go' ]; do sleep 0.1; done"
        verify = f"if grep -q done src/m00.py; then {hold}; fi; {verify}"
    harm = f"[ $LOOPD_TASK_ID != t6 ] || grep -q 'verify [c]rashed' '{night.record}' || touch poison"
    night.once(
        lambda: night.events("LoopArmed"),
        "setup_loop",
        goal="Migrate",
        verify_command=verify,
        worker=f"{worker}; {MEND}; echo '# done' >> {{files}}; {harm}",
        parallelism=FILES,
    )
    if in_one_batch:
        night.until(lambda: len(night.events("AttemptEnded")) == FILES)
        night.plan(**plan)
        (scratch / "go").touch()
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


@pytest.mark.slow
def test_a_kill_after_each_merge_and_each_halving(loopd):
    night = wide_night(loopd, in_one_batch=True, kill_after_event="AttemptsMoved", kills=4)
    assert len(night.noted("killed")) == 4
    assert any(each["half"] for each in night.events("AttemptsMoved"))


@pytest.mark.soak
@pytest.mark.timeout(600)
def test_a_kill_after_every_kind_of_commit_of_a_wide_loop(loopd):
    assert len(wide_night(loopd, kill_after_each_kind=True).noted("killed")) >= 8


@pytest.mark.soak
@pytest.mark.timeout(600)
def test_a_kill_after_every_third_commit_while_a_bad_batch_is_halved(loopd):
    first = 2 * FILES + 4
    night = wide_night(loopd, in_one_batch=True, kill_after=list(range(first, first + 40, 3)))
    assert len(night.noted("killed")) >= 8
    assert any(each["half"] for each in night.events("AttemptsMoved"))


@pytest.mark.soak
@pytest.mark.parametrize("event", ["FixerTried", "RuleAsked", "RuleProposed", "RuleApplied"])
def test_a_kill_on_the_ladder(loopd, event):
    night = learning_night(loopd, kill_after_event=event, kills=1)
    assert len(night.noted("killed")) == 1
    assert [rule["status"] for rule in night.ok("get_loop")["loop"]["rules"]] == ["applied"]


@pytest.mark.soak
def test_a_wide_night_without_harm(loopd):
    assert len(wide_night(loopd).noted("commit")) <= MOST_COMMITS


@pytest.mark.soak
@pytest.mark.parametrize("commit", range(1, MOST_COMMITS + 1))
def test_one_kill_after_each_commit_of_a_wide_loop(loopd, commit):
    night = wide_night(loopd, kill_after=[commit])
    if not night.noted("killed"):
        pytest.skip(f"this night had only {len(night.noted('commit'))} commits")
