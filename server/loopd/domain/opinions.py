"""What the reviewer of a loop or goal has said."""

from collections.abc import Sequence

from pydantic import BaseModel, Field

from loopd.domain.evidence import CheckResult
from loopd.domain.state import Event, Section, State

MOST_REVIEW_ROUNDS = 3


class Opinion(BaseModel, frozen=True):
    fingerprint: str
    """Of the tree that was reviewed."""
    approved: bool
    remarks: str = ""
    overruled: bool = False
    """The user accepted the work in spite of the remarks."""

    def as_result(self) -> CheckResult:
        return CheckResult(
            "reviewer", exit_code=int(not (self.approved or self.overruled)), output=self.remarks
        )


class Opinions(Section):
    given: dict[str, list[Opinion]] = Field(default_factory=dict)
    asked: dict[str, tuple[str, str]] = Field(default_factory=dict)
    """Per subject, the run that owes an opinion and the fingerprint that it is about."""

    def of(self, subject: str) -> list[Opinion]:
        return self.given.get(subject, [])

    def objects(self, subject: str) -> bool:
        return any(not opinion.as_result().passed for opinion in self.of(subject)[-1:])


class OpinionAsked(Event):
    subject: str
    run_id: str
    fingerprint: str

    def apply(self, state: State) -> None:
        state.of(Opinions).asked[self.subject] = self.run_id, self.fingerprint


class OpinionGiven(Event):
    """It is stored when the reviewer gives it, so a crash never pays for a review twice."""

    subject: str
    opinion: Opinion

    def apply(self, state: State) -> None:
        opinions = state.of(Opinions)
        opinions.asked.pop(self.subject, None)
        opinions.given.setdefault(self.subject, []).append(self.opinion)


class OpinionOverruled(Event):
    subject: str

    def apply(self, state: State) -> None:
        if given := state.of(Opinions).of(self.subject):
            given[-1] = given[-1].model_copy(update={"overruled": True})


def opinion_on(opinions: Sequence[Opinion], fingerprint: str | None) -> Opinion | None:
    return opinions[-1] if opinions and opinions[-1].fingerprint == fingerprint else None


def objections(opinions: Sequence[Opinion]) -> int:
    return sum(not opinion.approved for opinion in opinions)
