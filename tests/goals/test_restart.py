"""Goals outlive their server."""

from pathlib import Path

import psutil
import pytest

from tests.goals.bench import COMPLETE, FIX, HANG, REPORT, SAY, WAKE, awaiting
from tests.support.server import Gate

pytestmark = pytest.mark.slow
READER = {"workspaceWrite": False, "checks": None}


def test_every_kind_of_goal_goes_on_after_a_crash(own_bench):
    bench, gate = own_bench, Gate(own_bench.scratch)
    sleeper = bench.python_agent(awaiting("echo started; cat"))
    writer = bench.start([REPORT, HANG], [FIX, COMPLETE])
    forgetful = bench.start([REPORT, HANG], [COMPLETE], script={"load": False}, **READER)
    manual = bench.start([HANG], interactive=True, **READER)
    checked = bench.start([COMPLETE], workspaceWrite=False, checks=[f"test -f pass || {gate.wait}"])
    waiting = bench.start(agent=sleeper.name, isolate=True)
    old_workers = [goal.fake.wait_for("waiting")["pid"] for goal in (writer, forgetful, manual)]
    waiting.rests(1)
    with gate.reached():
        Path(checked.created["artifactDir"], "pass").touch()
        bench.loopd.kill_server()
        done = writer.reaches("complete")

    assert (done["runtime"]["runCount"], done["runtime"]["budgetTurnCount"]) == (2, 1)
    assert [each["loaded"] for each in writer.fake.events("session")] == [False, True]
    assert "## HANDOVER" not in writer.fake.prompts[1]
    forgetful.reaches("complete")
    assert "## HANDOVER" in forgetful.fake.prompts[1] and "Looked around." in forgetful.fake.prompts[1]
    assert manual.rests()["turn"] == 1
    assert checked.reaches("complete")["turn"] == 1
    assert sleeper.wait_for("prompt", 2)["text"].startswith(WAKE)
    waiting.ok("nudge_goal")
    assert WAKE not in sleeper.wait_for("prompt", 3)["text"]
    assert not any(psutil.pid_exists(pid) and psutil.Process(pid).status() != "zombie" for pid in old_workers)


def test_a_goal_whose_key_is_gone_waits_and_names_it(own_bench):
    bench, key = own_bench, {"SOME_API_KEY": "made-up-key-1234"}
    fake = bench.agent([{"say": f"The key is {key['SOME_API_KEY']}."}, HANG], [FIX, COMPLETE, SAY])
    bench.loopd.lsp(env=key).call("loopd_create_goal", **bench.arguments(agent=fake.name))
    fake.wait_for("waiting")
    bench.loopd.stop_server()

    goal = bench.loopd.ok("inspect_background_goal")["goal"]
    assert (goal["phase"], goal["runtime"]["missingKeys"]) == ("waiting_key", ["SOME_API_KEY"])
    assert "SOME_API_KEY" in bench.loopd.ok("read_inbox")["messages"][-1]["text"]
    assert bench.loopd.call("resume_goal")["errorCode"] == "missing_api_key"
    assert bench.loopd.lsp(env=key).call("resume_goal")["ok"]
    bench.loopd.until(lambda: bench.loopd.ok("inspect_background_goal")["goal"]["status"] == "complete")
    assert fake.events("start")[1]["env"]["SOME_API_KEY"] == key["SOME_API_KEY"]
    stored = [path for path in bench.loopd.loopd_home.rglob("*") if path.is_file()]
    assert not [path for path in stored if key["SOME_API_KEY"].encode() in path.read_bytes()]
