"""What can't be applied, or read back, is never left in the log."""

import pytest

from loopd.domain.agents import Identity
from loopd.domain.loops.events import LoopArmed, LoopWarned, TaskMoved, TasksAdded
from loopd.domain.loops.loop import Loops, Site, Spec
from loopd.domain.loops.plan import Task
from loopd.engine.clock import Clock
from loopd.engine.journal import Journal
from loopd.store.log import open_log

SPEC = Spec(goal="g", verify_command="v", identity=Identity(worker="w"), can_plan=False)
ARMED = LoopArmed(loop_id="l", owner="user", spec=SPEC, site=Site(workdir="/w", checkout="/w"))


@pytest.mark.parametrize(
    "faulty",
    [
        TaskMoved(loop_id="l", task_id="missing", status="dropped"),
        LoopWarned(loop_id="l", text="x").model_copy(update={"text": None}),
    ],
)
@pytest.mark.filterwarnings("ignore:Pydantic serializer")
async def test_a_faulty_event_takes_its_whole_commit_with_it(tmp_path, faulty):
    log, state = await open_log(tmp_path / "events.db")
    journal = Journal(log, state, Clock())
    await journal.commit(ARMED, TasksAdded(loop_id="l", tasks=[Task(id="t", title="T")]))
    loop = state.of(Loops).by_id["l"]
    task = loop.plan.tasks["t"]
    with pytest.raises((KeyError, ValueError)):
        await journal.commit(TaskMoved(loop_id="l", task_id="t", status="completed"), faulty)
    assert (task.status, loop.plan.counts()["completed"]) == ("pending", 0)

    await journal.commit(TaskMoved(loop_id="l", task_id="t", status="blocked"))
    await log.close()
    log, reopened = await open_log(tmp_path / "events.db")
    await log.close()
    assert task.status == "blocked"
    assert reopened.of(Loops) == state.of(Loops)
