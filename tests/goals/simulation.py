"""The real engine and operations in one process; a test moves its agents, checks, clock and log."""

import asyncio
import concurrent.futures
from pathlib import Path

from loopd.domain.agents import Catalog, Choice
from loopd.domain.callers import USER, Caller
from loopd.domain.goals.model import Goals
from loopd.domain.state import State
from loopd.domain.turns import TurnResult
from loopd.domain.usage import Usage
from loopd.engine.core import Engine
from loopd.engine.runs import Runs
from loopd.operations.dispatch import Call, dispatch, load_handlers
from loopd.verify.runner import ShellResult

SETTLED = 1000
MODELS = ["p/one", "p/two"]
_CONFIG = """
default_agent = "a"
agents.a.command = ["/bin/sh"]
agents.b.command = ["/bin/sh"]
"""


class Log:
    def __init__(self, stored=()):
        self.stored = list(stored)

    async def append(self, events):
        await asyncio.sleep(0)
        self.stored += [(type(event), event.model_dump_json()) for event in events]

    async def snapshot_if_due(self, state):
        pass

    def replay(self):
        state = State()
        for kind, data in self.stored:
            kind.model_validate_json(data).apply(state)
        return state


class Clock:
    def __init__(self):
        self._now = 1000.0
        self._moved = asyncio.Event()

    def now(self):
        return self._now

    def advance(self, seconds):
        self._now += seconds
        self._moved.set()
        self._moved = asyncio.Event()

    async def sleep_until(self, moment):
        while self._now < moment:
            await self._moved.wait()


class Session:
    def __init__(self, world, launch, run):
        self.session_id, self.resumed = launch.session_id or "session", bool(launch.session_id)
        self.catalog = Catalog(models=[Choice(id=model, name=model) for model in MODELS])
        self.run, self.writes, self.goal_id = run, not launch.read_only, run.request.subject
        self.ending = self.text = None
        self._world = world

    async def prompt(self, text):
        self.ending, self.text = asyncio.get_running_loop().create_future(), text
        self._world.turn_began(self)
        try:
            return await self.ending
        finally:
            self._world.in_turn.remove(self)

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


class _InPlace(concurrent.futures.ThreadPoolExecutor):
    """Without threads, a seed gives the same run every time."""

    def submit(self, function, /, *arguments, **keywords):
        future = concurrent.futures.Future()
        future.set_result(function(*arguments, **keywords))
        return future


class World:
    def __init__(self, folder: Path, monkeypatch):
        load_handlers()
        monkeypatch.setattr("loopd.engine.goals.checks.run_shell", self._run_check)
        monkeypatch.setattr("loopd.engine.sites.open_checkout", lambda *_: asyncio.sleep(0))
        monkeypatch.setattr("loopd.engine.core.end_leftovers", lambda prefix: asyncio.sleep(0))
        self.folder = folder
        (folder / "project").mkdir()
        (folder / "config.toml").write_text(_CONFIG)
        self.loop = asyncio.new_event_loop()
        self.loop.set_default_executor(_InPlace())
        self.user = Caller("user", USER, folder / "project", {"PATH": "/bin"})
        self.clock, self.log = Clock(), Log()
        self.sessions, self.in_turn, self.checks, self.calls, self.faults = [], [], [], [], []
        self.passed = set()
        """The goals whose latest check passed."""
        self._start(State())

    @property
    def goals(self):
        return list(self.engine.state.of(Goals).by_id.values())

    def call(self, tool, arguments, caller=None):
        self.calls.append(
            self.loop.create_task(dispatch(Call(self.engine, caller or self.user), tool, arguments))
        )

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

    def crash(self):
        """Whatever the old engine commits from here on is lost."""
        stored = list(self.log.stored)
        self.stop()
        self.log = Log(stored)
        self._start(self.log.replay())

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

    async def _run_check(self, command, *, log_path, **_):
        goal_id, verdict = log_path.parent.name, self.loop.create_future()
        self.passed.discard(goal_id)
        self.checks.append(verdict)
        try:
            passes = await verdict
        finally:
            self.checks.remove(verdict)
        if passes:
            self.passed.add(goal_id)
        return ShellResult(0 if passes else 1, "output", 0, timed_out=False)

    def _start(self, state):
        self.engine = Engine(self.folder / "state", self.folder / "config.toml", self.log, state, self.clock)
        self.engine.service(Runs).start_session = self._start_session
        (self.folder / "state").mkdir(exist_ok=True)
        self.loop.run_until_complete(self.engine.start())

    async def _start_session(self, launch, run):
        await asyncio.sleep(0)
        self.sessions.append(Session(self, launch, run))
        return self.sessions[-1]
