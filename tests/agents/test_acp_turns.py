"""Turns, faults, permissions and spend, against the fake agent."""

import asyncio

import pytest

from loopd.agents.acp import session as acp_session
from loopd.agents.acp.turn import MOST_REPEATS, MOST_TOOL_CALLS
from loopd.domain.usage import Usage
from tests.agents.listening import TOKEN

DONE = {"say": "Done."}


async def test_a_turn_is_heard_and_its_last_message_kept(bench, tools):
    steps = [{"think": "Hm."}, {"say": "First."}, {"shell": "echo out"}, {"call": "task_create"}]
    session = await bench.fake(*steps, {"say": "All "}, {"say": "done."}, tools=tools.endpoint)
    result = await session.prompt("Work.")
    assert (result.status, result.text) == ("finished", "All done.")
    heard = [(entry.role, entry.content) for entry in bench.heard.entries]
    assert heard[:4] == [("thought", "Hm."), ("assistant", "First."), ("tool", "echo out"), ("tool", "→ out")]
    assert ["call-1"] in bench.heard.running
    assert bench.heard.running[-1] == []
    assert tools.calls == [(TOKEN, "task_create", {})]


async def test_a_tool_call_may_reuse_an_id(bench):
    call = {"sessionUpdate": "tool_call", "toolCallId": "0", "status": "in_progress"}
    end = {"update": call | {"sessionUpdate": "tool_call_update", "status": "completed"}}
    steps = [{"update": call | {"title": "A"}}, end, end, {"update": call | {"title": "B"}}]
    await (await bench.fake(*steps)).prompt("Work.")
    assert (bench.heard.text("tool"), bench.heard.running[-2]) == ("AB", ["0"])


def tool_calls(titles_and_outputs):
    ended = {"sessionUpdate": "tool_call", "status": "completed"}
    return [
        {"update": ended | {"toolCallId": number, "title": title, "rawOutput": output}}
        for number, (title, output) in enumerate(titles_and_outputs)
    ]


@pytest.mark.parametrize("circle", [["ls"], ["ls", "pwd"]])
async def test_an_agent_that_goes_in_circles_is_stopped(bench, circle):
    steps = tool_calls((title, "same") for title in circle * (MOST_REPEATS + 1))
    result = await (await bench.fake(*steps, {"wait": None})).prompt("Work.")
    assert (result.status, result.fault.kind) == ("failed", "passing")
    assert "went in circles" in result.fault.message


@pytest.mark.parametrize(
    "output",
    [
        "1 failed, 3 passed in 0.{}s",
        "Tests: 1 failed\nTime: 1.{} s",
        "Start at 10:11:{:02}",
        "FAIL sum.test.ts ({}ms)",
        "assert <Cart object at 0x7f3a2c1d{:04x}> is None",
    ],
)
async def test_the_same_failure_is_nothing_new_because_its_times_differ(bench, output):
    steps = tool_calls(("test", output.format(number)) for number in range(MOST_REPEATS + 1))
    result = await (await bench.fake(*steps)).prompt("Work.")
    assert result.fault and "went in circles" in result.fault.message


async def test_a_turn_that_never_ends_is_stopped_and_the_next_counts_afresh(bench):
    calls = tool_calls((f"cat {number}", "") for number in range(MOST_TOOL_CALLS))
    session = await bench.fake(script={"turns": [[*calls, {"wait": None}], calls[1:]]})
    fault = (await session.prompt("Work.")).fault
    assert fault.kind == "passing"
    assert fault.message == "the agent made 1,000 tool calls without ending its turn"
    assert (await session.prompt("Go on.")).status == "finished"


async def test_calls_may_repeat_while_something_new_comes_of_them(bench):
    polls = [("status", f"{number}%") for number in range(2 * MOST_REPEATS)]
    fixes = [call for number in range(2 * MOST_REPEATS) for call in [(f"edit {number}", ""), ("test", "red")]]
    waits = [(f"sleep {number}s", "") for number in range(2 * MOST_REPEATS)]
    session = await bench.fake(*tool_calls(polls + fixes + waits))
    assert (await session.prompt("Work.")).status == "finished"


async def test_limits_are_read_from_errors_only(bench):
    words = "Error 429: rate limit exceeded. 401 invalid API key."
    session = await bench.fake({"shell": f"echo {words}"}, {"stderr": words}, {"say": words})
    assert (await session.prompt("Work.")).status == "finished"


@pytest.mark.parametrize("steps", [[], [{"say": " \n"}], [{"usage": 5}], [{"stop": "refusal"}]])
async def test_a_turn_without_output_is_a_fault(bench, steps):
    result = await (await bench.fake(script={"turns": [steps]})).prompt("Work.")
    assert (result.status, result.fault.kind) == ("failed", "empty")


async def test_an_agent_that_fails_every_prompt_gives_a_fault_each_time(bench):
    kinds = ["rate_limit", "auth", "unknown_model", "overflow", "passing"]
    session = await bench.fake(script={"turns": [[{"fail": kind, "retry_after": 7}] for kind in kinds]})
    faults = [(await session.prompt("Work.")).fault for _ in kinds]
    assert [fault.kind for fault in faults] == kinds
    assert faults[0].retry_after == 7


async def test_large_messages_pass_both_ways(bench):
    session = await bench.fake({"stderr": "e" * 2**20}, {"say": "é" * 2**20})
    assert (await session.prompt("p" * 2**20)).text == "é" * 2**20
    assert bench.agent.prompts == ["p" * 2**20]


async def test_what_is_not_understood_is_passed_over(bench, caplog):
    session = await bench.fake(
        {"print": "Loaded cached credentials."},
        {"send": {"method": "_vendor/news", "params": [1]}},
        {"send": {"method": "session/update"}},
        {"send": {"id": 9, "method": "fs/read_text_file", "params": {}}},
        {"update": {"sessionUpdate": "novelty"}},
        {"update": {"sessionUpdate": "agent_message_chunk", "content": {"type": "image"}}},
        {"update": {"sessionUpdate": "tool_call_update", "toolCallId": 1, "status": "failed", "content": 3}},
        {"update": {"sessionUpdate": "usage_update", "used": "many", "cost": {"amount": -1}}},
        {"say": "Half \ud83d done."},
    )
    assert (await session.prompt("Work \udcff.")).text == "Half ? done."
    assert not bench.heard.deltas
    assert not [record for record in caplog.records if record.exc_info]


async def test_a_death_shows_the_last_words_even_when_a_leftover_holds_the_pipes(bench):
    python = """
import subprocess
def turn(prompt, agent):
    subprocess.Popen(["sleep", "987"])
    return [{"say": "So far."}, {"die": 3, "stderr": "noise " * 9999 + "out of memory"}]
"""
    session = await bench.fake(script={"python": python})
    for text in ("So far.", ""):
        result = await session.prompt("Work.")
        assert (result.fault.kind, result.text) == ("crashed", text)
        assert result.fault.message.startswith("fake exited with status 3: …")
        assert result.fault.message.endswith("out of memory")
        assert len(result.fault.message) < 500
    assert bench.command_lines() == []


async def test_an_agent_that_never_exits_is_ended_and_its_result_kept(bench):
    session = await bench.fake(DONE, script={"linger": True})
    result = await session.prompt("Work.")
    await session.close()
    assert (result.text, bench.command_lines()) == ("Done.", [])


async def test_a_cancelled_session_can_go_on(bench):
    session = await bench.fake(script={"turns": [[{"wait": None}], [DONE]]})
    turn = asyncio.create_task(session.prompt("Work."))
    await session.cancel()
    assert (await turn).status == "cancelled"
    await session.cancel()
    assert (await session.prompt("Again.")).status == "finished"


async def test_an_agent_that_ignores_a_cancel_is_ended(bench, monkeypatch):
    monkeypatch.setattr(acp_session, "CANCEL_SECONDS", 0.05)
    session = await bench.fake({"wait": None, "deaf": True})
    turn = asyncio.create_task(session.prompt("Work."))
    await bench.logged("waiting")
    await session.cancel()
    assert ((await turn).status, bench.command_lines()) == ("cancelled", [])


@pytest.mark.parametrize(
    ("title", "kind", "read_only", "answer", "asked", "option"),
    [
        ("rm x", "execute", False, True, True, "allow_once"),
        ("rm x", "execute", False, False, True, "reject_once"),
        ("rm x", "execute", True, True, False, "reject_once"),
        ("loopd_task_create", "other", True, False, False, "allow_once"),
        ("mcp__loopd__task_create", "other", False, False, False, "allow_once"),
        ("loopd stop", "execute", True, True, False, "reject_once"),
        ("loopd_x; rm x", "other", True, True, False, "reject_once"),
    ],
)
async def test_permission(bench, title, kind, read_only, answer, asked, option):
    bench.heard.answer = answer
    await (await bench.fake({"ask": title, "kind": kind}, read_only=read_only)).prompt("Work.")
    assert bench.heard.requests == [title] * asked
    assert bench.agent.events("permission")[0]["option"] == option


async def test_a_cancel_withdraws_a_request_for_permission(bench):
    bench.heard.answer = None
    session = await bench.fake({"ask": "rm x"})
    turn = asyncio.create_task(session.prompt("Work."))
    await bench.heard.until(lambda: bench.heard.requests)
    await session.cancel()
    assert (await turn).status == "cancelled"
    assert bench.agent.events("permission")[0]["option"] is None


async def test_a_running_total_is_counted_once_and_each_process_starts_anew(bench):
    script = {"turns": [[{"cost": 0.10}, DONE], [{"cost": 0.15}, DONE], [{"cost": 0.30}, DONE]]}
    session = await bench.fake(script=script)
    await session.prompt("One.")
    await session.prompt("Two.")
    assert bench.heard.usage == Usage(cost=0.25)
    await (await bench.fake(script=script, session_id=session.session_id)).prompt("Three.")
    assert bench.heard.usage == Usage(cost=0.55)


async def test_a_turn_that_adds_nothing_to_the_total_still_has_a_cost(bench):
    session = await bench.fake(script={"turns": [[{"cost": 0.02}, DONE], [{"cost": 0}, DONE], [DONE]]})
    costs = []
    for _ in range(3):
        earlier = len(bench.heard.deltas)
        await session.prompt("Work.")
        costs.append(sum(bench.heard.deltas[earlier:], Usage()).cost)
    assert costs == [0.02, 0, None]


async def test_what_a_loaded_session_had_cost_is_not_counted_again(bench):
    first = await bench.fake()
    script = {"on_load": [{"cost": 5}]}
    await (await bench.fake({"cost": 0.5}, script=script, session_id=first.session_id)).prompt("Work.")
    assert bench.heard.usage == Usage(cost=0.5)


async def test_spend_is_estimated_in_mid_turn_and_corrected_at_its_end(bench):
    steps = [{"context": 900}, {"context": 1000}, {"shell": "true"}, {"context": 2000}]
    session = await bench.fake(*steps, {"usage": 2500, "output": 500}, script={"models": ["openai/gpt-4o"]})
    await session.prompt("Work.")
    deltas = [(delta.tokens, delta.estimated) for delta in bench.heard.deltas]
    assert deltas == [(900, True), (100, True), (2000, True), (-500, False)]
    assert bench.heard.usage.cost == pytest.approx(2000 * 2.5e-6 + 500 * 10e-6)


async def test_an_estimate_stands_until_the_agent_gives_its_own_cost(bench):
    turns = [[{"context": 1000}, {"fail": "passing"}], [{"cost": 0.5}, {"usage": 10}]]
    session = await bench.fake(script={"turns": turns, "models": ["gpt-4o"]})
    await session.prompt("One.")
    assert bench.heard.usage == Usage(tokens=1000, cost=0.0025, estimated=True)
    await session.prompt("Two.")
    assert (bench.heard.usage.tokens, bench.heard.usage.cost) == (1010, 0.5)


async def test_a_model_without_a_price_has_no_cost(bench):
    await (await bench.fake({"usage": 10}, script={"models": ["home/made"]})).prompt("Work.")
    assert bench.heard.usage == Usage(tokens=10)
