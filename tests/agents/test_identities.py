from pathlib import Path

import pytest

from loopd.config import Config, LimitSettings
from loopd.domain.agents import AgentSettings, Identity
from loopd.domain.callers import Caller
from loopd.domain.errors import Refusal
from loopd.domain.usage import Budget
from loopd.engine.identities import choose_identity, named_identity, spending_warnings


@pytest.mark.parametrize(
    ("text", "agent", "model"),
    [
        ("claude", "claude", None),
        (" mine ", "mine", None),
        ("claude:", "claude", None),
        ("builtin:ollama/qwen3:8b", "builtin", "ollama/qwen3:8b"),
        ("ollama/qwen3:8b", "codex", "ollama/qwen3:8b"),
        ("haiku", "codex", "haiku"),
    ],
)
def test_an_agent_a_model_or_both_can_be_named(text, agent, model):
    config = Config(agents={"mine": AgentSettings(command=["mine"])})
    named = named_identity(text, Identity(agent="codex", model="gpt-5"), config)
    assert named == Identity(agent=agent, model=model)


def choose(asked, config, budget):
    return choose_identity(asked, Caller("user", "user", Path("/"), {}), config, budget)[0]


def test_a_model_with_no_agent_installed_goes_to_the_built_in_one():
    assert choose(Identity(model="deepseek/chat"), Config(), Budget()).agent == "builtin"


def test_a_configured_budget_lets_a_worker_command_through_with_a_warning():
    config, worker = Config(limits=LimitSettings(cost_budget=5.0)), Identity(worker="true")
    assert choose(worker, config, Budget(cost=5)) == worker
    assert ["limits.cost_budget" in text for text in spending_warnings([worker], config, {})] == [True]
    with pytest.raises(Refusal, match="reports no tokens or cost"):
        choose(worker, config, Budget(cost=2))


@pytest.mark.parametrize(
    ("identity", "key", "warned"),
    [
        (Identity(agent="claude"), "k", True),
        (Identity(worker="claude -p"), "k", True),
        (Identity(agent="claude"), "", False),
        (Identity(agent="builtin"), "k", False),
    ],
)
def test_arming_says_when_a_key_pays_in_place_of_a_subscription(identity, key, warned):
    config = Config(agents={"claude": AgentSettings(command=["bin/claude-agent-acp"])})
    warnings = spending_warnings([identity, identity], config, {"ANTHROPIC_API_KEY": key})
    assert ["billed to that key" in text for text in warnings] == [True] * warned
