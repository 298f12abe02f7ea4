"""The pull requests that were opened for isolated work."""

from pydantic import BaseModel, Field

from loopd.domain.state import Event, Section, State


class PullRequest(BaseModel, frozen=True):
    branch: str
    url: str
    draft: bool
    owners: str | None = None
    """For one part of split work."""


class PullRequests(Section):
    by_subject: dict[str, dict[str, PullRequest]] = Field(default_factory=dict)
    """For each loop or goal, by branch."""
    settled: dict[str, float] = Field(default_factory=dict)
    """For each loop with `--pr`, the time of the latest stop that has been dealt with."""

    def of(self, subject: str) -> list[PullRequest]:
        return list(self.by_subject.get(subject, {}).values())


class PullRequestOpened(Event):
    """Or brought up to date."""

    subject: str
    request: PullRequest

    def apply(self, state: State) -> None:
        state.of(PullRequests).by_subject.setdefault(self.subject, {})[self.request.branch] = self.request


class PullRequestSettled(Event):
    """What `--pr` asks for has been done, or has failed and been told."""

    subject: str
    stopped_at: float

    def apply(self, state: State) -> None:
        state.of(PullRequests).settled[self.subject] = self.stopped_at
