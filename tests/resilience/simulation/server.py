"""Starting the real engine in a simulated world."""

from loopd.discovery import import_all
from loopd.engine.core import Engine
from loopd.engine.services import Services
from loopd.operations.dispatch import load_handlers
from tests.resilience.simulation.workspace import MACHINE
from tests.resilience.simulation.world import MemoryLog, WallClock, load

import_all("loopd.domain")
load_handlers()


class SimulatedEngine(Engine):
    """`config` stands in for the files, which would take most of a run's time to read."""

    def __init__(self, world, state_dir, stored, config=None):
        state, world.applied = load(world.rows, world.snapshot), len(world.rows)
        super().__init__(
            state_dir, state_dir / "config.toml", MemoryLog(world, stored), state, WallClock(world)
        )
        self.world, self._config = world, config

    def config(self, checkout=None):
        return self._config or super().config(checkout)


def services_of(engine, start_session):
    services = Services(engine, MACHINE)
    services.runs.start_session = start_session
    return services
