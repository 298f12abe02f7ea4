import pytest

from loopd.domain.callers import Caller
from loopd.engine.clock import Clock
from loopd.engine.core import Engine
from loopd.engine.services import Services
from loopd.operations.dispatch import Call, dispatch, load_handlers
from loopd.store.log import open_log
from tests.commands.driving import Running
from tests.support.server import Loopd, ordinary_path


@pytest.fixture(scope="package")
def shared(tmp_path_factory):
    """One server for the tests that look only at commands of their own."""
    harness = Loopd(tmp_path_factory.mktemp("commands"))
    yield harness
    faults = harness.close()
    assert not faults, faults


@pytest.fixture
def run(shared):
    started = []

    def start(*argv, **options):
        started.append(Running(shared.client, *argv, **options))
        return started[-1]

    yield start
    for command in started:
        command.call("kill")
        command.call("remove")
    shared.client.notifications.clear()


@pytest.fixture
def sh(run):
    return lambda script, **options: run("sh", "-c", script, **options)


class Inside:
    """An engine in this process, for callers and services that no client can stand in for."""

    def __init__(self, services, folder):
        self.services, self.engine = services, services.engine
        self._folder = folder
        self._env = {"PATH": ordinary_path(folder / "bin")}

    def caller(self, role="user", owner="user", subject=None, **env):
        return Caller(role, owner, self._folder, self._env | env, subject=subject)

    async def call(self, verb, caller=None, **arguments):
        call = Call(self.services, caller or self.caller())
        return await dispatch(call, f"loopd_command_{verb}", arguments)

    async def sh(self, script, caller=None, **options):
        result = await self.call("start", caller, command="sh", args=["-c", script], **options)
        assert result["ok"], result
        return result["command_id"]


@pytest.fixture
async def inside(tmp_path):
    load_handlers()
    events, state = await open_log(tmp_path / "events.db")
    engine = Engine(tmp_path, tmp_path / "config.toml", events, state, Clock())
    services = Services(engine)
    await services.start()
    yield Inside(services, tmp_path)
    await engine.stop()
    await events.close()
