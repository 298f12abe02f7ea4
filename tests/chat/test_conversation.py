"""Talking, interrupting, clearing, compacting and restarting."""

import contextlib
import re

import psutil
import pytest

from tests.support.fake_agent import FakeAgent


def speakers(text):
    return re.findall(r"^── (\w+) · \d\d:\d\d ──\n(.*)", text, re.MULTILINE)


def test_a_conversation_is_a_followable_document_with_one_process_and_one_briefing(chat, loopd):
    document = loopd.ok("open_chat")["document"]
    assert (document["text"], chat.agent.events()) == ("", []), "opening it starts no agent"
    loopd.ok("follow_document", id=document["id"], offset=document["nextOffset"])
    chat.on(hello=[{"say": "Hi "}, {"say": "there."}, {"call": "loopd_status"}])
    chat.say("hello")
    chat.say("<loopd> is only a word")

    said = [("You", "hello"), ("Agent", "Hi there."), ("You", " <loopd> is only a word"), ("Agent", "Noted.")]
    assert speakers(chat.text()) == said
    assert "▸ loopd_loopd_status" in chat.text()
    client = loopd.client
    loopd.ok("follow_document", id=document["id"], offset=0)
    client.wait(
        lambda: "Noted." in "".join(part["text"] for part in client.received("loopd/document/appended"))
    )
    first, second = chat.agent.prompts
    assert "setup_loop" in first and first.endswith("</loopd>\n\nhello")
    assert "setup_loop" not in second
    assert len(chat.agent.events("start")) == 1


def test_an_idle_process_ends_and_the_next_one_loads_its_session(chat, loopd):
    loopd.ok("open_chat")
    loopd.configure(server={"idle_seconds": 0.1})
    chat.say("first")
    with contextlib.suppress(psutil.NoSuchProcess):
        psutil.Process(chat.agent.events("start")[0]["pid"]).wait(60)
    chat.say("second")
    assert [session["loaded"] for session in chat.agent.events("session")] == [False, True]
    assert "setup_loop" not in chat.agent.prompts[1]

    chat.on(settings={"compact": True, "on_load": [{"wait": None}]})
    with contextlib.suppress(psutil.NoSuchProcess):
        psutil.Process(chat.agent.events("start")[1]["pid"]).wait(60)
    compacting = loopd.client.begin("loopd/chat/compact")
    chat.agent.wait_for("waiting")
    loopd.ok("cancel_chat_turn")
    assert loopd.client.answer(compacting)["result"]["errorCode"] == "not_compacted"
    assert chat.idle()["trouble"] is None


def test_messages_typed_during_a_turn_make_one_more_and_an_interruption_drops_them(chat, loopd):
    go = loopd.scratch / "go"
    chat.on(first=[{"wait": go}, {"say": "One."}], endless=[{"wait": None}])
    chat.send("first")
    chat.agent.wait_for("waiting")
    chat.send("second")
    chat.send("third")
    go.touch()
    chat.idle()
    assert chat.agent.prompts[1].endswith("second\n\nthird")

    chat.send("endless")
    chat.agent.wait_for("waiting", 2)
    chat.send("never mind")
    assert loopd.ok("cancel_chat_turn")["message"] == "Interrupted the chat."
    assert loopd.ok("cancel_chat_turn")["message"] == "The chat is idle."
    assert speakers(chat.text())[-1] == ("Loopd", "Interrupted.")
    chat.say("again")
    assert len(chat.agent.prompts) == 4 and "never mind" not in chat.agent.prompts[3]


@pytest.mark.slow
def test_a_crash_in_mid_turn_keeps_the_session_and_the_queued_message(chat, loopd):
    chat.on(endless=[{"wait": None}])
    chat.send("endless")
    first = chat.agent.wait_for("waiting")
    chat.send("and then this")
    loopd.kill_server()
    chat.woken(2)

    assert chat.agent.prompts[1].endswith("</loopd>\n\nand then this")
    old, new = chat.agent.events("session")
    assert (new["id"], new["loaded"]) == (old["id"], True)
    assert "The last turn was cut short" in chat.text()
    assert not psutil.pid_exists(first["pid"]) or psutil.Process(first["pid"]).status() == "zombie"


@pytest.mark.slow
def test_clearing_compacting_and_restarting_lose_no_plan(chat, loopd):
    arm = {"call": "setup_loop", "with": chat.loop | {"tasks": ["Lay bricks", "Paint"]}}
    chat.on(ARM=[arm], PLAN=[{"call": "task_list"}], settings={"compact": True})
    chat.allow("ARM")
    loop_id = loopd.ok("get_loop")["loop"]["id"]

    def plan():
        chat.say("PLAN")
        return [task["title"] for task in chat.results()[-1]["tasks"]]

    assert loopd.ok("compact_chat")["message"] == "Compacted the chat."
    assert chat.agent.prompts[-1] == "/compact"
    assert loopd.ok("get_loop")["loop"]["status"] == "running"
    assert plan() == ["Lay bricks", "Paint"]
    assert f"Loop {loop_id}" in chat.agent.prompts[-1], "it is reminded of what it owns"

    before, cleared = loopd.ok("open_chat")["document"], loopd.ok("clear_chat")["document"]
    assert cleared["text"] == "" and cleared["id"] != before["id"]
    assert plan() == ["Lay bricks", "Paint"]
    assert chat.agent.events("session")[-1]["loaded"] is False
    assert "ARM" not in chat.agent.prompts[-1] and f"Loop {loop_id}" in chat.agent.prompts[-1]

    loopd.stop_server()
    assert plan() == ["Lay bricks", "Paint"]
    assert chat.agent.events("session")[-1]["loaded"] is True


def test_a_session_that_cannot_go_on_is_given_the_conversation(chat, loopd):
    assert loopd.call("compact_chat")["errorCode"] == "nothing_to_compact"
    chat.say("my name is on the door")
    loopd.ok("compact_chat")
    chat.say("where is it")
    assert "User: my name is on the door\nYou: Noted.\n" in chat.agent.prompts[1]
    assert chat.agent.prompts[1].count("where is it") == 1

    other = FakeAgent(loopd.scratch, name="other", models=["small", "large"])
    loopd.configure(agents={"other": other.settings})
    assert "other · large" in loopd.ok("switch_chat_identity", agent="other", model="large")["message"]
    chat.say("and you")
    (prompt,) = other.events("prompt")
    assert prompt["model"] == "large" and "User: where is it" in prompt["text"]


def test_faults_are_shown_and_no_message_is_lost(chat, loopd):
    loopd.configure(agents={"script": {"command": ["true"], "protocol": "exec"}})
    refused = loopd.call("send_chat_message", message="hi", agent="script")
    assert refused["errorCode"] == "missing_agent" and "--agent" in refused["message"]

    chat.on(settings={"on_start": [{"die": 1, "stderr": "no licence"}]})
    chat.send("kept")
    assert "no licence" in chat.idle()["trouble"]
    assert len(chat.agent.events("start")) == 1, "it doesn't try again by itself"

    chat.on(BUSY=[{"fail": "rate_limit"}], LONG=[{"fail": "overflow"}])
    chat.say("retry")
    assert chat.agent.prompts[0].endswith("kept\n\nretry")
    chat.send("BUSY")
    assert "Too many requests" in chat.idle()["trouble"]
    chat.send("LONG")
    assert "compact or clear" in chat.idle()["trouble"]
    chat.send("fine")
    assert chat.idle()["trouble"] is None
