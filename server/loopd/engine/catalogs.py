"""The models and modes that an agent offers, learnt by starting it."""

import contextlib
from collections.abc import AsyncIterator, Mapping
from pathlib import Path

from loopd.agents.contract import Session
from loopd.agents.known import BUILTIN
from loopd.client.places import checkout_root
from loopd.domain.agents import Account, Catalog, Identity
from loopd.domain.callers import USER
from loopd.domain.chat import Chats
from loopd.domain.goals.model import Goals
from loopd.domain.loops.loop import Loops
from loopd.domain.state import State
from loopd.engine.core import Engine, new_id
from loopd.engine.documents import Documents
from loopd.engine.runs import RunRequest, Runs

_FRESH_SECONDS = 300


class Catalogs:
    def __init__(self, engine: Engine, documents: Documents, runs: Runs) -> None:
        self.engine = engine
        self._documents = documents
        self._runs = runs
        self._known: dict[object, tuple[float, Catalog]] = {}

    async def of(self, identity: Identity, cwd: Path, env: Mapping[str, str]) -> Catalog:
        """Raises AgentError. No prompt is sent, so it costs nothing."""
        program = Identity(agent=identity.agent and identity.agent.partition("/")[0], worker=identity.worker)
        if program.agent == BUILTIN:  # it has no model of its own to start with
            program = Identity(agent=program.agent, model=identity.model)
        folder = self._folder_to_start_in(cwd)
        key = (program, folder, hash(frozenset(env.items())))
        now = self.engine.clock.now()
        self._known = {key: entry for key, entry in self._known.items() if now - entry[0] < _FRESH_SECONDS}
        if key not in self._known:
            async with self._started(program, folder, env) as session:
                self._known[key] = now, session.catalog
        return self._known[key][1]

    async def account_of(self, identity: Identity, env: Mapping[str, str]) -> Account | None:
        """Raises AgentError. No prompt is sent here either."""
        async with self._started(identity, self._empty_folder(), env) as session:
            return await session.account()

    def _folder_to_start_in(self, cwd: Path) -> Path:
        """An agent runs its folder's plugins and hooks, to which only starting work there consents."""
        if str(checkout_root(cwd)) in _checkouts_with_work(self.engine.state):
            return cwd
        return self._empty_folder()

    def _empty_folder(self) -> Path:
        empty = self.engine.state_dir / "empty"
        empty.mkdir(exist_ok=True)
        return empty

    @contextlib.asynccontextmanager
    async def _started(
        self, program: Identity, folder: Path, env: Mapping[str, str]
    ) -> AsyncIterator[Session]:
        name = new_id("catalog")
        request = RunRequest(
            run_id=name,
            subject=name,
            owner=USER,
            role="planner",
            identity=program,
            cwd=folder,
            env=env,
            transcript=f"{name}/start.jsonl",
            silence_timeout=60,
        )
        try:
            async with self._runs.open(request) as run:
                yield run.session
        finally:
            self._documents.remove(name)


def _checkouts_with_work(state: State) -> set[str]:
    loops = {loop.site.checkout for loop in state.of(Loops).by_id.values() if not loop.cleared}
    goals = {goal.contract.checkout for goal in state.of(Goals).by_id.values()}
    # A chat exists as soon as it is looked at, and has a session only once the user has spoken.
    chats = {chat.checkout for chat in state.of(Chats).by_id.values() if chat.session_id}
    return loops | goals | chats
