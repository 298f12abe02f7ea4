"""The cards over simulated nights, and a user who then clicks on whatever they offer."""

import random
import re
import secrets
from collections import Counter
from unittest import mock

import pytest

from loopd.domain.callers import USER, Caller
from loopd.protocol.registry import operations, params_schema
from loopd.views import loops
from loopd.views.cards import cards
from tests.resilience.simulation import run
from tests.resilience.simulation.workspace import OPAQUE
from tests.views.properties import draw, faults

SEEDS = 30
CLICKS = 10
TYPED = {
    "task_create": {"title": "One more thing"},
    "task_update": {"title": "Another title"},
    "add_note": {"text": "Mind the gap."},
    "adjust_loop": {"max_iterations": 500, "time_budget": 1e6},
    "send_goal_input": {"message": "Try another way."},
    "raise_goal_budget": {"costBudget": 1000},
    "force_block_goal": {"reason": "Not now."},
    "force_complete_goal": {"summary": "It will do.", "evidence": "I looked."},
}
# These read real git objects or start real programs, which the simulated machine lacks.
NOT_SIMULATED = {
    *("task_diff", "goal_diff", "get_loop_report", "switch_goal_identity"),
    *("open_finding", "show_finding", "undo_finding"),
}
# A conflict shows only when the merge is tried. A busy checkout's refusal names the work to stop.
FAIR_REFUSALS = re.compile("conflict|already active")
MUST_BE_CLICKED = (
    *("resume_loop", "adjust_loop", "stop_loop", "task_retry", "task_revert", "task_drop"),
    *("accept_finding", "dismiss_message", "resume_goal", "retry_goal", "pause_goal"),
)


class Clicking(run.Stage):
    found, clicked = {}, Counter()

    async def _start(self):
        loops._drawn.clear()  # as in a new process
        await super()._start()
        glances = random.Random(len(self.world.rows))
        self.engine.journal.committed.connect(lambda _: glances.random() < 0.1 and self.look())

    def look(self):
        for fault in faults(self.engine.state, self.user(self._checkouts[0])):
            self.found.setdefault(fault, self.world.story()[-1])

    def user(self, root):
        return Caller(USER, USER, root, {})

    async def _finish_what_is_left(self, root):
        if self._random.random() < 0.3:  # By now no goal is at work any more.
            await self.call(self.user(root), "loopd_create_goal", {"objective": "Go on", "checks": [OPAQUE]})
        for _ in range(CLICKS):
            self.look()
            nodes = [node for nodes in draw(self.engine.state, self.user(root)).values() for node in nodes]
            offers = {tool: node for node in self._random.sample(nodes, len(nodes)) for tool in node.actions}
            if not (tools := sorted(offers.keys() - NOT_SIMULATED)):
                return
            [tool] = self._random.choices(tools, [1 / (1 + self.clicked[each]) ** 2 for each in tools])
            node, names = offers[tool], params_schema(operations()[tool])["properties"]
            arguments = TYPED.get(tool, {}) | {key: node.args[key] for key in node.args.keys() & names}
            result = await self.call(self.user(root), tool, arguments)
            self.clicked[tool] += 1
            if not (result["ok"] or result.get("offers") or FAIR_REFUSALS.search(result["errorCode"])):
                self.found.setdefault(f"{tool} is offered and refused: {result['message']}", node.label)
            await self.world.pass_time(0, 1, 20, 2000)


@pytest.fixture
def night(tmp_path, monkeypatch):
    monkeypatch.setattr(run, "Stage", Clicking)
    monkeypatch.setattr(Clicking, "found", {})
    monkeypatch.setattr(Clicking, "clicked", Counter())
    with run.simulator(tmp_path) as simulate:
        counted = secrets.token_hex
        with mock.patch("secrets.token_hex", lambda size: counted(size).zfill(8)):  # as long as real ids
            yield simulate


def test_the_cards_are_true_plain_and_free_of_dead_ends(night):
    for seed in range(SEEDS):
        assert [each for each in night(seed).violations if "failed" in each] == [], f"seed {seed}"
    assert Clicking.found == {}
    assert [tool for tool in MUST_BE_CLICKED if not Clicking.clicked[tool]] == []


@pytest.mark.parametrize(
    ("target", "mistake", "fault"),
    [
        ("inbox._is_true", lambda state, message: message.kind == "loop_outcome", "is past"),
        ("loops.for_people", lambda state, text, subject=None: text, "stands where words belong"),
        ("loops.loop_actions", lambda state, loop: ["get_loop_report"], "named but not offered"),
        (
            "loops.loop_actions",
            lambda state, loop: ["get_loop_report", "resume_loop_now"],
            "offered and refused",
        ),
    ],
)
def test_each_property_catches_a_mistake_of_its_kind(night, monkeypatch, target, mistake, fault):
    cards()
    monkeypatch.setattr(f"loopd.views.{target}", mistake)
    assert any(night(seed) and any(fault in each for each in Clicking.found) for seed in range(SEEDS))
