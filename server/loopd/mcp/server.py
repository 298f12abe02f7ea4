"""`loopd mcp`: MCP on standard input and output. The rules are the server's (`operations/patience.py`)."""

import asyncio
import contextlib
import json
import os
import secrets
import time
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from loopd import __version__
from loopd.client.connection import Disconnected, Json
from loopd.client.places import TOKEN_VARIABLE, ClientError
from loopd.domain.callers import USER
from loopd.domain.text import one_line
from loopd.mcp.link import request
from loopd.protocol.inbox import READ_INBOX
from loopd.protocol.mcp import CALL_AGENT_TOOL, LIST_AGENT_TOOLS, WITHDRAW_AGENT_CALL
from loopd.protocol.registry import mcp_tools, operations

_PROGRESS_SECONDS = 15.0
_WITHDRAW_SECONDS = 5.0
_MOST_TRIES = 3
_INSTRUCTIONS = """\
Loopd works in the background, and goes on when this session ends. Use `setup_loop` for many small steps \
until one verify command exits 0, `loopd_create_goal` for one open-ended job with checks, and \
`loopd_command_start` for any process that is slow or never ends. Outcomes, blockers, watch matches and \
exits come as `inbox` in your next tool result. To wait for one, call `read_inbox` with `wait_seconds`; \
don't poll. A result with `pending: true` is still on its way, so don't repeat that call."""

Context = ServerRequestContext[Any]


class AgentServer:
    def __init__(self, owner: str | None) -> None:
        self._owner = owner
        self._in_run = bool(os.environ.get(TOKEN_VARIABLE))

    async def serve(self) -> None:
        server = Server(
            "loopd",
            version=__version__,
            instructions=None if self._in_run else _INSTRUCTIONS,
            on_list_tools=self._list,
            on_call_tool=self._call,
        )
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    async def _list(self, context: Context, _: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        tools = await self._tools_of_run() if self._in_run else mcp_tools("owner")
        return types.ListToolsResult(tools=[types.Tool.model_validate(tool) for tool in tools])

    async def _tools_of_run(self) -> list[Json]:
        try:
            return list((await request(LIST_AGENT_TOOLS.tool, dict, owner=None))["tools"])
        except ClientError as error:
            raise MCPError(types.INTERNAL_ERROR, error.message) from None

    async def _call(self, context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        # Without a name, the server would take this process for the user.
        self._owner = self._owner or _client_name(context)
        call_id = secrets.token_hex(8)
        keeping_alive = asyncio.create_task(_report_progress(context))
        try:
            result = await self._forward(call_id, params.name, params.arguments or {})
        except asyncio.CancelledError:
            await self._withdraw(call_id)
            raise
        finally:
            keeping_alive.cancel()
        return types.CallToolResult(
            content=[types.TextContent(text=json.dumps(result, ensure_ascii=False))],
            structured_content=result,
            is_error=not result["ok"],
        )

    async def _forward(self, call_id: str, tool: str, arguments: Json) -> Json:
        started = time.monotonic()

        def call() -> Json:
            waited = time.monotonic() - started
            return {"call_id": call_id, "tool": tool, "arguments": arguments, "waited": waited}

        operation = operations().get(tool)
        may_repeat = operation is not None and (operation.read_only or operation is READ_INBOX)
        for _ in range(_MOST_TRIES if may_repeat else 1):
            try:
                answer = await request(CALL_AGENT_TOOL.tool, call, owner=self._owner)
            except Disconnected:
                continue
            except ClientError as error:
                return error.as_result()
            return dict(answer["result"]) if answer["ok"] else answer
        message = "The server restarted during the call. See whether it took effect before you repeat it."
        return ClientError("disconnected", message).as_result()

    async def _withdraw(self, call_id: str) -> None:
        """Only for a call that is still open: OpenCode also cancels each one whose answer it has read."""
        with anyio.move_on_after(_WITHDRAW_SECONDS, shield=True), contextlib.suppress(ClientError):
            await request(
                WITHDRAW_AGENT_CALL.tool, lambda: {"call_id": call_id}, owner=self._owner, start=False
            )


def _client_name(context: Context) -> str:
    client = context.session.client_params
    name = one_line(client.client_info.name, 60) if client else ""
    return "agent" if name in ("", USER) else name


async def _report_progress(context: Context) -> None:
    """A worker's question waits for the user, and agents give up on a call that is silent."""
    waited = 0.0
    while True:
        await asyncio.sleep(_PROGRESS_SECONDS)
        waited += _PROGRESS_SECONDS
        await context.session.report_progress(waited, message="Still waiting")
