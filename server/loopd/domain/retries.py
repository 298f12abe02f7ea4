"""How long to wait after an agent's fault, and whom to try next."""

import re
from collections.abc import Iterable

from loopd.domain.agents import Identity
from loopd.domain.errors import Refusal
from loopd.domain.turns import Fault

MOST_FALLBACKS = 16
_LONGEST_WAIT = 1800.0
# The agent's name comes first, so `ollama/qwen3:8b` is a model and `claude:` an agent.
_AGENT_AND_MODEL = re.compile(r"([\w.-]+):(.*)")


def backoff_seconds(failures: int) -> float:
    """After the nth fault in a row."""
    return min(300.0, 2.0 * 3.0 ** min(failures - 1, 10))


def rate_limit_wait(fault: Fault, waits: int) -> tuple[float, bool]:
    """The seconds to wait after `waits` earlier ones in a row, and whether the provider named them."""
    own = min(_LONGEST_WAIT, 60.0 * 2.0 ** min(waits, 10))
    if fault.retry_after is not None and fault.kind == "rate_limit":
        return max(1.0, fault.retry_after), True
    # A server that is down can't know when it will be back, so it may only ask for more patience.
    asked = min(_LONGEST_WAIT, fault.retry_after or 0)
    return max(own, asked), asked >= own


def spelt_identity(text: str) -> Identity:
    """Reads `provider/model`, `agent:provider/model` or `agent:`."""
    if named := _AGENT_AND_MODEL.fullmatch(text):
        return Identity(agent=named[1], model=named[2] or None)
    return Identity(model=text)


def fallback_identities(entries: Iterable[str]) -> list[Identity]:
    """An entry without an agent is another model of the same agent."""
    distinct = dict.fromkeys(entry.strip() for entry in entries)
    identities = [spelt_identity(entry) for entry in distinct if entry]
    if len(identities) > MOST_FALLBACKS:
        raise Refusal("invalid_fallback_models", f"Name at most {MOST_FALLBACKS} fallbacks.")
    return identities
