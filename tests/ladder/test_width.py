"""Wide loops: batches, halving, budgets and the room that they need."""

import shutil

import pytest

from loopd.domain.loops.width import Room, width_that_fits
from tests.ladder.migration import LINT, MEND, modules
from tests.support.loops import own_worktrees, statuses

pytestmark = pytest.mark.slow

GB = 10**9
PLENTY = Room(1000 * GB, GB)


def all_at_once(project, number):
    """A shell command that waits until this many tasks have begun."""
    begun = project.scratch / "begun"
    begun.mkdir()
    return (
        f"touch '{begun}'/$LOOPD_TASK_ID; until [ $(ls '{begun}' | wc -l) -ge {number} ]; do sleep 0.2; done"
    )


def slow_until_all_have_ended(project, number):
    """A verify command that holds up the first work to land, so that the rest makes one batch."""
    count = f"$(cat '{project.scratch}/ended' 2>/dev/null | wc -l)"
    return f"while [ {count} -gt 0 ] && [ {count} -lt {number} ]; do sleep 0.1; done; sleep 0.5"


def test_32_workers_work_at_once_in_worktrees_that_are_set_up_once(project):
    project.commit(modules(40, calls=26))
    go = project.scratch / "go"
    project.arm(
        f"{project.counting('verified')}; {LINT}",
        worker=f"{all_at_once(project, 32)}; until [ -e '{go}' ]; do sleep 0.3; done; {MEND}",
        setup=project.counting("set up"),
        parallelism=32,
    )
    project.until(lambda loop: loop["counts"]["running"] == 32)
    assert "32 of 32 workers at work" in project.run("status").stdout
    go.touch()
    loop = project.end()
    assert (loop["outcome"], loop["iterations"], len(project.lines("set up"))) == ("goal_met", 40, 32)
    assert len(project.lines("verified")) < 20
    assert [task["changedFiles"] for task in loop["tasks"]] == [task["files"] for task in loop["tasks"]]
    assert own_worktrees(project, loop) == []
    project.ok("task_revert", task_id="t8")
    assert len(project.git("diff", "--name-only").split()) == 39


@pytest.mark.parametrize(
    ("harm", "note"),
    [
        ("echo worse >> src/m05.py; echo worse >> src/m05.py", "made things worse"),
        ("echo CRASH > elsewhere", "verify crashed"),
        ("printf 'worse\\nworse\\n' >> src/m00.py", "made things worse"),
    ],
    ids=["its own file", "a crash", "another task's file"],
)
def test_only_the_culprit_of_a_bad_batch_is_set_aside(project, harm, note):
    project.commit(modules(9) | {"src/m00.py": "old()\n" + "\n" * 9})
    crash = "if [ -e elsewhere ]; then echo 'fatal: internal error'; exit 2; fi"
    is_bad = f"[ $LOOPD_TASK_ID = t6 ] && mkdir '{project.scratch}/once' 2>/dev/null"
    # Once every problem is gone, new ones may be the next stage of the command, so one task holds back.
    retried = f"[ $(grep -c t6 '{project.scratch}/begins') = 2 ]"
    begin = f"{project.counting('begins', '$LOOPD_TASK_ID')}; until [ $LOOPD_TASK_ID != t9 ] || {retried}"
    loop = project.finish(
        f"{slow_until_all_have_ended(project, 8)}; {crash}; {LINT}",
        worker=f"{begin}; do sleep 0.2; done; {all_at_once(project, 8)}; "
        f"{MEND}; if {is_bad}; then {harm}; fi; {project.counting('ended')}",
        parallelism=8,
    )
    assert (loop["outcome"], loop["iterations"]) == ("goal_met", 10)
    [(task_id, [said])] = [(task["id"], task["notes"]) for task in loop["tasks"] if task["notes"]]
    assert (task_id, note in said, "set aside" in said) == ("t6", True, True)


def test_a_crash_that_was_there_before_is_not_blamed_on_every_batch(project):
    project.commit(modules(6))
    crash = "if [ -e elsewhere ]; then echo 'fatal: internal error'; exit 2; fi"
    user_saves = f"[ $LOOPD_TASK_ID != t1 ] || touch '{project.folder}/elsewhere'"
    loop = project.finish(
        f"{crash}; {LINT}", worker=f"{user_saves}; {all_at_once(project, 6)}; {MEND}", parallelism=6
    )
    assert loop["outcome"] in ("no_progress", "blocked")
    assert [note for task in loop["tasks"] for note in task["notes"] if "set aside" in note] == []
    project.write({"elsewhere": None})
    assert project.resume()["iterations"] == loop["iterations"]


def test_tasks_that_clashed_are_redone_one_at_a_time(project):
    project.commit({"CHANGES": "start\n"})
    worker = f"{all_at_once(project, 3)}; echo $LOOPD_TASK_TITLE >> CHANGES"
    loop = project.finish("test $(wc -l < CHANGES) = 4", worker=worker, tasks=[*"abc"], parallelism=3)
    assert (loop["outcome"], loop["iterations"], statuses(loop)) == ("goal_met", 5, ["completed"] * 3)
    assert sorted(project.read("CHANGES").split()) == ["a", "b", "c", "start"]


def test_a_budget_holds_although_agents_report_their_cost_only_at_the_end(project):
    project.commit(modules(40))
    agent = project.agent(turns=[[{"shell": MEND}, {"cost": 0.1}]])
    loop = project.finish(LINT, agent=agent.name, parallelism=32, cost_budget=0.95)
    assert (loop["outcome"], loop["iterations"]) == ("limit_reached", 10)
    assert loop["usage"]["cost"] == pytest.approx(1)


def test_one_rate_limit_pauses_everybody_and_they_come_back_one_by_one(project):
    project.commit(modules(4))
    back, starts = project.scratch / "back", project.scratch / "starts"
    worker = (
        f"if [ ! -e '{back}' ]; then {all_at_once(project, 4)}; exit 75; fi; "
        f"python -c 'import time; print(time.time())' >> '{starts}'; "
        f"until [ $(wc -l < '{starts}') -ge 3 ]; do sleep 0.1; done; {MEND}"
    )
    project.arm(LINT, worker=worker, parallelism=4)
    waiting = project.until(lambda loop: loop["waiting"] and not loop["counts"]["running"])
    assert waiting["iterations"] == 4
    back.touch()
    loop = project.resume()
    assert (loop["outcome"], [task["attempts"] for task in loop["tasks"]]) == ("goal_met", [0] * 4)
    first, _, third, _ = map(float, project.lines("starts"))
    assert third - first > 1


def test_arming_narrows_a_width_that_the_disk_cannot_hold(project):
    project.commit(modules(4) | {".gitignore": "node_modules/\n"})
    (project.folder / "node_modules").mkdir()
    with (project.folder / "node_modules/sparse").open("wb") as file:
        file.truncate(int(shutil.disk_usage(project.folder).free * 0.32))
    armed = project.run(
        "run", "Tidy", "--verify", LINT, "--worker", MEND, "--setup", ":", "--parallelism", 32
    )
    assert "The loop runs 2 workers at once, not 32: each worktree takes about" in armed.stdout + armed.stderr
    assert project.ok("get_loop")["loop"]["parallelism"] == 2


@pytest.mark.parametrize(
    ("asked", "disk", "memory", "workers", "reason"),
    [
        (32, PLENTY, PLENTY, 32, None),
        (32, Room(10 * GB, GB), PLENTY, 8, "each worktree takes about 1.0 GB of disk, and 10.0 GB is free"),
        (3, Room(GB, GB), PLENTY, 1, "runs 1 worker at once, not 3"),
        (32, PLENTY, Room(4 * GB, GB // 2), 6, "each agent takes about 500 MB of memory"),
        (3, PLENTY, Room(0, GB), 3, None),
    ],
)
def test_the_width_that_fits(asked, disk, memory, workers, reason):
    width = width_that_fits(asked, disk, memory)
    assert width.workers == workers
    assert reason in width.reason if reason else width.reason is None
