"""`[caps]`, and every repository's spend."""

import json
import time

from loopd.domain.caps import Caps, cost_in_a_day
from loopd.domain.runs import Spending, UsageRecorded
from loopd.domain.state import State
from loopd.domain.usage import Usage
from loopd.engine.unattended.ledger import publish_spend, spent_elsewhere
from tests.support.loops import Project
from tests.support.repos import make_repo

HOUR = 3600


def test_a_day_is_the_last_24_hours_of_every_repository(tmp_path):
    now = time.time()
    for name, costs in {"a": {25: 100, 23: 1, 0: 2}, "b": {1: 4}, "own": {1: 8}}.items():
        state = State()
        for hours, cost in costs.items():
            UsageRecorded(subject="s", run_id="r", usage=Usage(cost=cost), at=now - hours * HOUR).apply(state)
        (tmp_path / name).mkdir()
        publish_spend(tmp_path / name, state.of(Spending).cost_by_minute)
    assert cost_in_a_day(state.of(Spending).cost_by_minute, now) == 8
    assert [spent_elsewhere(tmp_path / "own", now + hours * HOUR) for hours in (0, 2, 25)] == [7, 6, 0]


def test_a_cap_is_reached_and_never_stored():
    caps = Caps(max_iterations=2, cost_per_day=5, cost_today=4.99)
    assert (caps.reached(1), caps.spent()) == (None, None)
    assert "cap of 2 iterations" in caps.reached(2)
    caps.cost_today = 5
    assert "cap of $5 a day" in caps.reached(0)
    assert caps.model_dump() == {}


def goal_at_rest(project, goal_id):
    def stopped():
        goal = project.ok("inspect_background_goal", goal_id=goal_id)["goal"]
        return goal["status"] != "active" and goal

    return project.loopd.until(stopped)


def test_no_option_or_resume_raises_the_cap_on_iterations(project):
    project.loopd.configure(caps={"max_iterations": 2})
    worker = f"{project.counting('runs')}; echo x >> notes"
    armed = project.ok("setup_loop", goal="Never", verify_command="false", worker=worker, max_iterations=9)
    assert any("caps.max_iterations" in text for text in armed["warnings"])
    assert "caps.max_iterations" in project.end()["reason"]
    assert project.resume(max_iterations=50)["outcome"] == "limit_reached"
    assert len(project.lines("runs")) == 2
    (project.loopd.loopd_home / "config.toml").write_text("[caps")
    assert project.refused("resume_loop")["errorCode"] == "invalid_config"  # a typo lifts no cap
    project.loopd.configure(caps={"max_iterations": 3})
    assert project.resume()["outcome"] == "limit_reached"
    assert len(project.lines("runs")) == 3

    arguments = {"name": "Never", "objective": "Go on", "checks": ["false"], "maxTurns": 9}
    goal_id = project.ok("loopd_create_goal", worker=f"{worker}; exit 0", **arguments)["goalID"]
    assert goal_at_rest(project, goal_id)["status"] == "budget_limited"
    assert len(project.lines("runs")) == 6


def test_the_days_cap_holds_over_all_repositories_for_loops_goals_and_the_chat(project):
    loopd = project.loopd
    other = Project(loopd, make_repo(project.scratch / "other", {"a": ""}), project.scratch)
    done = {"call": "task_update", "with": {"status": "completed"}}
    agent = project.agent(turns=[[{"cost": 3}, {"write": {"done": ""}}, done], [{"cost": 3}, {"wait": None}]])
    loopd.configure(caps={"cost_per_day": 5}, default_agent=agent.name)
    assert other.finish("test -e done", tasks=["One"])["outcome"] == "goal_met"

    loop = project.finish("false", tasks=["One"], cost_budget=100)  # it is cut short in mid-turn
    assert (loop["outcome"], loop["usage"]["cost"]) == ("limit_reached", 3)
    assert "$6.00 in the last 24 hours" in loop["reason"]
    assert other.finish("false", tasks=["Two"])["outcome"] == "limit_reached"
    goal_id = project.ok("loopd_create_goal", name="More", objective="More", checks=["false"])["goalID"]
    assert goal_at_rest(project, goal_id)["status"] == "budget_limited"
    lifting = project.refused("raise_goal_budget", goal_id=goal_id, lift=["costBudget"])
    assert "config.toml" in lifting["message"] and f"{goal_id}/lift" not in project.client.cards["goals"]
    project.ok("send_chat_message", message="Hello")
    [paused] = project.client.wait(
        lambda: [
            each for each in project.client.received("loopd/inbox/message") if each["kind"] == "chat_paused"
        ]
    )
    assert "caps.cost_per_day" in paused["text"]
    assert len(agent.prompts) == 2
    assert project.client.cards["jobs"]["caps/cost_per_day"]["label"] == "$6.00 of $5"

    damaged = loopd.loopd_home / "state/0/events.db"
    damaged.parent.mkdir()
    damaged.write_text("This is no database. " * 20)
    everything = json.loads(loopd.run("status", "--all", "--json", cwd=loopd.home).stdout)
    assert (everything["costToday"], everything["costPerDay"]) == (6, 5)
    assert [
        (each["path"], each["costToday"], bool(each["error"])) for each in everything["repositories"]
    ] == [
        (str(damaged.parent), 0, True),
        (str(other.folder), 3, False),
        (str(project.folder), 3, False),
    ]
