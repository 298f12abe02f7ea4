"""Metric loops in the simulated world: crashes after any commit, failing disks, stops and unruly agents."""

import asyncio
import contextlib
from collections import Counter
from functools import partial
from pathlib import Path

import pytest

from loopd.domain.callers import USER, Caller
from loopd.domain.loops.loop import Loops
from loopd.domain.metrics.events import TryWon
from loopd.engine.workdirs.isolation import Isolation
from loopd.verify.runner import ShellResult
from tests.resilience.simulation import run
from tests.resilience.simulation.agents import Session
from tests.resilience.simulation.workspace import CHECK, LINT, STRICT, SimulatedWorkdir, problems_in
from tests.resilience.simulation.world import dump

PARTS = ("x", "y", "z")
MUST_HAPPEN = ("crash", "failed commit", "TryWon", "BestMeasured", "NoiseSeen", "OpinionGiven", "LoopResumed")


def cost(files):
    return sum(float(files[part]) for part in PARTS)


class Tinkerer(Session):
    def _fix(self):
        files, part = self._files, self._random.choice(PARTS)
        files[part] = f"{max(1, float(files[part]) + self._random.choice((-20, -20, 20))):.1f}"


async def measure(workdir, command, purpose, timeout, log, folder=None):
    world = workdir.world
    for _ in range(2):
        at_work = any(each.writes_in(path) for each in world.sessions for path in world.folders)
        world.require(not at_work, "a worker ran beside a measurement")
        await world.pass_time(0.1, 2)
    value = cost(world.folders[workdir.root]) * world.random.gauss(1, world.noise)
    return ShellResult(0, f"{value} ms", 1, timed_out=False)


async def isolate(isolation, workdir, *_, **__):
    """The simulated checkout stands in for the isolated worktree, and a list for its branch."""
    return workdir


async def record(isolation, subject, *_, **__):
    world = isolation.engine.world
    await world.pass_time(0, 0.01)
    files = world.folders[Path(isolation.engine.state.of(Loops).by_id[subject].site.checkout)]
    if files != world.branch[-1]:
        world.branch.append(dict(files))
    world.may_crash()


class Night(run.Stage):
    def __init__(self, scratch, world):
        super().__init__(scratch, world)
        self._root, self._winners = self._checkouts[0], set()
        world.folders[self._root] = {CHECK: STRICT, **dict.fromkeys(PARTS, "60.0")}
        world.branch, world.noise = [dict(world.folders[self._root])], world.random.choice((0, 0.002))
        world.rates["verify rewrites a file"] = 0

    async def _live(self):
        world, random = self.world, self.world.random
        self.engine = run.SimulatedEngine(world, self._state_dir, self._stored, run._CONFIG)
        self.services = run.services_of(self.engine, partial(Tinkerer.start, self))
        await self.services.start()
        loops = self.engine.state.of(Loops).by_id
        while self._moves_left:
            self._moves_left -= 1
            await self._request(random.choice(("stop_loop", "resume_loop")) if loops else "setup_loop")
            await self._next_commits(random.randint(1, 40))
        world.stormy = False
        await self._request("resume_loop" if loops else "setup_loop")
        [loop] = loops.values()
        for _ in range(2):  # A fault from the storm may stop it once more.
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(200_000):
                    await self.engine.journal.until(lambda: not self.engine.busy())
            if loop.outcome == "blocked":
                await self._request("resume_loop")
        await asyncio.sleep(60)
        self._check(loop)

    async def _request(self, tool):
        random, arguments = self.world.random, {}
        if tool == "setup_loop":
            arguments = {"goal": "Faster", "verify_command": LINT, "metric": "measure", "minimize": True}
            arguments |= {"parallelism": random.choice((1, 3)), "max_no_progress": 3}
            options = {"target": 120, "reviewer": "sim", "holdout": LINT, "escalate": ["sim:strong/model"]}
            arguments |= {name: value for name, value in options.items() if random.random() < 0.3}
        await self.call(Caller(USER, USER, self._root, {}), tool, arguments)

    def _stored(self, events):
        self._winners |= {each.winner.tried.run_id for each in events if isinstance(each, TryWon)}

    def _check(self, loop):
        world, require, history = self.world, self.world.require, loop.climb.history
        costs, kept = list(map(cost, world.branch)), [each for each in history if each.kept]
        world.note(f"ended {loop.outcome}")
        require(loop.outcome in ("goal_met", "plateau", "needs_review"), f"it ended {loop.outcome}")
        require(all(each[CHECK] == STRICT and not problems_in(each) for each in world.branch), "a bad commit")
        require(costs == sorted(costs, reverse=True), "a commit made the metric worse")
        require(len(costs) == 1 + len(kept), "the branch has not one commit for each kept try")
        require(world.folders[self._root] == world.branch[-1], "the loop's tree is not the best")
        require(loop.climb.best == pytest.approx(costs[-1], rel=0.02), "the best value is of another tree")
        require(len({each.run_id for each in history}) == len(history), "a try was judged twice")
        settled = {each.run_id for each in history if each.kept or "reviewer" in each.why}
        require(settled == self._winners, "a winner was lost")
        self._referee.check_replay(dump(self.engine.state))


@pytest.mark.parametrize(
    "seeds", [range(60), pytest.param(range(60, 1500), marks=pytest.mark.soak)], ids=["some", "many"]
)
@pytest.mark.slow
def test_no_fault_loses_the_best_tree(tmp_path, monkeypatch, seeds):
    monkeypatch.setattr(run, "Stage", Night)
    monkeypatch.setattr(SimulatedWorkdir, "run", measure)
    monkeypatch.setattr(Isolation, "create", isolate)
    monkeypatch.setattr(Isolation, "record", record)
    broken, happened = {}, Counter()
    with run.simulator(tmp_path) as simulate:
        for seed in seeds:
            world = simulate(seed)
            happened += world.happened
            broken[seed] = world.violations[:1]
    assert {seed: found for seed, found in broken.items() if found} == {}
    assert [each for each in (*MUST_HAPPEN, "ended goal_met", "ended plateau") if not happened[each]] == []
