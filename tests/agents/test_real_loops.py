"""`loopd run` with each real agent program. Only the model is scripted."""

import re
import time

import pytest

from tests.support.agents import EVERY_AGENT, REAL_AGENTS, Unchecked
from tests.support.model import Reply, ScriptedModel, in_order
from tests.support.repos import git, make_repo

pytestmark = [pytest.mark.offline, pytest.mark.parametrize("name", EVERY_AGENT)]
CHECK = '#!/bin/sh\ntest "$(cat one.txt two.txt)" = onetwo\n'


@pytest.fixture
def model(name, loopd):
    make_repo(loopd.repo, {"check": CHECK})
    with ScriptedModel(lambda call: "Done.") as model:
        loopd.env |= REAL_AGENTS[name].environment(loopd.home, model.url, loopd.env["PATH"])
        yield model


def run(loopd, name, *options):
    agent = ["--agent", name, "--model", REAL_AGENTS[name].model]
    return loopd.json("run", "Count to two", "--verify", "./check", *agent, *options)


def caller(call):
    """The word that this worker is to write, or `planner`."""
    if "You are the planner" in call.text:
        return "planner"
    return re.search(r"## Your task.*\nWrite (\w+)", call.text)[1]


def test_a_red_repository_is_taken_to_its_goal(name, loopd, model):
    agent = REAL_AGENTS[name]

    def script(call):
        word = caller(call)
        if word == "planner":
            steps = [
                agent.write(Unchecked(), loopd.repo / "by-planner.txt", "x"),
                agent.shell(Unchecked(), "touch by-planners-shell.txt"),
                call.use("task_create", title="Write one"),
                call.use("task_create", title="Write two"),
            ]
        else:
            steps = [
                agent.write(call, loopd.repo / f"{word}.txt", word),
                call.use("run_verify"),
                call.use("task_update", status="completed"),
            ]
        return [*steps, "Done."][len(call.results)]

    model.script = script
    loop = run(loopd, name)["loop"]

    assert (loop["outcome"], loop["iterations"]) == ("goal_met", 2), loop["reason"]
    assert [(task["title"], task["status"]) for task in loop["tasks"]] == [
        (f"Write {word}", "completed") for word in ("one", "two")
    ]
    assert git(loopd.repo, "status", "--porcelain").split() == ["??", "one.txt", "??", "two.txt"]
    # Nobody but a worker calls the model while a task is pending, and each run starts afresh.
    assert list(map(caller, model.calls)) == ["planner"] * 5 + ["one"] * 4 + ["two"] * 4
    assert all("Count to two" in call.text for call in model.side_calls)
    verdicts = [re.search(r'"exitCode": ?(\d+)', model.calls[at].results[1].text)[1] for at in (8, 12)]
    assert verdicts == ["1", "0"]
    assert re.search(r'"status": ?"completed"', model.calls[8].results[2].text)
    assert loop["usage"]["tokens"] == 120 * len(model.calls)
    assert loop["usage"]["cost"] > 0


def test_a_rate_limit_is_waited_for_and_a_bad_key_stops_the_loop(name, loopd, model):
    model.script = in_order(Reply("Slow down", status=429, retry_after=3600))
    armed = run(loopd, name, "--task", "Write one", "--detach")["loop"]

    def at_rest():
        loop = loopd.ok("get_loop")["loop"]
        return loop["status"] != "running" and loop

    loop = loopd.until(at_rest)
    assert loop["status"] == "waiting", loop["reason"]
    if name in ("builtin", "opencode", "gemini"):  # the others don't pass the provider's time on
        assert armed["armedAt"] <= loop["waiting"]["resumeAt"] - 3600 <= time.time()

    model.script = in_order(Reply("Incorrect API key provided", status=401))
    loopd.ok("resume_loop")
    loop = loopd.until(at_rest)
    assert loop["outcome"] == "blocked"
    assert re.search("API key|authentication", loop["reason"], re.IGNORECASE), loop["reason"]
    assert [(task["status"], task["notes"]) for task in loop["tasks"]] == [("pending", [])]
    assert set(map(caller, model.calls)) == {"one"}
