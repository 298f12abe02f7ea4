"""When a loop asks for a rule, and everything that can happen to one."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from pydantic import Field

from loopd.domain.loops.events import LoopEvent
from loopd.domain.loops.lessons import (
    FEWEST_PROBLEMS_LEFT,
    FIXES_TO_LEARN_FROM,
    MOST_REQUESTS,
    Edit,
    Lesson,
    RuleRequest,
    VerifiedFix,
)
from loopd.domain.loops.loop import Adviser, Loop
from loopd.domain.loops.plan import Task
from loopd.domain.usage import Usage

RuleStatus = Literal["asked", "accepted", "applied", "rejected", "withdrawn"]


class Standing(NamedTuple):
    status: RuleStatus
    reason: str = ""


def standing_of(loop: Loop, request: RuleRequest) -> Standing:
    """An accepted rule stands or falls with its task. `withdrawn` is one that was dropped or reverted."""
    if request.task_id is None:
        is_open = loop.adviser is not None and loop.adviser.run_id == request.run_id
        return Standing("asked") if is_open else Standing("rejected", request.rejection or "")
    task = loop.plan.tasks[request.task_id]
    if task.changed_files():
        return Standing("applied")
    if any(run.fixed for run in task.runs):
        return Standing("withdrawn")
    if task.status != "dropped":
        return Standing("accepted")
    return Standing("rejected", task.notes[-1]) if task.notes else Standing("withdrawn")


def requests_of(loop: Loop) -> Iterator[tuple[str, RuleRequest]]:
    """Each with the key of its lesson."""
    return ((key, request) for key, lesson in loop.lessons.items() for request in lesson.requests)


def wants_a_rule(loop: Loop, lesson: Lesson) -> bool:
    asked = [request for request in lesson.requests if request.task_id or request.rejection]
    return len(asked) < MOST_REQUESTS and all(standing_of(loop, each).status == "rejected" for each in asked)


def due_lesson(loop: Loop) -> str | None:
    """The key of the one with the most problems left, among those that have enough fixes to learn from."""
    due = [
        (lesson.left, key)
        for key, lesson in loop.lessons.items()
        if lesson.left >= FEWEST_PROBLEMS_LEFT
        and len(lesson.fixes) >= FIXES_TO_LEARN_FROM
        and wants_a_rule(loop, lesson)
    ]
    return max(due)[1] if due else None


def may_be_spared(loop: Loop, task: Task) -> bool:
    """The work that is being examined may bring a rule, or be one, that leaves no worker anything to do."""
    is_first_work = loop.spec.learn and not loop.effort.counted
    is_rule_at_hand = any(attempt.rung == "rule" for attempt in loop.attempts.values())
    return task.origin == "rule" or is_first_work or is_rule_at_hand or due_lesson(loop) is not None


class LessonEvent(LoopEvent):
    lesson: str


class FixesSeen(LessonEvent):
    name: str
    language: str
    left: int
    fixes: list[VerifiedFix] = Field(default_factory=list)

    def change(self, loop: Loop) -> None:
        lesson = loop.lessons.setdefault(self.lesson, Lesson(name=self.name, language=self.language))
        lesson.left = self.left
        lesson.fixes += self.fixes


class RuleAsked(LessonEvent):
    run_id: str

    def change(self, loop: Loop) -> None:
        loop.lessons[self.lesson].requests.append(RuleRequest(run_id=self.run_id))
        loop.adviser, loop.last_run = Adviser(role="rule_writer", run_id=self.run_id), self.run_id


class RuleProposed(LessonEvent):
    rule: str
    rejection: str | None = None
    task_id: str | None = None

    def change(self, loop: Loop) -> None:
        request = loop.lessons[self.lesson].requests[-1]
        request.rule, request.rejection, request.task_id = self.rule, self.rejection, self.task_id
        request.proposals += 1


class RuleWriterEnded(LessonEvent):
    seconds: float
    usage: Usage
    in_vain: str | None = None
    """Why it proposed nothing. None after an interruption or a provider's fault: it is then asked again."""

    def change(self, loop: Loop) -> None:
        request = loop.lessons[self.lesson].requests[-1]
        request.seconds, request.usage = self.seconds, self.usage
        if not request.proposals:
            request.rejection = self.in_vain
        loop.adviser = None
        loop.checking.stale = True  # Nothing keeps a plain command from writing.


class RuleApplied(LessonEvent):
    task_id: str
    samples: list[Edit]

    def change(self, loop: Loop) -> None:
        for request in loop.lessons[self.lesson].requests:
            if request.task_id == self.task_id:
                request.samples = request.samples or self.samples
