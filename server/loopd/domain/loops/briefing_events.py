"""How a loop's briefing changes, and how a task comes to wait for an answer."""

from loopd.domain.loops.briefings import Briefing, Briefings, Fix, Note
from loopd.domain.loops.events import LoopEvent
from loopd.domain.loops.loop import Loop, Loops
from loopd.domain.state import Event, State

_KEPT_FIXES_PER_RULE = 3


class BriefingEvent(Event):
    loop_id: str

    def apply(self, state: State) -> None:
        if loop := state.of(Loops).by_id.get(self.loop_id):
            self.change(state.of(Briefings).by_loop.setdefault(loop.id, Briefing()), loop)

    def change(self, briefing: Briefing, loop: Loop) -> None:
        raise TypeError("BriefingEvent is only a base for other events")


class PlanDescribed(BriefingEvent):
    path: str
    prose: str

    def change(self, briefing: Briefing, loop: Loop) -> None:
        briefing.plan_path, briefing.prose = self.path, self.prose


class NoteAdded(BriefingEvent):
    note: Note

    def change(self, briefing: Briefing, loop: Loop) -> None:
        briefing.notes[self.note.id] = self.note
        briefing.notes_written += 1


class NoteRemoved(BriefingEvent):
    note_id: str

    def change(self, briefing: Briefing, loop: Loop) -> None:
        briefing.notes.pop(self.note_id, None)


class FixesProposed(BriefingEvent):
    """They are shown to other workers only once their task is completed."""

    fixes: list[Fix]

    def change(self, briefing: Briefing, loop: Loop) -> None:
        for fix in self.fixes:
            known = briefing.fixes.get(fix.rule, [])
            verified = [each for each in known if each.verified_run(loop)][-_KEPT_FIXES_PER_RULE:]
            briefing.fixes[fix.rule] = [
                *verified,
                *(each for each in known if each.run_id in loop.attempts),
                fix,
            ]


class TaskAsked(LoopEvent):
    """No new run takes the task while its question is open."""

    task_id: str
    question_id: str | None
    """None once it is answered."""

    def change(self, loop: Loop) -> None:
        loop.plan.asking.pop(self.task_id, None)
        if self.question_id:
            loop.plan.asking[self.task_id] = self.question_id
        loop.plan.tasks[self.task_id].revision += 1


class AttemptPutOff(LoopEvent):
    """Its worker was told to end its run, since its question got no answer in time."""

    run_id: str

    def change(self, loop: Loop) -> None:
        if attempt := loop.attempts.get(self.run_id):
            attempt.put_off = True
