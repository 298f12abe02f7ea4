"""Starting, loading and switching, against the fake agent."""

import asyncio

import pytest

from loopd.agents.acp import session as acp_session
from loopd.agents.contract import Agent, AgentError

CHOICES = {"models": ["p/one", "p/two"], "modes": ["build", "plan"]}


@pytest.mark.parametrize("legacy", [False, True])
async def test_model_and_mode_are_set_and_switched(bench, legacy):
    session = await bench.fake(script=CHOICES | {"legacy": legacy}, mode="plan", model="p/two")
    assert [choice.id for choice in session.catalog.models] == CHOICES["models"]
    assert (session.catalog.model, session.catalog.mode) == ("p/two", "plan")
    await session.prompt("One.")
    await session.switch(model="p/one", mode="build")
    await session.prompt("Two.")
    used = [(prompt["model"], prompt["mode"]) for prompt in bench.agent.events("prompt")]
    assert used == [("p/two", "plan"), ("p/one", "build")]


@pytest.mark.parametrize(
    ("model", "mode", "kind"), [("p/none", "plan", "unknown_model"), ("p/two", "none", "unavailable")]
)
async def test_a_refused_switch_changes_nothing(bench, model, mode, kind):
    session = await bench.fake(script=CHOICES)
    with pytest.raises(AgentError, match="it offers") as caught:
        await session.switch(model=model, mode=mode)
    assert caught.value.fault.kind == kind
    await session.prompt("Work.")
    prompt = bench.agent.events("prompt")[0]
    assert (
        (prompt["model"], prompt["mode"])
        == (session.catalog.model, session.catalog.mode)
        == ("p/one", "build")
    )


async def test_a_read_only_run_takes_and_keeps_the_read_only_mode(bench):
    session = await bench.fake(script=CHOICES, mode="build", read_only=True)
    with pytest.raises(AgentError, match="read-only"):
        await session.switch(mode="build")
    assert session.catalog.mode == "plan"


@pytest.mark.parametrize(
    ("options", "kind", "words"),
    [
        ({"script": CHOICES, "model": "p/three"}, "unknown_model", "it offers p/one, p/two"),
        ({"model": "p/one"}, "unknown_model", "no choice of model"),
        ({"script": CHOICES, "mode": "paln"}, "unavailable", "it offers build, plan"),
        ({"script": {"on_start": [{"fail": "auth"}]}}, "auth", "Authentication required"),
        ({"script": {"on_start": [{"die": 1, "stderr": "bad settings"}]}}, "crashed", "bad settings"),
        ({"script": {"on_start": [{"die": 127, "stderr": "env: node"}]}}, "unavailable", "env: node"),
        ({"script": {"on_start": [{"stop": "end_turn"}]}}, "unavailable", "ACP version"),
    ],
)
async def test_a_failed_start_says_why_and_leaves_nothing(bench, options, kind, words):
    with pytest.raises(AgentError, match=words) as caught:
        await bench.fake(**options)
    assert (caught.value.fault.kind, bench.command_lines()) == (kind, [])


async def test_a_missing_program_is_unavailable(bench):
    with pytest.raises(AgentError, match="no-such-program") as caught:
        await bench.start(Agent("gone", ["no-such-program"], "acp"))
    assert caught.value.fault.kind == "unavailable"


async def test_a_start_has_a_deadline(bench, monkeypatch):
    monkeypatch.setattr(acp_session, "ANSWER_SECONDS", 0.05)
    with pytest.raises(AgentError, match="no answer to initialize"):
        await bench.fake(script={"on_start": [{"wait": None}]})
    assert bench.command_lines() == []


async def test_a_cancelled_start_leaves_nothing(bench):
    starting = asyncio.create_task(bench.fake(script={"on_start": [{"wait": None}]}))
    await asyncio.sleep(0)
    await bench.logged("waiting")
    starting.cancel()
    await asyncio.wait([starting])
    assert (starting.cancelled(), bench.command_lines()) == (True, [])


async def test_a_loaded_session_is_not_replayed(bench):
    first = await bench.fake()
    await first.prompt("One.")
    second = await bench.fake(session_id=first.session_id)
    await second.prompt("Two.")
    assert (second.resumed, second.session_id) == (True, first.session_id)
    assert bench.heard.text() == "Done.Done."


@pytest.mark.parametrize("load", [True, False, "die"])
async def test_a_session_that_cannot_be_loaded_is_replaced(bench, load):
    session = await bench.fake(script={"load": load}, session_id="forgotten")
    assert not session.resumed
    assert session.session_id != "forgotten"
    assert (await session.prompt("Work.")).status == "finished"


@pytest.mark.parametrize("offered", [True, False])
async def test_compact_is_sent_only_where_it_is_offered(bench, offered):
    session = await bench.fake(script={"compact": offered})
    assert await session.compact() == offered
    assert bench.agent.prompts == ["/compact"] * offered


async def test_an_agent_without_http_gets_our_tools_on_stdio(bench, tools):
    bench.env["LOOPD_RUN_TOKEN"] = "secret"
    await bench.fake(script={"http": False}, tools=tools.endpoint)
    (server,) = bench.agent.events("session")[0]["servers"]
    assert server["args"][-2:] == ["loopd", "mcp"]
    assert server["env"] == [{"name": "LOOPD_RUN_TOKEN", "value": "secret"}]
