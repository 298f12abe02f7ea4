"""The guard's findings for each loop and goal, and what the user said of them."""

from pydantic import BaseModel, Field

from loopd.domain.findings import Finding
from loopd.domain.state import Event, Section, State


class Baseline(BaseModel, frozen=True):
    """The tree as the user last had it. The guard compares their files with it, as well as with the first."""

    tree: str
    paths: list[str] = Field(default_factory=list)
    settled: list[Finding] = Field(default_factory=list)
    """Accepted or in review. Only an earlier baseline showed them, and they are still the user's to see."""


class Reviews(Section):
    findings: dict[str, list[Finding]] = Field(default_factory=dict)
    owners: dict[str, str] = Field(default_factory=dict)
    checkouts: dict[str, str] = Field(default_factory=dict)
    excused: dict[str, dict[str, str]] = Field(default_factory=dict)
    """Per subject, the ids that were accepted or sent for review. They stay so if they come back."""
    saved_by_user: dict[str, set[str]] = Field(default_factory=dict)
    baselines: dict[str, Baseline] = Field(default_factory=dict)
    unstored: dict[str, dict[str, str]] = Field(default_factory=dict)
    """Per subject, a digest from arming of each protected file that no tree holds."""

    def of(self, subject: str) -> list[Finding]:
        return self.findings.get(subject, [])

    def open(self, subject: str) -> list[Finding]:
        return [finding for finding in self.of(subject) if finding.status == "open"]

    def with_statuses(self, subject: str, findings: list[Finding]) -> list[Finding]:
        excused, saved = self.excused.get(subject, {}), self.saved_by_user.get(subject, ())

        def status(finding: Finding) -> str:
            return excused.get(finding.id) or ("review" if finding.path in saved else finding.status)

        return [finding.model_copy(update={"status": status(finding)}) for finding in findings]

    def forget(self, subject: str) -> None:
        for table in type(self).model_fields:
            getattr(self, table).pop(subject, None)

    def replace(self, subject: str, findings: list[Finding]) -> None:
        self.findings[subject] = self.with_statuses(subject, findings)
        excused = self.excused.setdefault(subject, {})
        excused.update((each.id, each.status) for each in self.findings[subject] if each.status != "open")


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

    def apply(self, state: State) -> None:
        reviews = state.of(Reviews)
        reviews.saved_by_user.setdefault(self.subject, set()).add(self.path)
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


def describe(finding: Finding) -> str:
    place = finding.path if finding.line is None else f"{finding.path}:{finding.line}"
    return f"{place}: {finding.message}"
