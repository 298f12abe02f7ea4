"""What needs a clock that jumps, or a caller that is an agent."""

from dataclasses import replace

import pytest

from loopd.domain.turns import Fault, TurnResult
from loopd.engine.goals.turn import GRACE_SECONDS
from tests.goals.simulation import World

READER = {"objective": "o", "workspaceWrite": False}
FINISHED = TurnResult(status="finished")


@pytest.fixture
def world(tmp_path, monkeypatch):
    world = World(tmp_path.resolve(), monkeypatch)
    yield world
    world.close()
    assert not world.faults


def owner(world, name, **identity):
    return replace(world.user, role="owner", owner=name, **identity)


def failure(kind, **details):
    return TurnResult(status="failed", fault=Fault(kind=kind, message=kind, **details))


def after(world, seconds):
    """The goals that are in a turn then."""
    world.run()
    world.clock.advance(seconds)
    world.run()
    return sorted(session.goal_id for session in world.in_turn)


def test_rate_limited_goals_each_resume_once_at_the_stored_time_across_a_restart(world):
    ids = [world.ask("loopd_create_goal", **READER)["goalID"] for _ in range(3)]
    for session, seconds in zip(list(world.in_turn), (100, 200, 100), strict=True):
        world.end_turn(session, failure("rate_limit", retry_after=seconds))
    assert after(world, 50) == []
    world.ask("pause_goal", goal_id=ids[2])
    world.crash()
    assert after(world, 49) == []
    assert after(world, 1) == ids[:1]
    assert after(world, 100) == sorted(ids[:2])
    assert [goal.turns_started for goal in world.goals] == [2, 2, 1]
    assert [each["kind"] for each in world.ask("read_inbox")["messages"]] == ["goal_usage_limited"] * 3


def test_the_backoff_grows_and_a_report_starts_it_over(world):
    goal_id = world.ask("loopd_create_goal", **READER)["goalID"]
    for reports, seconds in ((False, 2), (False, 6), (True, 2)):
        (session,) = world.in_turn
        if reports:
            world.ask("report_goal_progress", session.run.caller, summary="A step.")
        world.end_turn(session, failure("passing"))
        assert (after(world, seconds - 0.5), after(world, 0.5)) == ([], [goal_id])


def test_a_worker_that_never_ends_its_last_turn_is_ended_and_its_result_kept(world):
    goal_id = world.ask("loopd_create_goal", **READER)["goalID"]
    assert world.ask("complete_goal", world.in_turn[0].run.caller, summary="Done.")["ok"]
    assert (after(world, GRACE_SECONDS - 1), after(world, 1)) == ([goal_id], [])
    assert world.goals[0].completion.summary == "Done."


def test_the_next_writer_cuts_those_last_words_short(world):
    world.ask("loopd_create_goal", objective="o", checks=["c"])
    world.ask("block_goal", world.in_turn[0].run.caller, reason="No.")
    second = world.ask("loopd_create_goal", objective="o", checks=["c"])["goalID"]
    assert after(world, 0) == [second]


def test_a_call_from_a_run_that_was_replaced_is_dropped(world):
    world.ask("loopd_create_goal", **READER)
    stale = world.in_turn[0].run.caller
    world.ask("abort_goal_worker")
    assert not world.ask("complete_goal", stale, summary="Done.")["ok"]
    assert (world.goals[0].status, world.goals[0].turns_started) == ("active", 2)


def test_an_agent_sees_only_its_own_goals_and_the_user_sees_all(world):
    one, other = owner(world, "one"), owner(world, "other")
    goal_id = world.ask("loopd_create_goal", one, **READER)["goalID"]
    assert [len(world.ask("list_background_goals", each)["goals"]) for each in (one, other, world.user)] == [
        1,
        0,
        1,
    ]
    for tool in ("inspect_background_goal", "read_goal_transcript", "pause_goal", "clear_goal"):
        assert world.ask(tool, other, goal_id=goal_id)["errorCode"] == "not_found"
    world.ask("complete_goal", world.in_turn[0].run.caller, summary="Done.")
    assert [len(world.ask("read_inbox", each)["messages"]) for each in (one, other)] == [1, 0]


def test_a_goal_inherits_its_owner_s_agent_and_model(world):
    chat = owner(world, "chat", agent="b/plan", model="p/two")
    asked = [(chat, {}), (chat, {"model": "p/one"}), (chat, {"agent": "a"}), (world.user, {})]
    created = [world.ask("loopd_create_goal", caller, **READER | arguments) for caller, arguments in asked]
    assert [(each["agent"], each["model"]) for each in created] == [
        ("b/plan", "p/two"),
        ("b/plan", "p/one"),
        ("a", None),
        ("a", None),
    ]
    assert created[0]["defaultsApplied"] == {"agent": True, "model": True, "checks": False}
    assert world.ask("pause_goal", chat)["errorCode"] == "invalid_arguments"


def test_an_agent_raises_its_own_budget_but_never_the_user_s(world):
    chat = owner(world, "chat")
    world.ask("loopd_create_goal", chat, tokenBudget=100, **READER)
    assert world.ask("raise_goal_budget", chat, tokenBudget=200)["ok"]
    assert world.ask("raise_goal_budget", tokenBudget=300)["ok"]
    for arguments in ({"tokenBudget": 400}, {"lift": ["tokenBudget"]}):
        assert world.ask("raise_goal_budget", chat, **arguments)["errorCode"] == "forbidden"

    (world.user.folder / ".loopd.toml").write_text("limits.cost_budget = 2.0\n")
    assert world.ask("loopd_create_goal", chat, costBudget=3, **READER)["errorCode"] == "forbidden"
    capped = world.ask("loopd_create_goal", chat, **READER)
    assert capped["costBudget"] == 2
    assert (
        world.ask("raise_goal_budget", chat, goal_id=capped["goalID"], costBudget=3)["errorCode"]
        == "forbidden"
    )


def test_a_raised_budget_can_t_take_the_slot_from_another_writer(world):
    first = world.ask("loopd_create_goal", objective="o", checks=["c"], tokenBudget=50)["goalID"]
    world.end_turn(world.in_turn[0], FINISHED, tokens=60)
    assert after(world, 0) == []
    world.ask("loopd_create_goal", objective="o", checks=["c"])
    assert world.ask("raise_goal_budget", goal_id=first, tokenBudget=500)["errorCode"] == "already active"
    assert world.goals[0].limits.budget.tokens == 50


@pytest.mark.parametrize("lost", [False, True])
def test_a_break_excuses_changes_only_when_the_guard_saw_the_last_turn(world, lost):
    world.ask("loopd_create_goal", objective="o", checks=["c"], interactive=True)
    if lost:
        world.crash()
    world.ask("pause_goal")
    world.ask("resume_goal")
    assert world.goals[0].turn.after_break == (not lost)
