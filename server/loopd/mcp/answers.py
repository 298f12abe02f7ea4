"""Answering a tool call, the same for owners on standard input and for workers over HTTP."""

import asyncio
import json
from collections.abc import Awaitable
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext

PROGRESS_SECONDS = 15.0
"""A worker's question waits for the user, and agents give up on a call that is silent for a minute."""

Context = ServerRequestContext[Any]


async def answer(context: Context, working: Awaitable[dict[str, Any]]) -> types.CallToolResult:
    keeping_alive = asyncio.create_task(_report_progress(context))
    try:
        result = await working
    finally:
        keeping_alive.cancel()
    return types.CallToolResult(
        content=[types.TextContent(text=json.dumps(result, ensure_ascii=False))],
        structured_content=result,
        is_error=not result["ok"],
    )


async def _report_progress(context: Context) -> None:
    waited = 0.0
    while True:
        await asyncio.sleep(PROGRESS_SECONDS)
        waited += PROGRESS_SECONDS
        await context.session.report_progress(waited, message="Still waiting")
