"""The built-in agent's providers, as far as they can be checked without starting it."""

from collections.abc import Mapping

from loopd.domain.errors import Refusal
from loopd.domain.validation import suggestion

_USUALLY_NAMED = """
    anthropic openai openrouter alibaba cerebras crusoe deepseek fireworks moonshotai nebius ovhcloud
    sambanova together zai
"""
KEY_VARIABLES = {name: f"{name.upper()}_API_KEY" for name in _USUALLY_NAMED.split()} | {
    "azure": "AZURE_OPENAI_API_KEY",
    "heroku": "HEROKU_INFERENCE_KEY",
    "vercel": "VERCEL_AI_GATEWAY_API_KEY",
}
LOCAL_SERVER_VARIABLES = {"ollama": "OLLAMA_BASE_URL", "vllm": "VLLM_BASE_URL"}
SET_A_KEY = "set ANTHROPIC_API_KEY or OPENAI_API_KEY"


def has_provider(env: Mapping[str, str]) -> bool:
    return any(env.get(name, "").strip() for name in (KEY_VARIABLES | LOCAL_SERVER_VARIABLES).values())


def check_provider(model: str | None, env: Mapping[str, str]) -> None:
    if model is None:
        if not has_provider(env):
            cure = f"{SET_A_KEY}, or choose a local model with --model ollama/NAME"
            raise Refusal("missing_api_key", f"The built-in agent has no API key: {cure}.")
        return
    provider = model.partition("/")[0]
    if provider in LOCAL_SERVER_VARIABLES:
        return
    if provider not in KEY_VARIABLES:
        cure = suggestion(provider, KEY_VARIABLES | LOCAL_SERVER_VARIABLES)
        raise Refusal(
            "invalid_model",
            f"The built-in agent has no provider {provider!r}.{cure} "
            "openai/NAME with OPENAI_BASE_URL reaches any compatible server.",
        )
    if not env.get(key := KEY_VARIABLES[provider], "").strip():
        hint = " (to any text, if your server needs none)" if env.get(f"{provider.upper()}_BASE_URL") else ""
        raise Refusal("missing_api_key", f"The model {model} needs an API key. Set {key}{hint}.")
