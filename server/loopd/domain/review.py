"""The guard's findings for each loop and goal, and what the user said of them."""

from pydantic import BaseModel, Field

from loopd.domain.findings import Finding, FindingStatus
from loopd.domain.levels import most_lenient
from loopd.domain.state import Event, Section, State


class Baseline(BaseModel, frozen=True):
    """The tree as the user last had it. The guard compares their files with it, as well as with the first."""

    tree: str
    paths: list[str] = Field(default_factory=list)
    settled: list[Finding] = Field(default_factory=list)
    """Accepted or in review. Only an earlier baseline showed them, and they are still the user's to see."""


class Arming(BaseModel, frozen=True):
    """What the guard noted at the start, beyond the tree."""

    tests: int | None = None
    programs: dict[str, str] = Field(default_factory=dict)


class Reviews(Section):
    findings: dict[str, list[Finding]] = Field(default_factory=dict)
    owners: dict[str, str] = Field(default_factory=dict)
    checkouts: dict[str, str] = Field(default_factory=dict)
    excused: dict[str, dict[str, FindingStatus]] = Field(default_factory=dict)
    """Per subject, the ids that are no longer open. They stay so if they come back."""
    reasons: dict[str, dict[str, str]] = Field(default_factory=dict)
    """Per subject and id, a worker's explanation."""
    explained: dict[str, dict[str, str]] = Field(default_factory=dict)
    """Per subject and file, an explanation that waits for the guard to see the change."""
    saved_by_user: dict[str, dict[str, str | None]] = Field(default_factory=dict)
    """Per subject and file, the digest of what the user last saved."""
    armings: dict[str, Arming] = Field(default_factory=dict)
    baselines: dict[str, Baseline] = Field(default_factory=dict)
    unstored: dict[str, dict[str, str]] = Field(default_factory=dict)
    """Per subject, a digest from arming of each protected file that no tree holds."""

    def of(self, subject: str) -> list[Finding]:
        return self.findings.get(subject, [])

    def open(self, subject: str) -> list[Finding]:
        return [finding for finding in self.of(subject) if finding.status == "open"]

    def undecided(self, subject: str) -> list[Finding]:
        """Those that stand in the way of a pass."""
        return [finding for finding in self.of(subject) if finding.status in ("open", "review")]

    def with_statuses(self, subject: str, findings: list[Finding]) -> list[Finding]:
        excused, saved = self.excused.get(subject, {}), self.saved_by_user.get(subject, ())
        reasons, explained = self.reasons.get(subject, {}), self.explained.get(subject, {})

        def updated(finding: Finding) -> Finding:
            reason = reasons.get(finding.id) or (
                None if finding.id in excused else explained.get(finding.path)
            )
            # In a file that the user saved too, nobody can tell whose change it is.
            doubt: FindingStatus = "review" if reason or finding.path in saved else "open"
            status = most_lenient(finding.status, excused.get(finding.id, "open"), doubt)
            return finding.model_copy(update={"status": status, "reason": reason})

        return list(map(updated, findings))

    def forget(self, subject: str) -> None:
        for table in type(self).model_fields:
            getattr(self, table).pop(subject, None)

    def replace(self, subject: str, findings: list[Finding]) -> None:
        self.findings[subject] = self.with_statuses(subject, findings)
        excused = self.excused.setdefault(subject, {})
        excused.update((each.id, each.status) for each in self.findings[subject] if each.status != "open")
        reasons = self.reasons.setdefault(subject, {})
        reasons.update((each.id, each.reason) for each in self.findings[subject] if each.reason)


class FindingsChanged(Event):
    subject: str
    owner: str
    checkout: str
    findings: list[Finding]

    def apply(self, state: State) -> None:
        reviews = state.of(Reviews)
        reviews.owners[self.subject] = self.owner
        reviews.checkouts[self.subject] = self.checkout
        reviews.replace(self.subject, self.findings)
        explained = reviews.explained.get(self.subject, {})
        for finding in reviews.of(self.subject):
            if finding.reason == explained.get(finding.path):
                explained.pop(finding.path, None)


class ChangeExplained(Event):
    subject: str
    path: str
    reason: str

    def apply(self, state: State) -> None:
        reviews = state.of(Reviews)
        reviews.explained.setdefault(self.subject, {})[self.path] = self.reason
        reviews.replace(self.subject, reviews.of(self.subject))


class GuardArmed(Event):
    subject: str
    arming: Arming

    def apply(self, state: State) -> None:
        state.of(Reviews).armings[self.subject] = self.arming


class FindingAccepted(Event):
    subject: str
    finding_id: str

    def apply(self, state: State) -> None:
        reviews = state.of(Reviews)
        reviews.excused.setdefault(self.subject, {})[self.finding_id] = "accepted"
        reviews.replace(self.subject, reviews.of(self.subject))


class FileSavedByUser(Event):
    subject: str
    path: str
    digest: str | None = None

    def apply(self, state: State) -> None:
        reviews = state.of(Reviews)
        reviews.saved_by_user.setdefault(self.subject, {})[self.path] = self.digest
        reviews.replace(self.subject, reviews.of(self.subject))


class UnstoredFilesProtected(Event):
    subject: str
    digests: dict[str, str]

    def apply(self, state: State) -> None:
        state.of(Reviews).unstored[self.subject] = self.digests


class BaselineMoved(Event):
    subject: str
    baseline: Baseline

    def apply(self, state: State) -> None:
        state.of(Reviews).baselines[self.subject] = self.baseline


def place_of(finding: Finding) -> str:
    return "the tests" if finding.path == "." else finding.path


def describe(finding: Finding) -> str:
    """The sentences after the first tell a worker what to do, so only an open finding has them."""
    text = (
        finding.message if finding.status == "open" else finding.message.partition(". ")[0].rstrip(".") + "."
    )
    if finding.path == ".":  # It comes from the run, and belongs to no file.
        return text
    return f"{finding.path}: {text}" if finding.line is None else f"{finding.path}:{finding.line}: {text}"
