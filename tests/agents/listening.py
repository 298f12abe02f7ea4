"""The engine's side of the agent layer, as recorders."""

import asyncio

from loopd.agents.contract import ToolEndpoint
from loopd.daemon.worker_tools import WorkerTools
from loopd.domain.usage import Usage

TOKEN = "token-of-this-run"
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}
TOOLS = [
    {"name": name, "description": name, "inputSchema": SCHEMA, "annotations": {"readOnlyHint": False}}
    for name in ("task_create", "question")
]


class Recorder:
    def __init__(self):
        self.entries, self.running, self.deltas, self.requests = [], [], [], []
        self.answer = True
        """None leaves a request for permission unanswered."""
        self._changed = asyncio.Event()

    @property
    def usage(self):
        return sum(self.deltas, Usage())

    def text(self, role=None):
        return "".join(entry.content for entry in self.entries if role in (None, entry.role))

    async def until(self, holds):
        async with asyncio.timeout(120):
            while not holds():
                self._changed.clear()
                await self._changed.wait()

    def said(self, entry):
        self._record(self.entries, entry)

    def active(self, tool_calls):
        self._record(self.running, list(tool_calls))

    def spent(self, usage):
        self._record(self.deltas, usage)

    async def permit(self, request):
        self._record(self.requests, request)
        return await asyncio.Future() if self.answer is None else self.answer

    def _record(self, records, record):
        records.append(record)
        self._changed.set()


class Tools:
    """The real endpoint. `question` waits for `answered`."""

    def __init__(self):
        self.tokens = {TOKEN: TOOLS}
        self.calls = []
        self.asked, self.answered = asyncio.Event(), asyncio.Event()
        self.server = WorkerTools(self.tokens.get, self._call)

    async def start(self):
        self.endpoint = ToolEndpoint(await self.server.start(), TOKEN)

    async def _call(self, token, tool, arguments):
        self.calls.append((token, tool, arguments))
        if tool == "question":
            self.asked.set()
            await self.answered.wait()
        return {"ok": tool != "unknown", "echo": arguments}
