"""Handing an owner's messages over, each once."""

import asyncio
import contextlib
from collections.abc import Callable

from loopd.domain.inbox import Inbox, Message, MessagesRead
from loopd.domain.state import Event, State
from loopd.engine.core import Engine


async def take_messages(
    engine: Engine, owner: str, wait_seconds: float, require_reader: Callable[[], None]
) -> list[Message]:
    taken: list[Message] = []

    def take(state: State) -> list[Event]:
        taken.extend(state.of(Inbox).of(owner))
        return [MessagesRead(owner=owner, ids=[message.id for message in taken])] if taken else []

    now = asyncio.get_running_loop().time
    deadline = now() + wait_seconds
    while True:
        require_reader()
        if await engine.journal.transact(take) or now() >= deadline:
            return taken
        # The deadline covers only the wait: one that fell during the commit would lose the messages.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(deadline):
                await engine.journal.until(lambda: engine.state.of(Inbox).unread.get(owner))
