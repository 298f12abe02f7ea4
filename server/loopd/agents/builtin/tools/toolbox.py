"""Offering tools to the model and running its calls. Whatever goes wrong becomes the call's result."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path

from pydantic_ai.messages import ToolCallPart
from pydantic_ai.tools import ToolDefinition

from loopd.agents.builtin.reporter import Reporter
from loopd.agents.builtin.tools.files import Edit, Read, Write
from loopd.agents.builtin.tools.search import ListFiles, Search
from loopd.agents.builtin.tools.shell import Shell
from loopd.agents.builtin.tools.tool import OUTPUT_CHARACTERS, Tool, ToolError
from loopd.domain.environments import Redactor
from loopd.domain.text import excerpt, storable

_LOCAL = [tool.as_tool() for tool in (Read, Search, ListFiles, Edit, Write, Shell)]
_LONGEST_RESULT = 2 * OUTPUT_CHARACTERS
_LONGEST_SHOWN = 4_000


class Toolbox:
    def __init__(self, cwd: Path, remote: Sequence[Tool], reporter: Reporter, *, ask: bool) -> None:
        self.cwd = cwd
        self.read_only = False
        self._reporter = reporter
        self._ask = ask
        self._tools = {tool.name: tool for tool in _LOCAL}
        for tool in remote:
            name = tool.name
            while name in self._tools:
                name = f"mcp_{name}"
            self._tools[name] = tool

    def definitions(self) -> list[ToolDefinition]:
        return [
            ToolDefinition(
                name=name, description=tool.description, parameters_json_schema=tool.schema, strict=False
            )
            for name, tool in self._offered().items()
        ]

    async def run(self, call: ToolCallPart, most_characters: int) -> str:
        tool, call_id = self._offered().get(call.tool_name), call.tool_call_id
        await self._reporter.tool_started(
            call_id, _title(call, tool), tool.kind if tool else "other", call.args_as_dict()
        )
        try:
            result, failed = await self._run(call, tool), False
        except Exception as error:  # the model's arguments reach libraries with errors of their own
            result, failed = f"Error: {error}", True
        except asyncio.CancelledError:
            await self._reporter.tool_ended(call_id, "Cancelled.", failed=True)
            raise
        result = Redactor(os.environ)(result)  # it is stored in the history, and sent to the provider
        result = storable(excerpt(result, min(most_characters, _LONGEST_RESULT))) or "No output."
        await self._reporter.tool_ended(call_id, excerpt(result, _LONGEST_SHOWN), failed=failed)
        return result

    async def _run(self, call: ToolCallPart, tool: Tool | None) -> str:
        if tool is None:
            raise ToolError(
                f"There is no tool {call.tool_name} here: use one of {', '.join(self._offered())}."
            )
        try:
            arguments = call.args_as_dict(raise_if_invalid=True)
        except (ValueError, AssertionError) as error:
            raise ToolError(f"The arguments are not a JSON object ({error}): send them again.") from error
        if self._ask and tool.changes_things:
            title = _title(call, tool)
            if not await self._reporter.permitted(call.tool_call_id, title, tool.kind, arguments):
                raise ToolError("The user refused this call. Don't reach the same end another way.")
        return await tool.run(arguments, self.cwd)

    def _offered(self) -> dict[str, Tool]:
        return {
            name: tool for name, tool in self._tools.items() if not (self.read_only and tool.changes_things)
        }


def _title(call: ToolCallPart, tool: Tool | None) -> str:
    """Never shortened, because a user who is asked for permission must see the whole command."""
    if tool is None or tool.kind == "other":
        return call.tool_name
    arguments = call.args_as_dict()
    subject = next(
        (arguments[key] for key in ("command", "pattern", "glob", "path") if arguments.get(key)), ""
    )
    return f"{call.tool_name} {subject}".strip()
