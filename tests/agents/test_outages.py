"""Loops, goals and the chat through their providers' outages, on a clock that jumps."""

import pytest

from loopd.domain.chat import Chats
from loopd.domain.inbox import MessagePosted
from loopd.domain.loops.loop import Loops
from loopd.domain.turns import Fault, TurnResult
from loopd.views.goals import _doing
from loopd.views.loop_info import wait_in_words
from tests.resilience.simulation.by_hand import Scene
from tests.resilience.simulation.run import _any_width

FINISHED = TurnResult(status="finished", text="Done.")
OVERLOADED = TurnResult(status="failed", fault=Fault(kind="outage", message="Overloaded"))
REFUSED = TurnResult(status="failed", fault=Fault(kind="outage", message="Refused", doubtful=True))
HALF_DONE = TurnResult(status="failed", fault=Fault(kind="outage", message="Gone", after_answers=True))
LIMITED = TurnResult(status="failed", fault=Fault(kind="rate_limit", message="Slow", retry_after=7200))


class Night(Scene):
    def arm(self, **options):
        armed = self.ask("setup_loop", goal="g", verify_command="check", tasks=["a", "b", "c"], **options)
        assert armed["ok"], armed
        return armed["loop"]["id"]

    def start_goal(self, **options):
        created = self.ask("loopd_create_goal", objective="o", workspaceWrite=False, **options)
        assert created["ok"], created
        return created["goalID"]

    def answer(self, result):
        """Ends the one turn under way, and returns who is at work next."""
        (session,) = self.in_turn
        self.end_turn(session, result)
        return self.after(1)

    def after(self, seconds):
        self.run()
        self.advance(seconds)
        self.run()
        return [str(session.run.request.identity) for session in self.in_turn]

    def shown_loop(self):
        return self.ask("get_loop")["loop"]


@pytest.fixture
def night(tmp_path):
    night = Night(tmp_path.resolve())
    yield night
    night.close()


@pytest.mark.parametrize("fault", [OVERLOADED, HALF_DONE])
def test_a_loop_waits_out_hours_at_no_cost_and_says_since_when(night, fault):
    loop_id, began = night.arm(max_iterations=1, max_attempts=1), night.engine.clock.now()
    for seconds in (60, 120, 240, 480, 960, 1800, 1800):
        assert (night.answer(fault), night.after(seconds - 2), night.after(2)) == ([], [], ["a"])
    night.answer(fault)
    night.crash()
    loop = night.shown_loop()
    assert (loop["status"], loop["waiting"]["cause"], loop["tasks"][0]["attempts"]) == (
        "waiting",
        "outage",
        0,
    )
    assert loop["waiting"]["since"] == pytest.approx(began, abs=1)
    assert loop["waiting"]["message"] == f"a has an outage: {fault.fault.message}"
    words = wait_in_words(night.engine.state.of(Loops).by_id[loop_id].wait)
    assert words.startswith("Provider outage: resumes at") and "waiting since" in words
    night.ask("resume_loop_now")
    assert night.after(1) == ["a"]


def test_the_time_budget_bounds_an_outage_but_not_a_rate_limit(night):
    night.arm(time_budget=100)
    assert (night.answer(LIMITED), night.after(7200)) == ([], ["a"])
    assert (night.answer(FINISHED), night.answer(OVERLOADED), night.after(60)) == (["a"], [], ["a"])
    night.answer(OVERLOADED)
    night.after(30)
    assert night.shown_loop()["status"] == "waiting"
    night.after(10)
    loop = night.shown_loop()
    assert loop["outcome"] == "limit_reached" and "a has an outage: Overloaded" in loop["reason"]


def test_parallel_workers_that_meet_one_outage_wait_once(night, monkeypatch):
    monkeypatch.setattr("loopd.engine.loops.arming.fitting_width", _any_width)
    night.arm(parallelism=3, fallback_models=["b"])
    for agent in "ab":
        assert night.after(1) == [agent] * 3
        for session in list(night.in_turn):
            night.end_turn(session, OVERLOADED)
    assert (night.after(55), night.after(10)) == ([], ["a"] * 3)


@pytest.mark.parametrize("kind", ["loop", "goal"])
def test_work_falls_back_and_returns_to_its_first_agent(night, kind):
    night.arm(fallback_models=["b"]) if kind == "loop" else night.start_goal(fallbackModels=["b"])
    assert (night.answer(OVERLOADED), night.answer(FINISHED)) == (["b"], ["b"])
    night.after(60)
    assert (night.answer(FINISHED), night.answer(FINISHED)) == (["a"], ["a"])
    assert (night.answer(OVERLOADED), night.answer(OVERLOADED), night.after(60)) == (["b"], [], ["a"])


def test_a_fallback_that_the_user_then_chooses_stays(night):
    night.arm(fallback_models=["b"])
    night.answer(OVERLOADED)
    night.ask("resume_loop", agent="b")
    night.after(60)
    assert night.answer(FINISHED) == ["b"]


def test_a_stronger_agent_is_waited_for_and_never_replaced(night):
    night.arm(escalate=["a:p/two"], fallback_models=["b"])
    (worker,) = night.in_turn
    night.ask("task_update", worker.run.caller, status="failed", failed_approach="Too hard.")
    assert night.answer(FINISHED) == ["a · p/two"]
    assert (night.answer(OVERLOADED), night.after(60)) == ([], ["a · p/two"])


@pytest.mark.parametrize("kind", ["loop", "goal"])
def test_an_address_that_never_answered_blocks_in_seconds(night, kind):
    night.arm() if kind == "loop" else night.start_goal()
    assert (night.answer(REFUSED), night.after(2), night.answer(REFUSED)) == ([], ["a"], [])
    reason = night.shown_loop()["reason"] if kind == "loop" else night.goals[0].blocker.reason
    assert "address may be wrong: Refused" in reason


def test_a_goal_waits_for_a_server_that_has_answered(night):
    goal_id = night.start_goal(maxFailures=1)
    night.answer(FINISHED)
    began = night.engine.clock.now()
    for seconds in (60, 120, 240):
        assert (night.answer(REFUSED), night.after(seconds)) == ([], ["a"])
    night.answer(REFUSED)
    (goal,) = night.goals
    assert (goal.status, goal.effort.turns_charged) == ("usage_limited", 1)
    assert _doing(night.engine.state, goal).startswith("provider outage since")
    limit = night.ask("inspect_background_goal", goal_id=goal_id)["goal"]["lastProviderLimit"]
    assert (limit["status"], limit["since"]) == ("outage", pytest.approx(began))
    assert [each["kind"] for each in night.ask("read_inbox")["messages"]] == ["goal_waiting"]
    night.ask("resume_goal", goal_id=goal_id)
    assert night.after(0) == ["a"]


def test_a_goal_waits_for_its_reviewer_until_it_is_nudged(night):
    goal_id = night.start_goal(reviewer="b", maxFailures=1)
    (worker,) = night.in_turn
    night.call("complete_goal", {"summary": "Done."}, worker.run.caller)
    night.run()
    night.end_turn(worker, FINISHED)
    assert (night.after(1), night.answer(OVERLOADED), night.after(60)) == (["b"], [], ["b"])
    night.answer(OVERLOADED)
    assert _doing(night.engine.state, night.goals[0]).startswith("reviewer: provider outage since")
    night.ask("nudge_goal", goal_id=goal_id)
    assert night.after(0) == ["b"]
    night.ask("review_verdict", night.in_turn[0].run.caller, approve=True)
    night.answer(FINISHED)
    assert night.goals[0].status == "complete"


def test_the_chat_takes_a_failed_turn_again_with_its_words_and_news(night):
    night.ask("send_chat_message", message="Migrate it")
    (chat,) = night.engine.state.of(Chats).by_id.values()
    assert (night.answer(OVERLOADED), chat.trouble, night.engine.busy()) == ([], "Overloaded", True)
    news = MessagePosted(owner=chat.id, subject="loop-1", kind="loop_outcome", text="It is blocked.")
    night.loop.run_until_complete(night.engine.journal.commit(news))
    for seconds in (60, 120):
        assert (night.after(seconds - 3), night.after(3)) == ([], ["a"])
        assert night.in_turn[0].text.endswith("Migrate it")
        assert night.in_turn[0].text.count("It is blocked.") == 1
        night.answer(OVERLOADED)
        night.crash()
    night.ask("send_chat_message", message="Never mind")
    assert night.after(0) == ["a"] and night.in_turn[0].text.endswith("\nNever mind")
    night.answer(OVERLOADED)
    night.ask("cancel_chat_turn")
    assert night.after(1) == ["a"] and "Never mind" not in night.in_turn[0].text
    assert (night.answer(FINISHED), night.after(3600), night.engine.busy()) == ([], [], False)
