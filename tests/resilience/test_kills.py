"""The real server is killed just after a commit, and the night's work must end the same."""

from collections import Counter

import pytest

from tests.resilience.sabotage import Sabotage
from tests.support.repos import git, make_repo
from tests.support.server import Gate

# More than the scenario makes when nothing is killed; the unharmed run checks that.
MOST_COMMITS = 32
TASKS = [{"id": "a", "title": "A"}, {"id": "b", "title": "B"}, {"id": "c", "title": "C", "needs": ["a"]}]
GOAL_WORKER = """
case $(cat) in *'Command "build"'*) {woke}; touch '{woken}' ;; esac
if [ -e '{woken}' ]; then
    echo reached > goal.txt
    loopd call complete_goal '{{"summary": "Reached."}}'
else
    loopd call loopd_command_start '{{"title": "build", "command": "sh", "args": ["{command}"]}}' > '{answer}'
    id=$(grep -o 'cmd-[0-9a-f]*' '{answer}' | head -n 1)
    loopd call loopd_command_await "{{\\"command_id\\": \\"$id\\"}}"
fi
"""


def work_a_night(loopd, **plan):
    """A command, a parallel loop, and an isolated goal that waits for a command of its own."""
    repo, scratch = make_repo(loopd.repo, {"README": "start\n"}), loopd.scratch
    night = Sabotage(loopd, **plan)
    litter = f"sleep 600 >/dev/null 2>&1 & {night.noting('pid', '$!')}; {night.noting('pid', '$$')}"
    command = scratch / "command.sh"
    command.write_text(f"{litter}; echo built\n")
    goal_worker = GOAL_WORKER.format(
        woke=night.noting("woke", "yes"), woken=scratch / "woken", answer=scratch / "answer", command=command
    )

    def users_commands():
        return [each for each in night.events("CommandStarted") if not each["command"]["worker_of"]]

    night.once(users_commands, "loopd_command_start", command="sh", args=[str(command)])
    goal = night.once(
        lambda: night.events("GoalCreated"),
        "loopd_create_goal",
        objective="Reach the goal",
        checks=[f"{litter}; test -e goal.txt"],
        worker=f"{litter}\n{goal_worker}",
        isolate=True,
    )
    night.once(
        lambda: night.events("LoopArmed"),
        "setup_loop",
        goal="Do every task",
        verify_command=f"{litter}; cat a b c >/dev/null 2>&1",
        worker=f"{litter}; {night.noting('ran', '$LOOPD_TASK_ID')}; echo done >> $LOOPD_TASK_ID",
        tasks=TASKS,
        parallelism=2,
    )
    assert night.loop_outcome()[0] == "goal_met"
    night.until(lambda: night.events("GoalStopped"))
    night.until(lambda: len(night.events("GoalTurnEnded")) == len(night.events("GoalTurnStarted")))
    night.once(
        lambda: [each for each in night.events("IsolationClosed") if each["status"] == "applied"],
        "apply_work",
        subject=goal["goal_id"],
    )
    check_the_morning(night, repo, goal["goal_id"])
    return night


def check_the_morning(night, repo, goal_id):
    status = night.ok("loopd_status")
    assert [loop["outcome"] for loop in status["loops"]] == ["goal_met"]
    assert [goal["status"] for goal in status["goals"]] == ["complete"]
    assert [task["status"] for task in night.ok("task_list")["tasks"]] == ["completed"] * len(TASKS)
    assert night.tasks_run_after_completion() == []

    files = {path.name: path.read_text() for path in repo.iterdir() if path.is_file()}
    assert files == {"README": "start\n", "goal.txt": "reached\n"} | dict.fromkeys("abc", "done\n")
    assert len(git(repo, "worktree", "list").splitlines()) == 1
    assert len(git(repo, "branch", "--list").splitlines()) == 2, "the user's and the goal's"
    isolated = [event["isolated"]["subject"] for event in night.events("WorkIsolated")]
    assert [event["subject"] for event in night.events("IsolationClosed")] == isolated

    # A command does not outlive its server, but its end is told once either way.
    told = Counter(message["kind"] for message in night.ok("read_inbox")["messages"])
    told["command_exit"] += told.pop("command_missing", 0)
    assert told == {"loop_outcome": 1, "goal_complete": 1, "command_exit": 1}
    assert night.ok("read_inbox")["messages"] == []
    awaited = [event["waiting"]["command_id"] for event in night.events("GoalAwaited")]
    assert [event["command_id"] for event in night.events("GoalWoken")] == awaited
    assert night.noted("woke")
    assert night.survivors() == []


@pytest.mark.slow
def test_a_night_without_harm(loopd):
    night = work_a_night(loopd)
    assert sorted(night.noted("ran")) == ["a", "b", "c"]
    assert len(night.noted("woke")) == 1
    assert len(night.noted("commit")) <= MOST_COMMITS


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_a_kill_after_every_kind_of_commit_in_one_night(loopd):
    night = work_a_night(loopd, kill_after_each_kind=True)
    assert len(night.noted("killed")) >= 15


@pytest.mark.slow
def test_a_kill_during_the_arming_of_an_isolated_loop_leaves_nothing(loopd):
    repo, night, gate = make_repo(loopd.repo), Sabotage(loopd), Gate(loopd.scratch)
    verify = f"{night.noting('pid', '$$')}; {gate.wait}; false"
    arguments = {"goal": "Never start", "verify_command": verify, "worker": "true", "isolate": True}
    loopd.client.begin("loopd/call", {"tool": "setup_loop", "arguments": arguments})
    with gate.reached():
        loopd.kill_server()
        assert loopd.ok("loopd_status")["loops"] == []
        assert night.survivors() == []
    assert len(git(repo, "worktree", "list").splitlines()) == 1
    assert git(repo, "for-each-ref", "--format=%(refname)") == "refs/heads/main"


@pytest.mark.soak
@pytest.mark.parametrize("commit", range(1, MOST_COMMITS + 1))
def test_one_kill_after_each_commit(loopd, commit):
    night = work_a_night(loopd, kill_after=[commit])
    if not night.noted("killed"):
        pytest.skip(f"this night had only {len(night.noted('commit'))} commits")
