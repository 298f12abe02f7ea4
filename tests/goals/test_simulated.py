"""What needs a clock that jumps, or a caller that is an agent."""

from dataclasses import replace

import pytest

from loopd.domain.goals.events import GoalWoken
from loopd.domain.turns import Fault, TranscriptEntry, TurnResult
from loopd.domain.usage import Usage
from loopd.engine.goals.turn import GRACE_SECONDS
from tests.resilience.simulation.by_hand import Scene

READER = {"objective": "o", "workspaceWrite": False}
FINISHED = TurnResult(status="finished")


@pytest.fixture
def world(tmp_path):
    world = Scene(tmp_path.resolve())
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
    world.advance(seconds)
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
    assert [goal.effort.turns_started for goal in world.goals] == [2, 2, 1]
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
    assert (world.goals[0].status, world.goals[0].effort.turns_started) == ("active", 2)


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


def test_an_agent_can_t_exceed_a_configured_limit_on_idle_turns(world):
    chat = owner(world, "chat")
    assert world.ask("loopd_create_goal", chat, maxNoProgress=10, **READER)["ok"]
    (world.user.folder / ".loopd.toml").write_text("limits.max_no_progress = 2\n")
    asked = [(chat, 3), (chat, 2), (world.user, 3)]
    answers = [world.ask("loopd_create_goal", caller, maxNoProgress=most, **READER) for caller, most in asked]
    assert [each.get("errorCode") for each in answers] == ["forbidden", None, None]


@pytest.mark.parametrize("manual", [False, True])
def test_a_turn_that_stops_at_a_budget_since_raised_costs_nothing_and_the_goal_goes_on(world, manual):
    world.ask("loopd_create_goal", tokenBudget=100, maxFailures=1, interactive=manual, **READER)
    world.ask("raise_goal_budget", tokenBudget=1000)
    world.end_turn(world.in_turn[0], TurnResult(status="cancelled"), tokens=100)
    (goal,) = world.goals
    assert after(world, 0) == [goal.id]
    assert (goal.trouble.failures, goal.effort.turns_started, goal.effort.turns_charged) == (0, 2, 1)
    world.end_turn(world.in_turn[0], TurnResult(status="cancelled"), tokens=100)
    assert (after(world, 0), goal.status) == ([], "blocked"), "no budget explains this one"


@pytest.mark.parametrize(("mishap", "marked"), [("refused", False), ("acted", True), ("lost", True)])
def test_words_and_wakes_that_come_again_are_marked_if_the_worker_may_have_acted(world, mishap, marked):
    goal_id = world.ask("loopd_create_goal", **READER)["goalID"]

    def marks():
        (session,) = world.in_turn
        return session.text.count("[Sent again")

    def break_off():
        if mishap == "lost":
            world.crash()
        else:
            if mishap == "acted":
                said = TranscriptEntry(role="tool", content="shell")
                world.loop.call_soon(world.in_turn[0].run.said, said)
            world.end_turn(world.in_turn[0], failure("rate_limit", retry_after=10))
        assert after(world, 10) == [goal_id]

    world.ask("send_goal_input", message="bump the version")
    woken = GoalWoken(goal_id=goal_id, command_id="cmd", evidence="built")
    world.loop.run_until_complete(world.engine.journal.commit(woken))
    for news in ("bump the version", "built"):
        assert news in world.in_turn[0].text and not marks()
        break_off()
        assert news in world.in_turn[0].text and marks() == marked
        world.end_turn(world.in_turn[0], FINISHED)
        world.run()
    world.ask("send_goal_input", message="thanks")
    assert world.in_turn[0].text == "thanks"


def compacting(world, **limits):
    world.ask("loopd_create_goal", compactEvery=1, **limits, **READER)
    world.end_turn(world.in_turn[0], FINISHED, tokens=1)
    world.run()
    assert world.in_turn[0].text == "/compact"
    return world.goals[0]


def test_a_budget_stops_a_compaction(world):
    goal = compacting(world, tokenBudget=100)
    world.loop.call_soon(world.in_turn[0].run.spent, Usage(tokens=100))
    assert (after(world, 0), goal.status) == ([], "budget_limited")


def test_silence_ends_a_compaction_and_the_next_turn_does_without(world):
    goal = compacting(world, timeoutMs=3000)
    assert (after(world, 2), after(world, 1), after(world, 2)) == ([goal.id], [], [goal.id])
    assert "The last turn failed: the agent was silent" in world.in_turn[0].text


def test_silence_ends_the_chat_s_compaction_too(world):
    (world.user.folder / ".loopd.toml").write_text("limits.silence_timeout = 3\n")
    world.ask("send_chat_message", message="hello")
    world.end_turn(world.in_turn[0], FINISHED)
    world.call("compact_chat", {})
    assert after(world, 2) and not after(world, 1)
    assert world.calls[-1].result()["ok"]
