"""The workers' MCP endpoint: streamable HTTP on loopback, with a bearer token per run."""

import asyncio
import contextlib
import socket
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from typing import Any

import uvicorn
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from sse_starlette.sse import EventSourceResponse
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from loopd import __version__
from loopd.mcp.answers import Context, answer

_LARGEST_REQUEST = 32 * 2**20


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
        host = f"127.0.0.1:{listener.getsockname()[1]}"
        self._sessions = StreamableHTTPSessionManager(
            Server("loopd", version=__version__, on_list_tools=self._list, on_call_tool=self._run),
            stateless=True,
            security_settings=TransportSecuritySettings(
                allowed_hosts=[host], allowed_origins=[f"http://{host}"]
            ),
            max_request_body_size=_LARGEST_REQUEST,
        )
        config = uvicorn.Config(
            self._admit, interface="asgi3", lifespan="off", ws="none", log_config=None, access_log=False
        )
        self._http = _EmbeddedServer(config)
        self._serving = asyncio.create_task(self._serve(listener))
        return f"http://{host}/mcp"

    async def stop(self) -> None:
        self._http.stopping.set()
        await self._serving

    async def _serve(self, listener: socket.socket) -> None:
        with listener:
            async with self._sessions.run():
                await self._http.serve([listener])

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._tools_for(_token(Headers(scope=scope))) is None:
            refusal = {"error": "invalid_token", "error_description": "This token belongs to no live run."}
            await JSONResponse(refusal, 401, {"WWW-Authenticate": "Bearer"})(scope, receive, send)
        else:
            await self._sessions.handle_request(scope, receive, send)

    async def _list(self, context: Context, _: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        self._used(_caller(context))
        tools = self._tools_for(_caller(context)) or ()
        return types.ListToolsResult(tools=[types.Tool.model_validate(tool) for tool in tools])

    async def _run(self, context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        self._used(_caller(context))
        return await answer(context, self._call(_caller(context), params.name, params.arguments or {}))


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


def _caller(context: Context) -> str:
    assert context.request is not None
    return _token(context.request.headers)


def _token(headers: Headers) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""
