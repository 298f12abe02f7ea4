import asyncio
import uuid

import pytest

from loopd.agents.contract import Agent, Launch
from loopd.agents.launch import start_session
from loopd.processes.table import ProcessTable
from loopd.processes.tree import ProcessTree
from tests.agents.listening import Recorder, Tools
from tests.support.fake_agent import FakeAgent
from tests.support.server import PATIENCE, ordinary_path


class Bench:
    """Starts sessions in a scratch folder. Whatever outlives its session fails the test."""

    def __init__(self, scratch):
        self.scratch = scratch
        self.cwd, self.home, self.state = (scratch / name for name in ("work é", "home", "state"))
        for folder in (self.cwd, self.home, self.state):
            folder.mkdir()
        self.env = {"PATH": ordinary_path(scratch / "bin"), "HOME": str(self.home), "LANG": "C.UTF-8"}
        self.heard = Recorder()
        self.tree = ProcessTree(f"test-{uuid.uuid4().hex}")
        self.sessions = []

    async def start(self, agent, **options):
        launch = Launch(agent, self.cwd, self.env, self.tree.mark, self.state, **options)
        self.sessions.append(await start_session(launch, self.heard))
        return self.sessions[-1]

    async def fake(self, *steps, script=None, mode=None, **options):
        self.agent = FakeAgent(self.scratch, **({"turns": [steps]} if steps else {}) | (script or {}))
        return await self.start(Agent("fake", self.agent.command, "acp", mode), **options)

    async def logged(self, kind):
        return await asyncio.to_thread(self.agent.wait_for, kind)

    def command_lines(self):
        return [" ".join(process.cmdline()) for process in self.tree.members(ProcessTable())]


@pytest.fixture
async def bench(tmp_path, monkeypatch):
    # On a busy machine an agent that obeys a cancel must not be ended for being late.
    monkeypatch.setattr("loopd.agents.acp.session.CANCEL_SECONDS", PATIENCE)
    bench = Bench(tmp_path.resolve())
    yield bench
    for session in bench.sessions:
        await session.close()
    leftovers = bench.command_lines()
    await bench.tree.end(0)
    assert not leftovers


@pytest.fixture
async def tools():
    tools = Tools()
    await tools.start()
    yield tools
    await tools.server.stop()
