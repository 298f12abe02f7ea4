"""Operations on the server as a whole."""

from collections.abc import Callable
from typing import Any

from loopd.operations.dispatch import Call, handles
from loopd.protocol.rows import Params, Result
from loopd.protocol.server import STATUS, STOP_SERVER, Status

Overview = Callable[[Call], list[dict[str, Any]]]
_OVERVIEWS: dict[str, Overview] = {}


def lists_in_status(field: str) -> Callable[[Overview], Overview]:
    def register(overview: Overview) -> Overview:
        _OVERVIEWS[field] = overview
        return overview

    return register


@handles(STATUS)
async def status(call: Call, params: Params) -> Status:
    lists = {field: overview(call) for field, overview in _OVERVIEWS.items()}
    return Status.model_validate(
        {"loops": [], "goals": [], "commands": [], "storage_fault": call.state.storage_fault} | lists
    )


@handles(STOP_SERVER)
async def stop_server(call: Call, params: Params) -> Result:
    call.peer.stop_server()
    return Result()
