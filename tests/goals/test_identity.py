"""Agents and models: listing, switching, rate limits and fallbacks."""

import pytest

from tests.goals.bench import COMPLETE, FIX, HANG, REPORT, SAY

OFFERS = {"models": ["p/one", "p/two", "p/three"], "modes": ["build", "research"]}
LIMITED = {"fail": "rate_limit"}


def limited_on(*models):
    return OFFERS | {"rules": [{"model": model, "steps": [LIMITED]} for model in models]}


def used(fake):
    return [(each["mode"], each["model"]) for each in fake.events("prompt")]


def test_the_inventory_invents_no_quota(bench):
    goal = bench.start([HANG], script=OFFERS, model="p/two")
    client = bench.loopd.lsp(cwd=bench.repo)
    inventory = client.call("loopd_list_models", agent=goal.fake.name)
    assert [(each["providerID"], each["modelID"]) for each in inventory["models"]] == [
        ("p", "one"),
        ("p", "two"),
        ("p", "three"),
    ]
    assert {goal.fake.name, f"{goal.fake.name}/research"} <= {
        each["name"] for each in inventory["agents"] if each["usable"]
    }
    assert (inventory["quota"]["status"], inventory["quota"]["capability"]) == ("unknown", "unsupported")
    assert [(each["id"], each["model"]) for each in inventory["assignedGoals"]] == [(goal.id, "p/two")]
    assert "p/three" in client.call("open_model_list", agent=goal.fake.name)["document"]["text"]
    options = client.call("list_choices", source="goal_models", args={"goal_id": goal.id})["options"]
    assert [each["value"] for each in options] == [None, *OFFERS["models"]]

    plain, broken = bench.agent(), bench.agent(on_start=[{"die": 1}])
    answers = [client.call("loopd_list_models", agent=fake.name) for fake in (plain, broken)]
    assert [each["catalog"]["capability"] for each in answers] == ["unsupported", "unavailable"]
    assert goal.call("switch_goal_identity", agent=broken.name)["errorCode"] == "unavailable"


def test_an_idle_session_switches_at_once_and_is_not_woken(bench):
    goal = bench.start([REPORT, SAY], script=OFFERS, interactive=True)
    before = goal.rests(1)
    switched = goal.ok("switch_goal_identity", agent=f"{goal.fake.name}/research", model="p/two")
    after = switched["goal"]
    assert (switched["outcome"], after["modelSwitch"]["last"], after["phase"]) == ("applied", "p/two", "idle")
    assert all(after[key] == before[key] for key in ("runtime", "progressHistory", "workerSessionID"))
    goal.ok("nudge_goal")
    goal.rests(2)
    assert used(goal.fake) == [("build", "p/one"), ("research", "p/two")]
    assert len(goal.fake.events("start")) == 1


def test_a_busy_worker_switches_after_its_turn_and_requests_add_up(bench):
    goal = bench.start([{"wait": bench.scratch / "go"}, SAY], [HANG], script=OFFERS)
    goal.fake.wait_for("waiting")
    agent = f"{goal.fake.name}/research"
    assert goal.ok("switch_goal_identity", agent=agent, model="p/two")["outcome"] == "deferred"
    pending = goal.ok("switch_goal_identity", model="p/three")["goal"]
    assert (pending["pendingIdentity"], pending["model"]) == ({"agent": agent, "model": "p/three"}, None)
    (bench.scratch / "go").touch()
    goal.fake.wait_for("prompt", 2)
    assert used(goal.fake) == [("build", "p/one"), ("research", "p/three")]
    assert not goal.fake.events("cancel")


@pytest.mark.parametrize(
    ("script", "arguments", "code"),
    [
        (OFFERS, {}, "invalid_arguments"),
        (OFFERS, {"model": "p/none"}, "invalid_model"),
        (OFFERS, {"agent": "nobody"}, "missing_agent"),
        (OFFERS, {"agent": "fake1/none", "model": "p/two"}, "missing_agent"),
        (OFFERS, {"agent": "fake1/research", "model": "p/none"}, "invalid_model"),
        (OFFERS, {"model": "p/two", "resume": True}, "invalid_transition"),
        ({}, {"model": "p/two"}, "unsupported"),
        ({}, {"agent": "fake1/research"}, "unsupported"),
    ],
    ids=str,
)
def test_a_bad_switch_changes_nothing(bench, script, arguments, code):
    goal = bench.start([SAY], script=script, interactive=True)
    before = goal.rests(1)
    assert goal.call("switch_goal_identity", **arguments)["errorCode"] == code
    assert goal.inspect() == before and not goal.fake.events("set")


def test_a_refused_half_undoes_the_other(bench):
    goal = bench.start([SAY], script=OFFERS, interactive=True)
    goal.rests(1)
    goal.fake.script(**OFFERS | {"models": ["p/one"]})
    refusal = goal.call("switch_goal_identity", agent=f"{goal.fake.name}/research", model="p/two")
    assert refusal["errorCode"] == "switch_failed"
    assert [each["mode"] for each in goal.fake.events("set")] == ["research", "build"]
    after = goal.inspect()
    assert (after["status"], after["agent"], after["model"]) == ("active", goal.fake.name, None)


def test_a_pending_switch_that_fails_blocks_once(bench):
    goal = bench.start([{"wait": bench.scratch / "go"}, SAY], script=OFFERS)
    goal.fake.wait_for("waiting")
    goal.ok("switch_goal_identity", model="p/two")
    goal.fake.script(turns=[[SAY], [FIX, COMPLETE]], models=["p/one"])
    (bench.scratch / "go").touch()
    blocked = goal.reaches("blocked")
    assert (blocked["blocker"]["cause"], blocked["turn"]) == ("switch", 1)
    assert "p/two" in blocked["modelSwitch"]["failure"]
    goal.ok("retry_goal")
    goal.reaches("complete")


def test_another_program_takes_over_with_a_summary(bench):
    block = {"call": "block_goal", "with": {"reason": "Beyond me."}}
    goal = bench.start(
        [{"write": {"half.txt": "x"}}, REPORT, COMPLETE, block, SAY], script=OFFERS, model="p/two"
    )
    goal.reaches("blocked")
    assert goal.call("switch_goal_identity", model="p/one", resume=True)["errorCode"] == "invalid_transition"
    other = bench.agent([FIX, COMPLETE], models=["q/big"])
    assert goal.ok("switch_goal_identity", agent=other.name, resume=True)["resumed"]
    done = goal.reaches("complete")
    (prompt,) = other.prompts
    assert all(part in prompt for part in ("## HANDOVER", "half.txt", "Looked around.", "Rejection #1"))
    assert (done["model"], done["turn"], done["runtime"]["evaluatorRejectionCount"]) == (None, 2, 1)
    assert SAY["say"] in goal.ok("open_goal_transcript")["document"]["text"]


def test_a_rate_limit_costs_nothing_and_ends_at_the_provider_s_time(bench):
    goal = bench.start([LIMITED | {"retry_after": 1}], [FIX, COMPLETE], maxFailures=1)
    done = goal.reaches("complete")
    limit = done["lastProviderLimit"]
    assert limit["retryAt"] == pytest.approx(limit["observedAt"] + 1, abs=0.01)
    assert (done["runtime"]["runCount"], done["runtime"]["budgetTurnCount"]) == (2, 1)
    assert done["transcriptTail"][-1]["timestamp"] >= limit["retryAt"]


def test_a_rate_limited_goal_keeps_its_slot_and_resumes_on_another_model(bench):
    goal = bench.start([FIX, COMPLETE], script=limited_on("p/one"))
    waiting = goal.reaches("usage_limited")
    assert waiting["lastProviderLimit"]["retryAt"] is None and waiting["runtime"]["retryAt"]
    assert bench.create(worker="true")["errorCode"] == "already active"
    assert goal.ok("switch_goal_identity", model="p/three")["goal"]["status"] == "usage_limited"
    goal.ok("switch_goal_identity", model="p/two", resume=True)
    goal.reaches("complete")
    assert [model for _, model in used(goal.fake)] == ["p/one", "p/two"]


def test_each_fallback_is_tried_once_in_order(bench):
    other = bench.agent([LIMITED])
    fallbacks = ["p/two", "p/two", "p/three", f"{other.name}:"]
    goal = bench.start(script=limited_on(*OFFERS["models"]), fallbackModels=fallbacks)
    waiting = goal.reaches("usage_limited")
    assert [model for _, model in used(goal.fake)] == OFFERS["models"]
    assert "## HANDOVER" in other.prompts[0]
    assert waiting["modelFallback"] == {"attempted": fallbacks[1:], "status": "exhausted"}


def test_only_a_rate_limit_falls_back_and_a_manual_goal_then_waits(bench):
    goal = bench.start(
        [{"fail": "passing"}], [LIMITED], [SAY], script=OFFERS, fallbackModels=["p/two"], interactive=True
    )
    assert goal.rests(1)["modelFallback"] == {"attempted": [], "status": "ready"}
    goal.ok("nudge_goal")
    resting = goal.rests(2)
    assert (resting["turn"], resting["model"], resting["modelFallback"]["status"]) == (2, "p/two", "applied")
