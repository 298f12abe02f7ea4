"""What outlives a server: the disk, the event log and the wall clock."""

import asyncio
import random
from collections import Counter

from loopd.domain.errors import Refusal
from loopd.domain.state import Event, Section, State
from loopd.engine.clock import Clock
from loopd.store.log import snapshot_of

_EPOCH = 1_700_000_000


class World:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.violations = []
        self.happened = Counter()
        self.stormy = True
        """Faults are injected only while this holds."""
        self.rates = {
            fault: self.random.choice(rates)
            for fault, rates in {
                "crash": (0, 0.005, 0.03),
                "failed commit": (0, 0, 0.04),
                "failed git": (0, 0, 0, 0.005),
                "bad verify": (0, 0, 0.1),
                "verify rewrites a file": (0, 0, 0.3),
                "bad fixer": (0, 0.3),
                "bad agent": (0.1, 0.4, 0.8),
            }.items()
        }
        self.folders = {}
        self.checkouts, self.trees, self.tree_names = {}, {}, {}
        self.verdict_by_hand = None
        self.verify_seconds = ()
        """Set for a slow verify command, which makes large batches."""
        self.saved_at = {}
        """By folder, when the user last saved a file there."""
        self._providers = random.Random(f"providers {seed}")
        self._outage_rate = self._providers.choice((0, 0, 0, 0.3))
        self.back_at = {}
        """By model, when its provider's outage ends. That may be well into the calm."""
        self.sessions = []
        self.rows = []
        self.applied = 0
        """How many of the rows the server has heard were stored."""
        self.snapshot = 0, {}
        self.slept = 0
        self.down = asyncio.Event()
        self._trace = []

    def note(self, kind, *details):
        self.happened[kind] += 1
        self._trace.append((asyncio.get_running_loop().time(), kind, details))

    def story(self):
        return [f"{at:10.3f} {kind} {' '.join(map(str, details))}"[:400] for at, kind, details in self._trace]

    def require(self, holds, what):
        if not holds and not self.down.is_set():
            self.violations.append(what)
            self._trace.append((self._trace[-1][0] if self._trace else 0, "BROKEN", (what,)))

    def require_unused(self, folder):
        at_work = any(session.writes_in(folder) for session in self.sessions)
        self.require(not at_work, "the host rewrote a folder under a worker")

    def strikes(self, fault):
        struck = self.stormy and self.random.random() < self.rates[fault]
        if struck:
            self.note(fault)
        return struck

    def is_down(self, identity):
        now = asyncio.get_running_loop().time()
        if self.stormy and self._providers.random() < self._outage_rate:
            self.back_at[identity.model] = now + self._providers.choice((30, 300, 2 * 3600))
        return now < self.back_at.get(identity.model, 0)

    def may_crash(self):
        """Comes before every effect, so that a dead server has none."""
        if not self.down.is_set() and self.strikes("crash"):
            self.down.set()
        if self.down.is_set():
            raise asyncio.CancelledError

    async def pass_time(self, *choices):
        if seconds := self.random.choice(choices):
            await asyncio.sleep(seconds)
        self.may_crash()


class WallClock(Clock):
    def __init__(self, world):
        self._world = world
        self._time = asyncio.get_running_loop().time

    def now(self):
        return _EPOCH + self._time() + self._world.slept


class MemoryLog:
    """Events and snapshots go through JSON, as they do in SQLite."""

    def __init__(self, world, stored):
        self._world = world
        self._stored = stored

    async def append(self, events):
        world = self._world
        await world.pass_time(0, 0, 0.002)
        if world.strikes("failed commit"):
            raise Refusal("storage_failed", "The disk is full.")
        rows = [(type(event).__name__, event.model_dump_json()) for event in events]
        world.rows += rows
        for row in rows:
            world.note(*row)
        self._stored(events)
        world.may_crash()
        world.applied = len(world.rows)

    async def retract(self, number):
        del self._world.rows[-number:]
        self._world.applied = len(self._world.rows)
        return load(self._world.rows)

    async def snapshot_if_due(self, state):
        if self._world.random.random() < 0.03 and not self._world.down.is_set():
            self._world.snapshot = self._world.applied, snapshot_of(state)


def dump(state):
    return {name: state.of(kind).model_dump_json() for name, kind in Section.kinds.items()}


def load(rows, snapshot=(0, None)):
    seq, sections = snapshot
    state = State(Section.kinds[name].model_validate_json(data) for name, data in (sections or {}).items())
    for kind, data in rows[seq:]:
        Event.kinds[kind].model_validate_json(data).apply(state)
    return state
