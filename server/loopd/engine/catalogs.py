"""The models and modes that an agent offers, learnt by starting it."""

from collections.abc import Mapping
from pathlib import Path

from loopd.agents.known import BUILTIN
from loopd.domain.agents import Catalog, Identity
from loopd.domain.callers import USER
from loopd.engine.core import Engine, Service, new_id
from loopd.engine.documents import Documents
from loopd.engine.runs import RunRequest, Runs

_FRESH_SECONDS = 300


class Catalogs(Service):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._known: dict[object, tuple[float, Catalog]] = {}

    async def of(self, identity: Identity, cwd: Path, env: Mapping[str, str]) -> Catalog:
        """Raises AgentError. No prompt is sent, so it costs nothing."""
        program = Identity(agent=identity.agent and identity.agent.partition("/")[0], worker=identity.worker)
        if program.agent == BUILTIN:  # it has no model of its own to start with
            program = Identity(agent=program.agent, model=identity.model)
        key = (program, cwd, hash(frozenset(env.items())))
        now = self.engine.clock.now()
        self._known = {key: entry for key, entry in self._known.items() if now - entry[0] < _FRESH_SECONDS}
        if key not in self._known:
            name = new_id("catalog")
            request = RunRequest(name, name, USER, "planner", program, cwd, env, f"{name}/start.jsonl", 60)
            try:
                async with self.engine.service(Runs).open(request) as run:
                    self._known[key] = now, run.session.catalog
            finally:
                self.engine.service(Documents).remove(name)
        return self._known[key][1]
