"""Agents time their tool calls out, so over MCP a slow operation answers `pending` and goes on."""

import asyncio
import json

from loopd.domain.inbox import MessagePosted
from loopd.domain.text import excerpt
from loopd.operations.dispatch import Call, Json, dispatch
from loopd.protocol.registry import operations

PATIENCE_SECONDS = 45.0


async def dispatch_for_agent(call: Call, tool: str, arguments: Json) -> Json:
    operation = operations().get(tool)
    if operation is None or operation.waits:
        return await dispatch(call, tool, arguments)
    working = call.engine.jobs.spawn(dispatch(call, tool, arguments))
    await asyncio.wait([working], timeout=PATIENCE_SECONDS)
    if working.done():
        return working.result()
    if call.caller.role != "owner":
        advice = (
            "Call it again to keep waiting."
            if operation.read_only
            else "End your turn; the next has the result."
        )
        return {"ok": True, "pending": True, "message": f"`{tool}` is still running. {advice}"}

    async def deliver() -> None:
        text = f"`{tool}` has finished: {excerpt(json.dumps(await working), 8000)}"
        await call.engine.journal.commit(
            MessagePosted(owner=call.caller.owner, subject=tool, kind="result", text=text)
        )

    call.engine.jobs.spawn(deliver())
    return {
        "ok": True,
        "pending": True,
        "message": f"`{tool}` is still running. Its result will be in your inbox.",
    }
