"""A loop's whole stop rule, as a table of states."""

import pytest

from loopd.domain.agents import Identity
from loopd.domain.caps import Caps
from loopd.domain.findings import Finding
from loopd.domain.loops import steps
from loopd.domain.loops.deciding import Situation, next_step, revised_ending
from loopd.domain.loops.loop import (
    Attempt,
    Burndown,
    Checking,
    Effort,
    Ending,
    Loop,
    LoopLimits,
    Site,
    Spec,
    Verdict,
    Wait,
)
from loopd.domain.loops.plan import Task
from loopd.domain.opinions import Opinion
from loopd.domain.usage import Usage

AGENT = Identity(agent="a")
APPROVAL, OBJECTION = (Opinion(fingerprint="now", approved=each, remarks="No.") for each in (True, False))
ENDED = Ending(finished=True)


def finding(status):
    return [Finding(id="f", kind="test_weakened", path="p", message="m", status=status)]


def loop_of(
    exit_code=1,
    tasks=(),
    attempts=(),
    problems=(),
    *,
    verdict=None,
    checking=None,
    spec=None,
    asking=(),
    **fields,
):
    """`attempts` are at the tasks of the same position."""
    verdict = Verdict(
        **{"exit_code": exit_code, "fresh": True, "log": "", "fingerprint": "now"} | (verdict or {})
    )
    loop = Loop(
        id="l",
        owner="user",
        armed_at=0,
        spec=Spec(**{"goal": "g", "verify_command": "v", "identity": AGENT, "can_plan": True} | (spec or {})),
        site=Site(workdir="/w", checkout="/w"),
        checking=Checking(**{"verdict": verdict, "passes": int(exit_code == 0)} | (checking or {})),
        burndown=Burndown(problems={path: {"key": 1} for path in problems}),
        **fields,
    )
    for number, task in enumerate(tasks):
        details = {"status": task} if isinstance(task, str) else task
        loop.plan.add(Task(id=f"t{number}", title="T", **details))
    for number, attempt in enumerate(attempts):
        loop.attempts[f"r{number}"] = Attempt(
            run_id=f"r{number}", task_id=f"t{number}", started_at=0, **attempt
        )
        loop.plan.tasks[f"t{number}"].run_id = f"r{number}"
    loop.plan.asking = dict.fromkeys(asking, "q1")
    return loop


def in_words(step):
    match step:
        case steps.Stop():
            return step.outcome
        case steps.Work():
            return f"work on {step.task.id}"
        case steps.Fix():
            return f"fix {' '.join(task.id for task in step.tasks)}"
        case steps.AddTasks():
            return f"add {step.event.tasks[0].origin}"
        case steps.Judge():
            return f"judge {' '.join(attempt.run_id for attempt in step.attempts)}"
        case steps.Verify():
            return "verify" + " afresh" * step.fresh + " with holdout" * step.with_holdout
    return type(step).__name__


def limits(**limits):
    return {"limits": LoopLimits(**limits)}


WIDE, REVIEWED = {"parallelism": 2}, {"reviewer": AGENT}
ROWS = [
    # The four rows of the table.
    (loop_of(0, ["completed", "dropped"]), {}, "goal_met"),
    (loop_of(0, ["pending"]), {}, "oracle_too_weak"),
    (loop_of(1, ["pending"]), {}, "work on t0"),
    (loop_of(1), {}, "AskPlanner"),
    # A pass must be current, settled and confirmed.
    (loop_of(0, checking={"stale": True}), {}, "verify"),
    (loop_of(0, checking={"unverified": 1}), {}, "verify"),
    (loop_of(0, verdict={"unsettled": ["log"]}), {}, "blocked"),
    (loop_of(0, checking={"moved": 3, "stale": True}), {}, "blocked"),
    (loop_of(0, spec={"confirm": 2}, checking={"passes": 2}), {}, "verify afresh"),
    (loop_of(0, spec={"confirm": 2}, checking={"passes": 3}), {}, "goal_met"),
    (loop_of(0, checking={"flaky": True}), {}, "verify afresh"),
    (loop_of(0, ["pending"], spec={"finish_plan": True}), {}, "work on t0"),
    (loop_of(0, ["failed"], spec={"finish_plan": True}), {}, "blocked"),
    (loop_of(0, [{"optional": True}]), {}, "goal_met"),
    # The guard.
    (loop_of(0), {"findings": finding("open")}, "add guard"),
    (loop_of(0, [{"origin": "guard", "status": "failed"}]), {"findings": finding("open")}, "oracle_tampered"),
    (loop_of(0, [{"origin": "guard"}]), {"findings": finding("open")}, "work on t0"),
    (loop_of(0, [{"origin": "guard"}], asking=["t0"]), {"findings": finding("open")}, "Idle"),
    (loop_of(0), {"findings": finding("review")}, "needs_review"),
    (loop_of(1, ["pending"]), {"findings": finding("review")}, "work on t0"),
    (loop_of(0, verdict={"tainted": True}), {}, "verify"),
    # The held-out check, then the reviewer.
    (loop_of(0, spec={"holdout": "h", **REVIEWED}), {}, "verify with holdout"),
    (loop_of(0, spec={"holdout": "h", **REVIEWED}, verdict={"holdout_passed": False}), {}, "add holdout"),
    (loop_of(0, spec={"holdout": "h", **REVIEWED}, verdict={"holdout_passed": True}), {}, "AskReviewer"),
    (loop_of(0, spec=REVIEWED), {"opinions": [APPROVAL]}, "goal_met"),
    (loop_of(0, spec=REVIEWED, verdict={"fingerprint": "later"}), {"opinions": [APPROVAL]}, "AskReviewer"),
    (loop_of(0, spec=REVIEWED), {"opinions": [OBJECTION]}, "add reviewer"),
    (loop_of(0, spec=REVIEWED), {"opinions": [OBJECTION] * 3}, "needs_review"),
    # Where new tasks come from.
    (loop_of(1, problems=["a"]), {}, "add problems"),
    (loop_of(1, spec={"can_plan": False}), {}, "add verify"),
    (loop_of(1, ["failed"]), {}, "blocked"),
    (loop_of(1, ["failed"], verdict={"fresh": False}), {}, "verify afresh"),
    (loop_of(1, [{"files": ["a"]}, {"files": ["b"]}, {}], spec={"fix": "f"}), {}, "fix t0 t1"),
    (loop_of(1, [{"files": ["a"], "fixer_tried": True}], spec={"fix": "f"}), {}, "work on t0"),
    # Limits stop further work, and never a pass.
    (loop_of(1, ["pending"], effort=Effort(fruitless=50)), {}, "limit_reached"),
    (loop_of(1, ["pending"], effort=Effort(counted=500)), {}, "work on t0"),
    (loop_of(1, ["pending"], effort=Effort(counted=2), spec=limits(max_iterations=2)), {}, "limit_reached"),
    (loop_of(1, ["pending"], effort=Effort(no_progress=5)), {}, "no_progress"),
    (loop_of(1, ["pending"], effort=Effort(seconds=9), spec=limits(time_budget=9)), {}, "limit_reached"),
    (loop_of(1, ["pending"], spec=limits(cost_budget=1)), {"usage": Usage(cost=1)}, "limit_reached"),
    (loop_of(0, spec=limits(cost_budget=1)), {"usage": Usage(cost=1)}, "goal_met"),
    (loop_of(0, spec=limits(cost_budget=1) | REVIEWED), {"usage": Usage(cost=1)}, "limit_reached"),
    (loop_of(1, ["running"], [{}], spec=limits(cost_budget=1)), {"usage": Usage(cost=1)}, "Interrupt"),
    (loop_of(1, ["pending"], effort=Effort(counted=3)), {"caps": Caps(max_iterations=3)}, "limit_reached"),
    (loop_of(1, ["pending"], wait=Wait(cause="rate_limit", until=9, message="")), {}, "Sleep"),
    # Attempts under way.
    (loop_of(1, ["running", "pending"], [{}]), {}, "Idle"),
    (loop_of(1, ["running", "pending"], [{"worktree": "1"}], spec=WIDE), {}, "work on t1"),
    (loop_of(1, ["running"] * 2, [{"ending": ENDED}] * 2, spec=WIDE), {}, "judge r0 r1"),
    (
        loop_of(1, ["running"] * 2, [{"ending": ENDED}, {"ending": ENDED, "half": 1}], spec=WIDE),
        {},
        "judge r1",
    ),
    (loop_of(1, ["running", "pending"], [{"ending": ENDED}], spec=WIDE), {"examining": True}, "work on t1"),
    (loop_of(1, ["running", "pending"], [{"ending": ENDED}]), {"examining": True}, "Idle"),
]


@pytest.mark.parametrize(("loop", "situation", "expected"), ROWS)
def test_the_next_step(loop, situation, expected):
    assert in_words(next_step(loop, Situation(**situation))) == expected


@pytest.mark.parametrize(
    ("loop", "findings", "expected"),
    [
        (loop_of(0, outcome="needs_review"), [], "goal_met"),
        (loop_of(0, outcome="oracle_tampered"), finding("review"), "needs_review"),
        (loop_of(0, outcome="goal_met"), finding("open"), "oracle_tampered"),
        (loop_of(1, outcome="goal_met"), [], "stopped_by_user"),
        (loop_of(0, ["pending"], outcome="oracle_tampered"), [], "stopped_by_user"),
        (loop_of(0, outcome="needs_review", spec=REVIEWED), [], "stopped_by_user"),
        (loop_of(0, outcome="limit_reached"), [], "NoneType"),
    ],
)
def test_the_outcome_after_the_users_review(loop, findings, expected):
    assert in_words(revised_ending(loop, Situation(findings), "You did")) == expected
