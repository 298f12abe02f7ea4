import asyncio
import threading

import pytest
from mcp.server import MCPServer

from loopd.agents.builtin.history import INTERRUPTED
from tests.builtin.harness import Sleeper, in_process, is_running, serving_mcp
from tests.support.model import SIDE_TEXT, Reply, ToolCall, in_order
from tests.support.repos import write

pytestmark = pytest.mark.slow

READ = ToolCall("read", {"path": "a.txt"})
OVERFLOW = Reply("prompt is too long: 210000 tokens > 200000 maximum", status=400)


def read_again(call):
    return call.use("read", path="a.txt")


async def test_a_turn_runs_tools_until_the_model_stops(each_dialect, model, start, repo):
    edit = ToolCall("edit", {"path": "a.txt", "old_text": "two", "new_text": "2"})
    model.script = in_order([READ, edit], ToolCall("shell", {"command": "cat a.txt"}), "All done.")
    agent = await start()
    assert await agent.prompt("Fix it.") == "end_turn"
    assert [result.text for result in model.calls[-1].results] == [
        "1\tone\n2\ttwo",
        "Edited a.txt in 1 place.",
        "one\n2\n[Exit code 0]",
    ]
    assert agent.text() == "All done."
    assert [call.title for call in agent.sent("tool_call")] == ["read a.txt", "edit a.txt", "shell cat a.txt"]
    assert [call.status for call in agent.sent("tool_call_update")] == ["completed"] * 3
    assert agent.permission_requests == []


async def test_there_is_no_limit_on_requests(model, start):
    model.script = lambda call: read_again(call) if len(call.results) < 52 else "Done."
    assert await (await start()).prompt() == "end_turn"
    assert len(model.calls) == 53


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (ToolCall("teleport"), "There is no tool teleport"),
        (ToolCall("read", '{"path": '), "not a JSON object"),
        (ToolCall("read", {"file": "a.txt"}), "The arguments are path, offset, limit"),
        (ToolCall("read", {"path": "a\0b"}), "Error"),
        (ToolCall("list_files", {"glob": "[z-a]"}), "bad character range"),
        (ToolCall("read", '{"path": "half \ud83d"}'), "doesn't exist"),
        (Reply(tool_calls=[ToolCall("write", {"path": "a.txt", "content": "o"})], truncated=True), "Not run"),
    ],
)
async def test_a_bad_call_is_explained_to_the_model(model, start, repo, reply, told):
    model.script = in_order(reply, "Sorry.")
    assert await (await start()).prompt() == "end_turn"
    assert told in model.calls[1].results[0].text
    assert (repo / "a.txt").read_text() == "one\ntwo\n"


async def test_empty_and_cut_off_replies_end_the_turn(each_dialect, model, start):
    model.script = in_order("", Reply("It beg", truncated=True))
    agent = await start()
    assert await agent.prompt("First.") == "end_turn"
    assert await agent.prompt("Second.") == "max_tokens"
    assert {message.role for message in model.calls[1].messages} == {"user"}


async def test_half_a_character_does_not_spoil_the_history(model, start):
    model.script = in_order("Half \ud83d.", "Done.")
    agent = await start()
    assert [await agent.prompt(text) for text in ("First.", "Second.")] == ["end_turn"] * 2
    assert "Half ?." in model.calls[1].text


async def test_a_reply_that_is_not_shown_still_gives_signs_of_life(model, start):
    model.script = in_order(READ, "Done.")
    agent = await start()
    await agent.prompt()
    kinds = [update.session_update for update in agent.updates]
    assert "agent_thought_chunk" in kinds[: kinds.index("usage_update")]
    assert agent.text("agent_thought_chunk") == ""


async def test_agents_files_are_read_from_the_repository_root_down(model, repo):
    write(repo.parent, {"AGENTS.md": "Outside rule."})
    write(repo, {"AGENTS.md": b"\xef\xbb\xbfRoot rule \xff.\r\n", "lib/AGENTS.md": "Inner rule."})
    async with in_process(repo / "lib") as agent:
        await (await agent.open()).prompt()
    system = model.calls[0].system
    assert system.index("\nRoot rule \ufffd.\n") < system.index("Inner rule.")
    assert "Outside rule." not in system


async def test_claude_md_is_read_where_there_is_no_agents_md(model, repo):
    write(repo, {"CLAUDE.md": "Root rule.", "lib/AGENTS.md": "Inner rule.", "lib/CLAUDE.md": "A copy."})
    async with in_process(repo / "lib") as agent:
        await (await agent.open()).prompt()
    system = model.calls[0].system
    assert ("Root rule." in system, "Inner rule." in system, "A copy." in system) == (True, True, False)


async def test_plan_mode_neither_offers_nor_runs_tools_that_change_things(model, start, repo):
    model.script = in_order(ToolCall("write", {"path": "b.txt", "content": "b"}), "Done.")
    agent = await start()
    await agent.set("mode", "plan")
    await agent.prompt()
    assert set(model.calls[0].tools) == {"read", "search", "list_files"}
    assert not (repo / "b.txt").exists()
    await agent.set("mode", "build")
    await agent.prompt()
    assert {"edit", "write", "shell"} < set(model.calls[-1].tools)


async def test_permission_is_asked_for_changes_only(model, start, env, repo):
    env["LOOPD_AGENT_ASK"] = "1"
    calls = [
        READ,
        ToolCall("shell", {"command": "rm a.txt"}),
        ToolCall("write", {"path": "b", "content": "b"}),
    ]
    model.script = in_order(calls, "Done.")
    agent = await start()
    agent.permit = lambda call: call.kind == "edit"
    await agent.prompt()
    assert agent.permission_requests == ["shell rm a.txt", "write b"]
    assert "refused" in model.calls[1].results[1].text
    assert (repo / "a.txt").exists() and (repo / "b").exists()


async def test_cancel_stops_a_model_call(model, start):
    model.script = in_order(Reply("Never.", hold=threading.Event()), "Done.")
    agent = await start()
    turn = asyncio.create_task(agent.prompt())
    await asyncio.to_thread(model.wait_for)
    await agent.cancel()
    assert await turn == "cancelled"
    assert await agent.prompt("Again.") == "end_turn"


async def test_cancel_ends_the_shell_and_the_history_is_repaired(each_dialect, model, start, tmp_path):
    sleeper = Sleeper(tmp_path)
    calls = [READ, ToolCall("shell", {"command": sleeper.command}), ToolCall("list_files")]
    model.script = in_order(calls, "Done.")
    agent = await start()
    turn = asyncio.create_task(agent.prompt())
    process = await sleeper.started()
    assert len(await agent.received("usage_update")) == 1
    await agent.cancel()
    assert await turn == "cancelled"
    assert not is_running(process)
    await agent.prompt("Go on.")
    results = [result.text for message in model.calls[1].messages for result in message.results]
    assert results == ["1\tone\n2\ttwo", INTERRUPTED, INTERRUPTED]
    assert model.calls[1].prompt == "Go on."


async def test_mcp_tools_keep_their_names_and_can_be_cancelled(model, start):
    server, headers, asked, withdrawn = MCPServer("loopd"), [], asyncio.Event(), asyncio.Event()

    @server.tool()
    def task_update(status: str) -> str:
        return f"now {status}"

    @server.tool()
    def read() -> str:
        return "a namesake"

    @server.tool()
    async def question() -> str:
        asked.set()
        try:
            await asyncio.Event().wait()
        finally:
            withdrawn.set()

    calls = [ToolCall("task_update", {"status": "done"}), ToolCall("task_update"), ToolCall("mcp_read")]
    model.script = in_order(calls, ToolCall("question"), ToolCall("mcp_read"), "Done.")
    async with serving_mcp(server, headers) as address:
        agent = await start(servers=[address])
        await agent.set("mode", "plan")
        turn = asyncio.create_task(agent.prompt())
        await asked.wait()
        await agent.cancel()
        assert await turn == "cancelled"
        await withdrawn.wait()
    done, refused, namesake = [result.text for result in model.calls[1].results]
    assert (done, namesake) == ("now done", "a namesake")
    assert refused.startswith("Error:") and "status" in refused
    assert {request[b"authorization"] for request in headers} == {b"Bearer run-token"}
    assert await agent.prompt("The server is gone.") == "end_turn"
    assert "The MCP server loopd failed" in model.calls[-1].results[0].text


async def test_anthropic_calls_mark_what_to_cache(model, start, env):
    env["LOOPD_AGENT_MODEL"] = "anthropic/claude-sonnet-4-6"
    await (await start()).prompt()
    body = model.calls[0].body
    for block in (body["tools"][-1], body["system"][-1], body["messages"][-1]["content"][-1]):
        assert block["cache_control"]["type"] == "ephemeral"


@pytest.mark.parametrize(
    ("name", "cost"),
    [("anthropic/claude-sonnet-4-6", 0.0045), ("openai/gpt-6.2-sol", 0.003), ("openai/scripted", None)],
)
async def test_each_call_reports_its_own_spend(model, start, env, name, cost):
    env["LOOPD_AGENT_MODEL"] = name
    usage = {"input_tokens": 1000, "output_tokens": 100}
    model.script = in_order(Reply(tool_calls=[READ], **usage), Reply("Done.", **usage))
    agent = await start()
    await agent.prompt()
    assert agent.spend() == [{"tokens": 1100, "cost": cost}] * 2


@pytest.mark.parametrize(
    ("variable", "limit", "calls"),
    [
        ("TOKEN_LIMIT", "240", 2),
        ("TOKEN_LIMIT", "241", 3),
        ("COST_LIMIT", "0.0008", 2),
        ("COST_LIMIT", "0", 0),
    ],
)
async def test_no_call_is_made_once_a_limit_is_reached(model, start, env, variable, limit, calls):
    env.update({"LOOPD_AGENT_MODEL": "openai/gpt-6.2-sol", f"LOOPD_AGENT_{variable}": limit})
    model.script = read_again
    agent = await start()
    assert [await agent.prompt(text) for text in ("Work.", "More.", "/compact")] == ["cancelled"] * 3
    assert (len(model.calls), model.side_calls) == (calls, [])


@pytest.mark.parametrize(
    ("variable", "tokens", "why"),
    [("COST_LIMIT", 100, "no known price"), ("TOKEN_LIMIT", 0, "no token counts")],
)
async def test_a_turn_ends_at_once_when_its_limit_cannot_be_kept(model, start, env, variable, tokens, why):
    env[f"LOOPD_AGENT_{variable}"] = "1000"
    model.script = in_order(Reply(tool_calls=[READ], input_tokens=tokens, output_tokens=0), "Done.")
    agent = await start()
    assert (await agent.prompt(), len(model.calls)) == ("end_turn", 1)
    assert why in agent.text("agent_thought_chunk")


async def test_compact_replaces_the_history_for_good(each_dialect, model, start):
    model.side_script = lambda call: Reply("My notes.", input_tokens=7, output_tokens=2)
    agent = await start()
    assert (await agent.received("available_commands_update"))[0].available_commands[0].name == "compact"
    await agent.prompt("The old request.")
    assert await agent.prompt("/compact") == "end_turn"
    assert "The old request." in model.side_calls[0].prompt
    assert (agent.spend()[-1]["tokens"], agent.text()) == (9, "Done.")
    await (await start(agent.session_id)).prompt("Next.")
    assert "My notes." in model.calls[-1].text and "The old request." not in model.calls[-1].text


@pytest.mark.parametrize("trigger", [[Reply(tool_calls=[READ], input_tokens=8100)], [READ, OVERFLOW]])
async def test_a_full_context_is_compacted_in_mid_turn(each_dialect, model, start, env, trigger):
    env["LOOPD_AGENT_CONTEXT_WINDOW"] = "10000"
    model.script = in_order(*trigger, "Done.")
    assert await (await start()).prompt("The exact request.") == "end_turn"
    [summary], last = model.side_calls, model.calls[-1]
    assert "2\ttwo" in summary.prompt
    assert SIDE_TEXT in last.text and "2\ttwo" not in last.text
    assert last.prompt.endswith("The exact request.")


async def test_a_transcript_too_long_to_summarise_is_cut(model, start):
    model.side_script = lambda call: OVERFLOW if len(call.prompt) > 15_000 else "Notes."
    agent = await start()
    await agent.prompt("word " * 10_000)
    assert await agent.prompt("/compact") == "end_turn"
    assert len(model.side_calls) == 3


@pytest.mark.parametrize("first", [Reply("The user", broken_off=True), Reply("The user", truncated=True)])
async def test_a_summary_that_lacks_its_end_is_asked_for_again(model, start, first):
    model.side_script = in_order(first, "Whole notes.")
    agent = await start()
    for prompt in ("The old request.", "/compact", "Next."):
        assert await agent.prompt(prompt) == "end_turn"
    assert "Whole notes." in model.calls[-1].text


async def test_a_result_leaves_room_in_a_small_context(model, start, env, repo):
    env["LOOPD_AGENT_CONTEXT_WINDOW"] = "10000"
    write(repo, {"a.txt": "some words on a line\n" * 2000})
    model.script = in_order(READ, "Done.")
    await (await start()).prompt()
    assert not model.side_calls and model.calls[-1].results[0].text.startswith("1\tsome words")


def piece(call_id, name, arguments, index=0):
    return {
        "tool_calls": [{"index": index, "id": call_id, "function": {"name": name, "arguments": arguments}}]
    }


@pytest.mark.parametrize(
    ("deltas", "reads"),
    [
        ([piece("x", "read", '{"path": "a.txt"}'), piece("y", "read", '{"path": "a.txt"}')], 2),
        ([piece("x", "read", '{"path":'), piece("x", "read", '"a.txt"}')], 1),
        (
            [
                piece("x", "read", '{"path":'),
                piece("y", "read", '{"path": "a.txt"}', 1),
                piece(None, None, '"a.txt"}'),
            ],
            2,
        ),
    ],
)
async def test_calls_are_told_apart_however_a_server_streams_them(model, start, deltas, reads):
    model.script = in_order(Reply(deltas=deltas), "Done.")
    await (await start()).prompt()
    assert [result.text for result in model.calls[-1].results] == ["1\tone\n2\ttwo"] * reads
