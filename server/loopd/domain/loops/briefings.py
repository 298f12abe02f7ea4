"""What a loop knows for its workers' sake: the plan's prose, notes, and fixes to learn from."""

from pydantic import BaseModel, Field

from loopd.domain.loops.loop import Loop
from loopd.domain.loops.plan import RunRecord
from loopd.domain.state import Section


class Note(BaseModel, frozen=True):
    id: str
    text: str
    author: str
    """`user`, the name of the agent that owns the loop, or `worker`."""
    task_id: str | None = None
    """The task whose worker wrote it, or asked the question that it answers."""
    by_worker: bool = False


class Fix(BaseModel, frozen=True):
    """A place where a run was given a problem, in a file that it then changed."""

    rule: str
    task_id: str
    run_id: str
    path: str
    """From the root of the checkout."""
    line: int | None = None

    def verified_run(self, loop: Loop) -> RunRecord | None:
        """Its run, if that completed the task and is still in the loop's tree."""
        task = loop.plan.tasks[self.task_id]
        last = task.runs[-1] if task.status == "completed" and task.runs else None
        return last if last and last.run_id == self.run_id and last.landed else None


class Briefing(BaseModel):
    plan_path: str | None = None
    prose: str = ""
    notes: dict[str, Note] = Field(default_factory=dict)
    """Oldest first."""
    notes_written: int = 0
    fixes: dict[str, list[Fix]] = Field(default_factory=dict)
    """Per rule."""

    def next_note_id(self) -> str:
        return f"n{self.notes_written + 1}"


class Briefings(Section):
    by_loop: dict[str, Briefing] = Field(default_factory=dict)

    def of(self, loop_id: str) -> Briefing:
        return self.by_loop.get(loop_id) or Briefing()
