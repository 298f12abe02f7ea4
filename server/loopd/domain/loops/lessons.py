"""What a loop learns from its own fixes: a lesson for each kind of problem that recurs."""

from typing import NamedTuple

from pydantic import BaseModel, Field

from loopd.domain.usage import Usage

FIXES_TO_LEARN_FROM = 3
MOST_FIXES_SHOWN = 6
FEWEST_PROBLEMS_LEFT = 10
MOST_REQUESTS = 2
MOST_PROPOSALS_PER_REQUEST = 5


class Place(NamedTuple):
    """Where the verify command reported a problem. Both numbers start at 1."""

    line: int
    column: int | None


class Edit(BaseModel, frozen=True):
    """Whole lines of a file, before and after a change."""

    path: str
    line: int
    old: str
    new: str


class VerifiedFix(Edit, frozen=True):
    """An edit that removed problems of one kind, and of no other."""

    message: str
    blob: str
    """The whole file before the edit, since a few lines alone may not parse."""
    places: list[Place]


class RuleRequest(BaseModel):
    """One run of the rule writer, and what came of it."""

    run_id: str
    rule: str = ""
    """The last one that it proposed."""
    proposals: int = 0
    rejection: str | None = None
    task_id: str | None = None
    """The task that applies the rule, once it is accepted."""
    seconds: float = 0
    usage: Usage = Usage()
    samples: list[Edit] = Field(default_factory=list)
    """A few of the rule's edits."""


class Lesson(BaseModel):
    name: str
    """The tool's code for the problem, or its message if it gives no code."""
    language: str
    """As ast-grep spells it."""
    left: int = 0
    fixes: list[VerifiedFix] = Field(default_factory=list)
    requests: list[RuleRequest] = Field(default_factory=list)
