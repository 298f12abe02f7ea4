import pytest

from loopd.config import Config
from loopd.domain.agents import AgentSettings, Identity
from loopd.engine.identities import named_identity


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
