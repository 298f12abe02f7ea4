"""One repository in a few rows, for the list of all repositories."""

from collections.abc import Iterator

from loopd.domain.caps import DAY_SECONDS
from loopd.domain.commands import Commands
from loopd.domain.goals.model import Goals
from loopd.domain.isolation import Isolations
from loopd.domain.loops.loop import Loops
from loopd.domain.queue import Queue
from loopd.domain.runs import Questions, Spending
from loopd.domain.state import State
from loopd.domain.terms import LoopTerms, stopped_at
from loopd.domain.text import count, one_line
from loopd.protocol.views import Node, NodeState
from loopd.views.cards import joined, spend
from loopd.views.jobs import how_it_went, job_in_words, job_infos

_RECENT_SECONDS = 3 * DAY_SECONDS
_INTERRUPTED = "interrupted; it goes on when its server starts"
_GOAL_STATES: dict[str, NodeState] = {
    "active": "running",
    "usage_limited": "waiting",
    "paused": "paused",
    "complete": "done",
}


def overview_nodes(state: State, now: float, *, is_served: bool) -> Iterator[Node]:
    def row(subject: str, label: str, words: str, shown: NodeState, *more: str | None) -> Node:
        if not is_served and shown in ("running", "waiting"):
            words, shown = _INTERRUPTED, "paused"
        elif is_served and state.of(Questions).about(subject):
            words, shown = "needs your answer", "blocked"
        isolated = state.of(Isolations).by_subject.get(subject)
        branch = isolated.branch if isolated and isolated.status == "open" else None
        description = joined([words, *more, branch, spend(state.of(Spending).of(subject)), subject])
        return Node(
            id=subject, label=one_line(label, 60), description=one_line(description, 500), state=shown
        )

    loops = state.of(Loops).by_id
    goals = {
        entry.id: entry.spec.goal
        for entry in state.of(Queue).by_id.values()
        if entry.fate != "started" and entry.id not in loops and not entry.was_routine
    } | {loop.id: loop.spec.goal for loop in loops.values() if not loop.cleared}
    ends = {loop_id: stopped_at(state, loop_id) for loop_id in goals}
    recent = [key for key, end in ends.items() if end is None or end > now - _RECENT_SECONDS]
    for loop_id in sorted(recent, key=lambda key: (ends[key] is None, ends[key] or key not in loops)):
        job = state.of(LoopTerms).of(loop_id).job
        yield row(loop_id, goals[loop_id], *how_it_went(state, loop_id), job and f"job {job}")
    if older := sum(loop_id in loops for loop_id in goals.keys() - set(recent)):
        yield Node(
            id="older", label=count(older, "loop"), description="stopped over 3 days ago", state="info"
        )
    for goal in state.of(Goals).by_id.values():
        if (
            goal.status != "complete"
            or (goal.effort.last_activity_at or goal.created_at) > now - _RECENT_SECONDS
        ):
            shown = _GOAL_STATES.get(goal.status, "blocked")
            yield row(goal.id, goal.contract.name, f"goal, {goal.status.replace('_', ' ')}", shown)
    for command in state.of(Commands).by_id.values():
        if command.running:
            words, shown = ("command, running", "running") if is_served else ("command, lost", "failed")
            yield row(command.id, command.title, words, shown)
    for info in job_infos(state, []):
        is_paused = bool(info.scheduled and info.scheduled.paused)
        yield Node(
            id=f"job/{info.name}",
            label=f"Job {one_line(info.name)}",
            description=job_in_words(state, info),
            state="paused" if is_paused else "waiting",
        )
