"""The tools of the MCP servers that the client names."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from acp.schema import HttpMcpServer

from loopd.agents.builtin.faults import describe, failure
from loopd.agents.builtin.tools.tool import Tool, ToolError

if TYPE_CHECKING:
    from mcp import Client

_CONNECT_SECONDS = 30
_LOOPBACK = ("127.0.0.1", "::1", "localhost")


async def remote_tools(servers: Sequence[object]) -> list[Tool]:
    tools = []
    for server in servers:
        if not isinstance(server, HttpMcpServer):
            raise failure("unavailable", "The builtin agent reaches MCP servers only over HTTP: give a URL.")
        try:
            tools += await _list(server)
        except Exception as error:
            message = f"The MCP server {server.name} gave no tools ({describe(error)}): check that it runs."
            raise failure("passing", message) from error
    return tools


@contextlib.asynccontextmanager
async def _connect(server: HttpMcpServer) -> AsyncIterator["Client"]:
    """A connection per call: a cancel then reaches the server, and one failure can't spoil later calls."""
    import httpx2
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client

    http = httpx2.AsyncClient(
        headers={header.name: header.value for header in server.headers},
        timeout=httpx2.Timeout(_CONNECT_SECONDS, read=None),  # the user may take hours to answer a question
        trust_env=urlsplit(server.url).hostname not in _LOOPBACK,  # a proxy must not get the run's token
    )
    async with http, Client(streamable_http_client(server.url, http_client=http)) as client:
        yield client


async def _list(server: HttpMcpServer) -> list[Tool]:
    tools: list[Tool] = []
    cursor = None
    async with _connect(server) as client, asyncio.timeout(_CONNECT_SECONDS):
        while True:
            page = await client.list_tools(cursor=cursor)
            tools += [
                Tool(
                    tool.name,
                    tool.description or "",
                    tool.input_schema,
                    "other",
                    partial(_call, server, tool.name),
                )
                for tool in page.tools
            ]
            if not (cursor := page.next_cursor):
                return tools


async def _call(server: HttpMcpServer, name: str, arguments: dict[str, Any], _cwd: Path) -> str:
    try:
        async with _connect(server) as client:
            result = await client.call_tool(name, arguments)
    except Exception as error:
        raise ToolError(f"The MCP server {server.name} failed: {describe(error)}.") from error
    text = "\n".join(getattr(block, "text", f"[{block.type} left out]") for block in result.content)
    if not text and result.structured_content is not None:
        text = json.dumps(result.structured_content, ensure_ascii=False)
    if result.is_error:
        raise ToolError(text)
    return text
