"""A problem is one item in a verify command's output."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

TEST_FAILED = "test-failed"
TEST_ERROR = "test-error"


class Problem(NamedTuple):
    path: str
    """Relative to the folder that verify ran in, with forward slashes."""
    line: int | None
    column: int | None
    rule: str
    """The tool's own code or rule name; empty when it gives none."""
    message: str
    severity: Literal["error", "warning"] = "error"


@dataclass(frozen=True)
class Reading:
    """What could be read from one run's output."""

    problems: list[Problem] = field(default_factory=list)
    crashed: bool = False
    """The tool died before it finished, so a low count means nothing."""
    masked: bool = False
    """A syntax, import or collection error hides other problems, so fixing it may raise the count."""
    unlisted: int = 0
    """How many more problems the tool says that it found but did not show."""
