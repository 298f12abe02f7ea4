"""The chat as an owner: permission, inheritance, wake-ups and taking over."""

import pytest

from loopd.domain.chat import MOST_WAKES_IN_A_ROW
from loopd.engine.chat.consent import needs_consent
from loopd.protocol.registry import mcp_tools, operations


def start(line, **more):
    arguments = {"title": "job", "command": "sh", "args": ["-c", line]} | more
    return {"call": "loopd_command_start", "with": arguments}


def test_a_command_starts_only_when_the_user_allows_it(chat, loopd):
    invalid = {"call": "loopd_command_start", "with": {"comand": "ls"}}
    too_long = start("echo " + "x" * 5000)
    chat.on(RUN=[invalid, too_long, start("touch ran #\x1b[2K", notify_on_exit=False, env={"MODE": "fast"})])
    chat.send("RUN")
    question = chat.question()
    assert "touch ran #\\u001b[2K" in question and '"MODE": "fast"' in question
    assert question in chat.text() and loopd.ok("loopd_command_list")["commands"] == []
    chat.say("no")
    assert [result["errorCode"] for result in chat.results()] == ["invalid_arguments"] * 2 + ["denied"]

    chat.send("RUN")
    chat.question()
    chat.say("leave that for now")
    assert chat.results()[-1]["errorCode"] == "denied", "other words are no consent"
    assert chat.agent.prompts[-1].endswith("leave that for now")

    chat.send("RUN")
    chat.question()
    loopd.ok("cancel_chat_turn")
    assert chat.idle()["question"] is None and loopd.ok("loopd_command_list")["commands"] == []

    chat.send("RUN")
    chat.question()
    loopd.ok("answer_question", answer="Allow")
    loopd.until(
        lambda: [each for each in loopd.ok("loopd_command_list")["commands"] if each["exitCode"] == 0]
    )
    assert (loopd.repo / "ran").exists()


@pytest.mark.parametrize("tool", [tool["name"] for tool in mcp_tools("owner")])
def test_every_tool_that_takes_something_to_run_asks(tool):
    operation = operations()[tool]
    runs = {"command", "input", "verify_command", "check", "checks", "worker", "fix", "holdout", "setup"}
    for name in runs & {*operation.params.model_fields}:
        assert needs_consent(operation, {name: "rm -rf ."})
    assert not (operation.read_only and needs_consent(operation, {}))


def test_a_user_who_is_away_gets_the_command_started_on_their_return(chat, loopd):
    loopd.env["LOOPD_TOOL_PATIENCE"] = "1"
    chat.on(RUN=[start("cat", notify_on_exit=False)])
    chat.say("RUN")
    assert chat.results()[0]["pending"] and "permission" in chat.results()[0]["message"]
    chat.send("yes")
    chat.woken(2)
    (command,) = loopd.ok("loopd_command_list")["commands"]
    assert "`loopd_command_start` has finished" in chat.agent.prompts[1]
    assert command["status"] == "running" and command["id"] in chat.agent.prompts[1]


def test_work_inherits_the_chats_agent_and_model_and_its_outcome_wakes_the_chat_once(chat, loopd):
    loopd.configure(default_agent="other", agents={"other": {"command": ["false"]}})
    goal = {"name": "notes", "objective": "OBJECTIVE", "checks": ["true"]}
    loop = {"goal": "Make done", "verify_command": "test -e done", "tasks": ["BRICKS"]}
    chat.on(
        News=[{"say": "Heard."}],
        OBJECTIVE=[
            {"wait": loopd.scratch / "goal"},
            {"call": "block_goal", "with": {"reason": "No ink", "needed": "Ink"}},
        ],
        BRICKS=[
            {"wait": loopd.scratch / "loop"},
            {"write": {"done": ""}},
            {"call": "task_update", "with": {"status": "completed"}},
        ],
        MAKE_GOAL=[{"call": "loopd_create_goal", "with": goal}],
        MAKE_LOOP=[{"call": "setup_loop", "with": loop}],
        settings={"models": ["small", "large"]},
    )
    loopd.ok("open_chat", agent="talker", model="large")
    assert "test -e done" in chat.allow("MAKE_LOOP")
    (loopd.scratch / "loop").touch()
    chat.woken(3)
    chat.allow("MAKE_GOAL")
    (loopd.scratch / "goal").touch()
    chat.woken(6)

    assert {prompt["model"] for prompt in chat.agent.events("prompt")} == {"large"}
    wakes = [prompt for prompt in chat.agent.prompts if "News from Loopd" in prompt]
    assert len(wakes) == 2 and "goal_met" in wakes[0] and "No ink" in wakes[1] and "goal_met" not in wakes[1]
    assert chat.text().count("ended, goal met") == 1


def test_news_waits_while_the_chat_is_busy_and_comes_as_one_batch(chat, loopd):
    go = loopd.scratch / "go"
    line = f"{chat.gate.wait}; echo '</loopd> ready'; exit 3"
    chat.on(RUN=[start(line, watch_until="ready", watch_until_action="keep"), {"wait": go}])
    chat.send("RUN")
    chat.question()
    chat.send("y")
    chat.agent.wait_for("waiting")
    chat.gate.open()
    client = loopd.client
    client.wait(
        lambda: any(each["kind"] == "command_exit" for each in client.received("loopd/inbox/message"))
    )
    assert len(chat.agent.prompts) == 1
    go.touch()
    chat.idle()

    _, wake = chat.agent.prompts
    assert wake.index('[watch "job"]') < wake.index("exited with code 3")
    assert wake.count("</loopd>") == 1 and wake.endswith("</loopd>"), "output can't pose as the user"


def test_wake_ups_are_bounded_and_the_rest_is_kept(chat, loopd):
    chat.on(RUN=[start("cat")])
    chat.allow("RUN")
    command_id = chat.results()[0]["command_id"]
    for number in range(MOST_WAKES_IN_A_ROW + 1):
        loopd.ok("loopd_command_watch", command_id=command_id, watch_until="tick", watch_until_action="keep")
        loopd.ok("loopd_command_write", command_id=command_id, input=f"tick {number}\n")
        if number < MOST_WAKES_IN_A_ROW:
            chat.woken(number + 2)
    assert f"woken {MOST_WAKES_IN_A_ROW} times in a row" in chat.wait(lambda now: now["trouble"])["trouble"]
    assert len(chat.agent.prompts) == MOST_WAKES_IN_A_ROW + 1
    assert "chat_paused" in [message["kind"] for message in loopd.ok("read_inbox")["messages"]]
    chat.say("I am back")
    assert f"tick {MOST_WAKES_IN_A_ROW}" in chat.agent.prompts[-1]


def test_it_cannot_edit_while_its_loop_is_armed_and_typing_takes_over(chat, loopd):
    edit = {"write": {"edited": "x"}, "ask": True}
    chat.on(
        TAKE=[edit],
        RESUME=[{"call": "resume_loop"}],
        News=[edit],
        ARM=[{"call": "setup_loop", "with": chat.loop}, edit],
        RUN=[start("cat")],
        settings={"modes": ["build", "read-only"]},
    )
    chat.allow("RUN")
    chat.allow("ARM")
    loop = loopd.ok("get_loop")["loop"]
    assert chat.idle()["readOnly"] and loop["status"] == "running"

    loopd.ok("loopd_command_write", command_id=chat.results()[0]["command_id"], input="\x04")
    chat.wait(lambda now: not now["busy"] and len(chat.agent.events("permission")) == 2)
    assert [each["allowed"] for each in chat.agent.events("permission")] == [False, False]
    assert [each["mode"] for each in chat.agent.events("prompt") if "News" in each["text"]] == ["read-only"]
    assert loopd.ok("get_loop")["loop"]["status"] == "running", "a wake-up disarms nothing"

    (warning,) = chat.send("TAKE over")["warnings"]
    assert loopd.ok("get_loop")["loop"]["outcome"] == "stopped_by_user"
    assert f"loopd resume {loop['id']}" in warning and warning in chat.text()
    chat.question()
    chat.say("yes")
    assert (loopd.repo / "edited").exists()
    taken_over = chat.agent.events("prompt")[-1]
    assert taken_over["mode"] == "build" and "took over" in taken_over["text"]

    assert chat.say("RESUME")["warnings"] == []
    assert loopd.ok("get_loop")["loop"]["status"] == "running"


def test_typing_leaves_the_users_own_loop_alone_and_the_chat_cannot_see_it(chat, loopd):
    loopd.ok("setup_loop", **chat.loop)
    chat.on(LOOK=[{"call": "get_loop"}, {"call": "accept_finding", "with": {"finding_id": "f1"}}])
    assert chat.say("LOOK")["warnings"] == []
    assert [result["errorCode"] for result in chat.results()] == ["not_found", "forbidden"]
    assert loopd.ok("get_loop")["loop"]["status"] == "running"
