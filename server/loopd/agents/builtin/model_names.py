"""Which models this process can use, and which it takes when none is chosen."""

import asyncio
import os
import re
from dataclasses import dataclass

from pydantic_ai.exceptions import UserError
from pydantic_ai.models import known_model_names
from pydantic_ai.providers import infer_provider, infer_provider_class

from loopd.agents.builtin.faults import describe, failure
from loopd.agents.providers import (
    PROVIDERS,
    Provider,
    checked_provider,
    no_such_provider,
    providers_set_up,
    require_a_provider,
)

LISTING_SECONDS = 2.0


@dataclass(frozen=True)
class ModelName:
    provider: Provider
    name: str

    def __str__(self) -> str:
        return f"{self.provider.name}/{self.name}"


def usable_model(text: str) -> ModelName:
    provider, _, name = text.partition("/")
    if provider == "gateway" and "/" in name:  # pydantic-ai's own, which names the provider behind it
        route, _, name = name.partition("/")
        provider = f"{provider}/{route}"
    return ModelName(checked_provider(text, os.environ) or _looked_up(provider), name)


def _looked_up(name: str) -> Provider:
    try:
        infer_provider_class(name)
    except ValueError:
        raise no_such_provider(name) from None
    except ImportError as error:
        raise failure("unavailable", f"{name} needs a package beside Loopd: {describe(error)}.") from error
    try:
        infer_provider(name)
    except UserError as error:  # it names the variables; the rest is for Python programmers
        advice = re.split(r" or pass | To try ", describe(error))[0].rstrip(".,")
        raise failure("auth", f"The provider {name} is not set up. {advice}.") from error
    return _with_usual_key(name)


def _with_usual_key(name: str) -> Provider:
    return Provider(name, re.sub(r"\W", "_", name.upper()) + "_API_KEY")


async def default_model() -> ModelName:
    require_a_provider(os.environ)
    ready = providers_set_up(os.environ)
    for provider in ready:
        provider.check(os.environ)
        served = await _served(provider)
        name = served[0] if served and provider.default_model not in served else provider.default_model
        if name:
            return ModelName(provider, name)
    raise failure("unknown_model", f"No model was chosen: pass --model {ready[0].name}/NAME.")


async def available_models() -> list[str]:
    """Asks only servers that the user named. The hosted providers' models come from pydantic-ai's list."""
    others = {name.partition(":")[0] for name in known_model_names()} - PROVIDERS.keys()
    keyed = [provider for provider in map(_with_usual_key, sorted(others)) if provider.key(os.environ)]
    ready = [*providers_set_up(os.environ), *keyed]
    listings = await asyncio.gather(*map(_offered, ready))
    return [
        f"{provider.name}/{name}" for provider, names in zip(ready, listings, strict=True) for name in names
    ]


async def _offered(provider: Provider) -> list[str]:
    if provider.url(os.environ):
        return await _served(provider)
    prefix = f"{provider.name}:"
    return [name.removeprefix(prefix) for name in known_model_names() if name.startswith(prefix)]


async def _served(provider: Provider) -> list[str]:
    """What the server that the user named for this provider lists, if there is one."""
    server, key = provider.url(os.environ), provider.key(os.environ)
    if not server:
        return []
    import httpx2

    url = f"{server}/models"
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    if provider.name == "anthropic":
        url = f"{server}/v1/models"
        headers["anthropic-version"] = "2023-06-01"
    try:
        async with httpx2.AsyncClient() as client, asyncio.timeout(LISTING_SECONDS):
            response = await client.get(url, headers=headers)
        return [str(model["id"]) for model in response.raise_for_status().json()["data"]]
    except Exception:
        return []  # many servers have no listing, and a model call reports anything worse
