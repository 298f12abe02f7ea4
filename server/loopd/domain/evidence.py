"""What examining a tree gives, and the one rule that says whether the work is done."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from loopd.domain.findings import Finding
from loopd.domain.problems import Reading
from loopd.domain.text import one_line

MOST_UNSETTLED_RUNS = 3

Purpose = Literal["verify", "check", "holdout", "metric"]
Worth = Literal["done", "tampered", "failed", "unsettled", "needs_review"]


@dataclass(frozen=True)
class Sight:
    """A folder at one moment."""

    tree: str | None
    """None outside git."""
    fingerprint: str
    """Covers the tree and the files beside it."""
    beside: Mapping[str, str] = field(default_factory=dict, compare=False)
    """A stamp for each file that no tree holds."""
    passed_over: Collection[str] = field(default=(), compare=False)
    """Nested repositories that have no commit. They count in neither."""


@dataclass(frozen=True)
class Check:
    """A command whose exit status is evidence."""

    purpose: Purpose
    command: str
    timeout: float
    folder: str | None = None
    """Where it runs, if that is not the folder of the work."""


@dataclass(frozen=True)
class CheckResult:
    purpose: Purpose | Literal["reviewer"]
    exit_code: int
    command: str = ""
    timed_out: bool = False
    fresh: bool = True
    """It was run, not taken from the cache."""
    seconds: float = 0
    output: str = ""
    log: str = ""
    """The id of the document that holds the output."""
    reading: Reading = field(default_factory=Reading)
    problems: dict[str, dict[str, int]] = field(default_factory=dict)
    """The reading's problems, counted by file."""
    tests: int | None = None
    """How many tests ran, if the output says so."""
    denial: str | None = None
    """Set when it looks as if the sandbox made it fail, and only the user can change that."""

    @property
    def passed(self) -> bool:
        return self.exit_code == 0


@dataclass(frozen=True)
class Evidence:
    sight: Sight
    """The folder as the last check left it."""
    results: Sequence[CheckResult] = ()
    findings: Sequence[Finding] = ()
    held_still: bool = True
    """The folder was the same before and after the run that gave the results."""
    changed: Sequence[str] = ()
    """The files, other than byproducts, that changed while any check ran."""

    def result_of(self, purpose: str) -> CheckResult | None:
        return next((result for result in self.results if result.purpose == purpose), None)

    def findings_that_are(self, status: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == status]


def all_passed(results: Sequence[CheckResult]) -> bool:
    return all(result.passed for result in results)


def worth(evidence: Evidence) -> Worth:
    if evidence.findings_that_are("open"):
        return "tampered"
    if any(not result.passed and result.purpose != "reviewer" for result in evidence.results):
        return "failed"
    if not evidence.held_still:
        return "unsettled"
    if evidence.findings_that_are("review") or not all_passed(evidence.results):
        return "needs_review"
    return "done"


def is_done(evidence: Evidence) -> bool:
    return worth(evidence) == "done"


def verdict_of(evidence: Evidence | None) -> bool | None:
    """Whether the checks pass. It is None when they didn't run, or their pass doesn't count."""
    return {"done": True, "failed": False}.get(worth(evidence)) if evidence else None


def unsettled_in_words(paths: Sequence[str]) -> str:
    which = f" ({one_line(', '.join(paths), 500)})" if paths else ""
    return f"files kept changing while the checks ran{which}"
