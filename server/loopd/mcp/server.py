"""`loopd mcp`: MCP on standard input and output. The rules are the server's (`operations/patience.py`)."""

import asyncio
import contextlib
import os
import secrets
import time

import anyio
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from loopd import __version__
from loopd.client.connection import Disconnected, Json
from loopd.client.places import TOKEN_VARIABLE, ClientError
from loopd.domain.callers import USER
from loopd.domain.text import one_line
from loopd.mcp.answers import Context, answer
from loopd.mcp.link import request
from loopd.protocol.inbox import READ_INBOX
from loopd.protocol.mcp import CALL_AGENT_TOOL, LIST_AGENT_TOOLS, WITHDRAW_AGENT_CALL
from loopd.protocol.registry import mcp_tools, operations

_WITHDRAW_SECONDS = 5.0
_MOST_TRIES = 3
_INSTRUCTIONS = """\
Loopd works in the background, and goes on when this session ends. Use `setup_loop` for many small steps \
until one verify command exits 0, `loopd_create_goal` for one open-ended job with checks, and \
`loopd_command_start` for any process that is slow or never ends. Outcomes, blockers, watch matches and \
exits come as `inbox` in your next tool result. To wait for one, call `read_inbox` with `wait_seconds`; \
don't poll. A result with `pending: true` is still on its way, so don't repeat that call."""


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
        return await answer(context, self._forward(params.name, params.arguments or {}))

    async def _forward(self, tool: str, arguments: Json) -> Json:
        started = time.monotonic()
        operation = operations().get(tool)
        may_repeat = operation is not None and (operation.read_only or operation is READ_INBOX)
        for _ in range(_MOST_TRIES if may_repeat else 1):
            try:
                return await self._try(tool, arguments, started)
            except Disconnected:
                continue
            except ClientError as error:
                return error.as_result()
        message = "The server restarted during the call. See whether it took effect before you repeat it."
        return ClientError("disconnected", message).as_result()

    async def _try(self, tool: str, arguments: Json, started: float) -> Json:
        """A call whose answer won't reach the agent is withdrawn, which makes its messages unread again."""
        call_id = secrets.token_hex(8)

        def call() -> Json:
            waited = time.monotonic() - started
            return {"call_id": call_id, "tool": tool, "arguments": arguments, "waited": waited}

        try:
            answered = await request(CALL_AGENT_TOOL.tool, call, owner=self._owner)
        except Disconnected:
            await self._withdraw(call_id)
            raise
        except asyncio.CancelledError:
            # Only while it is open: OpenCode also cancels each call whose answer it has read.
            with anyio.move_on_after(_WITHDRAW_SECONDS, shield=True):
                await self._withdraw(call_id)
            raise
        return dict(answered["result"]) if answered["ok"] else answered

    async def _withdraw(self, call_id: str) -> None:
        with contextlib.suppress(ClientError):
            await request(
                WITHDRAW_AGENT_CALL.tool, lambda: {"call_id": call_id}, owner=self._owner, start=False
            )


def _client_name(context: Context) -> str:
    client = context.session.client_params
    name = one_line(client.client_info.name, 60) if client else ""
    return "agent" if name in ("", USER) else name
