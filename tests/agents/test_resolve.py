import subprocess
import sys

import pytest

from loopd.agents.resolve import check_model, list_agents, resolve_agent, unmeasurable
from loopd.domain.agents import AgentSettings
from loopd.domain.errors import Refusal
from loopd.domain.usage import Budget
from tests.support.repos import write

CONFIGURED = {
    "mine": AgentSettings(command=["my-agent", "--acp"], env={"MY_FLAG": "1"}, manual=True),
    "codemod": AgentSettings(command=["/bin/sh"], protocol="exec"),
    "hollow": AgentSettings(),
}


@pytest.fixture
def having(tmp_path):
    def having(*programs, **variables):
        write(tmp_path, dict.fromkeys(programs, "#!/bin/sh\n"))
        return {"PATH": str(tmp_path), **variables}

    return having


def resolve(name, env, configured=CONFIGURED, worker=None):
    return resolve_agent(name, worker=worker, configured=configured, env=env)


@pytest.mark.parametrize(
    ("programs", "variables", "expected"),
    [
        (["gemini", "opencode"], {}, "opencode"),
        (["gemini", "codex-acp"], {"OPENAI_API_KEY": "k"}, "codex"),
        (["my-agent"], {"ANTHROPIC_API_KEY": "k"}, "builtin"),
        ([], {"OPENROUTER_API_KEY": "k"}, "builtin"),
        ([], {"OLLAMA_BASE_URL": "http://127.0.0.1:1"}, "builtin"),
    ],
)
def test_the_default_is_the_first_installed(having, programs, variables, expected):
    assert resolve(None, having(*programs, **variables)).name == expected


def test_a_manual_agent_is_no_default(having):
    configured = {"opencode": AgentSettings(manual=True)}
    assert resolve(None, having("opencode", "gemini"), configured).name == "gemini"


@pytest.mark.parametrize("env", [{}, {"PATH": ""}])
def test_the_servers_own_path_and_keys_do_not_count(having, monkeypatch, env):
    for name, value in having("opencode", OPENAI_API_KEY="k").items():
        monkeypatch.setenv(name, value)
    with pytest.raises(Refusal, match="No agent is installed"):
        resolve(None, env, {})


def test_the_one_configured_agent_is_the_default(having):
    configured = {name: CONFIGURED[name] for name in ("mine", "codemod")}
    assert resolve(None, having("opencode", "my-agent"), configured).name == "codemod"


@pytest.mark.parametrize("name", ["claude", "codex"])
@pytest.mark.parametrize("is_named", [True, False])
def test_an_agent_without_its_adapter_is_offered_that(having, name, is_named):
    with pytest.raises(Refusal, match=rf"needs an adapter.*`loopd init`.*/{name}.*acp@\d") as caught:
        resolve(name if is_named else None, having(name), {})
    assert [offer["tool"] for offer in caught.value.details["offers"]] == ["loopd_init"]


def test_an_untested_agent_is_marked_and_never_a_default(having):
    env = having("goose")
    assert resolve("goose", env).command == ("goose", "acp")
    listed = {agent.name: agent.description for agent in list_agents({}, env)}
    assert listed["goose"] == "Goose (untested)" and "kimi" not in listed
    with pytest.raises(Refusal, match="Name one of goose"):
        resolve(None, env, {})


def test_a_bad_rate_limit_pattern_is_refused_at_once():
    configured = {"mine": AgentSettings(command=["/bin/sh"], protocol="exec", rate_limit_pattern="(limit")}
    with pytest.raises(Refusal, match="is not valid"):
        resolve("mine", {}, configured)


def test_settings_and_mode_carry_over(having):
    agent = resolve("mine/plan", having("my-agent"))
    assert (list(agent.command), agent.mode, agent.env, agent.manual) == (
        ["my-agent", "--acp"],
        "plan",
        {"MY_FLAG": "1"},
        True,
    )


@pytest.mark.parametrize(
    ("name", "worker", "cure"),
    [
        (None, None, "Name one of codemod"),
        ("opencode", None, "npm install -g opencode-ai"),
        ("opencod", None, "Did you mean `opencode`?"),
        ("zzz", None, "Choose one of opencode"),
        ("claude", None, "npm install -g @agentclientprotocol/claude-agent-acp"),
        ("mine", None, "my-agent was not found"),
        ("hollow", None, "[agents.hollow]"),
        ("codemod/plan", None, "Drop /plan"),
        (None, " ", "empty"),
    ],
)
def test_a_refusal_names_the_cure(having, name, worker, cure):
    with pytest.raises(Refusal) as caught:
        resolve(name, having(), worker=worker)
    assert caught.value.code == "missing_agent"
    assert cure in caught.value.message


@pytest.mark.parametrize(
    ("name", "model", "variables", "complaint"),
    [
        ("builtin", "openai/x", {"OPENAI_API_KEY": "k"}, None),
        ("builtin", "ollama/qwen3:8b", {}, None),
        ("builtin", "openrouter/a/b", {"OPENROUTER_API_KEY": "k"}, None),
        ("builtin", "anthropic/x", {"OPENAI_API_KEY": "k"}, "ANTHROPIC_API_KEY"),
        ("builtin", "openai/x", {"OPENAI_BASE_URL": "http://127.0.0.1:1"}, "OPENAI_API_KEY"),
        ("builtin", None, {"OPENAI_API_KEY": " "}, "OPENAI_API_KEY"),
        ("builtin", "antropic/x", {}, "Did you mean `anthropic`?"),
        ("builtin", "openai-chat/x", {}, None),
        ("builtin", "vllm/x", {}, "set VLLM_BASE_URL"),
        ("builtin", "ollama/x", {"OLLAMA_BASE_URL": "no-scheme"}, "OLLAMA_BASE_URL is no address"),
        ("builtin", "openai/x", {"OPENAI_API_KEY": "“k”"}, "copy the key again"),
        ("builtin", "gpt-5", {"OPENAI_API_KEY": "k"}, "provider/gpt-5"),
        ("opencode", "gpt-5", {}, "provider/gpt-5"),
        ("opencode", "openai/", {}, "provider/model"),
        ("gemini", "two words", {}, "provider/model"),
        ("gemini", "gemini-2.5-pro", {}, None),
    ],
)
def test_models_are_checked_up_front(having, name, model, variables, complaint):
    env = having("opencode", "gemini", **variables)
    try:
        check_model(resolve(name, env), model, env)
    except Refusal as refusal:
        assert complaint and complaint in refusal.message
    else:
        assert complaint is None


def test_the_list_says_what_is_installed_and_how_to_get_the_rest(having):
    agents = {agent.name: agent for agent in list_agents(CONFIGURED, having("gemini", "my-agent"))}
    assert [name for name, agent in agents.items() if agent.installed] == ["gemini", "mine", "codemod"]
    assert [name for name, agent in agents.items() if agent.manual] == ["mine"]
    assert "npm install" in agents["codex"].description
    assert "ANTHROPIC_API_KEY" in agents["builtin"].description


@pytest.mark.parametrize(
    ("name", "model", "budget", "refused"),
    [
        ("codemod", None, Budget(tokens=1), True),
        ("codemod", None, Budget(cost=1), True),
        ("codemod", None, Budget(), False),
        ("builtin", "ollama/x", Budget(cost=1), True),
        ("builtin", "ollama/x", Budget(tokens=1), False),
        ("builtin", "openai/gpt-5", Budget(cost=1), False),
    ],
)
def test_a_budget_that_cannot_be_measured_is_known(name, model, budget, refused):
    assert bool(unmeasurable(resolve(name, {}), model, budget)) == refused


def test_resolving_and_exec_agents_import_nothing_slow():
    code = "import sys, loopd.agents.resolve, loopd.agents.launch; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"acp", "mcp", "pydantic_ai", "genai_prices", "httpx2"} & set(modules)
