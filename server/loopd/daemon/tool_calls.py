"""Calls from agents over MCP, which must be answered before the agent's own timeout."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from loopd.domain.errors import Refusal
from loopd.engine.services import Services
from loopd.interpreter import import_in_background
from loopd.operations.dispatch import Call, Json
from loopd.operations.patience import dispatch_for_agent
from loopd.protocol.registry import mcp_tools

if TYPE_CHECKING:
    from loopd.daemon.worker_tools import WorkerTools


class ToolCalls:
    """Starts the workers' MCP endpoint when the first agent needs it."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._lock = asyncio.Lock()
        self._endpoint: WorkerTools | None = None
        self._url = ""

    async def url(self) -> str:
        async with self._lock:
            if self._endpoint is None:
                module = await import_in_background("loopd.daemon.worker_tools")
                endpoint = module.WorkerTools(self._tools_for, self._call, self._used)
                self._url = await endpoint.start()
                self._endpoint = endpoint
        return self._url

    async def close(self) -> None:
        if self._endpoint is not None:
            await self._endpoint.stop()

    def _tools_for(self, token: str) -> Sequence[Mapping[str, Any]] | None:
        run = self._services.runs.by_token(token)
        return None if run is None else mcp_tools(run.request.role)

    def _used(self, token: str) -> None:
        if run := self._services.runs.by_token(token):
            self._services.runs.listings.settle(run.request.run_id)

    async def _call(self, token: str, tool: str, arguments: Json) -> Json:
        run = self._services.runs.by_token(token)
        if run is None:
            return Refusal("invalid_token", "This run has ended.").as_result()
        return await dispatch_for_agent(Call(self._services, run.caller), tool, arguments)
