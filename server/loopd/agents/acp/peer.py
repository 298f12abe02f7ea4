"""JSON-RPC, one message a line. The `acp` package has this too, but brings 19 MB of schema with it."""

import asyncio
import contextlib
import itertools
import json
import logging
from collections.abc import Awaitable, Callable
from typing import Any

from loopd.agents.acp.messages import Json, dig

Handler = Callable[[str, Any, bool], Awaitable[Any]]
"""Takes a method, its parameters, and whether it came as a notification."""
METHOD_NOT_FOUND, _INTERNAL_ERROR, _CANCELLED = -32601, -32603, -32800
_CANCEL_REQUEST = "$/cancel_request"
log = logging.getLogger(__name__)


class RequestError(Exception):
    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.code, self.data = code, data


class Peer:
    """Lines that are no messages are skipped, since agents print banners and logs among them."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, handler: Handler) -> None:
        self.overflowed = False
        """It hung up at a line that was longer than the reader's limit."""
        self._reader, self._writer, self._handler = reader, writer, handler
        self._ids = itertools.count()
        self._asked: dict[int, asyncio.Future[Json | None]] = {}
        self._answering: dict[asyncio.Task[None], Any] = {}
        self._reading = asyncio.create_task(self._read())
        self._reading.add_done_callback(self._fail_requests)

    async def request(self, method: str, params: Json) -> Any:
        """Raises RequestError for the other side's error, and ConnectionError when that side is gone."""
        number = next(self._ids)
        self._asked[number] = answering = asyncio.get_running_loop().create_future()
        try:
            self._send({"id": number, "method": method, "params": params})
            answer = await answering
        finally:
            del self._asked[number]
        if answer is None:
            raise ConnectionError
        if (error := answer.get("error")) is not None:
            code, message = dig(error, "code"), str(dig(error, "message") or error)
            raise RequestError(code if type(code) is int else _INTERNAL_ERROR, message, dig(error, "data"))
        return answer.get("result")

    def notify(self, method: str, params: Json) -> None:
        with contextlib.suppress(ConnectionError):
            self._send({"method": method, "params": params})

    async def close(self) -> None:
        tasks = [self._reading, *self._answering]
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    def _send(self, message: Json) -> None:
        if self._reading.done() or self._writer.is_closing():
            raise ConnectionError
        self._writer.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    async def _read(self) -> None:
        while not self._reader.at_eof():
            try:
                line = await self._reader.readline()
            except (ValueError, ConnectionError) as error:
                self.overflowed = isinstance(error, ValueError)
                return
            try:
                message = json.loads(line.decode(errors="replace"))
            except (ValueError, RecursionError):
                continue
            if isinstance(message, dict):
                await self._take(message)

    async def _take(self, message: Json) -> None:
        method, number, params = message.get("method"), message.get("id"), message.get("params")
        if not isinstance(method, str):
            if type(number) is int and number in self._asked and not self._asked[number].done():
                self._asked[number].set_result(message)
        elif "id" in message:
            task = asyncio.create_task(self._answer(number, method, params))
            self._answering[task] = number
            task.add_done_callback(self._answering.pop)
        elif method == _CANCEL_REQUEST:
            await asyncio.sleep(0)  # A task that has not begun could not say that it was cancelled.
            for task, asked in self._answering.items():
                if asked == dig(params, "requestId"):
                    task.cancel()
        else:
            try:
                await self._handler(method, params, True)
            except Exception:
                log.exception("can't handle the notification %s", method)

    async def _answer(self, number: Any, method: str, params: Any) -> None:
        answer: Json = {"error": {"code": _CANCELLED, "message": "Request cancelled"}}
        try:
            answer = {"result": await self._handler(method, params, False)}
        except RequestError as error:
            answer = {"error": {"code": error.code, "message": str(error)}}
        except Exception:
            log.exception("can't handle the request %s", method)
            answer = {"error": {"code": _INTERNAL_ERROR, "message": "Internal error"}}
        finally:
            with contextlib.suppress(ConnectionError):
                self._send({"id": number, **answer})

    def _fail_requests(self, _: object) -> None:
        for answering in self._asked.values():
            if not answering.done():
                answering.set_result(None)
