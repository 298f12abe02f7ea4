"""A run's questions to the user."""

import asyncio
from collections.abc import Sequence
from typing import Literal

from loopd.domain.callers import USER
from loopd.domain.errors import Refusal
from loopd.domain.inbox import Inbox, MessagePosted, MessagesRead, Offer
from loopd.domain.loops.asking import answered, is_moot
from loopd.domain.runs import Question, QuestionAsked, QuestionClosed, Questions
from loopd.domain.state import Event, State
from loopd.domain.text import excerpt, one_line, plain
from loopd.engine.core import Engine, Service, new_id

YES, NO = "Allow", "Deny"


class QuestionService(Service):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._answers: dict[str, asyncio.Future[str]] = {}

    async def recover(self) -> None:
        await self.engine.journal.transact(
            lambda state: [
                QuestionClosed(question_id=each.id, answer=None)
                for each in state.of(Questions).open.values()
                if each.task_id is None
            ]
        )

    def reconcile(self) -> None:
        if _withdrawals(self.engine.state):
            self.engine.background.ensure("moot questions", self._withdraw, self.reconcile)

    async def _withdraw(self) -> None:
        await self.engine.journal.transact(_withdrawals)

    async def ask(
        self,
        subject: str,
        owner: str,
        kind: Literal["question", "permission"],
        text: str,
        options: Sequence[str],
    ) -> str:
        """Waits for as long as the user takes. Cancelling withdraws the question."""
        question = new_question(subject, owner, kind, text, options)
        answer = self._answers[question.id] = asyncio.Future[str]()
        try:
            await self.engine.journal.commit(*posting(question))
            return await answer
        finally:
            del self._answers[question.id]
            await self.engine.journal.transact(lambda state: _close(state, question.id, None))

    async def answer(self, question_id: str, answer: str) -> None:
        if not await self.engine.journal.transact(lambda state: _close(state, question_id, answer)):
            raise Refusal("not_found", f"The question `{question_id}` is no longer open.")
        if (waiting := self._answers.get(question_id)) and not waiting.done():
            waiting.set_result(answer)


def new_question(
    subject: str, owner: str, kind: Literal["question", "permission"], text: str, options: Sequence[str]
) -> Question:
    return Question(
        id=new_id("question"),
        subject=subject,
        owner=owner,
        kind=kind,
        text=excerpt(plain(text), 4000),
        options=[one_line(option) for option in options],
    )


def posting(question: Question) -> list[Event]:
    return [QuestionAsked(question=question), _announcement(question)]


def is_consent(answer: str) -> bool:
    return answer.strip().rstrip(".!").lower() in (YES.lower(), "yes", "y")


def _withdrawals(state: State) -> list[Event]:
    moot = [each for each in state.of(Questions).open.values() if is_moot(state, each)]
    return [event for each in moot for event in _close(state, each.id, None)]


def _close(state: State, question_id: str, answer: str | None) -> list[Event]:
    if question_id not in state.of(Questions).open:
        return []
    closed = QuestionClosed(question_id=question_id, answer=answer)
    if answer is None:
        return [closed]  # its message stays in the inbox, as the reason why the work went as it did
    outdated = [
        message.id
        for message in state.of(Inbox).of(USER)
        if any(offer.args.get("question_id") == question_id for offer in message.offers)
    ]
    read = [MessagesRead(owner=USER, ids=outdated)] if outdated else []
    return [closed, *read, *answered(state, state.of(Questions).open[question_id], answer)]


def _announcement(question: Question) -> MessagePosted:
    target = {"question_id": question.id}
    offers = [
        Offer(title=option, tool="answer_question", args=target | {"answer": option})
        for option in question.options
    ]
    if question.kind == "question":
        offers.append(Offer(title="Answer…", tool="answer_question", args=target))
    verb = "asks" if question.kind == "question" else "asks for permission"
    asker = f"worker of task {question.task_id} in" if question.task_id else "agent of"
    return MessagePosted(
        owner=USER,
        subject=question.subject,
        kind=question.kind,
        level="warning",
        text=f"The {asker} {question.subject} {verb}: {question.text}",
        offers=offers,
    )
