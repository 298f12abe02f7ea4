"""Reading ACP messages as plain JSON, since agents stray from the schema and extend it."""

from typing import Any

from loopd.domain.environments import Redactor
from loopd.domain.text import storable

Json = dict[str, Any]


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def number(value: Any) -> float | None:
    """Counts, costs and delays are all finite and not negative."""
    return value if type(value) in (int, float) and 0 <= value < float("inf") else None


def whole(value: Any) -> int:
    return int(number(value) or 0)


def string(value: Any) -> str:
    """Half of a surrogate pair is valid in JSON, and can't be stored."""
    return storable(value) if isinstance(value, str) else ""


def redacted(value: Any, redact: Redactor) -> Any:
    if isinstance(value, dict):
        return {key: redacted(item, redact) for key, item in value.items()}
    if isinstance(value, list):
        return [redacted(item, redact) for item in value]
    return redact(value) if isinstance(value, str) else value
