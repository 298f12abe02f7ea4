"""One client: a pygls language server on its socket."""

import asyncio
import json
import logging
import os
from collections.abc import Awaitable, Callable, Coroutine, Hashable
from functools import cache
from typing import Any

from lsprotocol import types
from pydantic import BaseModel
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.protocol import (
    JsonRPCRequestMessage,
    JsonRPCResponseMessage,
    LanguageServerProtocol,
    default_converter,
    lsp_method,
)

from loopd import __version__
from loopd.client.framing import Frames, FramingError, frame
from loopd.daemon.editing import add_editor_features
from loopd.domain.callers import Caller
from loopd.engine.background import Background
from loopd.engine.services import Services
from loopd.operations.dispatch import RECEIVERS, Call, Json, dispatch
from loopd.protocol.registry import operations
from loopd.protocol.rows import Notification

MOST_MESSAGE_BYTES = 32 * 2**20
MOST_OPEN_REQUESTS = 256
_READ_BYTES = 2**16
_PAUSE_READING_BYTES = 16 * 2**20
_HANG_UP_BYTES = 128 * 2**20
_LAST_ANSWERS_SECONDS = 0.5
CALL_METHOD = "loopd/call"
log = logging.getLogger(__name__)


class _Protocol(LanguageServerProtocol):
    @lsp_method(types.EXIT)
    def lsp_exit(self, *args: Any) -> Any:
        """pygls would end the process, which other clients share."""
        if self.writer is not None:
            self.writer.close()


class _Language(LanguageServer):
    def report_server_error(self, error: Exception, source: Any) -> None:
        log.info("an LSP message failed: %s", type(error).__name__)


class Connection:
    def __init__(
        self,
        services: Services,
        caller: Caller,
        writer: asyncio.StreamWriter,
        stop_server: Callable[[], None],
    ) -> None:
        self.stop_server = stop_server
        self._call = Call(services, caller, self)
        self._writer = writer
        # asyncio allocates this much for each read. Its default makes malloc map memory for every keystroke.
        writer.transport.max_size = _READ_BYTES  # type: ignore[attr-defined]
        self._background = Background()
        self._pushes: dict[Hashable, asyncio.Task[None]] = {}
        self._requests: set[asyncio.Task[Any]] = set()
        self._shut_down = False
        self._language = _Language(
            "loopd",
            __version__,
            types.TextDocumentSyncKind.None_,
            protocol_cls=_Protocol,
            converter_factory=_converter,
        )
        self._language.protocol.set_writer(self)
        add_editor_features(self._language, self._call)

    async def serve(self, reader: asyncio.StreamReader) -> None:
        frames = Frames(MOST_MESSAGE_BYTES)
        try:
            while data := await reader.read(_READ_BYTES):
                frames.feed(data)
                while (body := frames.next()) is not None:
                    self._receive(body)
                    if len(self._requests) >= MOST_OPEN_REQUESTS:
                        await asyncio.sleep(0)
                if self.backlog() > _PAUSE_READING_BYTES:
                    await self.drained()
            # A script that pipes its requests in closes its end before the answers are out.
            await asyncio.sleep(0)
            if self._requests:
                await asyncio.wait(self._requests, timeout=_LAST_ANSWERS_SECONDS)
        except FramingError as error:
            self._fail(None, types.ErrorCodes.ParseError, str(error))
        except ConnectionError:
            pass
        finally:
            for request in self._requests:
                request.cancel()
            await self._background.close()

    def notify(self, notification: Notification, params: BaseModel) -> None:
        body = f'{{"jsonrpc":"2.0","method":"{notification.method}","params":{params.model_dump_json()}}}'
        self.write(frame(body.encode()))

    def write(self, data: bytes) -> None:
        if self.backlog() > _HANG_UP_BYTES:
            self._writer.transport.abort()
        if not self._writer.is_closing():
            self._writer.write(data)

    def close(self) -> None:
        self._writer.close()

    def backlog(self) -> int:
        return self._writer.transport.get_write_buffer_size()

    async def drained(self) -> None:
        try:
            await self._writer.drain()
        except ConnectionError:
            raise asyncio.CancelledError from None

    def is_gone(self) -> bool:
        if self._writer.is_closing():
            return True
        try:
            # Only a write tells a client that has died from one that has merely finished sending.
            os.write(self._writer.get_extra_info("socket").fileno(), b"")
        except OSError as error:
            return not isinstance(error, BlockingIOError)
        return False

    def push(self, key: Hashable, pushing: Coroutine[Any, Any, None] | None) -> None:
        if earlier := self._pushes.pop(key, None):
            earlier.cancel()
        if pushing is not None and self._writer.is_closing():
            pushing.close()
        elif pushing is not None:
            self._pushes[key] = self._background.spawn(pushing)

    def _receive(self, body: bytes) -> None:
        try:
            message = json.loads(body)
        except (ValueError, RecursionError):
            self._fail(None, types.ErrorCodes.ParseError, "The message is not JSON, or is nested too deeply.")
            return
        if not isinstance(message, dict) or not isinstance(message.get("id"), str | int | None):
            self._fail(None, types.ErrorCodes.InvalidRequest, "A message is one JSON object with a plain id.")
        elif not isinstance(method := message.get("method"), str):
            if "result" not in message and "error" not in message:
                self._fail(message.get("id"), types.ErrorCodes.InvalidRequest, "The message has no method.")
        elif message.get("id") is None and method in RECEIVERS:
            try:
                RECEIVERS[method](self._call, message.get("params") or {})
            except Exception as error:
                log.info("a %s notification was dropped: %s", method, type(error).__name__)
        else:
            self._hand_to_pygls(method, message)

    def _hand_to_pygls(self, method: str, message: Json) -> None:
        """pygls leaves some requests unanswered: those it can't structure, and any after `shutdown`."""
        protocol, request_id = self._language.protocol, message.get("id")
        if request_id is not None and self._shut_down:
            self._fail(request_id, types.ErrorCodes.InvalidRequest, "The connection was shut down.")
        elif request_id is not None and len(self._requests) >= MOST_OPEN_REQUESTS:
            self._fail(
                request_id, types.ErrorCodes.InvalidRequest, f"{MOST_OPEN_REQUESTS} requests are still open."
            )
        elif request_id is not None and method.startswith("loopd/"):
            # Registered on first use: most connections make one call.
            if method in _tools_by_method() and method not in protocol.fm.features:
                self._language.feature(method)(self._handler(_tools_by_method()[method]))
            protocol.handle_message(JsonRPCRequestMessage(request_id, method, "2.0", message.get("params")))
        else:
            self._shut_down |= method == types.SHUTDOWN
            known = protocol.get_message_type(method) is not None
            try:
                if known and request_id is not None and protocol.get_result_type(method) is None:
                    self._fail(request_id, types.ErrorCodes.InvalidRequest, f"{method} is a notification.")
                elif known:
                    protocol.handle_message(protocol.structure_message(message | {"jsonrpc": "2.0"}))
                elif request_id is not None:
                    self._fail(request_id, types.ErrorCodes.MethodNotFound, f"Method Not Found: {method}")
            except JsonRpcException:
                if request_id is not None:
                    self._fail(request_id, types.ErrorCodes.InvalidParams, f"The params don't fit {method}.")

    def _handler(self, tool: str | None) -> Callable[[Any], Awaitable[Json]]:
        async def handle(params: Any) -> Json:
            request = asyncio.current_task()
            assert request is not None
            self._requests.add(request)
            request.add_done_callback(self._requests.discard)
            if tool is not None:
                return await dispatch(self._call, tool, params)
            named = params if isinstance(params, dict) else {}
            return await dispatch(self._call, named.get("tool"), named.get("arguments"))

        return handle

    def _fail(self, request_id: object, code: int, message: str) -> None:
        error = {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}
        self.write(frame(json.dumps(error).encode()))


@cache
def _converter() -> Any:
    converter = default_converter()  # type: ignore[no-untyped-call]
    # An operation's result is plain JSON already, and walking a long list again is slow.
    converter.register_unstructure_hook(
        JsonRPCResponseMessage, lambda answer: {"jsonrpc": "2.0", "id": answer.id, "result": answer.result}
    )
    return converter


@cache
def _tools_by_method() -> dict[str, str | None]:
    return {row.method: row.tool for row in operations().values()} | {CALL_METHOD: None}
