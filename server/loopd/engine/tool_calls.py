"""Getting messages and late results to an owner, each once, whatever becomes of the call."""

import asyncio
import contextlib
import json
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable
from typing import Any

from loopd.domain.inbox import Inbox, Message, MessagePosted, MessagesRead
from loopd.domain.state import Event, State
from loopd.domain.text import excerpt, one_line
from loopd.domain.tool_calls import (
    CallDeferred,
    CallSettled,
    Handovers,
    HandoverWithdrawn,
    LateCall,
    LateCalls,
    MessagesHandedOver,
    next_batch,
)
from loopd.engine.core import Engine, Service, new_id
from loopd.processes.tasks import finish_despite_cancellation

_REMEMBERED_WITHDRAWALS = 256
_RESULT_CHARACTERS = 8000


class Deliveries(Service):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._withdrawn: deque[tuple[str, str]] = deque(maxlen=_REMEMBERED_WITHDRAWALS)
        """Owners and calls. A withdrawal can overtake its call."""
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        """By owner. A reader holds it until its messages are marked as read."""

    async def recover(self) -> None:
        cut_short = "was cut short by a restart of the server. See what took effect, then call it again."
        await self.engine.journal.transact(
            lambda state: [
                event
                for call_id, call in state.of(LateCalls).open.items()
                for event in _settled(call_id, call, cut_short, ok=False)
            ]
        )

    def busy(self) -> bool:
        return bool(self.engine.state.of(LateCalls).open)

    def is_withdrawn(self, owner: str, call_id: str) -> bool:
        return (owner, call_id) in self._withdrawn

    async def hand_over(self, owner: str, call_id: str) -> list[Message]:
        taken: list[Message] = []

        def take(state: State) -> list[Event]:
            if self.is_withdrawn(owner, call_id) or not (batch := next_batch(state, owner)):
                return []
            taken.extend(batch)
            return [MessagesHandedOver(owner=owner, call_id=call_id, ids=[message.id for message in batch])]

        async with self._turns[owner]:
            await self.engine.journal.transact(take)
        return taken

    async def read(
        self, owner: str, wait_seconds: float, answered: Callable[[], Awaitable[bool]]
    ) -> list[Message]:
        """They are marked as read only once the answer is out, so a crash may repeat one but loses none."""
        inbox, turn, now = self.engine.state.of(Inbox), self._turns[owner], asyncio.get_running_loop().time
        deadline = now() + wait_seconds

        async def mark(messages: list[Message]) -> None:
            try:
                if await answered():
                    read = MessagesRead(owner=owner, ids=[message.id for message in messages])
                    await finish_despite_cancellation(self.engine.journal.commit(read))
            finally:
                turn.release()

        while True:
            await turn.acquire()
            if messages := inbox.of(owner):
                self.engine.background.spawn(mark(messages))
                return messages
            turn.release()
            if now() >= deadline:
                return []
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    await self.engine.journal.until(lambda: inbox.unread.get(owner))

    def withdraw(self, owner: str, call_id: str) -> asyncio.Task[Any]:
        """The call takes no more messages, and those that it took are unread again."""

        def give_back(state: State) -> list[Event]:
            was_made = state.of(Handovers).was_made(owner, call_id)
            return [HandoverWithdrawn(call_id=call_id)] if was_made else []

        self._withdrawn.append((owner, call_id))
        return self.engine.background.spawn(self.engine.journal.transact(give_back))

    def defer(self, owner: str, tool: str, working: asyncio.Task[dict[str, Any]]) -> asyncio.Task[None]:
        """Its result will be a message. The returned task ends when that promise is stored."""
        call_id, call = new_id("call"), LateCall(owner=owner, tool=tool)
        journal = self.engine.journal
        storing = self.engine.background.spawn(journal.commit(CallDeferred(call_id=call_id, call=call)))

        async def deliver() -> None:
            await storing
            result = await working
            details = excerpt(json.dumps(result, ensure_ascii=False), _RESULT_CHARACTERS)
            verb = "has finished" if result["ok"] else "has failed"
            text = f"{verb}. {one_line(result.get('message') or '')}".rstrip() + f"\nResult: {details}"
            await journal.commit(*_settled(call_id, call, text, ok=result["ok"]))

        self.engine.background.spawn(deliver())
        return storing


def _settled(call_id: str, call: LateCall, text: str, *, ok: bool) -> list[Event]:
    message = MessagePosted(
        owner=call.owner,
        subject=call.tool,
        kind="result",
        level="info" if ok else "warning",
        text=f"`{call.tool}` {text}",
    )
    return [CallSettled(call_id=call_id), message]
