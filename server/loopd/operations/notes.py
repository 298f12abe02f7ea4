"""What the user and a loop's workers tell each other: notes and questions."""

import asyncio
import contextlib

from loopd.domain.errors import Refusal
from loopd.domain.loops.asking import patience
from loopd.domain.loops.briefing_events import AttemptPutOff, NoteAdded, NoteRemoved, TaskAsked
from loopd.domain.loops.briefings import Briefings, Note
from loopd.domain.runs import QuestionClosed
from loopd.domain.state import Event, State
from loopd.domain.terms import LoopTerms
from loopd.domain.text import one_line, plain
from loopd.engine.questions import new_question, posting
from loopd.operations.dispatch import Call, handles
from loopd.operations.loop_lookup import find_loop, own_attempt
from loopd.protocol import notes as rows
from loopd.protocol.goal_workers import QuestionParams
from loopd.protocol.notes import AddNoteParams, NoteInfo, NoteList, NoteResult, RemoveNoteParams
from loopd.protocol.rows import Done
from loopd.protocol.tasks import LoopParams

_MOST_NOTES_PER_TASK = 10
_MOST_FOR_A_WORKER = 200
_NO_ANSWER = (
    "The user has not answered yet. Leave the files in working order, say how far you got, and end your run "
    "now, without `task_update`. Your task starts again when the answer is there."
)


@handles(rows.ADD_NOTE)
async def add_note(call: Call, params: AddNoteParams) -> NoteResult:
    loop, by_worker = find_loop(call, params.loop_id), call.caller.role == "task_worker"
    text = plain(call.redact(params.text) if call.caller.run_id else params.text).strip()
    if not text:
        raise Refusal("invalid_arguments", "A note needs some text.")
    author = "worker" if by_worker else call.caller.owner
    note: Note | None = None

    def add(state: State) -> list[Event]:
        nonlocal note
        briefing = state.of(Briefings).of(loop.id)
        task_id = own_attempt(call, loop).task_id if by_worker else None
        alike = [each for each in briefing.notes.values() if each.by_worker == by_worker]
        if note := next((each for each in alike if each.text == text), None):
            return []
        if by_worker and sum(each.task_id == task_id for each in alike) >= _MOST_NOTES_PER_TASK:
            raise Refusal(
                "too_many", f"A task can add {_MOST_NOTES_PER_TASK} notes. Put the rest in your summary."
            )
        note = Note(
            id=briefing.next_note_id(), text=text, author=author, task_id=task_id, by_worker=by_worker
        )
        return [NoteAdded(loop_id=loop.id, note=note)]

    await call.engine.journal.transact(add)
    assert note is not None
    when = "starts from now on" if loop.armed else "starts after you resume the loop"
    return NoteResult(note=_info(note), message=f"Every worker that {when} gets the note {note.id}.")


@handles(rows.LIST_NOTES)
async def list_notes(call: Call, params: LoopParams) -> NoteList:
    notes = list(call.state.of(Briefings).of(find_loop(call, params.loop_id).id).notes.values())
    if call.caller.role == "task_worker":
        left_out = {note.id for note in [each for each in notes if each.by_worker][:-_MOST_FOR_A_WORKER]}
        notes = [note for note in notes if note.id not in left_out]
    return NoteList(notes=list(map(_info, notes)))


@handles(rows.REMOVE_NOTE)
async def remove_note(call: Call, params: RemoveNoteParams) -> Done:
    loop = find_loop(call, params.loop_id)
    note = call.state.of(Briefings).of(loop.id).notes.get(params.note_id)
    if note is None:
        name = one_line(params.note_id)
        raise Refusal("not_found", f"The loop {loop.id} has no note `{name}`. `loopd note` lists them.")
    if not (note.by_worker or call.caller.sees(note.author)):
        raise Refusal("forbidden", f"The user wrote the note {note.id}, so only they can remove it.")
    await call.engine.journal.commit(NoteRemoved(loop_id=loop.id, note_id=note.id))
    return Done(message=f"Removed the note {note.id}: {one_line(note.text, 60)}")


async def ask_for_task(call: Call, params: QuestionParams) -> str:
    """The run waits a while for the answer. After that only its task waits, and the question stays open."""
    loop, journal, run = find_loop(call, None), call.engine.journal, call.run
    attempt = own_attempt(call, loop)
    if call.state.of(LoopTerms).of(loop.id).foreground:  # A CI job would wait until its runner ends it.
        raise Refusal(
            "unsupported",
            "Nobody can answer in this loop. Decide, and say so on a line that starts with `Assumption:`. "
            "If you can't, mark your task blocked and give the question as the reason.",
        )
    options = list(map(call.redact, params.options))
    question = new_question(loop.id, loop.owner, "question", call.redact(params.question), options)
    question = question.model_copy(update={"task_id": attempt.task_id})
    answers: list[str] = []

    def post(_: object) -> list[Event]:
        if own_attempt(call, loop).task_id in loop.plan.asking:
            raise Refusal("too_many", f"Your task has an open question already. {_NO_ANSWER}")
        asked = TaskAsked(loop_id=loop.id, task_id=attempt.task_id, question_id=question.id)
        return [asked, *posting(question)]

    def listen(events: list[Event]) -> None:
        closed = (each for each in events if isinstance(each, QuestionClosed))
        answers.extend(each.answer for each in closed if each.question_id == question.id and each.answer)

    with journal.committed.listening(lambda events: listen(list(events))):
        await journal.transact(post)
        run.note(f"Asked: {question.text}")
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(patience(loop, attempt.run_id)):
                await journal.until(lambda: answers)
        await journal.transact(
            lambda _: [] if answers else [AttemptPutOff(loop_id=loop.id, run_id=attempt.run_id)]
        )
    if not answers:
        raise Refusal("no_answer_yet", _NO_ANSWER)
    run.note(f"Answered: {answers[0]}")
    return answers[0]


def _info(note: Note) -> NoteInfo:
    return NoteInfo(id=note.id, text=note.text, author=note.author, task_id=note.task_id)
