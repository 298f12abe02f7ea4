"""Answering a tool call that came on standard input."""

import asyncio
from collections.abc import Awaitable
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext

from loopd.mcp.results import PROGRESS_SECONDS, STILL_WAITING, tool_result

Context = ServerRequestContext[Any]


async def answer(context: Context, working: Awaitable[dict[str, Any]]) -> types.CallToolResult:
    keeping_alive = asyncio.create_task(_report_progress(context))
    try:
        result = await working
    finally:
        keeping_alive.cancel()
    return types.CallToolResult.model_validate(tool_result(result))


async def _report_progress(context: Context) -> None:
    waited = 0.0
    while True:
        await asyncio.sleep(PROGRESS_SECONDS)
        waited += PROGRESS_SECONDS
        await context.session.report_progress(waited, message=STILL_WAITING)
