"""The workers' MCP endpoint: stateless streamable HTTP on loopback, with a bearer token per run.

It answers its four methods itself, because the `mcp` package would add 30 MB to the server for good.
The tests drive it with that package's client.
"""

import asyncio
import contextlib
import itertools
import json
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from typing import Any

import uvicorn
from sse_starlette.sse import EventSourceResponse
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from loopd import __version__
from loopd.mcp.results import PROGRESS_SECONDS, STILL_WAITING, tool_result

Json = dict[str, Any]
_LARGEST_REQUEST = 32 * 2**20
# A newer client finds no `server/discover` here, and then falls back to these.
_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_PARSE_ERROR, _METHOD_NOT_FOUND, _INVALID_PARAMS = -32700, -32601, -32602


class WorkerTools:
    def __init__(
        self,
        tools_for: Callable[[str], Sequence[Mapping[str, Any]] | None],
        call: Callable[[str, str, dict[str, Any]], Awaitable[dict[str, Any]]],
        used: Callable[[str], None] = lambda token: None,
    ) -> None:
        self._tools_for = tools_for
        self._call = call
        self._used = used

    async def start(self) -> str:
        """The URL. It can be connected to at once."""
        # It would check twice a second, for ever, for a signal that never reaches this uvicorn.
        EventSourceResponse._listen_for_exit_signal = staticmethod(_never)  # type: ignore[method-assign]
        listener = socket.create_server(("127.0.0.1", 0))
        self._host = f"127.0.0.1:{listener.getsockname()[1]}"
        config = uvicorn.Config(
            self._admit, interface="asgi3", lifespan="off", ws="none", log_config=None, access_log=False
        )
        self._http = _EmbeddedServer(config)
        self._serving = asyncio.create_task(self._serve(listener))
        return f"http://{self._host}/mcp"

    async def stop(self) -> None:
        self._http.stopping.set()
        await self._serving

    async def _serve(self, listener: socket.socket) -> None:
        with listener:
            await self._http.serve([listener])

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        with contextlib.suppress(ClientDisconnect):
            request = Request(scope, receive)
            response = self._refusal(request) or await self._respond(request)
            await response(scope, receive, send)

    def _refusal(self, request: Request) -> Response | None:
        if self._tools_for(_token(request.headers)) is None:
            refusal = {"error": "invalid_token", "error_description": "This token belongs to no live run."}
            return JSONResponse(refusal, 401, {"WWW-Authenticate": "Bearer"})
        # These two keep web pages out.
        if request.headers.get("host") != self._host:
            return Response("Invalid Host header", 421)
        if request.headers.get("origin") not in (None, f"http://{self._host}"):
            return Response("Invalid Origin header", 403)
        return None if request.method == "POST" else Response(status_code=405, headers={"Allow": "POST"})

    async def _respond(self, request: Request) -> Response:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > _LARGEST_REQUEST:
                return Response(f"A request may have {_LARGEST_REQUEST >> 20} MiB at most.", 413)
        message: Any = None
        with contextlib.suppress(ValueError, RecursionError):
            message = json.loads(body)
        match message:
            case {"id": number, "method": str(method)}:
                params = message["params"] if isinstance(message.get("params"), dict) else {}
                return self._answer(_token(request.headers), number, method, params)
            case dict():
                return Response(status_code=202)
        return _reply(None, 400, error={"code": _PARSE_ERROR, "message": "The body is no JSON object."})

    def _answer(self, token: str, number: Any, method: str, params: Json) -> Response:
        match method:
            case "initialize":
                asked = params.get("protocolVersion")
                hello = {
                    "protocolVersion": asked if asked in _VERSIONS else _VERSIONS[-1],
                    "capabilities": {"tools": {"listChanged": False}},
                    "serverInfo": {"name": "loopd", "version": __version__},
                }
                return _reply(number, result=hello)
            case "ping":
                return _reply(number, result={})
            case "tools/list":
                self._used(token)
                return _reply(number, result={"tools": self._tools_for(token) or ()})
            case "tools/call":
                self._used(token)
                if isinstance(params.get("name"), str) and isinstance(params.get("arguments") or {}, dict):
                    return EventSourceResponse(self._run(token, number, params))
                message = "A call takes a `name`, and an object as `arguments`."
                return _reply(number, error={"code": _INVALID_PARAMS, "message": message})
        return _reply(number, error={"code": _METHOD_NOT_FOUND, "message": "Method not found"})

    async def _run(self, token: str, number: Any, params: Json) -> AsyncIterator[Json]:
        meta = params.get("_meta")
        progress_token = meta.get("progressToken") if isinstance(meta, dict) else None
        calling = asyncio.ensure_future(self._call(token, params["name"], params.get("arguments") or {}))
        try:
            for beats in itertools.count(1):
                await asyncio.wait([calling], timeout=PROGRESS_SECONDS)
                if calling.done():
                    break
                if progress_token is not None:
                    news = {"progressToken": progress_token, "progress": beats, "message": STILL_WAITING}
                    yield _event(method="notifications/progress", params=news)
            if not calling.cancelled():  # as it is when its run has ended
                yield _event(id=number, result=tool_result(calling.result()))
        finally:
            calling.cancel()


class _EmbeddedServer(uvicorn.Server):
    """Leaves signals to its host, and sleeps instead of ticking ten times a second."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stopping = asyncio.Event()

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    async def main_loop(self) -> None:
        await self.stopping.wait()
        # A call that waits for the user would hold up the shutdown for ever.
        for connection in list(self.server_state.connections):
            connection.transport.abort()


async def _never() -> None:
    await asyncio.Event().wait()


def _reply(number: Any, status: int = 200, **answer: Any) -> Response:
    return Response(_encoded(id=number, **answer), status, media_type="application/json")


def _event(**message: Any) -> Json:
    return {"event": "message", "data": _encoded(**message)}


def _encoded(**message: Any) -> str:
    return json.dumps({"jsonrpc": "2.0", **message}, separators=(",", ":"))


def _token(headers: Headers) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""
