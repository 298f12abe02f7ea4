"""How one turn of an agent went, and what it said on the way."""

from typing import Literal

from pydantic import BaseModel

FaultKind = Literal[
    "rate_limit",
    "outage",  # the provider is overloaded, failing or out of reach
    "auth",
    "unknown_model",
    "overflow",
    "unavailable",  # the program can't be started, or lacks the mode asked for
    "empty",  # the turn ended at once, with no output and no tool call
    "unfinished",  # the agent stopped short, at a limit of its own or by refusing
    "silent",  # no activity for too long
    "crashed",  # the process ended in the middle of the turn
    "passing",  # anything else; worth another try
]
LASTING_FAULTS: frozenset[FaultKind] = frozenset({"auth", "unknown_model", "overflow", "unavailable"})
PROVIDER_FAULTS: frozenset[FaultKind] = frozenset({"rate_limit", "outage"})
"""They pass in time, and neither the work nor the agent is to blame."""


class Fault(BaseModel, frozen=True):
    kind: FaultKind
    message: str
    retry_after: float | None = None
    """Seconds, only when the provider gave them."""
    doubtful: bool = False
    """A wrong address looks just the same, since the provider itself gave no answer."""
    after_answers: bool = False
    """The model had answered earlier in the turn."""


class TurnResult(BaseModel, frozen=True):
    status: Literal["finished", "cancelled", "failed"]
    text: str = ""
    """The agent's last message, or the tail of an exec agent's output."""
    exit_code: int | None = None
    """An exec agent's. Its turn is `finished` with any code that doesn't stand for a fault."""
    fault: Fault | None = None


class TranscriptEntry(BaseModel, frozen=True):
    role: Literal["user", "assistant", "thought", "tool", "output", "host"]
    content: str
    """Consecutive `assistant`, `thought` and `output` entries are chunks of one message."""
