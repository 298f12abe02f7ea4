"""Loops with an ACP agent: its tools, the planner, faults, waits and budgets."""

import json

import pytest

from tests.support.loops import DO_TASK, statuses

COMPLETE = {"call": "task_update", "with": {"status": "completed"}}
SOLVE = [{"write": {"a": "1"}}, COMPLETE]


def test_the_planner_writes_tasks_only_when_none_is_left(project):
    plan = [
        {"call": "task_create", "with": {"title": "Write a"}},
        {"write": {"sneaky": "1"}, "ask": True},
        {"list_tools": True},
    ]
    fake = project.agent(rules=[{"when": "You are the planner", "steps": plan}], turns=[SOLVE])
    loop = project.finish("test -f a", agent=fake.name)
    assert (loop["outcome"], loop["iterations"], len(fake.prompts)) == ("goal_met", 1, 2)
    assert sorted(fake.events("tools")[0]["names"]) == ["run_verify", "task_create", "task_list"]
    assert not (project.folder / "sneaky").exists()
    assert len({event["pid"] for event in fake.events("prompt")}) == 2


def test_a_planner_that_repeats_a_failed_task_blocks_the_loop(project):
    plan = [{"call": "task_create", "with": {"title": "Try it"}}, {"say": "I am out of ideas."}]
    give_up = [{"call": "task_update", "with": {"status": "failed", "failed_approach": "Tried the obvious."}}]
    fake = project.agent(rules=[{"when": "You are the planner", "steps": plan}], turns=[give_up])
    loop = project.finish("false", agent=fake.name)
    assert (loop["outcome"], statuses(loop)) == ("blocked", ["failed"])
    assert "I am out of ideas." in loop["reason"]
    assert loop["tasks"][0]["notes"] == ["Tried the obvious."] * 3
    assert "Tried the obvious." in fake.prompts[2]


def test_a_worker_reports_through_loopd_call_and_has_no_other_power(project):
    calls = {
        "stop_loop": {},
        "setup_loop": {"goal": "g", "verify_command": "false"},
        "accept_finding": {"finding_id": "x"},
        "task_update": {"status": "dropped"},
    }
    lines = [f"loopd call {tool} '{json.dumps(args)}'" for tool, args in calls.items()]
    lines += [
        """loopd call task_update '{"task_id": "t2", "status": "completed"}'""",
        "loopd server stop --json",
    ]
    worker = f"""cd /; ({"; ".join(lines)}) >> '{project.scratch}/answers'
        echo $LOOPD_RUN_TOKEN > '{project.scratch}/token'
        loopd call task_update '{{"status": "completed"}}'; exit 1"""
    loop = project.finish("false", tasks=["a", "b"], worker=worker, max_iterations=1)
    assert [json.loads(line)["errorCode"] for line in project.lines("answers")] == ["forbidden"] * 6
    assert statuses(loop) == ["completed", "pending"]
    late = project.run("call", "task_list", env={"LOOPD_RUN_TOKEN": project.lines("token")[0]})
    assert (late.returncode, json.loads(late.stdout)["errorCode"]) == (1, "invalid_token")


def test_a_blocked_task_of_the_users_is_named(project):
    fake = project.agent(
        turns=[[{"call": "task_update", "with": {"status": "blocked", "failed_approach": "No VPN."}}]]
    )
    loop = project.finish("false", agent=fake.name, tasks=["Deploy"])
    assert (loop["outcome"], loop["iterations"]) == ("blocked", 1)
    assert "“Deploy” is blocked: No VPN." in loop["reason"]


def test_a_rate_limit_waits_costs_no_attempt_and_can_be_cut_short(project):
    fake = project.agent(turns=[[{"fail": "rate_limit"}], SOLVE])
    project.arm("test -f a", agent=fake.name, tasks=["a"], max_iterations=1)
    loop = project.until(lambda loop: loop["status"] == "waiting")
    assert (loop["waiting"]["source"], statuses(loop)) == ("backoff", ["pending"])
    client = project.client.subscribe()
    assert "our own backoff" in client.cards["progress"][f"{loop['id']}/wait"]["label"]
    assert "waiting until" in client.pill["text"]
    project.ok("resume_loop_now")
    loop = project.end()
    assert (loop["outcome"], loop["tasks"][0]["attempts"]) == ("goal_met", 0)


def test_a_rate_limit_falls_back_to_another_model_then_another_agent(project):
    spare = project.agent(name="spare", turns=[SOLVE])
    fake = project.agent(models=["p/one", "p/two"], turns=[[{"fail": "rate_limit"}]])
    loop = project.finish(
        "test -f a", agent=fake.name, tasks=["a"], fallback_models=["p/two", f"{spare.name}:"]
    )
    assert [event["model"] for event in fake.events("prompt")] == ["p/one", "p/two"]
    assert (loop["outcome"], loop["agent"]) == ("goal_met", spare.name)


@pytest.mark.parametrize(
    ("steps", "prompts", "words"),
    [
        ([{"fail": "auth"}], 1, "can't work"),
        pytest.param([], 3, "3 times in a row", marks=pytest.mark.slow),
        pytest.param([{"wait": None}], 3, "silent", marks=pytest.mark.slow),
    ],
)
def test_faults_block_with_the_reason_and_cost_no_attempt(project, steps, prompts, words):
    project.commit({".loopd.toml": "[limits]\nsilence_timeout = 1\n" if steps == [{"wait": None}] else ""})
    fake = project.agent(turns=[steps])
    project.arm("false", agent=fake.name, tasks=["a"])
    while (loop := project.until(lambda loop: loop["status"] != "running"))["status"] == "waiting":
        project.call("resume_loop_now")
    assert (loop["outcome"], len(fake.prompts), loop["tasks"][0]["attempts"]) == ("blocked", prompts, 0)
    assert words in loop["reason"]


def test_a_cost_budget_stops_a_turn_and_only_the_user_raises_it(project, monkeypatch):
    fake = project.agent(turns=[[{"cost": 0.1}, {"cost": 0.15}, {"wait": None}], [{"cost": 0.1}, *SOLVE]])
    project.commit({".loopd.toml": "[limits]\ncost_budget = 0.2\n"})
    with project.as_owner("bot", monkeypatch) as owner:
        armed = owner.call(
            "setup_loop", {"goal": "g", "verify_command": "test -f a", "agent": fake.name, "tasks": ["a"]}
        )
        loop = project.end(armed["loop"]["id"])
        assert (loop["outcome"], loop["usage"]["cost"]) == ("limit_reached", 0.25)
        assert owner.call("resume_loop", {"cost_budget": 5})["errorCode"] == "forbidden"
    loop = project.resume(cost_budget=5)
    assert (loop["outcome"], loop["usage"]["cost"]) == ("goal_met", 0.35)


def test_a_budget_that_the_agent_never_measures_blocks(project):
    fake = project.agent(turns=[[{"say": "Working."}]])
    loop = project.finish("false", agent=fake.name, tasks=["a"], token_budget=1000)
    assert (loop["outcome"], loop["iterations"], "token budget" in loop["reason"]) == ("blocked", 1, True)


def test_permission_requests_reach_the_user(alone):
    alone.loopd.configure(permissions="ask")
    fake = alone.agent(turns=[[{"write": {"no": "1"}, "ask": True}, {"write": {"a": "1"}, "ask": True}]])
    alone.arm("test -f a", agent=fake.name, tasks=["a"])
    for number, answer in enumerate(["Deny", "Allow"]):
        alone.client.wait(lambda number=number: len(alone.client.received("loopd/inbox/message")) > number)
        assert alone.run("answer", answer).returncode == 0
    assert alone.end()["outcome"] == "goal_met"
    assert not (alone.folder / "no").exists()


def test_owners_see_only_their_own_loops_and_hear_the_outcome_once(project, monkeypatch):
    with project.as_owner("one", monkeypatch) as one, project.as_owner("two", monkeypatch) as two:
        armed = one.call(
            "setup_loop", {"goal": "g", "verify_command": "test -f a", "worker": DO_TASK, "tasks": ["a"]}
        )
        [message] = one.call("read_inbox", {"wait_seconds": 100})["messages"]
        assert "goal_met" in message["text"]
        assert one.call("read_inbox")["messages"] == two.call("read_inbox")["messages"] == []
        assert two.call("get_loop", {"loop_id": armed["loop"]["id"]})["errorCode"] == "not_found"
        assert two.call("loopd_status")["loops"] == []
    assert project.ok("get_loop")["loop"]["owner"] == "one"
