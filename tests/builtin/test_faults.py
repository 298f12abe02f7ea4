import socket
import time
from email.utils import formatdate

import pytest
from acp import RequestError

from tests.builtin.harness import KEY
from tests.support.model import Reply, ToolCall, in_order


async def fault_of(work):
    with pytest.raises(RequestError) as caught:
        await work
    message = str(caught.value)
    assert "\n" not in message and KEY not in message
    return caught.value.data["kind"], caught.value.data["retryAfter"], message


@pytest.mark.parametrize(
    ("reply", "kind", "retry_after", "calls", "words"),
    [
        (Reply(status=429, retry_after=90), "rate_limit", 90, 1, "rate limited"),
        (Reply(status=429), "rate_limit", None, 1, "rate limited"),
        (Reply(status=429, retry_after="soon"), "rate_limit", None, 1, "rate limited"),
        (Reply(status=429, retry_after=0), "rate_limit", 0, 4, "rate limited"),
        (Reply(status=402), "rate_limit", None, 1, "add credit"),
        (Reply(f"Bad key\n{KEY}", status=401), "auth", None, 1, "_API_KEY"),
        (Reply(status=404), "unknown_model", None, 1, "model's name"),
        (Reply("tiny does not support tools", status=400), "unknown_model", None, 1, "can't call tools"),
        (Reply("This exceeds the available context size", status=400), "overflow", None, 1, "too long"),
        (Reply("Odd request", status=400), "passing", None, 1, "Odd request"),
        (Reply(status=500), "outage", None, 4, "HTTP 500"),
        (Reply("No worker with this context size is up", status=503), "outage", None, 4, "HTTP 503"),
        (Reply(status=503, retry_after=60), "outage", 60, 1, "HTTP 503"),
        (Reply(status=403, body="<html><title>Blocked</title></html>"), "outage", None, 1, "“Blocked”"),
        (Reply("Try again in 2m5s", status=429), "rate_limit", 125, 1, "rate limited"),
    ],
)
@pytest.mark.slow
async def test_provider_errors(each_dialect, model, start, reply, kind, retry_after, calls, words):
    model.script = lambda call: reply
    *fault, message = await fault_of((await start()).prompt())
    assert (*fault, len(model.calls)) == (kind, retry_after, calls)
    assert words in message


async def test_a_key_that_the_provider_echoes_is_hidden_despite_a_stray_newline(model, start, env):
    env.update(OPENAI_API_KEY=f"{KEY}\n", ANTHROPIC_API_KEY="")
    model.script = lambda call: Reply(f"Bad key {KEY}.", status=401)
    assert "Bad key [OPENAI_API_KEY]" in (await fault_of((await start()).prompt()))[2]


async def test_retry_after_may_be_a_date(model, start):
    model.script = lambda call: Reply(status=429, retry_after=formatdate(time.time() + 3600, usegmt=True))
    _, retry_after, _ = await fault_of((await start()).prompt())
    assert 3400 < retry_after <= 3600


async def test_retries_are_visible_but_not_part_of_the_answer(model, start):
    model.script = in_order(Reply(status=529), Reply(status=500), "Done.")
    agent = await start()
    assert await agent.prompt() == "end_turn"
    assert (agent.text("agent_thought_chunk").count("Trying again"), agent.text()) == (2, "Done.")


async def test_a_prompt_that_is_sent_again_after_a_fault_is_kept_once(model, start):
    model.script = in_order(Reply(status=429), "Done.")
    agent = await start()
    await fault_of(agent.prompt())
    await agent.prompt()
    assert [message.text for message in model.calls[-1].messages] == ["Work."]


async def test_overflow_is_reported_when_compacting_does_not_help(model, start):
    model.script = in_order(ToolCall("list_files"), Reply("maximum context length is 10", status=400))
    kind, _, _ = await fault_of((await start()).prompt())
    assert (kind, len(model.calls), len(model.side_calls)) == ("overflow", 3, 1)


@pytest.mark.parametrize("summary", ["", Reply("The user", truncated=True)])
async def test_a_failed_summary_loses_nothing(model, start, summary):
    model.side_script = lambda call: summary
    agent = await start()
    await agent.prompt("Remember me.")
    await fault_of(agent.prompt("/compact"))
    await agent.prompt()
    assert "Remember me." in model.calls[-1].text


async def test_a_server_that_is_down_is_named_without_its_password(model, start, env):
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unserved.getsockname()[1]}"
        env["OPENAI_BASE_URL"] = f"http://me:hunter2@{address}/v1"
        kind, _, message = await fault_of((await start()).prompt())
    assert kind == "outage"
    assert address in message and "OPENAI_BASE_URL" in message and "hunter2" not in message


@pytest.mark.parametrize(
    ("variables", "kind", "words"),
    [
        ({}, "auth", "ANTHROPIC_API_KEY or OPENAI_API_KEY"),
        ({"LOOPD_AGENT_MODEL": "anthropic/x"}, "auth", "set ANTHROPIC_API_KEY"),
        ({"LOOPD_AGENT_MODEL": "openai/x", "OPENAI_API_KEY": " "}, "auth", "set OPENAI_API_KEY"),
        ({"LOOPD_AGENT_MODEL": "openai/x", "OPENAI_API_KEY": f"“{KEY}”"}, "auth", "copy the key again"),
        ({"LOOPD_AGENT_MODEL": "gpt-5"}, "unknown_model", "provider/model"),
        ({"LOOPD_AGENT_MODEL": "opnai/gpt-5"}, "unknown_model", "no provider 'opnai'"),
        ({"LOOPD_AGENT_MODEL": "nobody/x"}, "unknown_model", "no provider 'nobody'"),
        ({"LOOPD_AGENT_MODEL": "deepseek/x"}, "auth", "DEEPSEEK_API_KEY"),
        ({"LOOPD_AGENT_MODEL": "groq/x"}, "unavailable", "pydantic-ai-slim[groq]"),
        ({"LOOPD_AGENT_MODEL": "vllm/x"}, "unavailable", "set VLLM_BASE_URL"),
        ({"OLLAMA_BASE_URL": "no-scheme"}, "unavailable", "OLLAMA_BASE_URL is no address"),
        ({"LOOPD_AGENT_COST_LIMIT": "nan"}, "unavailable", "set it to a number"),
        ({"LOOPD_AGENT_STATE": ""}, "unavailable", "set LOOPD_AGENT_STATE"),
    ],
)
async def test_a_bad_setup_is_refused_when_the_session_opens(start, env, variables, kind, words):
    env.update(variables)
    found, _, message = await fault_of(start())
    assert found == kind and words in message


@pytest.mark.parametrize(
    ("option", "value", "kind"),
    [("model", "deepseek/x", "auth"), ("model", "x", "unknown_model"), ("mode", "yolo", "unavailable")],
)
async def test_a_refused_option_changes_nothing(model, start, option, value, kind):
    agent = await start()
    assert (await fault_of(agent.set(option, value)))[0] == kind
    await agent.prompt()
    assert model.calls[0].model == "scripted" and "shell" in model.calls[0].tools


@pytest.mark.parametrize("content", [b'{"version": 1, "mess', b'{"version": 2, "messages": []}', b"\xff"])
async def test_an_unreadable_history_is_left_as_it_is(model, start, tmp_path, content):
    session_id = (await start()).session_id
    path = tmp_path / "state" / f"{session_id}.json"
    path.write_bytes(content)
    assert "damaged" in (await fault_of(start(session_id)))[2]
    assert path.read_bytes() == content


async def test_an_unknown_session_is_refused(model, start):
    assert "open a new one" in (await fault_of(start("abc123")))[2]


async def test_an_answer_that_breaks_off_is_no_finished_turn(model, start):
    model.script = lambda call: Reply("I will now", broken_off=True)
    kind, _, message = await fault_of((await start()).prompt())
    assert (kind, len(model.calls)) == ("outage", 4) and "broke off" in message


async def test_a_context_that_no_summary_makes_room_in_is_a_fault(model, start, env):
    env["LOOPD_AGENT_CONTEXT_WINDOW"] = "10000"
    model.script = lambda call: Reply(tool_calls=[call.use("list_files")], input_tokens=9000)
    kind, _, message = await fault_of((await start()).prompt())
    assert (kind, len(model.calls)) == ("overflow", 2) and "9,000 of its 10,000 tokens" in message
