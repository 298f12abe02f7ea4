"""The user's remarks on lines of a loop's changes."""

from loopd.domain.loops.events import LoopEvent
from loopd.domain.loops.loop import Loop


class RemarkQueued(LoopEvent):
    """Its task goes first, and is worked on although the verify command passes."""

    task_id: str

    def change(self, loop: Loop) -> None:
        loop.plan.move(loop.plan.tasks[self.task_id], "pending", first=True)
        if self.task_id not in loop.planning.afterthoughts:
            loop.planning.afterthoughts.append(self.task_id)
