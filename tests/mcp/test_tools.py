"""Every tool, through the official client; and who may see and do what."""

import json
import sys

import pytest

from loopd.protocol.registry import mcp_tools
from tests.mcp.clients import Bare, official
from tests.support.fake_agent import FakeAgent
from tests.support.programs import ROOT
from tests.support.repos import make_repo
from tests.support.server import Gate

LOOP = {"goal": "Make done", "verify_command": "test -e done", "tasks": [{"id": "a", "title": "Lay bricks"}]}
GOAL = {"name": "notes", "objective": "Take notes", "workspaceWrite": False}


def with_waiting_agent(loopd):
    agent = FakeAgent(loopd.scratch, turns=[[{"wait": None}]], models=["p/small", "p/large"])
    loopd.configure(default_agent="fake", agents={"fake": agent.settings})
    return agent


async def test_the_official_client_lists_and_calls_every_tool(loopd):
    make_repo(loopd.repo, {"plan.md": "- [ ] Paint\n"})
    with_waiting_agent(loopd)
    called = set()

    async with official(loopd) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert not (loopd.loopd_home / "state").exists(), "listing needs no server"
        for tool in tools.values():
            undescribed = [
                name for name, each in tool.input_schema["properties"].items() if not each.get("description")
            ]
            assert tool.description and not undescribed, (tool.name, undescribed)
            assert not (tool.annotations.read_only_hint and tool.annotations.destructive_hint)
        for name in ("loopd_command_start", "setup_loop", "loopd_create_goal"):
            assert tools[name].annotations.destructive_hint

        async def call(tool, refusal=None, /, **arguments):
            called.add(tool)
            answer = await client.call_tool(tool, arguments)
            result = answer.structured_content
            assert json.loads(answer.content[0].text) == result
            assert (result.get("errorCode"), answer.is_error) == (refusal, bool(refusal)), (tool, result)
            return result

        assert [task["title"] for task in (await call("preview_plan", path="plan.md"))["tasks"]] == ["Paint"]
        await call("setup_loop", **LOOP)
        task = (await call("task_create", title="Paint"))["task"]
        await call("task_update", task_id=task["id"], title="Paint it blue")
        assert "Paint it blue" in [task["title"] for task in (await call("task_list"))["tasks"]]
        assert (await call("run_verify"))["exitCode"] == 1
        await call("resume_loop_now", "not_waiting")
        assert (await call("stop_loop"))["loop"]["outcome"] == "stopped_by_user"
        await call("task_integrate", task_id=task["id"])
        await call("resume_loop")
        assert (await call("get_loop"))["loop"]["status"] == "running"
        note = (await call("add_note", text="Use oil paint"))["note"]
        assert (await call("list_notes"))["notes"] == [note]
        await call("remove_note", note_id=note["id"])
        await call("get_loop_report")
        await call("open_pull_request", "not_found")
        await call("clear_loop")
        assert (await call("list_jobs"))["jobs"] == (await call("list_queue"))["entries"] == []
        await call("run_job", "not_found", name="types")

        goal = {"goal_id": (await call("loopd_create_goal", **GOAL))["goalID"]}
        start = {"title": "echo", "command": "sh", "args": ["-c", "trap '' INT; echo up; cat"]}
        command = {"command_id": (await call("loopd_command_start", **start))["command_id"]}
        await call("loopd_command_watch", **command, watch_until="ping", watch_until_action="keep")
        await call("loopd_command_await", **command, **goal)
        await call("loopd_command_resize", **command, cols=100, rows=30)
        written = await call("loopd_command_write", **command, input="ping\n")
        while not any("ping" in each["text"] for each in written.get("inbox", written.get("messages", []))):
            written = await call("read_inbox", wait_seconds=40)
        await call("read_inbox")
        assert "ping" in (await call("loopd_command_get", **command))["output"]
        await call("loopd_command_terminate", **command)
        again = {"command_id": (await call("loopd_command_restart", **command))["command_id"]}
        await call("loopd_command_kill", **again)
        await call("loopd_command_remove", **again)
        last = {"command_id": (await call("loopd_command_restart", **command))["command_id"]}
        await call("loopd_command_interrupt", **last)
        assert len((await call("loopd_command_list"))["commands"]) == 2

        assert len((await call("list_background_goals"))["goals"]) == 1
        await call("loopd_list_models")
        await call("switch_goal_identity", **goal, model="p/large")
        await call("send_goal_input", **goal, message="Use ink")
        await call("raise_goal_budget", **goal, maxTurns=60)
        for tool in ("read_goal_transcript", "nudge_goal", "abort_goal_worker", "toggle_goal_manual"):
            await call(tool, **goal)
        await call("pause_goal", **goal)
        await call("resume_goal", **goal)
        await call("force_block_goal", **goal, reason="No ink", needed="Ink")
        await call("retry_goal", **goal)
        await call("force_complete_goal", **goal, summary="Done", evidence="I read them")
        assert (await call("inspect_background_goal", **goal))["goal"]["status"] == "complete"
        await call("get_goal_report", **goal)
        await call("clear_goal", **goal)
        assert (await call("loopd_status"))["goals"] == []
        await call("no_such_tool", "unknown_tool")
        await call("get_loop", "invalid_arguments", loop="x")
    assert called - {"no_such_tool"} == tools.keys()


@pytest.mark.slow
def test_an_owner_sees_and_touches_only_its_own_work_and_keeps_it(loopd):
    with_waiting_agent(loopd)
    first, second = Bare(loopd, name="first"), Bare(loopd, "--owner", "second", name="first")
    ids = {
        "loop_id": first.ok("setup_loop", **LOOP)["loop"]["id"],
        "goal_id": first.ok("loopd_create_goal", **GOAL)["goalID"],
        "command_id": first.ok("loopd_command_start", title="cat", command="cat")["command_id"],
    }
    first.close()

    nothing = {"ok": True, "loops": [], "goals": [], "commands": [], "storageFault": None}
    assert second.ok("loopd_status") == nothing
    assert second.ok("list_background_goals")["goals"] == second.ok("loopd_command_list")["commands"] == []
    fillers = {"task_id": "a", "cols": 80, "rows": 24}
    changes = {"switch_goal_identity": {"model": "p/large"}, "raise_goal_budget": {"maxTurns": 99}}
    for tool in mcp_tools("owner"):
        if tool["name"] == "loopd_command_start":  # its `goal_id` is only a label
            continue
        schema = tool["inputSchema"]
        if targets := {name: value for name, value in ids.items() if name in schema["properties"]}:
            arguments = {name: fillers.get(name, "x") for name in schema.get("required", ())}
            arguments |= targets | changes.get(tool["name"], {})
            assert second.call(tool["name"], **arguments).get("errorCode") == "not_found", tool["name"]
    assert second.call("get_loop")["errorCode"] == second.call("stop_loop")["errorCode"] == "not_found"

    loopd.kill_server()
    assert second.ok("read_inbox")["messages"] == []
    for status in (Bare(loopd, name="first").ok("loopd_status"), loopd.json("status")):
        assert [status[kind][0]["id"] for kind in ("loops", "goals", "commands")] == list(ids.values())


def test_an_agent_cannot_do_what_is_the_users(loopd):
    gate = Gate(loopd.scratch)
    loopd.configure(limits={"max_iterations": 2, "max_no_progress": 3})
    agent = Bare(loopd, name="user")
    loop = LOOP | {"worker": gate.wait}
    assert agent.call("accept_finding", finding_id="f1")["errorCode"] == "forbidden"
    assert agent.call("answer_question", answer="Allow")["errorCode"] == "forbidden"
    assert agent.call("stop_server")["errorCode"] == "unknown_tool"
    assert agent.ok("setup_loop", **loop)["loop"]["owner"] == "agent"
    agent.ok("stop_loop")
    assert agent.call("resume_loop", max_iterations=99)["errorCode"] == "forbidden"
    assert agent.call("resume_loop", max_no_progress=4)["errorCode"] == "forbidden"
    assert agent.call("resume_loop", allow=["*"])["errorCode"] == "forbidden"
    for owner in ("user", "", " "):
        refused = loopd.run("mcp", "--owner", owner)
        assert refused.returncode == 2 and "--owner" in refused.stderr


WORKER = """
import json, os, subprocess, sys, types
from tests.mcp.clients import Bare

def start(*arguments, env, **options):
    return subprocess.Popen(["loopd", *arguments], stdout=subprocess.PIPE, text=True, **options)

client = Bare(types.SimpleNamespace(start=start), "--owner", "boss")
seen = {"tools": client.tools(), "stop": client.call("stop_loop"), "list": client.call("task_list")}
json.dump(seen, open("done", "w"))
client.ok("task_update", status="completed")
"""


def test_inside_a_run_it_acts_as_that_worker(loopd):
    worker = {"command": [sys.executable, "-c", WORKER], "protocol": "exec", "env": {"PYTHONPATH": str(ROOT)}}
    loopd.configure(default_agent="script", agents={"script": worker})
    boss = Bare(loopd, "--owner", "boss")
    gate = Gate(loopd.scratch)
    command_id = boss.ok("loopd_command_start", title="news", command="cat", args=[str(gate.path)])[
        "command_id"
    ]
    boss.ok("setup_loop", **LOOP)
    gate.open()
    loopd.until(lambda: loopd.ok("get_loop")["loop"]["outcome"])

    seen = json.loads((loopd.repo / "done").read_text())
    assert seen["tools"] == [tool["name"] for tool in mcp_tools("task_worker")]
    assert seen["stop"]["errorCode"] == "forbidden" and "inbox" not in seen["list"]
    assert loopd.ok("get_loop")["loop"]["outcome"] == "goal_met"
    late = Bare(loopd, env={"LOOPD_RUN_TOKEN": "of-a-run-that-ended"})
    assert late.call("task_list")["errorCode"] == "invalid_token"
    assert "has ended" in late.answer(late.request("tools/list"))["error"]["message"]
    assert command_id in [message["subject"] for message in boss.ok("read_inbox")["messages"]]
