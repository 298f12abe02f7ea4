"""A loop outlives its terminal and its server."""

import json
import signal

import pytest

from tests.support.loops import DO_TASK, statuses
from tests.support.server import Gate


def test_run_follows_through_a_killed_server_and_no_task_runs_twice(alone):
    gate = Gate(alone.scratch)
    stall = f"""test $LOOPD_TASK_TITLE != b || test -f ../stalled ||
        {{ touch ../stalled; trap '' TERM; setsid {gate.wait}; }}"""
    worker = f"{alone.counting('runs', '$LOOPD_TASK_TITLE')}; {DO_TASK}; {stall}"
    follower = alone.loopd.start(
        "run", "g", "--verify", "test -f b", "--task", "a", "--task", "b", "--worker", worker, "--json"
    )
    with gate.reached() as leftover:
        alone.loopd.kill_server()
        loop = json.loads(follower.communicate(timeout=120)[0])["loop"]
        with pytest.raises(BrokenPipeError):
            leftover.write(b"anyone there?")
    assert (follower.returncode, loop["outcome"], alone.lines("runs")) == (0, "goal_met", ["a", "b", "b"])
    assert [task["attempts"] for task in loop["tasks"]] == [0, 0]


def test_a_report_made_just_before_a_crash_is_kept(alone):
    gate = Gate(alone.scratch)
    worker = f"""{alone.counting("runs")}; touch a
        loopd call task_update '{{"status": "completed"}}'; {gate.wait}"""
    alone.arm("test -f a", tasks=["a"], worker=worker)
    with gate.reached():
        alone.loopd.kill_server()
        alone.reconnect()
        assert (alone.end()["outcome"], len(alone.lines("runs"))) == ("goal_met", 1)


def test_work_goes_on_when_its_terminal_closes_and_after_server_stop(alone):
    gate = Gate(alone.scratch)
    follower = alone.loopd.start(
        "run", "g", "--verify", "test -f a", "--task", "a", "--worker", f"{gate.wait}; {DO_TASK}"
    )
    with gate.reached() as worker:
        follower.send_signal(signal.SIGHUP)
        follower.wait()
        assert statuses(alone.ok("get_loop")["loop"]) == ["running"]
        alone.loopd.stop_server()
        with pytest.raises(BrokenPipeError):
            worker.write(b"anyone there?")
    assert alone.loopd.json("server", "status")["running"] is False
    watcher = alone.loopd.start("watch")
    gate.open()
    assert "Done: the goal is met." in watcher.communicate(timeout=120)[0]


def test_a_key_lost_in_a_restart_is_named_and_waited_for(alone):
    alone.ok("loopd_status")  # the server starts without the key
    gate, key = Gate(alone.scratch), {"PROVIDER_API_KEY": "made-up-key"}
    worker = f'test -f half || {{ touch half; {gate.wait}; }}; test "$PROVIDER_API_KEY" && touch a'
    alone.run("run", "g", "--verify", "test -f a", "--task", "a", "--worker", worker, "--detach", env=key)
    with gate.reached():
        alone.loopd.kill_server()
        alone.reconnect()
        assert (
            "PROVIDER_API_KEY" in alone.until(lambda loop: loop["status"] == "waiting")["waiting"]["message"]
        )
    assert "PROVIDER_API_KEY" in alone.refused("resume_loop")["message"]
    assert alone.run("resume", env=key).returncode == 0


def test_a_stored_wake_up_survives_a_restart_and_stopping_cancels_it(alone):
    fake = alone.agent(turns=[[{"fail": "rate_limit", "retry_after": 3600}]])
    alone.arm("false", agent=fake.name, tasks=["a"])
    waiting = alone.until(lambda loop: loop["status"] == "waiting")["waiting"]
    alone.loopd.kill_server()
    alone.reconnect()
    assert (alone.ok("get_loop")["loop"]["waiting"], waiting["source"]) == (waiting, "provider")
    assert alone.ok("stop_loop")["loop"]["waiting"] is None
    fake.script(
        turns=[[{"say": "unused"}], [{"fail": "rate_limit", "retry_after": 1}], [{"write": {"a": "1"}}]]
    )
    assert alone.resume(verify_command="test -f a")["outcome"] == "goal_met"
    assert len(fake.prompts) == 3
