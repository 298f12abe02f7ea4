"""Who is asking."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Role = Literal[
    "user",  # a person at an editor or the command line
    "owner",  # an agent that arms loops and creates goals
    "task_worker",
    "planner",
    "reviewer",
    "rule_writer",
    "goal_worker",
    "goal_reader",  # the worker of a read-only goal
]
USER = "user"


@dataclass(frozen=True)
class Caller:
    role: Role
    owner: str
    """For a worker, the owner of the work that it does."""
    folder: Path
    env: Mapping[str, str] = field(repr=False)
    run_id: str | None = None
    subject: str | None = None
    """The loop, goal or chat that the caller's run belongs to."""
    agent: str | None = None
    model: str | None = None

    def sees(self, owner: str) -> bool:
        return self.role == "user" or owner == self.owner
