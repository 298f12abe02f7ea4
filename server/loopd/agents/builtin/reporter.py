"""What one session tells the client, and asks of it."""

from typing import Any, Literal

from acp import Client, schema

from loopd.domain.text import storable
from loopd.domain.usage import Usage

ToolKind = Literal["read", "search", "edit", "execute", "other"]

_ALLOW = schema.PermissionOption(option_id="allow", name="Allow", kind="allow_once")
_REJECT = schema.PermissionOption(option_id="reject", name="Reject", kind="reject_once")


class Reporter:
    def __init__(self, client: Client, session_id: str) -> None:
        self._client = client
        self._session_id = session_id

    async def heard(self, text: str) -> None:
        await self._send(schema.UserMessageChunk(session_update="user_message_chunk", content=_block(text)))

    async def say(self, text: str) -> None:
        await self._send(schema.AgentMessageChunk(session_update="agent_message_chunk", content=_block(text)))

    async def think(self, text: str) -> None:
        await self._send(schema.AgentThoughtChunk(session_update="agent_thought_chunk", content=_block(text)))

    async def alive(self) -> None:
        """ACP has no heartbeat, and the client ends an agent that is silent for long."""
        await self.think("")

    async def note(self, text: str) -> None:
        """A word from the agent itself, which must not pass for the model's answer."""
        await self.think(f"[{text}]\n")

    async def spent(self, usage: Usage, window: int) -> None:
        meta = {"loopd": {"tokens": usage.tokens, "cost": usage.cost}}
        await self._send(
            schema.UsageUpdate(session_update="usage_update", used=usage.tokens, size=window, field_meta=meta)
        )

    async def offer_command(self, name: str, description: str) -> None:
        commands = [schema.AvailableCommand(name=name, description=description)]
        await self._send(
            schema.AvailableCommandsUpdate(
                session_update="available_commands_update", available_commands=commands
            )
        )

    async def tool_started(self, call_id: str, title: str, kind: ToolKind, arguments: object) -> None:
        await self._send(
            schema.ToolCallStart(
                session_update="tool_call",
                tool_call_id=call_id,
                title=title,
                kind=kind,
                status="in_progress",
                raw_input=arguments,
            )
        )

    async def tool_ended(self, call_id: str, output: str, *, failed: bool) -> None:
        await self._send(
            schema.ToolCallProgress(
                session_update="tool_call_update",
                tool_call_id=call_id,
                status="failed" if failed else "completed",
                content=[schema.ContentToolCallContent(type="content", content=_block(output))],
            )
        )

    async def permitted(self, call_id: str, title: str, kind: ToolKind, arguments: object) -> bool:
        call = schema.ToolCallUpdate(tool_call_id=call_id, title=title, kind=kind, raw_input=arguments)
        answer = await self._client.request_permission(
            session_id=self._session_id, tool_call=call, options=[_ALLOW, _REJECT]
        )
        return getattr(answer.outcome, "option_id", None) == _ALLOW.option_id

    async def _send(self, update: Any) -> None:
        await self._client.session_update(session_id=self._session_id, update=update)


def _block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(type="text", text=storable(text))
