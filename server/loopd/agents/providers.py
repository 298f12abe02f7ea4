"""The providers from which the built-in agent can take a default, and whose settings are checked at arming.

Any other provider is pydantic-ai's to find, which is too slow to import in the server.
"""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from loopd.domain.errors import Refusal

SET_A_KEY = "set ANTHROPIC_API_KEY or OPENAI_API_KEY"


@dataclass(frozen=True)
class Provider:
    name: str
    key_variable: str
    url_variable: str | None = None
    default_model: str | None = None
    default_url: str | None = None
    needs_key: bool = True

    def key(self, env: Mapping[str, str]) -> str:
        return env.get(self.key_variable, "").strip()

    def url(self, env: Mapping[str, str]) -> str | None:
        """The server that the user chose, if any."""
        url = env.get(self.url_variable or "", "").strip().rstrip("/")
        if url and not self.needs_key and url.count("/") == 2:
            return f"{url}/v1"  # local servers announce their address without it
        return url or None

    def check(self, env: Mapping[str, str]) -> None:
        key, url = self.key(env), self.url(env)
        if self.needs_key and not key:
            hint = " (to any text, if your server needs none)" if url else ""
            message = f"There is no API key for {self.name}: set {self.key_variable}{hint}."
            raise Refusal("missing_api_key", message)
        if not (key.isascii() and key.isprintable()):
            message = f"{self.key_variable} has characters that no key has: copy the key again."
            raise Refusal("missing_api_key", message)
        if not self.needs_key and not (url or self.default_url):
            raise Refusal("unavailable", f"There is no server for {self.name}: set {self.url_variable}.")
        if url and not _is_web_address(url):
            raise Refusal("unavailable", f"{self.url_variable} is no address: write it as http://HOST:PORT/…")


# In the order in which a default is sought.
_TABLE = (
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
)
PROVIDERS = {provider.name: provider for provider in _TABLE}


def providers_set_up(env: Mapping[str, str]) -> list[Provider]:
    return [each for each in _TABLE if (each.key(env) if each.needs_key else each.url(env))]


def require_a_provider(env: Mapping[str, str]) -> None:
    if not providers_set_up(env):
        cure = f"{SET_A_KEY}, or choose a local model with --model ollama/NAME"
        raise Refusal("missing_api_key", f"The built-in agent has no API key: {cure}.")


def checked_provider(model: str, env: Mapping[str, str]) -> Provider | None:
    """That of a `provider/model`, after all the checks that need no call to it. None if it is not in here."""
    name, _, rest = model.partition("/")
    if not name or not rest or model.split() != [model]:
        raise Refusal("invalid_model", f"{model!r} is not a model. Write it as provider/model.")
    if name in PROVIDERS:
        PROVIDERS[name].check(env)
    elif meant := difflib.get_close_matches(name.lower(), PROVIDERS, n=1, cutoff=0.88):
        raise no_such_provider(name, f" Did you mean `{meant[0]}`?")
    return PROVIDERS.get(name)


def no_such_provider(name: str, hint: str = "") -> Refusal:
    cure = "openai/NAME with OPENAI_BASE_URL reaches any compatible server."
    return Refusal("invalid_model", f"The built-in agent has no provider {name!r}.{hint} {cure}")


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
