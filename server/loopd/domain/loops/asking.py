"""A task's question to the user. It outlives the run that asked it, and the server."""

from loopd.domain.callers import USER
from loopd.domain.loops.briefing_events import NoteAdded, TaskAsked
from loopd.domain.loops.briefings import Briefings, Note
from loopd.domain.loops.loop import Loop, Loops
from loopd.domain.runs import Question
from loopd.domain.state import Event, State
from loopd.domain.text import excerpt, one_line, plain

_SECONDS_WHILE_OTHERS_WAIT = 10
_SECONDS = 300


def patience(loop: Loop, run_id: str) -> float:
    """How long a run waits for its answer before it makes way. It must not be taken for silent."""
    working = [each for each in loop.attempts.values() if each.ending is None]
    all_ask = len(working) >= loop.spec.parallelism and all(
        each.task_id in loop.plan.asking for each in working
    )
    holds_the_loop = loop.attempts[run_id].worktree is None or all_ask
    in_the_way = holds_the_loop and loop.plan.next_claimable() is not None
    return min(_SECONDS_WHILE_OTHERS_WAIT if in_the_way else _SECONDS, loop.spec.limits.silence_timeout / 2)


def is_moot(state: State, question: Question) -> bool:
    """Its task was completed or dropped, or its loop removed."""
    if question.task_id is None:
        return False
    loop = state.of(Loops).by_id.get(question.subject)
    return loop is None or loop.plan.asking.get(question.task_id) != question.id


def answered(state: State, question: Question, answer: str) -> list[Event]:
    """The answer becomes a note, so that no later worker asks again."""
    if question.task_id is None or is_moot(state, question):
        return []
    note = Note(
        id=state.of(Briefings).of(question.subject).next_note_id(),
        text=f"Asked “{one_line(question.text, 600)}”, the user answered: {excerpt(plain(answer), 2000)}",
        author=USER,
        task_id=question.task_id,
    )
    return [
        NoteAdded(loop_id=question.subject, note=note),
        TaskAsked(loop_id=question.subject, task_id=question.task_id, question_id=None),
    ]
