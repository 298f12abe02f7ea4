"""A goal's status, as one table."""

from typing import Literal

from loopd.domain.errors import Refusal

Status = Literal["active", "paused", "blocked", "budget_limited", "usage_limited", "complete"]
Move = Literal[
    "pause",
    "resume",
    "retry",
    "steer",
    "block",
    "complete",
    "force-block",
    "force-complete",
    "spend the budget of",
    "rate-limit",
]

TRANSITIONS: dict[Status, dict[Move, Status]] = {
    "active": {
        "pause": "paused",
        "steer": "active",
        "block": "blocked",
        "complete": "complete",
        "force-block": "blocked",
        "force-complete": "complete",
        "spend the budget of": "budget_limited",
        "rate-limit": "usage_limited",
    },
    "paused": {"resume": "active", "force-block": "blocked", "force-complete": "complete"},
    "blocked": {
        "resume": "active",
        "retry": "active",
        "force-block": "blocked",
        "force-complete": "complete",
    },
    "budget_limited": {
        "resume": "active",
        "retry": "active",
        "force-block": "blocked",
        "force-complete": "complete",
    },
    "usage_limited": {
        "pause": "paused",
        "resume": "active",
        "retry": "active",
        "steer": "active",
        "block": "blocked",
        "force-block": "blocked",
        "force-complete": "complete",
    },
    "complete": {},
}
# A rate-limited goal goes on by itself, so it keeps the writer slot and the server.
UNDER_WAY: frozenset[Status] = frozenset({"active", "usage_limited"})
_CURES: dict[Status, str] = {
    "active": "It is already under way.",
    "paused": "Resume it first.",
    "blocked": "Retry it first.",
    "budget_limited": "Raise its budget first.",
    "usage_limited": "Resume it first.",
    "complete": "Create a new goal for further work.",
}


def allows(status: Status, move: Move) -> bool:
    return move in TRANSITIONS[status]


def after(status: Status, move: Move) -> Status:
    if not allows(status, move):
        raise Refusal("invalid_transition", f"Can't {move} a goal that is {status}. {_CURES[status]}")
    return TRANSITIONS[status][move]
