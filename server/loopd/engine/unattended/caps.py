"""Keeps `Caps` true to the configuration and to every repository's spend."""

import logging

from loopd.domain.caps import Caps, cost_in_a_day
from loopd.domain.runs import Spending
from loopd.engine.core import Engine, Service
from loopd.engine.unattended.ledger import publish_spend, spent_elsewhere
from loopd.engine.unattended.settings import UserSettings

log = logging.getLogger(__name__)


class CapService(Service):
    """It must reconcile before the services whose rules ask about the caps."""

    def __init__(self, engine: Engine, settings: UserSettings) -> None:
        super().__init__(engine)
        self._settings = settings
        self._published: dict[int, float] = {}

    def reconcile(self) -> None:
        engine, wanted = self.engine, self._settings.current().caps
        own = engine.state.of(Spending).cost_by_minute
        if own != self._published:
            try:
                publish_spend(engine.state_dir, own)
                self._published = dict(own)
            except OSError as error:
                log.warning("other repositories can't be told what this one spent: %s", error)
        caps, now = engine.state.of(Caps), engine.clock.now()
        caps.max_iterations, caps.cost_per_day = wanted.max_iterations, wanted.cost_per_day
        if caps.cost_per_day is not None:
            caps.cost_today = round(cost_in_a_day(own, now) + spent_elsewhere(engine.state_dir, now), 9)
