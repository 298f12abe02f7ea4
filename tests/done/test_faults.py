"""An unexpected exception blocks the work and tells its owner, whatever kind of work it is."""

import pytest

from loopd.domain.loops.loop import Loops
from tests.resilience.simulation.by_hand import Scene
from tests.resilience.simulation.workspace import SimulatedWorkdir

STARTS = {
    "loop_outcome": ("setup_loop", {"goal": "g", "verify_command": "c", "tasks": ["t"]}),
    "goal_blocked": ("loopd_create_goal", {"objective": "o", "checks": ["c"]}),
}


@pytest.mark.parametrize("told", STARTS)
def test_it_is_blocked_once_and_not_tried_again(tmp_path, monkeypatch, caplog, told):
    monkeypatch.setattr(SimulatedWorkdir, "open_run", lambda *_: 1 / 0)
    scene = Scene(tmp_path.resolve())
    tool, arguments = STARTS[told]
    assert scene.ask(tool, **arguments)["ok"]
    scene.advance(600)
    [message] = scene.ask("read_inbox")["messages"]
    outcomes = [loop.outcome for loop in scene.engine.state.of(Loops).by_id.values()]
    assert outcomes + [goal.status for goal in scene.goals] == ["blocked"]
    assert (message["kind"], "ZeroDivisionError" in message["text"]) == (told, True)
    assert len([record for record in caplog.records if record.exc_info]) == 1
    scene.close()
