"""An agent's process and the JSON-RPC connection to it."""

import asyncio
from typing import Any

from loopd.agents.acp.messages import Json, redacted
from loopd.agents.acp.peer import Handler, Peer, RequestError
from loopd.agents.contract import AgentError
from loopd.agents.output import MOST_MESSAGE_BYTES, TAIL_CHARACTERS, describe_exit, read_text
from loopd.domain.environments import Redactor
from loopd.domain.text import one_line, plain
from loopd.domain.turns import Fault
from loopd.processes.spawn import CANNOT_RUN, DRAIN_SECONDS, Child
from loopd.processes.tasks import finish_despite_cancellation

_LAST_WORDS = 400


class Link:
    """The agent's calls, its errors and its standard error all pass through `redact`."""

    def __init__(self, name: str, child: Child, handler: Handler, redact: Redactor) -> None:
        assert child.stdin is not None
        self._name = name
        self._child = child
        self._handler = handler
        self._redact = redact
        self._stderr = ""
        self._peer = Peer(child.stdout, child.stdin, self._handle)
        self._draining = asyncio.create_task(self._drain())
        self._watching = asyncio.create_task(self._hang_up_at_exit())

    async def request(self, method: str, params: Json) -> Json:
        """Raises RequestError for the agent's own error, and AgentError when the agent is gone."""
        try:
            result = await self._peer.request(method, params)
        except RequestError as error:
            message, data = redacted([str(error), error.data], self._redact)
            raise RequestError(error.code, message, data) from None
        except ConnectionError:
            raise AgentError(await self._death()) from None
        return result if isinstance(result, dict) else {}

    def notify(self, method: str, params: Json) -> None:
        self._peer.notify(method, params)

    def last_words(self) -> str:
        text = one_line(plain(self._stderr), TAIL_CHARACTERS)
        if len(text) > _LAST_WORDS:
            text = f"…{text[-_LAST_WORDS:]}"
        return f": {text}" if text else ""

    async def close(self) -> None:
        await finish_despite_cancellation(self._close())

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Any:
        return await self._handler(method, redacted(params, self._redact), is_notification)

    async def _close(self) -> None:
        await self._child.close()
        await self._watching

    async def _drain(self) -> None:
        assert self._child.stderr is not None
        async for text in read_text(self._child.stderr, self._redact):
            self._stderr = (self._stderr + text)[-TAIL_CHARACTERS:]

    async def _hang_up_at_exit(self) -> None:
        """A leftover of the agent may hold its pipes open, and the last answer may still be in one."""
        await self._child.wait()
        await self._child.tree.end()
        await asyncio.wait([self._draining], timeout=DRAIN_SECONDS)
        self._draining.cancel()
        await self._peer.close()

    async def _death(self) -> Fault:
        exited, _ = await asyncio.wait([self._watching], timeout=DRAIN_SECONDS)
        if not exited:
            await self.close()
        if self._peer.overflowed:
            return Fault(
                kind="crashed",
                message=f"{self._name} sent a message of more than {MOST_MESSAGE_BYTES >> 20} MiB",
            )
        code = await self._child.wait()
        message = f"{self._name} {describe_exit(code)}{self.last_words()}"
        return Fault(kind="unavailable" if code in CANNOT_RUN else "crashed", message=message)
