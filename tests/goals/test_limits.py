"""Turn limits, faults and budgets."""

import pytest

from tests.goals.bench import COMPLETE, FIX, HANG, REPORT, SAY

BUSY = {"shell": "echo x >> work.txt"}
FINAL = "## FINAL REPORT REQUIRED"


def test_the_turn_limit_gives_one_final_report_then_blocks_until_it_is_raised(bench):
    goal = bench.start([BUSY], [BUSY], [BUSY, {"say": "Half done."}], [FIX, COMPLETE], maxTurns=2)
    blocked = goal.reaches("blocked")
    assert [FINAL in prompt for prompt in goal.fake.prompts] == [False, False, True]
    assert blocked["blocker"]["cause"] == "turns" and "Half done." in blocked["blocker"]["reason"]
    goal.ok("raise_goal_budget", maxTurns=10)
    goal.reaches("complete")
    assert FINAL not in goal.fake.prompts[-1]


def test_the_final_report_may_complete_the_goal(bench):
    goal = bench.start([FIX], [COMPLETE], maxTurns=1)
    goal.reaches("complete")
    assert FINAL in goal.fake.prompts[1]


FLIP = {"shell": "if [ -f a ]; then rm a; else touch a; fi"}
SAME_ARTIFACT = {"call": "write_artifact", "with": {"path": "a.md", "content": "Same."}}


@pytest.mark.parametrize(
    ("steps", "arguments", "turns"),
    [
        pytest.param([REPORT], {}, 3, id="reports are not progress"),
        pytest.param([REPORT], {"progressFile": "PROGRESS.md"}, 3, id="nor is the progress file"),
        pytest.param([FLIP], {}, 4, id="nor a tree seen before"),
        pytest.param([SAME_ARTIFACT], {"workspaceWrite": False}, 4, id="nor an artifact written again"),
    ],
)
def test_no_progress(bench, steps, arguments, turns):
    goal = bench.start(steps, maxNoProgress=2, **arguments)
    blocked = goal.reaches("blocked")
    assert (blocked["blocker"]["cause"], blocked["turn"]) == ("no_progress", turns)
    assert FINAL in goal.fake.prompts[-1]


def test_progress_in_the_final_turn_lets_the_goal_go_on(bench):
    goal = bench.start([SAY], [BUSY], [FIX, COMPLETE], maxNoProgress=1)
    goal.reaches("complete")
    assert [FINAL in prompt for prompt in goal.fake.prompts] == [False, True, False]


def test_progress_is_seen_outside_git_too(loopd):
    worker = "[ -f a ] && touch b; touch a"
    created = loopd.ok("loopd_create_goal", objective="o", checks=["false"], worker=worker, maxNoProgress=1)
    assert "not in git" in created["warnings"][0]
    blocked = loopd.until(lambda: (goal := loopd.ok("inspect_background_goal")["goal"])["blocker"] and goal)
    assert blocked["turn"] == 4


@pytest.mark.parametrize("kind", ["auth", "unknown_model", "overflow"])
def test_a_lasting_fault_blocks_at_once(bench, kind):
    blocked = bench.start([{"fail": kind}]).reaches("blocked")
    assert (blocked["blocker"]["cause"], blocked["turn"]) == ("fault", 1)


@pytest.mark.parametrize("steps", [[], [{"fail": "passing"}], [{"die": 1}], [{"stop": "cancelled"}]], ids=str)
@pytest.mark.slow
def test_a_passing_fault_backs_off_in_a_new_process_then_blocks(bench, steps):
    goal = bench.start(steps, maxFailures=2)
    blocked = goal.reaches("blocked")
    assert (blocked["blocker"]["cause"], blocked["turn"]) == ("failures", 2)
    assert blocked["runtime"]["lastError"] in blocked["blocker"]["reason"]
    assert len(goal.fake.events("start")) == 2
    messages = goal.ok("read_goal_transcript")["messages"]
    first, second = (each["timestamp"] for each in messages if each["role"] == "user")
    assert second - first >= 2


def test_a_shell_worker_that_only_fails_blocks_with_its_last_line(bench):
    blocked = bench.start(worker="echo out of cheese; exit 3", maxFailures=1).reaches("blocked")
    assert "exited with 3 (out of cheese)" in blocked["blocker"]["reason"]


def test_talk_of_a_rate_limit_is_not_one(bench):
    goal = bench.start([{"shell": "echo 429 rate limit"}, {"say": "Error 429: rate limit"}], [FIX, COMPLETE])
    assert goal.reaches("complete")["lastProviderLimit"] is None


def test_silence_is_told_once_an_episode_and_recovered_from(bench):
    goal = bench.start([HANG], [HANG], [SAY], timeoutMs=1000, interactive=True)
    for turns in (1, 2):
        assert goal.rests(turns)["runtime"]["stuck"]
        goal.ok("nudge_goal")
    runtime = goal.rests(3)["runtime"]
    assert (runtime["stuck"], runtime["consecutiveFailures"]) == (False, 0)
    assert len(goal.notices("goal_stuck")) == 1


def test_the_context_is_compacted_every_so_many_turns(bench):
    goal = bench.start(
        [BUSY], [BUSY], [BUSY], [BUSY], [FIX, COMPLETE], script={"compact": True}, compactEvery=2
    )
    goal.reaches("complete")
    assert [number for number, prompt in enumerate(goal.fake.prompts) if prompt == "/compact"] == [2, 5]


def test_a_cost_budget_stops_the_turn_and_raising_it_goes_on_with_the_spend_kept(bench):
    goal = bench.start([{"cost": 0.1}, {"cost": 0.15}, HANG], [{"cost": 0.05}, FIX, COMPLETE], costBudget=0.2)
    stopped = goal.reaches("budget_limited")
    assert stopped["runtime"]["costUsed"] == pytest.approx(0.25)
    assert goal.fake.events("cancel") and len(goal.notices("goal_budget_limited")) == 1
    refusals = [
        goal.call("resume_goal"),
        goal.call("raise_goal_budget", costBudget=0.21),
        goal.call("raise_goal_budget", costBudget=0.1),
    ]
    assert [each["errorCode"] for each in refusals] == ["budget_spent", "budget_spent", "invalid_arguments"]
    assert goal.inspect()["config"]["costBudget"] == 0.2

    goal.ok("raise_goal_budget", costBudget=1)
    assert goal.reaches("complete")["runtime"]["costUsed"] == pytest.approx(0.3)


def test_what_a_reviewer_spends_counts_against_the_workers_next_turn(bench):
    objection = {"call": "review_verdict", "with": {"approve": False, "remarks": "Polish it."}}
    reviewer = bench.agent([{"cost": 3}, objection])
    goal = bench.start(
        [{"cost": 1}, FIX, COMPLETE], [{"cost": 1.5}, HANG], costBudget=5, reviewer=reviewer.name
    )
    assert goal.reaches("budget_limited")["runtime"]["costUsed"] == pytest.approx(5.5)


def test_a_token_budget_stops_the_turn_on_a_marked_estimate(bench):
    goal = bench.start([{"context": 600}, {"context": 1200}, HANG], tokenBudget=1000)
    runtime = goal.reaches("budget_limited")["runtime"]
    assert runtime["tokensUsed"] >= 1000 and runtime["usageEstimated"]
    assert goal.node(lambda node: "budget spent" in node["description"] and "~" in node["description"])


def test_tokens_are_priced_when_the_agent_gives_no_cost(bench):
    steps = [{"usage": 1_000_000, "output": 0}, SAY]
    goal = bench.start(steps, script={"models": ["openai/gpt-4o"]}, costBudget=1)
    assert goal.reaches("budget_limited")["runtime"]["costUsed"] == pytest.approx(2.5)


@pytest.mark.parametrize("budget", ["costBudget", "tokenBudget"])
def test_a_budget_without_figures_blocks_until_it_is_lifted(bench, budget):
    goal = bench.start([SAY], [FIX, COMPLETE], **{budget: 1000})
    blocked = goal.reaches("blocked")
    assert (blocked["blocker"]["cause"], blocked["turn"]) == ("unmeasured", 1)
    goal.ok("raise_goal_budget", lift=[budget])
    goal.reaches("complete")
