"""Answering an agent's request for permission."""

import asyncio

from loopd.agents.acp.messages import Json, dig, objects
from loopd.agents.acp.profiles.base import Profile
from loopd.agents.acp.tool_calls import describe, merged

_REQUEST_CHARACTERS = 4000


async def answer_permission(profile: Profile, request: Json) -> Json:
    # A lasting yes would be written to the user's settings, so it is the last resort.
    match await _decide(profile, request):
        case True:
            kinds = ["allow_once", "allow_always"]
        case False:
            kinds = ["reject_once"]
        case None:
            kinds = []
    for kind in kinds:
        for option in objects(request.get("options")):
            if option.get("kind") == kind:
                return {"outcome": {"outcome": "selected", "optionId": option.get("optionId")}}
    return {"outcome": {"outcome": "cancelled"}}


async def _decide(profile: Profile, request: Json) -> bool | None:
    """None when the turn is over before there is an answer."""
    turn = profile.turn
    if turn is None or turn.interrupted.is_set():
        return None
    known = turn.running.get(str(dig(request, "toolCall", "toolCallId")), {})
    call = merged(known, request.get("toolCall") or {})
    if profile.is_our_tool(call):
        return True
    asking = asyncio.create_task(profile.permits(describe(call, _REQUEST_CHARACTERS)))
    ending = asyncio.create_task(turn.interrupted.wait())
    try:
        await asyncio.wait([asking, ending], return_when=asyncio.FIRST_COMPLETED)
        return asking.result() if asking.done() else None
    finally:
        asking.cancel()
        ending.cancel()
