"""Work that is stopped at a random moment of its start is stopped at once, and leaves no process."""

import contextlib
import random
import time

import psutil
import pytest

from tests.support.fake_agent import FakeAgent
from tests.support.repos import make_repo

pytestmark = pytest.mark.soak

ROUNDS = 25
LINGER = "sleep 98765"
EXEC, ACP = {"worker": f"{LINGER}; true"}, {"agent": "fake"}
LOOP = {"goal": "g", "verify_command": "false", "tasks": ["a", "b", "c"], "force": True}
GOAL = {"objective": "o", "checks": ["false"]}
COMMAND = {"title": "t", "command": "sh", "args": ["-c", f"{LINGER}; true"]}
LOOP_STEPS = ["stop_loop", "resume_loop", "clear_loop"]
GOAL_STEPS = ["pause_goal", "resume_goal", "abort_goal_worker", "nudge_goal", "clear_goal"]
JOURNEYS = {
    "loop": ("setup_loop", LOOP | EXEC, LOOP_STEPS),
    "loop with an agent": ("setup_loop", LOOP | ACP, LOOP_STEPS),
    "planning loop": ("setup_loop", LOOP | ACP | {"tasks": []}, LOOP_STEPS),
    "parallel loop": ("setup_loop", LOOP | EXEC | {"parallelism": 3}, LOOP_STEPS),
    "isolated loop": ("setup_loop", LOOP | EXEC | {"isolate": True}, LOOP_STEPS),
    "goal": ("loopd_create_goal", GOAL | EXEC, GOAL_STEPS),
    "goal with an agent": ("loopd_create_goal", GOAL | ACP, GOAL_STEPS),
    "isolated goal": ("loopd_create_goal", GOAL | EXEC | {"isolate": True}, GOAL_STEPS),
    "cleared chat": ("send_chat_message", {"message": "m"} | ACP, ["clear_chat"]),
    "interrupted chat": ("send_chat_message", {"message": "m"} | ACP, ["cancel_chat_turn", "clear_chat"]),
    "command": ("loopd_command_start", COMMAND, ["loopd_command_terminate"]),
}


def lingering(loopd):
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.cmdline() == LINGER.split() and process.environ().get("HOME") == str(loopd.home):
                yield process


@pytest.mark.parametrize("journey", JOURNEYS)
def test_stopped_at_any_moment(loopd, journey):
    start, arguments, steps = JOURNEYS[journey]
    make_repo(loopd.repo, {"a.txt": "a"})
    loopd.configure(agents={"fake": FakeAgent(loopd.scratch, turns=[[{"shell": LINGER}]]).settings})
    chance = random.Random(journey)
    for _ in range(ROUNDS):
        started = loopd.ok(start, **arguments)
        target = {"command_id": started["command_id"]} if "command_id" in started else {}
        for step in steps:
            time.sleep(chance.random() ** 3 * 0.3)
            loopd.ok(step, **target)
        assert not list(lingering(loopd))
    assert not list((loopd.repo / ".git").rglob("*.lock"))
