"""A goal that waits for a command."""

import pytest

from tests.goals.bench import SAY, WAKE, awaiting
from tests.support.server import Gate


@pytest.mark.parametrize(
    ("ending", "options", "evidence", "status"),
    [
        ("echo built; exit 4", {}, ["built", "4"], "exited"),
        ("echo Ready on 80; cat", {"until": "^ready", "ignore_case": True}, ["Ready on 80"], "running"),
        ("echo crashed", {"until": "ready"}, ["No line matched `ready`", "crashed"], "exited"),
    ],
)
def test_a_worker_rests_until_its_command_wakes_it_once(bench, ending, options, evidence, status):
    gate = Gate(bench.scratch)
    fake = bench.python_agent(awaiting(f"{gate.wait}; {ending}", **options))
    goal = bench.start(agent=fake.name, maxNoProgress=1)
    with gate.reached():
        resting = goal.rests(1)
        assert (resting["phase"], resting["runtime"]["noProgressCount"]) == ("waiting_command", 0)
    prompt = fake.wait_for("prompt", 2)["text"]
    assert prompt.startswith(WAKE) and all(part in prompt.partition("## OBJECTIVE")[0] for part in evidence)
    (command_id,) = resting["runtime"]["awaitedCommands"]
    assert bench.loopd.ok("loopd_command_get", command_id=command_id)["command"]["status"] == status

    goal.ok("nudge_goal")
    assert WAKE not in fake.wait_for("prompt", 3)["text"]
    goal.ok("force_complete_goal")
    assert bench.loopd.ok("loopd_command_get", command_id=command_id)["command"]["status"] != "running"


def test_each_different_wait_for_one_command_wakes_the_goal_once(bench):
    goal = bench.start([SAY], interactive=True)
    goal.rests(1)
    command_id = bench.loopd.ok("loopd_command_start", command="cat")["command_id"]
    for options in ({"until": "ready"}, {}, {"until": "ready"}, {}):
        goal.ok("loopd_command_await", command_id=command_id, **options)
    bench.loopd.ok("loopd_command_write", command_id=command_id, input="ready\n")
    bench.loopd.until(lambda: goal.notices("goal_woken"))
    assert goal.inspect()["runtime"]["awaitedCommands"] == [command_id]
    bench.loopd.ok("loopd_command_terminate", command_id=command_id)
    goal.until(lambda each: not each["runtime"]["awaitedCommands"])
    assert len(bench.loopd.until(lambda: goal.notices("goal_woken")[1:])) == 1


def test_an_owner_s_await_fires_on_output_that_is_already_there(bench):
    goal = bench.start([SAY], interactive=True)
    goal.rests(1)
    command_id = bench.loopd.ok(
        "loopd_command_start", command="sh", args=["-c", "echo up; cat"], goal_id=goal.id
    )["command_id"]
    assert not goal.call("loopd_command_await", command_id=command_id, until="(")["ok"]
    assert goal.call("loopd_command_await", command_id="cmd-none")["errorCode"] == "not_found"
    goal.ok("loopd_command_await", command_id=command_id, until="up")
    bench.loopd.until(lambda: goal.notices("goal_woken"))
    assert goal.inspect()["turn"] == 1
    goal.ok("nudge_goal")
    assert goal.fake.wait_for("prompt", 2)["text"].startswith(WAKE)
    goal.ok("clear_goal")
    assert bench.loopd.ok("loopd_command_get", command_id=command_id)["command"]["status"] == "running"
    bench.loopd.ok("loopd_command_terminate", command_id=command_id)
