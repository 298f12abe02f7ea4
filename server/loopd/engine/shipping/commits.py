"""One commit on a loop's branch for each task that it completes."""

from collections.abc import Sequence

from loopd.domain.commit_messages import CommitMessage, public_name
from loopd.domain.loops.assessment import Contribution
from loopd.domain.loops.loop import Loop
from loopd.engine.loops.context import LoopContext


async def commit_tasks(context: LoopContext, done: Sequence[Contribution]) -> None:
    """The last commit takes whatever else has changed, so the branch ends on the tree that was judged."""
    loop = context.loop
    *others, last = sorted(done, key=lambda work: work.ending.changed)
    earlier = [(_message(loop, work), _spans(loop, work)) for work in others]
    ignore = context.examiner.byproducts.paths
    await context.workshop.isolation.record(loop.id, _message(loop, last), ignore, earlier)


def _message(loop: Loop, work: Contribution) -> CommitMessage:
    attempt, task = work.attempt, loop.task_of(work.attempt)
    agent = attempt.rung if attempt.by_host else public_name(attempt.identity or loop.spec.identity)
    return CommitMessage(task.title, work.ending.summary, task.id, agent)


def _spans(loop: Loop, work: Contribution) -> list[tuple[str, str]]:
    spans = [(run.before, run.after) for run in loop.task_of(work.attempt).runs if run.landed]
    spans.append((work.attempt.before, work.ending.after))
    return [(before, after) for before, after in spans if before and after and before != after]
