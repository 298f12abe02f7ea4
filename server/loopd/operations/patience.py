"""A call over MCP. Agents time their calls out, so a slow one answers `pending` and goes on."""

import asyncio
import contextlib
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from loopd.domain.errors import Refusal
from loopd.domain.inbox import Inbox
from loopd.domain.runs import Questions
from loopd.engine.chat.consent import needs_consent, require_consent
from loopd.engine.core import new_id
from loopd.operations.dispatch import Call, Json, dispatch
from loopd.protocol.inbox import READ_INBOX, ReadInboxParams
from loopd.protocol.mcp import patience_in
from loopd.protocol.registry import operations
from loopd.protocol.rows import Operation

_SHORTEST_PATIENCE_SECONDS = 1.0


async def dispatch_for_agent(
    call: Call, tool: str, arguments: Json, *, call_id: str | None = None, waited: float = 0
) -> Json:
    """Always answers. Cancelling it loses no message, and no result of work that goes on."""
    operation = operations().get(tool)
    if operation is not None and operation.plumbing:
        return Refusal(
            "unknown_tool", f"`{tool}` is for front ends; it is not a tool for agents."
        ).as_result()
    seconds = max(patience_in(call.caller.env) - waited, _SHORTEST_PATIENCE_SECONDS)
    if call.caller.role != "owner":
        return await _for_worker(call, tool, arguments, seconds)
    call_id = call_id or new_id("call")
    try:
        if operation is None or not _fits(operation, arguments):
            result = await dispatch(call, tool, arguments)  # which says what is wrong
        elif operation is READ_INBOX:
            return await _read_inbox(call, call_id, ReadInboxParams(**arguments).wait_seconds, seconds)
        else:
            result = await _for_owner(call, operation, arguments, seconds)
        return result | await _messages(call, call_id, "inbox")
    except asyncio.CancelledError:
        call.services.deliveries.withdraw(call.caller.owner, call_id)
        raise


async def _for_worker(call: Call, tool: str, arguments: Json, seconds: float) -> Json:
    operation = operations().get(tool)
    if operation is None or operation.waits:
        return await dispatch(call, tool, arguments)
    working = call.engine.background.spawn(dispatch(call, tool, arguments))
    await asyncio.wait([working], timeout=seconds)
    if working.done():
        return working.result()
    advice = (
        "Call it again to keep waiting." if operation.read_only else "End your turn; the next has the result."
    )
    return _pending(f"`{tool}` is still running. {advice}")


async def _for_owner(call: Call, operation: Operation[Any, Any], arguments: Json, seconds: float) -> Json:
    deliveries, owner = call.services.deliveries, call.caller.owner
    working = call.engine.background.spawn(_with_consent(call, operation, arguments))
    try:
        await asyncio.wait([working], timeout=seconds)
    except asyncio.CancelledError:
        if operation.abandonable or operation.read_only:
            working.cancel()
        else:
            deliveries.defer(owner, operation.tool, working)
        raise
    if working.done():
        return working.result()
    await asyncio.shield(deliveries.defer(owner, operation.tool, working))
    if call.caller.subject is None:
        advice = "is still running. Don't call it again: `read_inbox` will have its result."
    elif call.state.of(Questions).about(call.caller.subject):
        advice = "waits for the user's permission. End your turn; the result will wake you."
    else:
        advice = "is still running. End your turn; the result will wake you."
    return _pending(f"`{operation.tool}` {advice}")


async def _with_consent(call: Call, operation: Operation[Any, Any], arguments: Json) -> Json:
    """Another host asks its user by the tool's annotations. For the chat, that falls to us."""
    if call.caller.run_id and call.caller.role in operation.roles and needs_consent(operation, arguments):
        try:
            await require_consent(call.run, operation, arguments)
        except Refusal as refusal:
            return refusal.as_result()
    # Not as the run's: the chat's process may be gone before the result is there.
    return await dispatch(Call(call.services, replace(call.caller, run_id=None)), operation.tool, arguments)


async def _read_inbox(call: Call, call_id: str, wanted: float, seconds: float) -> Json:
    owner, deliveries = call.caller.owner, call.services.deliveries
    now = asyncio.get_running_loop().time
    deadline = now() + min(wanted, seconds)
    while not (taken := await _messages(call, call_id, "messages")):
        if now() >= deadline or deliveries.is_withdrawn(owner, call_id):
            nothing = _pending("No message yet. Call it again to keep waiting.") if wanted > seconds else {}
            return {"ok": True, "messages": []} | nothing
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(deadline):
                await call.engine.journal.until(lambda: call.state.of(Inbox).unread.get(owner))
    return {"ok": True} | taken


async def _messages(call: Call, call_id: str, field: str) -> Json:
    owner = call.caller.owner
    if not call.state.of(Inbox).unread.get(owner):
        return {}
    call.require_reader()
    messages = await call.services.deliveries.hand_over(owner, call_id)
    left = len(call.state.of(Inbox).unread[owner])
    taken = {field: [message.model_dump(mode="json") for message in messages]}
    return (taken | {"unread": left} if left else taken) if messages else {}


def _fits(operation: Operation[Any, Any], arguments: Json) -> bool:
    try:
        operation.params.model_validate(arguments)
    except ValidationError:
        return False
    return True


def _pending(message: str) -> Json:
    return {"ok": True, "pending": True, "message": message}
