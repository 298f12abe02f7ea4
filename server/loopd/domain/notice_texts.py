"""What a notification says.

It leaves the machine and shows on a lock screen, so it is made of fixed words, numbers and the work's own
name. Nothing that an agent or a command wrote is in it.
"""

from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import NamedTuple

from loopd.domain.chat import Chats
from loopd.domain.environments import StoredEnvironment
from loopd.domain.goals.model import Goal, Goals
from loopd.domain.inbox import Message
from loopd.domain.isolation import Isolations
from loopd.domain.jobs import Schedules
from loopd.domain.loops.loop import Loop, Loops
from loopd.domain.notices import Notice, Occasion
from loopd.domain.pull_requests import PullRequests
from loopd.domain.queue import Queue
from loopd.domain.runs import Questions, Spending
from loopd.domain.state import State
from loopd.domain.terms import LoopTerms
from loopd.domain.text import count, duration, one_line

Redact = Callable[[str, StoredEnvironment, str], str]
"""From a subject, its environment and a text to that text without secrets."""


class Words(NamedTuple):
    event: Occasion
    headline: str
    predicate: str
    """What follows the work's name."""
    outcome: str | None = None


class LongWait(NamedTuple):
    key: str
    """The same for all the waits between two pieces of work."""
    subject: str
    until: float


_NEEDS_KEY = Words("waiting", "Waiting", "can't go on until you resume it where its API key is set.")
_SEE_INBOX = "Your inbox has the reason."
_REVIEW = "waits for you to review a change to its check"
_LOOP_ENDINGS = {
    "goal_met": Words("ended", "Done", "met its goal"),
    "plateau": Words("ended", "Ended", "stopped improving"),
    "needs_review": Words("needs_review", "Needs a review", _REVIEW),
    "oracle_tampered": Words("needs_review", "Needs a review", "stopped because its check was weakened"),
    "oracle_too_weak": Words("ended", "Stopped", "stopped because its check passes while tasks are left"),
    "no_progress": Words("ended", "Stopped", "stopped because it made no progress"),
    "limit_reached": Words("ended", "Stopped", "stopped at a limit"),
    "blocked": Words("ended", "Blocked", "is blocked"),
}
_BY_KIND = {
    "question": Words("question", "Question", "has a question for you."),
    "permission": Words("question", "Question", "asks for your permission."),
    "loop_waiting": _NEEDS_KEY,
    "goal_missing_key": _NEEDS_KEY,
    "goal_late_changes": Words("needs_review", "Needs a review", "changed files after its checks passed."),
    "queue_nothing_to_do": Words(
        "ended", "Nothing to do", "had nothing to do: its check already passes.", "nothing_to_do"
    ),
    "pull_request_failed": Words(
        "pull_request", "No pull request", "could not open its pull request. Your inbox has the reason."
    ),
    "queue_refused": Words("ended", "Not started", f"could not start. {_SEE_INBOX}", "refused"),
    "schedule_paused": Words(
        "needs_review", "Schedule paused", "was not run, because it is no longer as you scheduled it."
    ),
}
TRIAL = Notice(
    key="trial", event="trial", subject="trial", title="Loopd", text="Notifications from Loopd reach you."
)
STANDSTILL = Notice(
    key="storage",
    event="waiting",
    subject="server",
    title="Loopd stands still",
    text="Loopd can't write to its state folder. Free some space, and the work goes on by itself.",
)


def notice_of(state: State, message: Message, long_wait: float, redact: Redact) -> Notice | None:
    """None for a message that is not worth a notification."""
    subject, words = message.subject, _BY_KIND.get(message.kind)
    if message.kind == "loop_outcome" and (loop := state.of(Loops).by_id.get(subject)):
        words = _loop_ending(state, loop)
    elif message.kind in ("goal_complete", "goal_blocked", "goal_budget_limited"):
        goal = state.of(Goals).by_id.get(subject)
        words = _goal_ending(state, goal) if goal else None
    elif message.kind == "pull_request" and (requests := state.of(PullRequests).of(subject)):
        more = f" and {len(requests) - 1:,} more" if requests[1:] else ""
        words = Words(
            "pull_request", "Pull request", f"has a pull request for you to review: {requests[0].url}{more}"
        )
    notice = words and _notice(state, message.id, subject, words, redact)
    if notice is None:
        return None
    notice.due_at = message.at
    if notice.event == "question":
        asked = {offer.args.get("question_id") for offer in message.offers} & state.of(Questions).open.keys()
        if not asked:
            return None
        notice.question_id = asked.pop()
        if subject in state.of(Chats).by_id:  # whoever chats is usually at the screen
            notice.due_at += long_wait
    return notice


def timed_waits(state: State) -> Iterator[LongWait]:
    for loop in state.of(Loops).at_work():
        if loop.wait and loop.wait.until:
            yield LongWait(f"{loop.id}/wait/{loop.effort.counted}", loop.id, loop.wait.until)
    for goal in state.of(Goals).by_id.values():
        if goal.phase == "waiting_retry" and goal.retry_at:
            yield LongWait(f"{goal.id}/wait/{goal.effort.turns_charged}", goal.id, goal.retry_at)


def notice_of_wait(state: State, wait: LongWait, now: float, redact: Redact) -> Notice | None:
    predicate = f"is held up by its provider, and tries again in {duration(max(0, wait.until - now))}."
    notice = _notice(state, wait.key, wait.subject, Words("waiting", "Waiting", predicate), redact)
    return notice and notice.model_copy(update={"due_at": now})


def _loop_ending(state: State, loop: Loop) -> Words | None:
    words = _LOOP_ENDINGS.get(loop.outcome or "")
    if words is None:
        return None
    sentences = [f"{words.predicate}{_effort(state, loop.id, loop.effort.seconds)}."]
    counts = loop.plan.counts()
    if loop.outcome != "goal_met" and (tasks := len(loop.plan.tasks) - counts["dropped"]):
        sentences.append(f"It finished {counts['completed']:,} of {count(tasks, 'task')}.")
    if loop.outcome == "goal_met" and loop.site.isolated:
        sentences.append("Its work is on a branch.")
    return words._replace(predicate=" ".join(sentences), outcome=loop.outcome)


def _goal_ending(state: State, goal: Goal) -> Words | None:
    cause = goal.blocker.cause if goal.blocker else None
    if goal.status == "complete" and not (goal.completion and goal.completion.forced):
        words = Words("ended", "Done", "is complete")
    elif goal.status == "budget_limited":
        words = _LOOP_ENDINGS["limit_reached"]
    elif goal.status == "blocked" and cause != "forced":
        words = _LOOP_ENDINGS["needs_review" if cause in ("findings", "needs_review") else "blocked"]
    else:
        return None
    predicate = f"{words.predicate}{_effort(state, goal.id, goal.effort.seconds)}."
    return words._replace(predicate=predicate, outcome=goal.status)


def _effort(state: State, subject: str, seconds: float) -> str:
    usage = state.of(Spending).of(subject)
    cost = f"{'about ' * usage.estimated}${usage.cost:.2f}" if usage.cost else None
    spent = " and ".join(filter(None, [duration(seconds) if seconds >= 60 else None, cost]))
    return f", after {spent}" if spent else ""


def _notice(state: State, key: str, subject: str, words: Words, redact: Redact) -> Notice | None:
    job = state.of(LoopTerms).of(subject).job
    if loop := state.of(Loops).by_id.get(subject):
        name, checkout, env = loop.spec.goal, loop.site.checkout, loop.spec.env
    elif entry := state.of(Queue).by_id.get(subject):
        name, checkout, env = entry.spec.goal, entry.checkout, entry.spec.env
    elif goal := state.of(Goals).by_id.get(subject):
        name, checkout, env = goal.contract.name, goal.contract.checkout, goal.environment
    elif chat := state.of(Chats).by_id.get(subject):
        name, checkout, env = "", chat.checkout, chat.environment
    elif schedule := state.of(Schedules).by_job.get(subject):
        name, checkout, env, job = "", schedule.checkout, StoredEnvironment(), schedule.job
    else:
        return None
    if isolated := state.of(Isolations).by_subject.get(subject):
        checkout = isolated.source
    name = one_line(redact(subject, env, name).strip().partition("\n")[0], 60)
    if job:
        who = f"The job {one_line(job, 60)}" + (f" (“{name}”)" if name else "")
    else:
        who = f"“{name}”" if name else "The chat"
    return Notice(
        key=key,
        event=words.event,
        subject=subject,
        outcome=words.outcome,
        title=f"{words.headline} in {one_line(PurePath(checkout).name, 40)}",
        text=f"{who} {words.predicate}",
    )
