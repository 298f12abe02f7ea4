"""Which providers there are, which of them are set up, and what models they offer."""

import asyncio
import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from loopd.agents.builtin.faults import failure

_LISTING_SECONDS = 2.0


@dataclass(frozen=True)
class Provider:
    name: str
    key_variable: str
    url_variable: str | None = None
    default_model: str | None = None
    default_url: str | None = None
    needs_key: bool = True

    @property
    def key(self) -> str:
        return os.environ.get(self.key_variable, "").strip()

    @property
    def url(self) -> str | None:
        """The server that the user chose, if any."""
        url = os.environ.get(self.url_variable or "", "").strip().rstrip("/")
        if url and not self.needs_key and url.count("/") == 2:
            return f"{url}/v1"  # local servers announce their address without it
        return url or None

    @property
    def is_set_up(self) -> bool:
        return bool(self.key if self.needs_key else self.url)

    def check(self) -> None:
        if self.needs_key and not self.key:
            hint = " (any text, if the server needs none)" if self.url else ""
            raise failure("auth", f"There is no API key for {self.name}: set {self.key_variable}{hint}.")
        if not (self.key.isascii() and self.key.isprintable()):
            raise failure("auth", f"{self.key_variable} has characters that no key has: copy the key again.")
        if not self.needs_key and not (self.url or self.default_url):
            raise failure("unavailable", f"There is no server for {self.name}: set {self.url_variable}.")
        if self.url and not _is_web_address(self.url):
            raise failure("unavailable", f"{self.url_variable} is no address: write it as http://HOST:PORT/…")


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


_PLAIN = ("alibaba", "cerebras", "crusoe", "fireworks", "moonshotai", "nebius", "ovhcloud", "sambanova")
PROVIDERS = {
    provider.name: provider
    for provider in (
        Provider("anthropic", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "claude-sonnet-5-5"),
        Provider("openai", "OPENAI_API_KEY", "OPENAI_BASE_URL", "gpt-6.2-sol"),
        Provider("openrouter", "OPENROUTER_API_KEY", default_model="anthropic/claude-sonnet-5.5"),
        Provider(
            "ollama",
            "OLLAMA_API_KEY",
            "OLLAMA_BASE_URL",
            default_url="http://localhost:11434/v1",
            needs_key=False,
        ),
        Provider("vllm", "VLLM_API_KEY", "VLLM_BASE_URL", needs_key=False),
        Provider("azure", "AZURE_OPENAI_API_KEY"),
        Provider("heroku", "HEROKU_INFERENCE_KEY"),
        Provider("vercel", "VERCEL_AI_GATEWAY_API_KEY"),
        *(Provider(name, f"{name.upper()}_API_KEY") for name in (*_PLAIN, "deepseek", "together", "zai")),
    )
}


@dataclass(frozen=True)
class ModelName:
    provider: Provider
    name: str

    def __str__(self) -> str:
        return f"{self.provider.name}/{self.name}"


def usable_model(text: str) -> ModelName:
    """Checks all that can be checked without calling the model."""
    provider, _, name = text.partition("/")
    if not name or text.split() != [text]:
        example = f"anthropic/{PROVIDERS['anthropic'].default_model}"
        raise failure("unknown_model", f"{text!r} is no model name: write provider/model, as in {example}.")
    if provider not in PROVIDERS:
        raise failure(
            "unknown_model",
            f"There is no provider {provider!r}: use one of {', '.join(sorted(PROVIDERS))}, "
            "or openai/NAME with OPENAI_BASE_URL.",
        )
    PROVIDERS[provider].check()
    return ModelName(PROVIDERS[provider], name)


async def default_model() -> ModelName:
    ready = [provider for provider in PROVIDERS.values() if provider.is_set_up]
    if not ready:
        raise failure(
            "auth",
            "The builtin agent has no API key: set ANTHROPIC_API_KEY or OPENAI_API_KEY, "
            "or pass --model ollama/NAME for a local model.",
        )
    for provider in ready:
        provider.check()
        served = await _served(provider) if provider.url else []
        name = served[0] if served and provider.default_model not in served else provider.default_model
        if name:
            return ModelName(provider, name)
    raise failure("unknown_model", f"No model was chosen: pass --model {ready[0].name}/NAME.")


async def available_models() -> list[str]:
    """Asks only servers that the user named. The hosted providers' models come from pydantic-ai's list."""
    ready = [provider for provider in PROVIDERS.values() if provider.is_set_up]
    listings = await asyncio.gather(*map(_offered, ready))
    return [
        f"{provider.name}/{name}" for provider, names in zip(ready, listings, strict=True) for name in names
    ]


async def _offered(provider: Provider) -> list[str]:
    if provider.url:
        return await _served(provider)
    from pydantic_ai.models import known_model_names

    prefix = f"{provider.name}:"
    return [name.removeprefix(prefix) for name in known_model_names() if name.startswith(prefix)]


async def _served(provider: Provider) -> list[str]:
    import httpx2

    url = f"{provider.url}/models"
    headers = {"Authorization": f"Bearer {provider.key}"} if provider.key else {}
    if provider.name == "anthropic":
        url = f"{provider.url}/v1/models"
        headers["anthropic-version"] = "2023-06-01"
    try:
        async with httpx2.AsyncClient() as client, asyncio.timeout(_LISTING_SECONDS):
            response = await client.get(url, headers=headers)
        return [str(model["id"]) for model in response.raise_for_status().json()["data"]]
    except Exception:
        return []  # many servers have no listing, and a model call reports anything worse
