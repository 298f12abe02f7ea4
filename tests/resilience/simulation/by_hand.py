"""The same simulated world with no chance in it: a test moves its agents, checks and clock by hand."""

import asyncio

from loopd.domain.agents import Catalog, Choice
from loopd.domain.callers import USER, Caller
from loopd.domain.goals.model import Goals
from loopd.domain.turns import TurnResult
from loopd.domain.usage import Usage
from loopd.operations.dispatch import Call, dispatch
from tests.resilience.simulation.event_loop import JumpingLoop
from tests.resilience.simulation.server import SimulatedEngine, services_of
from tests.resilience.simulation.workspace import CHECK, STRICT
from tests.resilience.simulation.world import World, load
from tests.support.repos import write

SETTLED = 1000
MODELS = ["p/one", "p/two"]
_CONFIG = """
default_agent = "a"
agents.a.command = ["/bin/sh"]
agents.b.command = ["/bin/sh"]
"""


class Puppet:
    """An agent whose turn lasts until the test ends it."""

    def __init__(self, scene, launch, run):
        self.session_id, self.resumed = launch.session_id or "session", bool(launch.session_id)
        self.catalog = Catalog(models=[Choice(id=model, name=model) for model in MODELS])
        self.run, self.writes, self.goal_id = run, not launch.read_only, run.request.subject
        self.ending = self.text = None
        self._scene = scene

    async def prompt(self, text):
        self.ending, self.text = asyncio.get_running_loop().create_future(), text
        self._scene.turn_began(self)
        try:
            return await self.ending
        finally:
            self._scene.in_turn.remove(self)

    def end(self, result):
        if self.ending and not self.ending.done():
            self.ending.set_result(result)

    async def cancel(self):
        await asyncio.sleep(0)
        self.end(TurnResult(status="cancelled"))

    async def switch(self, *, model=None, mode=None):
        await asyncio.sleep(0)

    async def compact(self):
        return (await self.prompt("/compact")).status == "finished"

    async def close(self):
        await asyncio.sleep(0)


class _CalmWorld(World):
    async def pass_time(self, *choices):
        await asyncio.sleep(0)
        self.may_crash()


class Scene:
    def __init__(self, folder):
        write(folder, {"project/.git/HEAD": "", "state/config.toml": _CONFIG})
        self.user = Caller("user", USER, folder / "project", {"PATH": "/bin"})
        self.loop, self.world = JumpingLoop(most_passes=10**9), _CalmWorld(0)
        self.world.stormy, self.world.verdict_by_hand = False, self._verdict
        self.world.folders[self.user.folder] = {CHECK: STRICT}
        self.sessions, self.in_turn, self.checks, self.calls, self.faults = [], [], [], [], []
        self.passed = set()
        """The goals whose latest check passed."""
        self._state_dir = folder / "state"
        self.loop.run_until_complete(self._start())

    @property
    def goals(self):
        return list(self.engine.state.of(Goals).by_id.values())

    def replay(self):
        return load(self.world.rows)

    def call(self, tool, arguments, caller=None):
        call = Call(self.services, caller or self.user)
        self.calls.append(self.loop.create_task(dispatch(call, tool, arguments)))

    def ask(self, tool, caller=None, /, **arguments):
        self.call(tool, arguments, caller)
        self.run()
        return self.calls[-1].result()

    def end_turn(self, session, result, tokens=0):
        async def end():
            session.run.spent(Usage(tokens=tokens))
            session.end(result)

        self.loop.run_until_complete(end())

    def run(self, steps=SETTLED):
        async def idle():
            for _ in range(steps):
                await asyncio.sleep(0)
                if not self.loop._ready:  # nothing else can run
                    break

        self.loop.run_until_complete(idle())

    def advance(self, seconds):
        self.loop.run_until_complete(asyncio.sleep(seconds))

    def crash(self):
        """Whatever the old engine commits from here on is lost."""
        self.world.down.set()
        self.stop()
        self.world.down.clear()
        self.loop.run_until_complete(self._start())

    def stop(self):
        for call in self.calls:
            call.cancel()
        self.loop.run_until_complete(self.engine.stop())
        self.run(5)

    def close(self):
        self.stop()
        self.loop.close()

    def turn_began(self, session):
        for other in self.in_turn:
            if other.goal_id == session.goal_id:
                self.faults.append(f"two live turns for {session.goal_id}")
            elif other.writes and session.writes:
                self.faults.append(f"two writers: {other.goal_id} and {session.goal_id}")
        self.in_turn.append(session)

    async def _verdict(self, subject, check):
        if subject not in self.engine.state.of(Goals).by_id:
            return 1  # at its creation
        self.passed.discard(subject)
        self.checks.append(verdict := self.loop.create_future())
        try:
            passes = await verdict
        finally:
            self.checks.remove(verdict)
        if passes:
            self.passed.add(subject)
        return int(not passes)

    async def _start(self):
        self.engine = SimulatedEngine(self.world, self._state_dir, stored=lambda events: None)
        self.services = services_of(self.engine, self._start_session)
        await self.services.start()

    async def _start_session(self, launch, run):
        await asyncio.sleep(0)
        self.sessions.append(Puppet(self, launch, run))
        return self.sessions[-1]
