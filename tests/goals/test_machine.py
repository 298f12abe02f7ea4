"""Random operations, in random interleavings, against the real engine."""

import collections
import logging
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from loopd.domain.goals.lifecycle import UNDER_WAY
from loopd.domain.goals.model import Goals
from loopd.domain.turns import Fault, TurnResult
from loopd.views.goals import goal_nodes, goal_pill
from tests.resilience.simulation.by_hand import SETTLED, Scene

LASTING = {"objective": "o", "checks": ["check"], "timeoutMs": 10**9}
STEPS = st.sampled_from([SETTLED, SETTLED, SETTLED, 0, 2, 5, 11, 23])
WHICH = st.integers(0, 3)
CONTRACTS = st.fixed_dictionaries(
    {
        "workspaceWrite": st.sampled_from([True, True, False]),
        "interactive": st.sampled_from([False, False, True]),
        "maxTurns": st.sampled_from([50, 2]),
        "tokenBudget": st.sampled_from([None, 100, 250]),
        "fallbackModels": st.sampled_from([[], [], ["p/two"]]),
    }
)
OWNER_CALLS = st.sampled_from(
    [
        *((f"{verb}_goal", {}) for verb in ("resume", "pause", "retry", "nudge", "clear", "force_complete")),
        ("abort_goal_worker", {}),
        ("toggle_goal_manual", {}),
        ("send_goal_input", {"message": "words"}),
        ("force_block_goal", {"reason": "because"}),
        ("raise_goal_budget", {"tokenBudget": 1000, "maxTurns": 60}),
        ("switch_goal_identity", {"model": "p/two"}),
        ("switch_goal_identity", {"agent": "a", "model": "p/one", "resume": True}),
    ]
)
WORKER_CALLS = st.sampled_from(
    [
        *[("complete_goal", {"summary": "done"})] * 3,
        ("report_goal_progress", {"summary": "a step"}),
        ("block_goal", {"reason": "stuck"}),
        ("question", {"question": "why?"}),
    ]
)
ENDINGS = st.sampled_from([None, "rate_limit", None, "rate_limit", None, "passing", "silent", "auth"])


def pick(items, which):
    return [items[-1 - which % len(items)]] if items else []


class GoalMachine(RuleBasedStateMachine):
    def __init__(self, reached):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.world = Scene(Path(self.folder.name).resolve())
        self.reached = reached

    @initialize(contract=CONTRACTS, kinds=st.lists(ENDINGS, max_size=2))
    def begin(self, contract, kinds):
        self.create(contract, SETTLED)
        for kind in kinds:
            self.turn_ends(0, kind, SETTLED)

    @rule(contract=CONTRACTS, steps=STEPS)
    def create(self, contract, steps):
        self.world.call("loopd_create_goal", LASTING | contract)
        self.world.run(steps)

    @rule(which=WHICH, calls=st.lists(OWNER_CALLS, min_size=1, max_size=3), steps=STEPS)
    def owner_calls(self, which, calls, steps):
        for goal in pick(self.world.goals, which):
            for tool, arguments in calls:
                self.world.call(tool, {"goal_id": goal.id} | arguments)
        self.world.run(steps)

    @rule(which=WHICH, call=WORKER_CALLS, stale=st.sampled_from([False, False, True]), steps=STEPS)
    def worker_calls(self, which, call, stale, steps):
        for session in pick(self.world.sessions if stale else self.world.in_turn, which):
            self.world.call(*call, session.run.caller)
        self.world.run(steps)

    @rule(which=WHICH, passes=st.sampled_from([False, False, True]), steps=STEPS)
    def worker_proposes(self, which, passes, steps):
        self.worker_calls(which, ("complete_goal", {"summary": "done"}), False, SETTLED)
        self.check_ends(0, passes, steps)

    @rule(which=WHICH, kind=ENDINGS, steps=STEPS)
    def turn_ends(self, which, kind, steps):
        fault = kind and Fault(kind=kind, message=kind)
        for session in pick(self.world.in_turn, which):
            self.world.end_turn(
                session, TurnResult(status="failed" if fault else "finished", fault=fault), 100
            )
        self.world.run(steps)

    @rule(which=WHICH, passes=st.booleans(), steps=STEPS)
    def check_ends(self, which, passes, steps):
        for verdict in pick([each for each in self.world.checks if not each.done()], which):
            verdict.set_result(passes)
        self.world.run(steps)

    @rule(seconds=st.sampled_from([3, 100]), crash=st.booleans(), steps=STEPS)
    def time_passes(self, seconds, crash, steps):
        if crash:
            self.world.crash()
        self.world.advance(seconds)
        self.world.run(steps)

    @invariant()
    def one_writer_and_one_turn(self):
        assert not self.world.faults
        self.reached["second writer's turn"] += (
            len({each.goal_id for each in self.world.sessions if each.writes}) > 1
        )
        assert sum(goal.contract.writes and goal.status in UNDER_WAY for goal in self.world.goals) <= 1

    @invariant()
    def no_completion_without_passing_checks(self):
        for goal in self.world.goals:
            assert (goal.status == "complete") == (goal.completion is not None)
            earned = goal.completion and not goal.completion.forced
            assert not earned or goal.id in self.world.passed
            self.reached.update(
                [goal.status, *["earned"] * bool(earned), *["rejected"] * goal.verdicts.rejections]
            )

    @invariant()
    def every_state_can_be_drawn(self):
        nodes = list(goal_nodes(self.world.engine.state, self.world.user))
        assert len({node.id for node in nodes}) == len(nodes) >= len(self.world.goals)
        assert all(part.text for part in goal_pill(self.world.engine.state, self.world.user))

    def teardown(self):
        world = self.world
        try:
            self.converge()
        finally:
            world.close()
            self.folder.cleanup()

    def converge(self):
        """Left alone, every goal that should be at work is, and the log gives the very same state."""
        world = self.world
        for _ in range(3):
            world.advance(10_000)
            world.run()
        at_work = {session.goal_id for session in world.in_turn}
        for goal in world.goals:
            if goal.status not in UNDER_WAY:
                assert goal.id not in at_work and not goal.turn
            elif not goal.proposal and (goal.mail.wanted or not goal.manual):
                assert goal.id in at_work, goal
        assert world.replay().of(Goals) == world.engine.state.of(Goals)
        answers = [call.result() for call in world.calls if call.done() and not call.cancelled()]
        assert "internal_error" not in {answer.get("errorCode") for answer in answers}
        assert not world.faults


@pytest.mark.slow
def test_random_operations_keep_the_invariants(caplog):
    reached = collections.Counter()
    options = settings(
        max_examples=100,
        stateful_step_count=40,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(4)(lambda: GoalMachine(reached)), settings=options)
    assert [record.getMessage() for record in caplog.records if record.levelno >= logging.ERROR] == []
    wanted = (
        "paused",
        "blocked",
        "budget_limited",
        "usage_limited",
        "earned",
        "rejected",
        "second writer's turn",
    )
    assert [state for state in wanted if not reached[state]] == []
