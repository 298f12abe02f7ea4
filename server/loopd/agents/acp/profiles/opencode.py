"""OpenCode. Over ACP it hides most of its spend, its retries and its subagents' permission requests,
so these are read from the event stream that the same process serves on loopback."""

import asyncio
import contextlib
import json
import secrets
import socket
import time
from collections.abc import Sequence
from functools import cached_property

import httpx2

from loopd.agents.acp.messages import Json, dig, number, redacted, string, whole
from loopd.agents.acp.meter import price
from loopd.agents.acp.peer import RequestError
from loopd.agents.acp.profiles.base import SERVER_NAME, Profile
from loopd.agents.acp.turn import Turn
from loopd.agents.contract import Launch, Listener
from loopd.agents.errors import classify, page_fault
from loopd.agents.output import redactor_for
from loopd.domain.text import duration, one_line
from loopd.domain.turns import Fault, FaultKind
from loopd.domain.usage import Usage

_CONNECT_SECONDS = 20.0
_LAG_SECONDS = 2.0
_USER = "opencode"
_READ_ONLY_MODE = "loopd-read-only"
_NO_WRITING = {"edit": "deny", "bash": "deny", "task": "deny"}


class OpenCode(Profile):
    turn_figures_are_partial = True
    compacts_without_saying = True

    def __init__(self, launch: Launch, listener: Listener) -> None:
        super().__init__(launch, listener)
        self._password = secrets.token_urlsafe(24)
        self._session_id = ""
        self._tried = asyncio.Event()
        self._idle = asyncio.Event()
        self._following: asyncio.Task[None] | None = None
        self._counted: set[str] = set()
        self._last_error: Json | None = None

    @cached_property
    def _port(self) -> int:
        with socket.create_server(("127.0.0.1", 0)) as free:
            return int(free.getsockname()[1])

    def command(self) -> Sequence[str]:
        command = self.launch.agent.command
        if "acp" not in command or any(word.startswith(("--port", "--hostname")) for word in command):
            return command
        return [*command, "--hostname", "127.0.0.1", "--port", str(self._port)]

    def environment(self) -> dict[str, str]:
        env = super().environment()
        env |= {"OPENCODE_SERVER_USERNAME": _USER, "OPENCODE_SERVER_PASSWORD": self._password}
        _set_mode(env, "title", {"disable": True})  # a model call per run, which it reports nowhere
        if self.launch.read_only:  # its `plan` mode still writes, by shell
            _set_permissions(env, _NO_WRITING)
            # A mode's own rules win over the general ones, and the user's modes may allow anything.
            _set_mode(env, _READ_ONLY_MODE, {"mode": "primary", "permission": _NO_WRITING})
        elif self.launch.ask_permission:
            _set_permissions(env, {"edit": "ask", "bash": "ask"})
        return env

    def mode(self, asked: str | None, offered: Sequence[str]) -> str | None:
        return _READ_ONLY_MODE if self.launch.read_only and _READ_ONLY_MODE in offered else asked

    async def opened(self, session_id: str, *, resumed: bool) -> None:
        self._session_id = session_id
        if self._following is None and self.command() != self.launch.agent.command:
            self._following = asyncio.create_task(self._follow())
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_CONNECT_SECONDS):
                    await self._tried.wait()

    async def turn_ending(self) -> None:
        if self.meter.is_exact:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_LAG_SECONDS):
                    await self._idle.wait()
            self._idle.clear()

    def fault(self, error: RequestError) -> Fault:
        """Over ACP a bad key and a rate limit look alike. The event has the provider's response."""
        details, self._last_error = self._last_error, None
        message = string(dig(details, "message"))
        if not dig(details, "statusCode") or message not in str(error):
            return super().fault(error)
        status, delay = (
            whole(dig(details, "statusCode")),
            string(dig(details, "responseHeaders", "retry-after")),
        )
        return page_fault(string(dig(details, "responseBody")), status) or classify(
            message, status, retry_after=int(delay) if delay.isdecimal() else None, zone=self.zone
        )

    async def close(self) -> None:
        if self._following is not None:
            self._following.cancel()
            await asyncio.wait([self._following])

    async def _follow(self) -> None:
        client = httpx2.AsyncClient(
            base_url=f"http://127.0.0.1:{self._port}",
            auth=(_USER, self._password),
            timeout=None,
            trust_env=False,
            verify=False,  # there is no TLS here, and loading certificates would stall the event loop
        )
        try:
            with contextlib.suppress(httpx2.HTTPError, ValueError):
                async with client, client.stream("GET", "/event") as stream:
                    await self._read(client, stream.raise_for_status())
        finally:
            self.meter.is_exact = False
            self._tried.set()
            self._idle.set()

    async def _read(self, client: httpx2.AsyncClient, stream: httpx2.Response) -> None:
        replies: set[asyncio.Task[None]] = set()
        redact = redactor_for(self.launch)
        try:
            async for sent in httpx2.EventSource(stream, max_event_size=None):
                self.meter.is_exact = True
                self._tried.set()
                event = redacted(json.loads(sent.data), redact)
                kind, details = string(dig(event, "type")), dig(event, "properties") or {}
                if kind == "permission.asked" and details.get("sessionID") != self._session_id:
                    replies.add(asyncio.create_task(self._answer_subagent(client, details)))
                else:
                    self._on_event(kind, details)
        finally:
            for reply in replies:
                reply.cancel()

    def _on_event(self, kind: str, details: Json) -> None:
        turn, ours = self.turn, details.get("sessionID") == self._session_id
        if kind == "message.part.updated" and dig(details, "part", "type") == "step-finish":
            self._count(details["part"])
        if turn is None:
            return
        status = dig(details, "status", "type") if kind == "session.status" else None
        if kind.startswith("message.part.") and not ours:
            turn.stop_retry_clock()
            self.listener.active(list(turn.running))
        elif status == "retry":
            _on_retry(turn, details["status"])
        elif status == "idle" and ours:
            self._idle.set()
        elif status == "busy" and ours:
            self._idle.clear()
        elif kind == "session.error" and ours:
            self._last_error = dig(details, "error", "data")

    def _count(self, step: Json) -> None:
        if step.get("id") in self._counted:
            return
        self._counted.add(step.get("id", ""))
        counts = step.get("tokens")
        tokens = {
            "fresh": whole(dig(counts, "input")),
            "output": whole(dig(counts, "output")) + whole(dig(counts, "reasoning")),
            "read": whole(dig(counts, "cache", "read")),
            "written": whole(dig(counts, "cache", "write")),
        }
        # It says 0 when it knows no price.
        cost = number(step.get("cost")) or price(self.meter.model, **tokens)
        self.meter.count(Usage(tokens=sum(tokens.values()), cost=cost))

    async def _answer_subagent(self, client: httpx2.AsyncClient, request: Json) -> None:
        what = string(request.get("permission"))
        patterns = " ".join(map(string, request.get("patterns") or ()))
        allowed = what.startswith(f"{SERVER_NAME}_") or await self.permits(
            one_line(f"{what}: {patterns}", 2000)
        )
        with contextlib.suppress(httpx2.HTTPError):
            await client.post(
                f"/permission/{request.get('id')}/reply", json={"reply": "once" if allowed else "reject"}
            )


def _on_retry(turn: Turn, retry: Json) -> None:
    wait = max(0.0, whole(retry.get("next")) / 1000 - time.time())
    message = one_line(string(retry.get("message")), 500)
    # Its own backoff doubles from two seconds, with jitter. A longer wait is the provider's.
    if wait > 1.5 * 2 ** whole(retry.get("attempt")):
        kind: FaultKind = "outage" if classify(message).kind == "outage" else "rate_limit"
        turn.retrying(Fault(kind=kind, message=message, retry_after=wait), wait)
    else:  # it gives up after five tries, and only then tells the status
        turn.note(f"The agent retries in {duration(wait)}: {message}")


def _set_permissions(env: dict[str, str], rules: Json) -> None:
    with contextlib.suppress(ValueError, TypeError):
        rules = json.loads(env.get("OPENCODE_PERMISSION") or "{}") | rules
    env["OPENCODE_PERMISSION"] = json.dumps(rules)


def _set_mode(env: dict[str, str], name: str, settings: Json) -> None:
    with contextlib.suppress(ValueError, AttributeError, TypeError):  # it may have comments
        config = json.loads(env.get("OPENCODE_CONFIG_CONTENT") or "{}")
        config.setdefault("agent", {})[name] = settings
        env["OPENCODE_CONFIG_CONTENT"] = json.dumps(config)
