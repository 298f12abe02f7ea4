"""Getting messages and late results to an owner, each once, whatever becomes of the call."""

import asyncio
import json
from typing import Any

from loopd.domain.inbox import Message, MessagePosted, MessagesRead
from loopd.domain.state import Event, State
from loopd.domain.text import excerpt, one_line
from loopd.domain.tool_calls import (
    CallDeferred,
    CallSettled,
    LateCall,
    LateCalls,
    MessagesReturned,
    next_batch,
)
from loopd.engine.core import Engine, Service, new_id

_REMEMBERED_CALLS = 256
_RESULT_CHARACTERS = 8000


class Deliveries(Service):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._handed: dict[tuple[str, str], list[Message] | None] = {}
        """By owner and call; None for a call that was withdrawn."""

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
        return self._handed.get((owner, call_id), []) is None

    async def hand_over(self, owner: str, call_id: str) -> list[Message]:
        taken: list[Message] = []

        def take(state: State) -> list[Event]:
            if self.is_withdrawn(owner, call_id) or not (batch := next_batch(state, owner)):
                return []
            taken.extend(batch)
            self._remember(owner, call_id, batch)
            return [MessagesRead(owner=owner, ids=[message.id for message in batch])]

        await self.engine.journal.transact(take)
        return taken

    def withdraw(self, owner: str, call_id: str) -> asyncio.Task[None]:
        """The call takes no more messages, and those that it took are unread again."""
        messages = self._handed.get((owner, call_id))
        self._remember(owner, call_id, None)
        events = [MessagesReturned(owner=owner, messages=messages)] if messages else []
        return self.engine.jobs.spawn(self.engine.journal.commit(*events))

    def defer(self, owner: str, tool: str, working: asyncio.Task[dict[str, Any]]) -> asyncio.Task[None]:
        """Its result will be a message. The returned task ends when that promise is stored."""
        call_id, call = new_id("call"), LateCall(owner=owner, tool=tool)
        journal = self.engine.journal
        storing = self.engine.jobs.spawn(journal.commit(CallDeferred(call_id=call_id, call=call)))

        async def deliver() -> None:
            await storing
            result = await working
            details = excerpt(json.dumps(result, ensure_ascii=False), _RESULT_CHARACTERS)
            verb = "has finished" if result["ok"] else "has failed"
            text = f"{verb}. {one_line(result.get('message') or '')}".rstrip() + f"\nResult: {details}"
            await journal.commit(*_settled(call_id, call, text, ok=result["ok"]))

        self.engine.jobs.spawn(deliver())
        return storing

    def _remember(self, owner: str, call_id: str, messages: list[Message] | None) -> None:
        self._handed[owner, call_id] = messages
        if len(self._handed) > _REMEMBERED_CALLS:
            del self._handed[next(iter(self._handed))]


def _settled(call_id: str, call: LateCall, text: str, *, ok: bool) -> list[Event]:
    message = MessagePosted(
        owner=call.owner,
        subject=call.tool,
        kind="result",
        level="info" if ok else "warning",
        text=f"`{call.tool}` {text}",
    )
    return [CallSettled(call_id=call_id), message]
