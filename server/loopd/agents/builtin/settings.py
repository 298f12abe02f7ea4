"""What the client tells this process through its environment."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from loopd.agents.builtin.faults import failure
from loopd.domain.usage import Budget

PREFIX = "LOOPD_AGENT_"


@dataclass(frozen=True)
class Settings:
    state_dir: Path
    model: str | None
    ask: bool
    budget: Budget
    context_window: int | None

    @classmethod
    def from_environment(cls) -> "Settings":
        env = {
            name.removeprefix(PREFIX): text for name, text in os.environ.items() if name.startswith(PREFIX)
        }
        if not env.get("STATE"):
            raise failure("unavailable", f"There is no folder for histories: set {PREFIX}STATE to one.")
        return cls(
            state_dir=Path(env["STATE"]),
            model=env.get("MODEL") or None,
            ask=env.get("ASK") == "1",
            budget=Budget(cost=_number(env, "COST_LIMIT"), tokens=_whole_number(env, "TOKEN_LIMIT")),
            context_window=_whole_number(env, "CONTEXT_WINDOW"),
        )


def _number(env: Mapping[str, str], name: str) -> float | None:
    if not (text := env.get(name)):
        return None
    try:
        if abs(number := float(text)) < float("inf"):
            return number
    except ValueError:
        pass
    raise failure("unavailable", f"{PREFIX}{name} is {text!r}: set it to a number, or unset it.")


def _whole_number(env: Mapping[str, str], name: str) -> int | None:
    number = _number(env, name)
    return None if number is None else int(number)
