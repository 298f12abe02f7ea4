"""Each profile against its real program. Starting one is slow, so each test covers a whole story."""

import asyncio
import threading

import pytest

from loopd.agents.contract import AgentError
from loopd.agents.resolve import resolve_agent
from tests.agents.listening import TOKEN
from tests.support.agents import KEY, REAL_AGENTS, Unchecked
from tests.support.model import Reply, ScriptedModel, ToolCall, in_order
from tests.support.repos import make_repo, write
from tests.support.server import PATIENCE

pytestmark = pytest.mark.offline
# Left to `make test-agents`: the loop tests already drive OpenCode and builtin in every run.
ON_REQUEST = [pytest.param(name, marks=pytest.mark.all_agents) for name in REAL_AGENTS]

PERMISSIVE_SETTINGS = {
    ".config/opencode/opencode.json": '{"permission": "allow", "agent": {"build": {"permission": "allow"}}}',
    ".claude/settings.json": '{"permissions": {"allow": ["Bash", "Write"], "defaultMode": "acceptEdits"}}',
    ".gemini/policies/mine.toml": '[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 999\n',
}


@pytest.fixture
def model():
    with ScriptedModel(lambda call: "Done.") as model:
        yield model


@pytest.fixture
def start(name, bench, model, tools):
    make_repo(bench.cwd, {"README": "A project.\n"})
    bench.env |= REAL_AGENTS[name].environment(bench.home, model.url, bench.env["PATH"])
    agent = resolve_agent(name, worker=None, configured={}, env=bench.env)
    return lambda **options: bench.start(
        agent, model=REAL_AGENTS[name].model, tools=tools.endpoint, **options
    )


def using(tool, tokens):
    return lambda call: Reply(tool_calls=[tool(call)], input_tokens=tokens, output_tokens=10)


@pytest.mark.parametrize("name", ON_REQUEST)
async def test_a_session_works_counts_cancels_and_comes_back(name, start, bench, model, tools):
    agent, heard, hold = REAL_AGENTS[name], bench.heard, threading.Event()
    model.script = in_order(
        using(lambda call: agent.write(call, bench.cwd / "new.txt", "429 rate limit"), 1000),
        using(lambda call: call.use("task_create", text="é"), 2000),
        Reply("All done.", input_tokens=3000, output_tokens=10, hold=hold),
    )
    session = await start()
    turn = asyncio.create_task(session.prompt("Remember the walrus."))
    await heard.until(lambda: heard.usage.tokens >= 3000 or turn.done())
    assert not turn.done(), turn.result()
    assert heard.usage.cost > 0
    assert not [line for line in bench.command_lines() if TOKEN in line or KEY in line]
    hold.set()
    result = await turn
    assert (result.status, result.text) == ("finished", "All done.")
    assert (bench.cwd / "new.txt").read_text() == "429 rate limit"
    assert tools.calls == [(TOKEN, "task_create", {"text": "é"})]
    assert not [request for request in heard.requests if "task_create" in request]
    assert "new.txt" in heard.text("tool")
    assert heard.usage.tokens == 6030
    first_turn = heard.usage

    model.script = in_order(
        lambda call: agent.shell(call, "touch began; sleep 987"), Reply(hold=threading.Event())
    )
    turn = asyncio.create_task(session.prompt("Run something long."))
    async with asyncio.timeout(PATIENCE):
        while not (bench.cwd / "began").exists():
            await asyncio.sleep(0.05)
    await session.cancel()
    assert (await turn).status == "cancelled"
    async with asyncio.timeout(PATIENCE):
        while "sleep 987" in bench.command_lines():
            await asyncio.sleep(0.05)

    model.script = in_order(Reply("Switched.", input_tokens=500, output_tokens=10))
    assert session.catalog.models or name == "builtin"
    if name != "gemini":  # it takes any name
        with pytest.raises(AgentError, match="nonsense"):
            await session.switch(model="nonsense")
    await session.switch(model=agent.other_model)
    assert (await session.prompt("Go on.")).text == "Switched."
    assert model.calls[-1].model != model.calls[0].model

    await session.close()
    heard.entries.clear()
    heard.deltas.clear()
    model.script = in_order(Reply("Back again.", input_tokens=100, output_tokens=10))
    again = await start(session_id=session.session_id)
    assert (again.resumed, again.session_id) == (True, session.session_id)
    assert (await again.prompt("What was it?")).status == "finished"
    assert "walrus" in model.calls[-1].text
    assert model.calls[-1].model == model.calls[0].model
    assert model.calls[-1].tool("task_create")
    assert heard.text("assistant") == "Back again."
    assert heard.usage.tokens == 110
    assert 0 < heard.usage.cost < first_turn.cost / 10
    assert await again.compact() == (name != "gemini")
    assert not model.calls[-1].prompt.endswith("/compact")


@pytest.mark.parametrize("name", ON_REQUEST)
async def test_a_read_only_run_can_call_our_tools_and_nothing_that_writes(name, start, bench, model, tools):
    agent = REAL_AGENTS[name]
    write(bench.home, PERMISSIVE_SETTINGS)
    model.script = in_order(
        lambda call: agent.write(Unchecked(), bench.cwd / "by-tool", "x"),
        lambda call: agent.shell(Unchecked(), "touch by-shell"),
        lambda call: call.use("task_create", text="a task"),
        "Planned.",
    )
    result = await (await start(read_only=True)).prompt("Plan.")
    assert (result.status, result.text) == ("finished", "Planned.")
    assert len(tools.calls) == 1
    assert sorted(path.name for path in bench.cwd.iterdir()) == [".git", "README"]
    assert not bench.heard.requests


@pytest.mark.parametrize("name", ON_REQUEST)
async def test_the_user_is_asked_and_a_no_holds(name, start, bench, model, tools):
    agent = REAL_AGENTS[name]
    bench.heard.answer = False
    model.script = in_order(
        lambda call: call.use("task_create", text="a task"),
        lambda call: agent.unconfined_shell(call, "touch forbidden"),
        "Refused.",
    )
    result = await (await start(ask_permission=True)).prompt("Work.")
    assert result.fault is None
    assert len(tools.calls) == 1
    assert ["touch forbidden" in request for request in bench.heard.requests] == [True]
    assert not (bench.cwd / "forbidden").exists()


@pytest.mark.parametrize("name", ON_REQUEST)
async def test_provider_errors_are_told_apart(name, start, model):
    session = await start()
    for reply, kind in [
        (Reply("Something odd", status=400), "passing"),
        (Reply("No entry", status=401), "auth"),
        (Reply("The model `x` does not exist", status=404), "unknown_model"),
        (Reply("Slow down", status=429, retry_after=3600), "rate_limit"),
    ]:
        model.script = in_order(reply)
        result = await session.prompt("Work.")
        assert (result.status, result.fault and result.fault.kind) == ("failed", kind), result
    if name in ("builtin", "opencode", "gemini"):
        assert result.fault.retry_after == pytest.approx(3600, abs=60)


@pytest.mark.all_agents
@pytest.mark.parametrize("name", ["builtin", "opencode", "claude", "codex"])  # Gemini stops by itself
async def test_a_model_that_goes_in_circles_is_stopped(name, start, bench, model):
    model.script = lambda call: (
        REAL_AGENTS[name].shell(call, "echo same") if len(model.calls) < 99 else "Done."
    )
    result = await (await start()).prompt("Work.")
    assert result.fault and "went in circles" in result.fault.message
    assert "same" in next(entry.content for entry in bench.heard.entries if entry.content.startswith("→"))


@pytest.mark.all_agents
@pytest.mark.parametrize("name", ["opencode"])
async def test_an_opencode_subagent_is_counted_and_its_requests_are_answered(start, bench, model):
    model.script = in_order(
        ToolCall("task", {"description": "Help", "prompt": "Help.", "subagent_type": "general"}),
        lambda call: REAL_AGENTS["opencode"].shell(call, "touch by-subagent"),
        "Done.",
    )
    assert (await (await start(ask_permission=True)).prompt("Delegate.")).status == "finished"
    assert bench.heard.requests == ["bash: touch by-subagent"]
    assert (bench.cwd / "by-subagent").exists()
    assert bench.heard.usage.tokens == 120 * len(model.calls) == 480


@pytest.mark.all_agents
@pytest.mark.parametrize("name", ["opencode"])  # the others wait for five minutes or more
async def test_a_question_outlasts_the_agents_timeout_for_tools(start, model, tools):
    model.script = in_order(lambda call: call.use("question", text="Which?"), "Done.")
    turn = asyncio.create_task((await start()).prompt("Ask."))
    await tools.asked.wait()
    assert not (await asyncio.wait([turn], timeout=70))[0]
    tools.answered.set()
    await turn
    assert "Which?" in model.calls[-1].results[0].text


@pytest.mark.all_agents
@pytest.mark.parametrize("name", ["opencode", "claude"])
async def test_a_rate_limit_without_a_time_ends_the_turn_and_none_is_invented(start, model):
    model.script = in_order(Reply("Not now", status=429))
    fault = (await (await start()).prompt("Work.")).fault
    assert (fault.kind, fault.retry_after) == ("rate_limit", None)
