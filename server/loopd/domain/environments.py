"""What may be stored of a client's environment, and what must never be."""

import re
from collections.abc import Mapping

from pydantic import BaseModel, Field

UMASK_VARIABLE = "LOOPD_UMASK"
"""A client's umask travels in its environment, and so reaches all that is started for it."""
_HARMLESS = frozenset(
    {"PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "HOME", "LANG", "LC_ALL", "TZ", "TMPDIR", "SHELL"}
) | {UMASK_VARIABLE}
# Without its base URL, a key would be sent to a host that the user never meant.
_NEEDED = re.compile(r"(API_KEY|INFERENCE_KEY|AUTH_TOKEN|OAUTH_TOKEN|_BASE_URL)$")
_SAME_PROVIDER = {"CLAUDE": "ANTHROPIC", "CODEX": "OPENAI", "GOOGLE": "GEMINI"}
_SECRET = re.compile(r"(?:^|_)(?:API_?KEY|KEY$|TOKEN|SECRET|\w*PASSWORD)(?:_|$)")
# Replacing a word such as `postgres`, a number or a path would garble code and file names.
_ORDINARY_VALUE = re.compile(r"[a-z]{0,15}|\d+|/(?:[a-z_.-]+|Users|Library)/.*")
_SHORTEST_SECRET = 8


class StoredEnvironment(BaseModel, frozen=True):
    names: list[str] = Field(default_factory=list)
    harmless: dict[str, str] = Field(default_factory=dict)

    @classmethod
    def of(cls, env: Mapping[str, str]) -> "StoredEnvironment":
        names = sorted(name for name, value in env.items() if value and (name + value).isprintable())
        return cls(names=names, harmless={name: env[name] for name in names if name in _HARMLESS})

    def restored(self, fallback: Mapping[str, str]) -> dict[str, str]:
        return {name: fallback[name] for name in self.names if name in fallback} | self.harmless

    def missing_from(self, env: Mapping[str, str]) -> list[str]:
        return [name for name in self.names if _NEEDED.search(name) and not env.get(name)]


def umask_in(env: Mapping[str, str]) -> int:
    """-1 if there is none, which `subprocess` takes to mean the parent's own."""
    text = env.get(UMASK_VARIABLE, "")
    return int(text, 8) if re.fullmatch("[0-7]{3}", text) else -1


def without_foreign_keys(offered: Mapping[str, str], own: Mapping[str, str]) -> dict[str, str]:
    """What running work may take up. Another host's keys and base URL come together or not at all."""
    theirs, ours = _by_provider(offered), _by_provider(own)
    foreign = {
        name
        for provider, values in theirs.items()
        if (present := ours.get(provider, {})).keys() - values.keys() and _hosts(present) != _hosts(values)
        for name in values
    }
    return {name: value for name, value in offered.items() if name not in foreign}


def _by_provider(env: Mapping[str, str]) -> dict[str, dict[str, str]]:
    providers: dict[str, dict[str, str]] = {}
    for name, value in env.items():
        if value and _NEEDED.search(name):
            word = name.partition("_")[0]
            providers.setdefault(_SAME_PROVIDER.get(word, word), {})[name] = value
    return providers


def _hosts(values: Mapping[str, str]) -> set[str]:
    return {value for name, value in values.items() if name.endswith("_BASE_URL")}


class Redactor:
    """Keeps the values of secret variables out of transcripts, logs and events."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self.secrets: dict[str, str] = {}
        for name, value in env.items():
            if _SECRET.search(name) and not _ORDINARY_VALUE.fullmatch(value):
                self.hide(name, value)

    def hide(self, name: str, value: str) -> None:
        """Each of its lines too, since output is read line by line and a terminal changes their ends."""
        parts = [value, *map(str.strip, value.splitlines())]
        self.secrets |= {part: f"[{name}]" for part in parts if len(part) >= _SHORTEST_SECRET}

    def __call__(self, text: str) -> str:
        for value, label in self.secrets.items():
            text = text.replace(value, label)
        return text

    def split(self, text: str) -> tuple[str, str]:
        """For text that comes in pieces: what can be shown, and an end that may be the start of a secret."""
        text = self(text)
        cut = len(text)
        for value in self.secrets:
            start = text.find(value[0], max(0, len(text) - len(value) + 1), cut)
            while start >= 0 and not value.startswith(text[start:]):
                start = text.find(value[0], start + 1, cut)
            cut = start if start >= 0 else cut
        return text[:cut], text[cut:]
