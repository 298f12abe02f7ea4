"""What a user is told about an agent, at arming and during the work."""

from tests.support.fake_agent import FakeAgent
from tests.support.repos import make_repo


def test_an_unfinished_turn_fails_and_unlisted_tools_are_named_once(loopd):
    make_repo(loopd.repo)
    turns = [[{"write": {"half": "x"}}, {"stop": "max_turn_requests"}]]
    deaf = FakeAgent(loopd.scratch, name="deaf", turns=turns, lists_tools=False)
    usual = FakeAgent(loopd.scratch, name="usual", turns=turns)
    loopd.configure(agents={"deaf": deaf.settings, "usual": usual.settings})
    for name in ("deaf", "usual"):
        options = ["--verify", "false", "--task", "a", "--max-attempts", "2", "--force"]
        (task,) = loopd.json("run", "g", "--agent", name, *options)["loop"]["tasks"]
        assert (task["status"], task["attempts"]) == ("failed", 2)
        assert "max_turn_requests" in task["notes"][-1]
    (warning,) = [each for each in loopd.ok("read_inbox")["messages"] if each["kind"] == "tools_unlisted"]
    assert "`deaf`" in warning["text"]


def test_a_loop_and_a_goal_say_that_the_configured_budget_does_not_hold_a_worker_command(loopd):
    make_repo(loopd.repo, {".loopd.toml": "[limits]\ncost_budget = 5\n"})
    loop = loopd.run("run", "g", "--verify", "test -e a", "--worker", "touch a")
    assert loop.returncode == 0 and "`limits.cost_budget`" in loop.stdout + loop.stderr
    goal = loopd.ok("loopd_create_goal", objective="o", checks=["false"], worker="true", interactive=True)
    assert "`limits.cost_budget`" in goal["warnings"][0]
