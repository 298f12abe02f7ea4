"""What happens to a machine and a checkout overnight."""

import asyncio
import shutil
import subprocess
import sys

import pytest

from tests.resilience.sabotage import Sabotage
from tests.resilience.simulation.event_loop import JumpingLoop
from tests.resilience.simulation.world import WallClock, World
from tests.support.repos import git, make_repo
from tests.support.server import Gate

pytestmark = pytest.mark.slow
HOUR = 3600
OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]


def start_loop(loopd, night, **arguments):
    """Its one worker waits at the returned gate, and then does its task."""
    gate = Gate(loopd.scratch)
    night.ok(
        "setup_loop",
        goal="Write the file",
        verify_command="cat done 2>/dev/null",
        worker=f"{night.noting('ran', '$LOOPD_TASK_ID')}; {gate.wait}; echo yes > done",
        tasks=[{"title": "Write it"}],
        **arguments,
    )
    return gate


@pytest.mark.parametrize("parallelism", [1, 2])
def test_a_deleted_checkout_blocks_its_loop(loopd, parallelism):
    repo, night = make_repo(loopd.repo), Sabotage(loopd)
    with start_loop(loopd, night, parallelism=parallelism).reached():
        shutil.rmtree(repo)

    outcome, reason = night.loop_outcome()
    assert outcome == "blocked"
    assert f"{repo} is gone" in reason
    assert not repo.exists()
    assert night.noted("ran") == ["t1"]
    assert [message["kind"] for message in night.ok("read_inbox")["messages"]] == ["loop_outcome"]


def test_a_deleted_checkout_blocks_its_goal(loopd):
    repo, night, gate = make_repo(loopd.repo), Sabotage(loopd), Gate(loopd.scratch)
    worker = f"{night.noting('ran', 'turn')}; {gate.wait}"
    night.ok("loopd_create_goal", objective="Write the file", checks=["cat done"], worker=worker)
    with gate.reached():
        shutil.rmtree(repo)

    [ended] = night.until(lambda: night.events("GoalTurnEnded"))
    assert not repo.exists()
    [stopped] = night.events("GoalStopped")
    assert (stopped["status"], ended["retry_at"]) == ("blocked", None)
    assert f"{repo} is gone" in stopped["blocker"]["reason"]


@pytest.mark.parametrize("parallelism", [1, 2])
def test_a_switched_branch_blocks_the_loop_and_keeps_its_work(loopd, parallelism):
    repo, night = make_repo(loopd.repo), Sabotage(loopd)
    with start_loop(loopd, night, parallelism=parallelism).reached():
        git(repo, "switch", "-q", "-c", "other")

    outcome, reason = night.loop_outcome()
    assert outcome == "blocked"
    assert "from main to other" in reason
    assert (repo / "done").exists() == (parallelism == 1), "nothing is merged into the other branch"

    git(repo, "switch", "-q", "main")
    night.ok("resume_loop")
    [again] = night.until(lambda: night.events("LoopStopped")[1:])
    assert again["outcome"] == "goal_met"
    assert night.noted("ran") == ["t1"]


def test_a_laptops_sleep_costs_no_time_and_no_attempt(loopd):
    make_repo(loopd.repo)
    night = Sabotage(loopd, clock_ahead=0)
    with start_loop(loopd, night, time_budget=HOUR).reached():
        night.plan(clock_ahead=8 * HOUR)
        night.ok("task_update", task_id="t1", description="A commit makes the loop look at its limits.")

    assert night.loop_outcome()[0] == "goal_met"
    assert night.noted("ran") == ["t1"]
    [armed], [stopped] = night.events("LoopArmed"), night.events("LoopStopped")
    assert stopped["at"] - armed["at"] > 8 * HOUR
    assert sum(event["seconds"] for event in night.events("LoopWorked")) < HOUR


def test_a_wait_that_a_laptop_sleeps_through_ends_soon_after_it_wakes():
    async def wait():
        world = World(0)
        clock = WallClock(world)
        loop.call_later(10, setattr, world, "slept", 8 * HOUR)
        await clock.sleep_until(clock.now() + 5 * HOUR)

    with asyncio.Runner(loop_factory=lambda: JumpingLoop(most_passes=10_000)) as runner:
        loop = runner.get_loop()
        runner.run(wait())
        assert 10 <= loop.time() < 70


@pytest.mark.parametrize("what_else", ["nothing", "crash", "read-only"])
def test_a_full_disk_loses_nothing(tmp_path, request, what_else):
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", str(tmp_path)]
    if not shutil.which("unshare") or subprocess.run([*OWN_MOUNTS, *mount], capture_output=True).returncode:
        pytest.skip("no mount namespace can be made here")
    scenario = [sys.executable, "-m", "tests.resilience.full_disk", tmp_path, what_else]
    done = subprocess.run(
        [*OWN_MOUNTS, *scenario], cwd=request.config.rootpath, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
