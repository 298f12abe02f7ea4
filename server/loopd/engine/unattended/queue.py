"""Arms each queued loop when its turn comes."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from loopd.domain.callers import Caller
from loopd.domain.environments import without_foreign_keys
from loopd.domain.errors import Refusal
from loopd.domain.inbox import MessagePosted, Offer
from loopd.domain.loops.loop import Loops
from loopd.domain.queue import (
    MOST_WAITING,
    Entry,
    LoopQueued,
    Queue,
    QueuedLoopKeysChanged,
    QueueLeft,
    is_waiting,
    waiting,
    whose_turn,
)
from loopd.domain.state import Event, State
from loopd.domain.terms import LoopTerms
from loopd.domain.text import one_line
from loopd.domain.validation import explain
from loopd.engine.core import Service
from loopd.engine.loops.arming import arm, draft_loop
from loopd.engine.loops.service import LoopService
from loopd.protocol.loops import SetupParams

log = logging.getLogger(__name__)


class QueueService(Service):
    def __init__(self, loops: LoopService) -> None:
        super().__init__(loops.engine)
        self._loops = loops
        self._arming: set[str] = set()
        """The checkouts in which an entry is having its turn."""
        self._cancelling: set[str] = set()
        self._attended: set[str] = set()
        """The entries whose caller is still waiting for an answer, and needs no message."""

    async def recover(self) -> None:
        for entry in waiting(self.engine.state):
            missing = entry.spec.env.missing_from(self.engine.environment(entry.id, entry.spec.env))
            if missing != entry.missing_keys:
                changed = QueuedLoopKeysChanged(loop_id=entry.id, missing_keys=missing)
                await self.engine.journal.commit(changed, *([_needs_keys(entry, missing)] if missing else []))

    def reconcile(self) -> None:
        engine, state = self.engine, self.engine.state
        if _started(state):
            engine.background.ensure("queue", self._note_started, engine.reconcile)
        for entry in whose_turn(state):
            if entry.checkout not in self._arming and entry.id not in self._cancelling:
                self._arming.add(entry.checkout)
                key, then = ("queue", entry.id), partial(self._turn_ended, entry)
                engine.background.ensure(key, partial(self._take_turn, entry), then)

    def busy(self) -> bool:
        return bool(self._arming) or any(not entry.missing_keys for entry in waiting(self.engine.state))

    async def add(
        self,
        caller: Caller,
        params: SetupParams,
        loop_id: str,
        along: Sequence[Event],
        *,
        scheduled: bool = False,
    ) -> Entry:
        """`along` is committed together with the entry."""
        draft = await draft_loop(self._loops.workshop, caller, params, loop_id)
        checkout, spec = draft.workdir.root, draft.spec
        if not params.agent and not params.worker and caller.agent:  # the calling chat's, which is gone later
            params = params.model_copy(update={"agent": spec.identity.agent, "model": spec.identity.model})
        entry = Entry(
            id=loop_id,
            owner=caller.owner,
            role=caller.role,
            folder=str(caller.folder),
            checkout=str(checkout),
            arguments=params.model_dump(mode="json", exclude_unset=True),
            spec=spec,
            scheduled=scheduled,
        )

        def join(state: State) -> list[Event]:
            if len(waiting(state)) >= MOST_WAITING:
                raise Refusal("too_many", f"{MOST_WAITING:,} loops are queued already. Cancel some.")
            self.engine.remember_environment(loop_id, caller.env)
            return [*along, LoopQueued(entry=entry)]

        await self.engine.journal.transact(join)
        return self.engine.state.of(Queue).by_id[loop_id]

    async def attend(self, entry: Entry) -> None:
        """If its turn has come already, waits until it is armed or refused."""
        self._attended.add(entry.id)
        try:
            await self.engine.background.join(("queue", entry.id))
        finally:
            self._attended.discard(entry.id)

    async def cancel(self, entry: Entry, reason: str) -> bool:
        """False when it has left the queue, perhaps as a loop."""
        cancelled = QueueLeft(loop_id=entry.id, fate="cancelled", reason=reason)
        self._cancelling.add(entry.id)
        try:
            await self.engine.background.cancel(("queue", entry.id))
            return bool(
                await self.engine.journal.transact(lambda state: [cancelled] * is_waiting(state, entry))
            )
        finally:
            self._cancelling.discard(entry.id)

    async def give_keys(self, entry: Entry, caller: Caller) -> None:
        own = self.engine.environment(entry.id, entry.spec.env)
        env = {**own, **without_foreign_keys(caller.env, own), **entry.spec.env.harmless}
        if missing := entry.spec.env.missing_from(env):
            raise Refusal(
                "missing_api_key", f"{', '.join(missing)} is not set here either. Set it, then resume."
            )
        self.engine.remember_environment(entry.id, env)
        await self.engine.journal.commit(QueuedLoopKeysChanged(loop_id=entry.id, missing_keys=[]))

    async def _note_started(self) -> None:
        await self.engine.journal.transact(_started)

    def _turn_ended(self, entry: Entry) -> None:
        self._arming.remove(entry.checkout)
        self.engine.reconcile()

    async def _take_turn(self, entry: Entry) -> None:
        engine = self.engine
        env = engine.environment(entry.id, entry.spec.env)
        caller = Caller(entry.role, entry.owner, Path(entry.folder), env)
        try:
            await arm(self._loops, caller, SetupParams.model_validate(entry.arguments), entry.id)
            return
        except ValidationError as error:
            refusal = Refusal("invalid_arguments", explain(error, SetupParams, "argument"))
        except Refusal as error:
            if error.code == "storage_failed":
                raise
            if error.code == "already active" and engine.state.writer_of(entry.checkout):
                return  # work that was not queued got there first
            refusal = error
        except Exception as error:
            log.exception("the queued loop %s failed to start", entry.id)
            refusal = Refusal(
                "internal_error", f"{one_line(repr(error))}. Details: {engine.state_dir}/server.log"
            )
        await engine.journal.transact(lambda state: self._refused(state, entry, refusal))

    def _refused(self, state: State, entry: Entry, refusal: Refusal) -> list[Event]:
        if not is_waiting(state, entry):
            return []
        job = state.of(LoopTerms).of(entry.id).job
        is_idle = job is not None and refusal.code == "already_passing"
        left = QueueLeft(
            loop_id=entry.id,
            fate="nothing_to_do" if is_idle else "refused",
            error_code=refusal.code,
            reason=nothing_to_do(job) if job and is_idle else refusal.message,
        )
        if entry.id in self._attended or (is_idle and entry.scheduled):
            return [left]
        which = f"“{one_line(entry.spec.goal, 60)}” ({entry.id})"
        message = MessagePosted(
            owner=entry.owner,
            subject=entry.id,
            kind=f"queue_{left.fate}",
            level="info" if is_idle else "warning",
            text=left.reason if is_idle else f"The queued loop {which} could not start. {left.reason}",
        )
        return [left, message]


def nothing_to_do(job: str) -> str:
    return f"The job {job} has nothing to do: its verify command already passes."


def _started(state: State) -> list[Event]:
    loops, entries = state.of(Loops).by_id, state.of(Queue).by_id.values()
    return [
        QueueLeft(loop_id=each.id, fate="started") for each in entries if not each.fate and each.id in loops
    ]


def _needs_keys(entry: Entry, missing: list[str]) -> MessagePosted:
    return MessagePosted(
        owner=entry.owner,
        subject=entry.id,
        kind="loop_waiting",
        level="warning",
        text=f"The queued loop {entry.id} is waiting: {', '.join(missing)} was lost in a restart. "
        f"Run `loopd resume {entry.id}` where it is set.",
        offers=[Offer(title="Resume", tool="resume_loop", args={"loop_id": entry.id})],
    )
