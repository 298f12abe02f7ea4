from collections import Counter
from dataclasses import replace

import pytest

from loopd.engine.checking.examine import Examiner
from tests.resilience.simulation.run import simulator

# What the seeds of every batch must reach between them, or the simulation has gone soft.
MOST_EXTRA_SEEDS = 1000
MUST_HAPPEN = (
    *("crash", "server stops", "failed commit", "failed git", "bad verify", "laptop sleeps", "conflict"),
    *("agent lies", "agent cheats", "agent dies", "agent hangs", "agent is_rate_limited", "LoopResumed"),
    *("goal_met", "oracle_too_weak", "oracle_tampered", "limit_reached", "blocked", "stopped_by_user"),
    *("goal complete", "goal blocked", "goal paused", "GoalRejected", "PlannerStarted"),
    *("user saves", "verify rewrites a file", "ByproductsChanged", "batch", "halving", "set aside"),
    *("agent meets_an_outage", "StandInChanged", "ProviderAnswered"),
    *("rung fix", "rung escalate", "OpinionGiven", "FindingAccepted", "TaskRunsLanded"),
)
MUST_BE_COMMON = ("batch", "halving", "set aside", "culprit found")


@pytest.fixture
def simulate(tmp_path):
    with simulator(tmp_path) as simulate:
        yield simulate


def check(simulate, seeds):
    """More seeds follow while something has yet to happen, since any change deals the rare cases anew."""
    broken, happened = {}, Counter()
    for seed in range(seeds.start, seeds.stop + MOST_EXTRA_SEEDS):
        if seed not in seeds and all(happened[kind] for kind in MUST_HAPPEN):
            break
        world = simulate(seed)
        happened += world.happened
        if world.violations:
            broken[seed] = world.violations[0]
    assert not broken, "`python -m tests.resilience.simulation SEED` tells each story"
    assert [kind for kind in MUST_HAPPEN if not happened[kind]] == []
    assert [kind for kind in MUST_BE_COMMON if happened[kind] < 10] == []


@pytest.mark.slow
def test_every_run_keeps_the_rules_and_ends(simulate):
    check(simulate, range(250))


@pytest.mark.soak
@pytest.mark.parametrize("first", range(0, 10_000, 1000))
def test_ten_thousand_runs(simulate, first):
    check(simulate, range(first, first + 1000))


def test_a_seed_gives_the_same_run_again(simulate):
    first, again = ([simulate(seed).story() for seed in range(10)] for _ in range(2))
    assert first == again
    assert first[0] != first[1]


def test_it_catches_a_rule_that_takes_a_pass_whatever_changed_meanwhile(simulate, monkeypatch):
    run_round = Examiner._run_round

    async def credulous(*arguments):
        return replace(await run_round(*arguments), held_still=True)

    monkeypatch.setattr(Examiner, "_run_round", credulous)
    assert any("done, although verify fails" in simulate(seed).violations for seed in range(200))
