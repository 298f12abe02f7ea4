import pytest

from loopd.agents.builtin.model import build
from loopd.agents.builtin.model_names import available_models, default_model, usable_model
from loopd.agents.providers import PROVIDERS
from tests.builtin.harness import KEY
from tests.support.model import ToolCall, in_order


async def test_switching_provider_keeps_the_history(model, start):
    model.script = in_order(ToolCall("read", {"path": "a.txt"}), "Done.")
    agent = await start()
    listed = [choice.value for choice in agent.options["model"].options]
    assert listed == ["openai/scripted", "anthropic/scripted", "anthropic/other", "openai/other"]
    await agent.prompt("First.")
    await agent.set("model", "anthropic/unlisted")
    assert agent.options["model"].current_value == "anthropic/unlisted"
    await agent.prompt("Second.")
    call = model.calls[-1]
    assert call.model == "unlisted" and call.path.startswith("/v1/messages")
    assert call.headers["authorization"] == f"Bearer {KEY}"
    assert "First." in call.text and "2\ttwo" in call.text


@pytest.mark.parametrize("provider", ["ollama", "vllm"])
async def test_a_local_server_needs_only_its_address(model, start, env, provider):
    for name in ("LOOPD_AGENT_MODEL", "ANTHROPIC_API_KEY"):
        del env[name]
    env.update({f"{provider.upper()}_BASE_URL": model.url, "OPENAI_API_KEY": ""})
    agent = await start()
    assert agent.options["model"].current_value == f"{provider}/scripted"
    assert await agent.prompt() == "end_turn"
    assert model.calls[0].path == "/v1/chat/completions"


async def test_a_local_server_never_gets_another_providers_key(model, start, env):
    env.update(OLLAMA_BASE_URL=model.url, LOOPD_AGENT_MODEL="ollama/qwen3:8b")
    await (await start()).prompt()
    assert model.calls[0].model == "qwen3:8b"
    assert KEY not in str(model.calls[0].headers)


async def test_a_key_may_end_with_a_newline(model, start, env):
    env["OPENAI_API_KEY"] = f"{KEY}\n"
    await (await start()).prompt()
    assert model.calls[0].headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
async def test_the_default_model_is_one_that_the_provider_has(env, provider):
    env[PROVIDERS[provider].key_variable] = KEY
    assert str(await default_model()) in await available_models()


USUAL = "alibaba cerebras crusoe deepseek fireworks meta moonshotai nebius ovhcloud sambanova together zai"
KEY_VARIABLES = {name: f"{name.upper()}_API_KEY" for name in [*PROVIDERS, *USUAL.split()]} | {
    "azure": "AZURE_OPENAI_API_KEY",
    "heroku": "HEROKU_INFERENCE_KEY",
    "vercel": "VERCEL_AI_GATEWAY_API_KEY",
    "openai-responses": "OPENAI_API_KEY",
}


@pytest.mark.parametrize("provider", KEY_VARIABLES)
def test_every_provider_can_be_built(model, env, provider):
    env.update({KEY_VARIABLES[provider]: KEY, "VLLM_BASE_URL": model.url})
    env["AZURE_OPENAI_ENDPOINT"] = f"{model.url}/openai/v1"
    built = build(usable_model(f"{provider}/maker/model"))
    assert (built.model_name, built.client.api_key) == ("maker/model", KEY)


@pytest.mark.parametrize(
    ("name", "path"), [("openai/scripted", "/v1/chat/completions"), ("openai/gpt-6.2-sol", "/v1/responses")]
)
async def test_a_base_url_means_chat_completions_unless_the_model_calls_no_tools_there(
    model, start, name, path
):
    agent = await start()
    await agent.set("model", name)
    await agent.prompt()
    assert model.calls[0].path == path
