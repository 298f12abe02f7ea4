"""What can't be applied, or read back, is never left in the log."""

import contextlib
import sqlite3

import pytest

from loopd.domain.agents import Identity
from loopd.domain.loops.events import LoopArmed, LoopWarned, TaskMoved, TasksAdded
from loopd.domain.loops.loop import Loops, Site, Spec
from loopd.domain.loops.plan import Task
from loopd.domain.usage import Usage
from loopd.engine.clock import Clock
from loopd.engine.journal import Journal
from loopd.store.log import open_log
from loopd.store.shape import shape_of_state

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


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        ("UPDATE snapshot SET version = '0.0.1'", "from the snapshot"),
        ("UPDATE snapshot SET data = 'another' WHERE section = '#shape'", "from the log"),
        ("DELETE FROM snapshot WHERE section = '#shape'", "from the log"),
    ],
)
async def test_a_snapshot_outlasts_an_upgrade_unless_the_state_has_another_shape(tmp_path, change, warning):
    log, state = await open_log(path := tmp_path / "events.db")
    await Journal(log, state, Clock()).commit(ARMED, *[LoopWarned(loop_id="l", text="from the log")] * 1000)
    await log.close()
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE snapshot SET data = replace(data, 'from the log', 'from the snapshot')")
        database.execute(change)
    log, state = await open_log(path)
    await log.close()
    assert state.of(Loops).by_id["l"].warnings == [warning]


def test_the_shape_follows_a_field_deep_in_the_state(monkeypatch):
    before = shape_of_state.__wrapped__()
    monkeypatch.setitem(Usage.model_fields, "more", Usage.model_fields["tokens"])
    assert shape_of_state.__wrapped__() != before
