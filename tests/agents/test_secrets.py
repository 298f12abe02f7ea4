"""No key, nor a part of one, gets past the agent layer."""

import pytest

from loopd.agents.contract import Agent, AgentError
from tests.support.fake_agent import FakeAgent

KEY = "made-up-key-0123456789"


def has_part_of_key(text):
    return KEY[:10] in text or KEY[-10:] in text


@pytest.mark.parametrize(
    "step",
    [
        {"die": 1, "stderr": f"Bad key {KEY}"},
        {"die": 1, "stderr": KEY + "." * 388},
        {"error": {"code": 401, "message": f"Bad key {KEY}"}},
        {"error": {"code": 401, "message": "Internal error", "data": {"details": "." * 485 + KEY}}},
    ],
)
async def test_a_failed_start(bench, step):
    bench.env["MY_API_KEY"] = KEY
    with pytest.raises(AgentError, match="KEY") as caught:
        await bench.fake(script={"on_start": [step]})
    assert not has_part_of_key(caught.value.fault.message)


async def test_a_turn_of_an_agent_with_a_key_in_its_own_settings(bench):
    cut_in_half = {"shell": "printf x%985s; printf $MY_API_KEY; printf %2000sx"}
    fake = FakeAgent(bench.scratch, turns=[[cut_in_half, {"ask": f"login {KEY}"}, {"say": KEY}]])
    session = await bench.start(Agent("fake", fake.command, "acp", env={"MY_API_KEY": KEY}))
    assert (await session.prompt("Work.")).text == "[MY_API_KEY]"
    assert bench.heard.requests == ["login [MY_API_KEY]"]
    assert not has_part_of_key(bench.heard.text())


async def test_the_output_of_a_plain_command(bench):
    line = "printf $MY_API_KEY; printf %3984s; printf made"
    session = await bench.start(Agent("mod", ["sh", "-c", line], "exec", env={"MY_API_KEY": KEY}))
    result = await session.prompt("")
    assert result.text.split() == bench.heard.text().split() == ["[MY_API_KEY]", "made"]
