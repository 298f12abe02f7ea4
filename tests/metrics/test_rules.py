"""A metric loop's next step, its doubts and its guard, as tables."""

import pytest

from loopd.domain.agents import Identity
from loopd.domain.loops import steps
from loopd.domain.loops.deciding import Situation, next_step
from loopd.domain.loops.loop import Effort, LoopLimits, Site, Wait
from loopd.domain.metrics.model import Climb, Metric, Try, Winner
from loopd.domain.metrics.noise import Gain
from loopd.domain.metrics.rulings import is_too_good, measuring_timeout
from loopd.domain.metrics.words import result_in_words
from loopd.verify.guard.measuring import measuring_paths
from loopd.verify.guard.tree import Listing, Tree
from tests.rules.test_next_step import APPROVAL, ENDED, finding, loop_of

GAIN = Gain(before=10, after=8, low=-2.5, high=-1.5, pairs=10)
WINNER = Winner(tried=Try(run_id="r0", task_id="t0", idea="i"), base="best", tree="new", fingerprint="now")
WORKING, FINISHED = {"worktree": "w"}, {"worktree": "w", "ending": ENDED}
STRONG, WAIT = [Identity(agent="b")], Wait(cause="rate_limit", until=5, message="")


def step_of(exit_code=0, attempts=(), tasks=(), idle=0, target=None, climb=(), now=(), spec=(), **fields):
    spec = {"metric": Metric(command="m", minimize=True, target=target)} | dict(spec)
    verdict = {"tree": "best"} | fields.pop("verdict", {})
    tasks = [*["running"] * len(attempts), *tasks]
    loop = loop_of(
        exit_code, tasks, attempts, verdict=verdict, spec=spec, effort=Effort(no_progress=idle), **fields
    )
    loop.site = Site(workdir="/w", checkout="/w", base_tree="base")
    loop.climb = Climb(
        **{"baseline": 10, "best": 8, "tree": "best", "exact": False, "gain": GAIN} | dict(climb)
    )
    match next_step(loop, Situation(**dict(now))):
        case steps.Stop(outcome):
            return outcome
        case steps.AddTasks(event):
            return f"new try {event.tasks[0].escalations}"
        case step:
            return type(step).__name__


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        ({}, "new try 0"),
        ({"tasks": ["pending"]}, "Work"),
        ({"idle": 4}, "new try 0"),
        ({"idle": 5}, "plateau"),
        ({"idle": 5, "climb": {"gain": None}}, "Measure"),
        ({"idle": 5, "climb": {"gain": None, "tree": "base"}, "verdict": {"tree": "base"}}, "plateau"),
        ({"idle": 5, "tasks": ["pending"]}, "Work"),
        ({"idle": 5, "spec": {"parallelism": 8}}, "new try 0"),
        ({"idle": 5, "spec": {"escalate": STRONG}}, "new try 1"),
        ({"idle": 10, "spec": {"escalate": STRONG}}, "plateau"),
        ({"spec": {"escalate": STRONG}, "climb": {"escalations": 1}}, "new try 1"),
        ({"idle": 5, "spec": {"escalate": STRONG}, "climb": {"escalations": 1}}, "plateau"),
        ({"idle": 5, "now": {"findings": finding("review")}}, "needs_review"),
        ({"target": 7}, "new try 0"),
        ({"target": 8}, "goal_met"),
        ({"target": 8, "climb": {"gain": None}}, "Measure"),
        ({"target": 8, "spec": {"confirm": 1}}, "Verify"),
        ({"target": 8, "spec": {"holdout": "h"}}, "Verify"),
        ({"target": 8, "spec": {"holdout": "h"}, "verdict": {"holdout_passed": False}}, "blocked"),
        ({"target": 8, "spec": {"holdout": "h"}, "verdict": {"holdout_passed": True}}, "goal_met"),
        ({"tasks": ["pending"], "asking": ["t0"]}, "Idle"),
        ({"tasks": ["pending"], "asking": ["t0"], "spec": {"parallelism": 2}}, "new try 0"),
        ({"target": 8, "tasks": ["pending"]}, "goal_met"),
        ({"target": 8, "tasks": ["pending"], "spec": {"finish_plan": True}}, "Work"),
        ({"target": 8, "now": {"findings": finding("open")}}, "oracle_tampered"),
        ({"target": 8, "verdict": {"tree": "reverted"}}, "Measure"),
        ({"checking": {"stale": True}}, "Verify"),
        ({"exit_code": 1}, "blocked"),
        ({"exit_code": 1, "verdict": {"fresh": False}}, "Verify"),
        ({"verdict": {"unsettled": ["log"]}}, "blocked"),
        ({"wait": WAIT}, "Sleep"),
        ({"spec": {"limits": LoopLimits(time_budget=0)}}, "limit_reached"),
        ({"spec": {"limits": LoopLimits(time_budget=0)}, "climb": {"gain": None}}, "Measure"),
        ({"attempts": [WORKING]}, "Idle"),
        ({"attempts": [WORKING], "spec": {"parallelism": 2}}, "new try 0"),
        ({"attempts": [WORKING], "spec": {"parallelism": 2}, "idle": 5}, "Idle"),
        ({"attempts": [WORKING, FINISHED], "spec": {"parallelism": 3}}, "Idle"),
        ({"attempts": [FINISHED, FINISHED], "spec": {"parallelism": 3}}, "Judge"),
        ({"now": {"examining": True}, "spec": {"parallelism": 3}}, "Idle"),
        (
            {"attempts": [FINISHED], "climb": {"winner": WINNER}, "spec": {"reviewer": STRONG[0]}},
            "AskReviewer",
        ),
        (
            {
                "attempts": [FINISHED],
                "climb": {"winner": WINNER},
                "spec": {"reviewer": STRONG[0]},
                "wait": WAIT,
            },
            "Sleep",
        ),
        (
            {
                "attempts": [FINISHED],
                "climb": {"winner": WINNER},
                "spec": {"reviewer": STRONG[0]},
                "now": {"opinions": [APPROVAL]},
            },
            "Judge",
        ),
    ],
)
def test_next_step(state, expected):
    assert step_of(**state) == expected


@pytest.mark.parametrize(
    ("minimize", "target", "before", "after", "expected"),
    [
        (True, None, 100, 11, False),
        (True, None, 100, 9, True),
        (True, None, 100, 0, True),
        (True, 50, 100, 1, True),
        (True, 2, 100, 1, False),
        (True, 0, 3, 0, False),
        (False, None, 100, 1001, True),
        (False, None, 0, 50, False),
        (False, 90, 5, 95, False),
    ],
)
def test_too_good_to_be_true(minimize, target, before, after, expected):
    assert is_too_good(Metric(command="m", minimize=minimize, target=target), before, after) is expected


@pytest.mark.parametrize(
    ("gain", "improved", "words"),
    [
        (GAIN, True, "10 ms → 8 ms (−20.0%), with 95% confidence between −25.0% and −15.0%."),
        (GAIN.model_copy(update={"high": 0.5}), False, "and +5.0%. That is no clear gain."),
        (None, True, "It is not measured afresh yet."),
    ],
)
def test_the_fresh_measurement_has_the_last_word(gain, improved, words):
    metric, history = (
        Metric(command="m", minimize=True, unit="ms"),
        [WINNER.tried.model_copy(update={"kept": True})],
    )
    climb = Climb(baseline=10, best=8, tree="t", exact=False, gain=gain, history=history)
    assert (climb.has_improved(metric), result_in_words(metric, climb).endswith(words)) == (improved, True)


@pytest.mark.parametrize(("unit", "timeout"), [("ms", 150), ("bytes", 1800)])
def test_a_timing_far_slower_than_the_baseline_is_not_waited_for(unit, timeout):
    climb = Climb(baseline=10, best=8, tree="t", exact=False, seconds=3)
    loop = loop_of(spec={"metric": Metric(command="m", minimize=True, unit=unit)}, climb=climb)
    assert measuring_timeout(loop) == timeout


WORDS = "word\n" * 100


@pytest.mark.parametrize(
    ("command", "files", "guarded"),
    [
        (
            "python run.py",
            {"run.py": "import lib, bench_util\nopen('words.txt'), open('knobs.json')", "lib.py": ""}
            | {"bench_util.py": "", "words.txt": WORDS, "knobs.json": "{}"},
            ["run.py", "bench_util.py", "words.txt"],
        ),
        ("python -m speed big.csv", {"speed.py": "", "big.csv": WORDS}, ["speed.py", "big.csv"]),
        (
            "npm run bench",
            {"package.json": '{"scripts": {"bench": "node benchmarks/all.js"}}', "benchmarks/all.js": ""},
            ["benchmarks/all.js", "benchmarks/"],
        ),
        ("pytest perf -q", {"perf/test_speed.py": ""}, ["perf/"]),
        (
            "./time.sh",
            {"time.sh": "python app.py < input.txt", "app.py": "", "input.txt": ""},
            ["time.sh", "input.txt"],
        ),
        ("python go.py", {"go.py": "Path('corpus')", "corpus/a.txt": ""}, ["go.py", "corpus/"]),
        ("python go.py", {"go.py": "import data", "data/model.py": ""}, ["go.py"]),
        ("/usr/bin/time -f %e python app.py", {"app.py": ""}, []),
        ("python render.py | wc -c", {"render.py": ""}, []),
        ("wc -c < words.txt", {"words.txt": WORDS}, []),
        ("esbuild src/index.js --bundle | wc -c", {"src/index.js": ""}, []),
    ],
)
def test_the_guard_protects_what_measures_and_not_what_is_measured(command, files, guarded):
    tree = Tree(Listing({path: path for path in files}, {}, lambda path: path), {}, {}, files)
    assert measuring_paths(command, "", tree) == guarded
