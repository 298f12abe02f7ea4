"""Reading messages and answering questions."""

from typing import Any

from loopd.domain.errors import Refusal
from loopd.domain.runs import Question, Questions
from loopd.domain.text import one_line
from loopd.operations.dispatch import Call, handles
from loopd.operations.views import offers_choices
from loopd.protocol.inbox import ANSWER_QUESTION, READ_INBOX, AnswerParams, Messages, ReadInboxParams
from loopd.protocol.rows import Done
from loopd.protocol.views import Choices, Option


@handles(READ_INBOX)
async def read_inbox(call: Call, params: ReadInboxParams) -> Messages:
    taken = await call.services.deliveries.read(call.caller.owner, params.wait_seconds, call.answered)
    return Messages(messages=taken)


@handles(ANSWER_QUESTION)
async def answer_question(call: Call, params: AnswerParams) -> Done:
    await call.services.questions.answer(_question(call, params.question_id).id, params.answer)
    return Done(message="Answered.")


@offers_choices("questions")
async def open_questions(call: Call, args: dict[str, Any]) -> Choices:
    questions = call.state.of(Questions).open.values()
    if not questions:
        raise Refusal("not_found", "No question is open.")
    options = [
        Option(value=each.id, label=one_line(each.text), description=each.subject) for each in questions
    ]
    return Choices(options=options, closed=True)


@offers_choices("answers")
async def answers(call: Call, args: dict[str, Any]) -> Choices:
    question = _question(call, args.get("question_id"))
    options = [Option(value=option, label=option) for option in question.options]
    return Choices(options=options, closed=question.kind == "permission", prompt=question.text)


def _question(call: Call, question_id: str | None) -> Question:
    questions = call.state.of(Questions).open
    if question_id is None and len(questions) > 1:
        raise Refusal("invalid_arguments", f"Several questions are open. Name one: {', '.join(questions)}.")
    question = questions.get(question_id or next(iter(questions), ""))
    if question is None:
        raise Refusal(
            "not_found", "That question is no longer open." if question_id else "No question is open."
        )
    return question
