"""What runs leave in the state: spend, and questions that wait for the user."""

from typing import Literal

from pydantic import BaseModel, Field

from loopd.domain.caps import minute_of, within_a_day
from loopd.domain.state import Event, Section, State
from loopd.domain.usage import Usage


class Question(BaseModel, frozen=True):
    id: str
    subject: str
    owner: str
    kind: Literal["question", "permission"]
    text: str
    options: list[str] = Field(default_factory=list)
    task_id: str | None = None
    """Set when a loop's task waits for it. It then stays open after the run that asked."""


class Questions(Section):
    open: dict[str, Question] = Field(default_factory=dict)

    def about(self, subject: str) -> list[Question]:
        return [question for question in self.open.values() if question.subject == subject]


class Spending(Section):
    by_subject: dict[str, Usage] = Field(default_factory=dict)
    cost_by_minute: dict[int, float] = Field(default_factory=dict)
    """For the 24 hours up to the latest cost."""

    def of(self, subject: str) -> Usage:
        return self.by_subject.get(subject, Usage())


class UsageRecorded(Event):
    subject: str
    run_id: str
    usage: Usage

    def apply(self, state: State) -> None:
        spending = state.of(Spending)
        spending.by_subject[self.subject] = spending.of(self.subject) + self.usage
        if self.usage.cost:
            minute = minute_of(self.at)
            if minute not in spending.cost_by_minute:
                spending.cost_by_minute = within_a_day(spending.cost_by_minute, self.at) | {minute: 0}
            spending.cost_by_minute[minute] += self.usage.cost


class QuestionAsked(Event):
    question: Question

    def apply(self, state: State) -> None:
        state.of(Questions).open[self.question.id] = self.question


class QuestionClosed(Event):
    question_id: str
    answer: str | None
    """None when the run ended first."""

    def apply(self, state: State) -> None:
        state.of(Questions).open.pop(self.question_id, None)
