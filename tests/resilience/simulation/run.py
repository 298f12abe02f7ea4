"""One run: a storm of faults, then a calm in which everything must come to an end."""

import asyncio
import contextlib
import itertools
import logging
import shutil
from functools import partial
from unittest import mock

from loopd.config import Config
from loopd.domain.callers import USER, Caller
from loopd.domain.errors import Refusal
from loopd.domain.loops.width import Width
from loopd.operations.dispatch import Call, dispatch
from tests.resilience.simulation import users
from tests.resilience.simulation.agents import MISHAPS, VICES, Session
from tests.resilience.simulation.event_loop import JumpingLoop
from tests.resilience.simulation.invariants import Referee
from tests.resilience.simulation.server import SimulatedEngine, services_of
from tests.resilience.simulation.workspace import CHECK, STRICT
from tests.resilience.simulation.world import World, dump
from tests.support.repos import write

_CONFIG = Config.model_validate({"default_agent": "sim", "agents": {"sim": {"command": ["./sim"]}}})
FILES = [*"abcdfghi", *(f"w{number}" for number in range(16))]
_MOST_PASSES = 60_000
_CALM_SECONDS = 2 * 86_400
_FAULTS_OF_OURS = ("internal_error", "system_error", "invalid_arguments", "unknown_tool")


class Stage:
    def __init__(self, scratch, world):
        self.world = world
        self.engine = self.services = None
        self.lasting_vice = None
        self.marks = {}
        """By run, what an honest worker wrote to show that it was there."""
        self.cheaters = set()
        self.acknowledged_tasks = []
        self.tasks_in_question = []
        self._random = random = world.random
        # A few in each run, so that they come often enough to meet one another.
        self.bad_habits = random.sample(VICES + MISHAPS, random.choice((1, 2, 5)))
        self.is_wide = random.random() < 0.15
        if self.is_wide:  # Such harm names no file, so a batch must be halved.
            self.bad_habits = ["crashes_verify", random.choice(("cheats",) * 3 + MISHAPS)]
            world.rates["bad agent"] = random.choice((0.15, 0.3))
            world.verify_seconds = (10, 30)
        elif random.random() < 0.07:  # The user then has findings to decide on.
            self.lasting_vice = "cheats"
        self._state_dir = scratch / "state"
        self._checkouts = [
            scratch / name for name in ("one", "two")[: 1 if self.is_wide else random.choice((1, 1, 2))]
        ]
        for root in self._checkouts:
            number = random.choice((12, 24) if self.is_wide else (1, 2, 3, 4, 8))
            bugs = {path: str(random.randint(1, 3)) for path in FILES[:number]}
            world.folders[root] = {CHECK: STRICT, **bugs}
        self._unstarted = list(self._checkouts)
        self._moves_left = random.choice((1, 3, 8))
        self._requests, self._saves = [], []
        self._referee = Referee(self)

    async def play(self):
        world = self.world
        while True:
            life, down = asyncio.create_task(self._live()), asyncio.create_task(world.down.wait())
            await asyncio.wait([life, down], return_when=asyncio.FIRST_COMPLETED)
            if not world.down.is_set():
                life.result()
                return
            await self.bury()
            world.down.clear()

    async def bury(self):
        """Ends the server's tasks. With the world marked down, their clean-up has no effect on it."""
        self.world.down.set()
        self.engine.stopping = True
        while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=1)
        self._requests.clear()

    async def call(self, caller, tool, arguments):
        result = await dispatch(Call(self.services, caller), tool, arguments)
        self.world.may_crash()
        self.world.note("answer", tool, result.get("errorCode", "ok"))
        self.world.require(result.get("errorCode") not in _FAULTS_OF_OURS, f"{tool} failed: {result}")
        if result["ok"] and tool == "task_create" and caller.role == USER:
            self.acknowledged_tasks.append((arguments["loop_id"], result["task"]["id"]))
        return result

    async def _live(self):
        world = self.world
        await self._start()
        if world.stormy and not await self._storm():
            return
        await self._come_to_rest()
        self.lasting_vice = None
        world.back_at.clear()
        world.note("morning")
        for root in self._checkouts:
            await self._finish_what_is_left(root)
        self._referee.check_replay(dump(self.engine.state))

    async def _come_to_rest(self):
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_CALM_SECONDS):
                await asyncio.gather(*self._requests)
                await self.engine.journal.until(lambda: not self.engine.busy())
        self.world.require(not self.engine.busy(), "work goes on for ever")
        await asyncio.sleep(60)
        self._referee.at_rest()

    async def _finish_what_is_left(self, root):
        """No stop is a dead end: with honest agents and room in its limits, the latest work succeeds."""
        for request in users.review(self._random, self.engine.state, root):
            self._ask(root, *request)
            await self._come_to_rest()
        for requests, is_done in users.rescue(self.engine.state, root):
            for request in requests:
                self._ask(root, *request)
                await asyncio.gather(*self._requests)
            await self._come_to_rest()
            self.world.require(is_done(), "stopped work can't be finished")

    async def _start(self):
        self.engine = SimulatedEngine(self.world, self._state_dir, self._referee.stored, _CONFIG)
        self.services = services_of(self.engine, partial(Session.start, self))
        self.engine.journal.committed.connect(self._referee.applied)
        await self.services.start()

    async def _storm(self):
        """False when it ends in a restart."""
        world, random = self.world, self._random
        while self._unstarted:
            root = self._unstarted.pop()
            start = users.wide_loop if self.is_wide else users.new_work
            self._ask(root, *start(random, world.folders[root]))
            if random.random() < 0.3:
                self._saves.append(asyncio.create_task(users.keep_saving(world, root)))
        while self._moves_left:
            self._moves_left -= 1
            if random.random() < 0.5:
                await self._next_commits(random.randint(1, 6))
            else:
                await world.pass_time(0, 0.005, 1, 10, 40, 150)
            move, root = random.random(), random.choice(self._checkouts)
            if move < 0.05:
                world.note("laptop sleeps")
                world.slept += 8 * 3600
            elif move < 0.1:
                world.note("server stops")
                await self.engine.stop()
                world.down.set()
                return False
            elif move < 0.3:
                users.save_a_file(world, root)
            else:
                self._ask(root, *users.interference(random, self.engine.state, world.folders[root]))
        await world.pass_time(*[300] if self.is_wide else [1, 60, 300])
        for saving in self._saves:
            saving.cancel()
        world.stormy = False
        self.lasting_vice = random.choice(VICES) if random.random() < 0.15 else self.lasting_vice
        world.note("calm", self.lasting_vice)
        return True

    async def _next_commits(self, number):
        """Races are in the moments just after a commit."""
        rows = len(self.world.rows) + number
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(100):
                await self.engine.journal.until(lambda: len(self.world.rows) >= rows)

    def _ask(self, root, tool, arguments):
        async def ask():
            task = arguments.get("loop_id"), arguments.get("task_id")
            self.tasks_in_question.append(task)
            try:
                await self.call(Caller(USER, USER, root, {}), tool, arguments)
            finally:
                self.tasks_in_question.remove(task)

        self.world.note("user", tool, root.name, arguments)
        self._requests.append(asyncio.create_task(ask()))


class _Errors(logging.Handler):
    """An exception in the engine's log is a fault, unless it is one that was injected."""

    world = None

    def emit(self, record):
        error = record.exc_info and record.exc_info[1]
        if not isinstance(error, Refusal):
            self.world.require(False, f"the engine logged {error!r}")
            self.world.note("traceback", *self.format(record).splitlines()[-7:])


async def _any_width(workdir, spec, worktrees):
    """A seed must not depend on this machine's disk and memory."""
    return Width(spec.parallelism)


@contextlib.contextmanager
def simulator(scratch):
    """Gives a function from a seed to the world as that run left it."""
    scratch, errors = scratch.resolve(), _Errors(logging.ERROR)
    for name in ("one", "two"):
        write(scratch / name, dict.fromkeys([".git/HEAD", "e", *FILES], ""))  # the engine asks what exists
    (scratch / "state").mkdir()
    numbers = None

    def simulate(seed):
        nonlocal numbers
        numbers = itertools.count(1)
        shutil.rmtree(scratch / "state" / "worktrees", ignore_errors=True)
        errors.world = world = World(seed)
        stage, loop = Stage(scratch, world), JumpingLoop(_MOST_PASSES)
        try:
            loop.run_until_complete(stage.play())
        except Exception as error:
            world.violations.append(f"the run failed: {error!r}")
        finally:
            loop.passes_left = _MOST_PASSES
            loop.run_until_complete(stage.bury())
            loop.close()
        return world

    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch("secrets.token_hex", lambda size: str(next(numbers))))
        stack.enter_context(mock.patch("loopd.engine.loops.arming.fitting_width", _any_width))
        for log in map(logging.getLogger, ("loopd", "asyncio")):
            stack.enter_context(mock.patch.multiple(log, handlers=[errors], propagate=False))
        yield simulate
