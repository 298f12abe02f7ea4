"""Messages and slow results reach their owner once, whatever becomes of a call."""

import json

from loopd.client.connection import Connection
from loopd.domain.inbox import MessagePosted
from loopd.domain.state import State
from loopd.domain.tool_calls import HandoverWithdrawn, MessagesHandedOver, next_batch
from tests.mcp.clients import Bare
from tests.resilience.sabotage import Sabotage
from tests.support.server import Gate

IMPATIENT = {"LOOPD_TOOL_PATIENCE": "1"}


def cat(agent):
    return agent.ok("loopd_command_start", title="cat", command="cat")["command_id"]


def end(loopd, command_id):
    """Returns once its owner has a message about it."""
    client = loopd.client
    loopd.ok("loopd_command_write", command_id=command_id, input="\x04")
    client.wait(lambda: command_id in subjects(client.received("loopd/inbox/message")))


def subjects(messages):
    return [message["subject"] for message in messages]


def test_messages_come_once_and_survive_cancelled_calls(loopd, monkeypatch):
    agent = Bare(loopd)
    riding, awaited, cancelled, answered, crossed, orphaned = (cat(agent) for _ in range(6))

    end(loopd, riding)
    assert subjects(agent.call("get_loop")["inbox"]) == [riding], "even with a refusal"
    assert "inbox" not in agent.ok("loopd_status") and agent.ok("read_inbox") == {"ok": True, "messages": []}

    waiting = agent.begin("read_inbox", wait_seconds=40)
    assert len(agent.ok("loopd_command_list")["commands"]) == 6, "a waiting call holds up no other"
    end(loopd, awaited)
    assert subjects(agent.result(waiting)["messages"]) == [awaited]

    waiting = agent.begin("read_inbox", wait_seconds=40)
    agent.ok("loopd_status")
    agent.cancel(waiting)
    end(loopd, cancelled)
    assert subjects(agent.ok("read_inbox", wait_seconds=40)["messages"]) == [cancelled]

    end(loopd, answered)
    read = agent.begin("loopd_status")
    assert subjects(agent.result(read)["inbox"]) == [answered]
    agent.cancel(read)
    assert agent.ok("read_inbox", wait_seconds=0.2)["messages"] == []

    end(loopd, crossed)
    monkeypatch.setenv("LOOPD_HOME", str(loopd.loopd_home))
    monkeypatch.delenv("LOOPD_RUN_TOKEN", raising=False)
    with Connection(loopd.repo, owner="bare", start=False) as front_end:
        call = {"call_id": "c1", "tool": "loopd_status"}
        assert subjects(front_end.call("call_agent_tool", call)["result"]["inbox"]) == [crossed]
        assert front_end.call("withdraw_agent_call", {"call_id": "c1"})["ok"]
        assert "inbox" not in front_end.call("call_agent_tool", call)["result"]
    assert subjects(agent.ok("read_inbox")["messages"]) == [crossed], "its answer was on the way"

    heir = Bare(loopd)
    agent.begin("read_inbox", wait_seconds=40)
    agent.ok("loopd_status")
    agent.process.kill()
    agent.process.wait()
    end(loopd, orphaned)
    assert subjects(heir.ok("read_inbox")["messages"]) == [orphaned]

    lost = cat(heir)
    waiting = heir.begin("read_inbox", wait_seconds=40)
    heir.ok("loopd_status")
    loopd.kill_server()
    assert subjects(heir.result(waiting)["messages"]) == [lost], "the wait goes on after a restart"

    waiting = heir.begin("read_inbox", wait_seconds=40)
    heir.ok("loopd_status")
    loopd.stop_server()
    assert not heir.result(waiting)["ok"] and not loopd.json("server", "status")["running"]
    heir.close()


def test_a_crash_between_taking_a_message_and_answering_loses_nothing(loopd):
    night, agent = Sabotage(loopd), Bare(loopd)

    def news_and_then_a_crash():
        command_id = cat(agent)
        night.ok("loopd_command_write", command_id=command_id, input="\x04")
        night.until(lambda: command_id in subjects(night.events("MessagePosted")))
        night.plan(kill_after_event="MessagesHandedOver", kills=len(night.noted("killed")) + 1)
        return command_id

    asked_for = news_and_then_a_crash()
    assert subjects(agent.ok("read_inbox")["messages"]) == [asked_for]

    riding = news_and_then_a_crash()
    assert agent.call("stop_loop")["errorCode"] == "disconnected"
    assert subjects(agent.ok("read_inbox")["messages"]) == [riding]
    assert agent.ok("read_inbox")["messages"] == []
    assert len(night.noted("killed")) == 2


def test_a_slow_call_answers_pending_and_finishes_through_the_inbox(loopd):
    verify, worker = Gate(loopd.scratch, "verify"), Gate(loopd.scratch, "worker")
    loop = {"goal": "Wait", "verify_command": f"{verify.wait}; false", "worker": worker.wait}
    loopd.configure(server={"idle_seconds": 0.5})
    agent = Bare(loopd, env=IMPATIENT)

    def next_message():
        while not (result := agent.ok("read_inbox", wait_seconds=3600))["messages"]:
            assert result["pending"]
        (message,) = result["messages"]
        return message["text"]

    assert agent.ok("setup_loop", **loop)["pending"]
    with verify.reached():
        loopd.kill_server()
        assert "cut short by a restart" in next_message()

    assert agent.ok("setup_loop", **loop)["pending"]
    assert agent.ok("read_inbox", wait_seconds=3600)["pending"], "it doesn't outlast the agent either"
    verify.open()
    heading, result = next_message().split("\nResult: ")
    assert heading.startswith("`setup_loop` has finished. Armed")
    assert json.loads(result)["loop"]["id"] == agent.ok("get_loop")["loop"]["id"]


def test_a_batch_is_bounded_and_returned_messages_keep_their_place():
    state = State()
    for size in [10] * 60 + [20_000] * 2:
        MessagePosted(owner="a", subject="s", kind="k", text="x" * size).apply(state)
    first = next_batch(state, "a")
    assert [message.id for message in first] == [f"m{number}" for number in range(1, 51)]
    MessagesHandedOver(owner="a", call_id="c", ids=[message.id for message in first]).apply(state)
    assert len(next_batch(state, "a")) == 11
    HandoverWithdrawn(call_id="c").apply(state)
    assert next_batch(state, "a") == first
