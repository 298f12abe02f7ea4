"""One session with an ACP agent, in a process of its own."""

import asyncio
import contextlib
from dataclasses import replace
from typing import Any

from loopd import __version__
from loopd.agents.acp.link import Link
from loopd.agents.acp.messages import Json, dig, number, objects, string
from loopd.agents.acp.options import Options, Setting
from loopd.agents.acp.peer import METHOD_NOT_FOUND, RequestError
from loopd.agents.acp.permissions import answer_permission
from loopd.agents.acp.profiles import profile_for
from loopd.agents.acp.turn import Turn
from loopd.agents.contract import AgentError, Launch, Listener
from loopd.agents.logins import with_login_advice
from loopd.agents.output import redactor_for, spawn_agent
from loopd.domain.agents import Account, Catalog
from loopd.domain.text import duration, one_line
from loopd.domain.turns import Fault, FaultKind, TurnResult

PROTOCOL_VERSION = 1
ANSWER_SECONDS = 180.0
"""For every request but a prompt. OpenCode takes 40 s to start on a busy machine."""
CANCEL_SECONDS = 5.0
COMPACT_SECONDS = 600.0
_REPLAY_PAUSE_SECONDS = 0.1
_ACCOUNT_SECONDS = 10.0


class _LoadFailedError(Exception):
    """The attempt may have harmed the process, so the new session gets another."""


class AcpSession:
    _link: Link

    def __init__(self, launch: Launch, listener: Listener) -> None:
        self.session_id: str | None = None
        self.resumed = False
        self.catalog = Catalog()
        self._launch = launch
        self._name = launch.agent.name
        self._listener = listener
        self._profile = profile_for(launch.agent)(launch, listener)
        self._options = Options()
        self._capabilities: Any = None
        self._commands: list[Any] = []
        self._updates_seen = 0
        self._has_prompted = False
        self._between_turns = asyncio.Event()
        self._account: asyncio.Future[Account] = asyncio.Future()

    @classmethod
    async def start(cls, launch: Launch, listener: Listener) -> "AcpSession":
        session = cls(launch, listener)
        child = await spawn_agent(launch, session._profile.command(), session._profile.environment())
        session._link = Link(launch.agent.name, child, session._handle, redactor_for(launch))
        try:
            await session._open()
        except _LoadFailedError:
            await session.close()
            return await cls.start(replace(launch, session_id=None), listener)
        except BaseException:
            await session.close()
            raise
        return session

    async def prompt(self, text: str) -> TurnResult:
        turn = self._profile.turn = Turn(self._listener)
        self._has_prompted = True
        self._between_turns.clear()
        try:
            answer, fault = await self._exchange(turn, text)
            self._profile.on_answer(answer)
            result = turn.result(answer.get("stopReason"), fault)
            if result.fault:
                result = result.model_copy(update={"fault": self._advised(result.fault)})
            self._profile.turn = None
            if turn.interrupted.is_set() and self._profile.cancel_leaves_commands:
                await self._reopen()
            return result
        finally:
            turn.stop_retry_clock()
            turn.interrupted.set()
            self._profile.turn = None
            self._between_turns.set()
            self._listener.active(())

    async def cancel(self) -> None:
        await asyncio.sleep(0)  # lets a prompt begin that was scheduled just before
        if (turn := self._profile.turn) is not None:
            turn.cancelled = True
            turn.interrupted.set()
            await self._between_turns.wait()

    async def switch(self, *, model: str | None = None, mode: str | None = None) -> None:
        if mode is not None:
            self._check_mode(mode)
            if self._profile.mode(mode, self._options.ids("mode")) != mode:
                raise _unavailable(f"{self._name} can't take the mode {mode} in a read-only run")
        before = self.catalog.mode
        await self._set("mode", mode)
        try:
            await self._set("model", model and self._profile.model_id(model))
        except AgentError:
            await self._set("mode", before)
            raise

    async def compact(self) -> bool:
        if "compact" not in self._commands and not self._profile.compacts_without_saying:
            return False
        prompting = asyncio.create_task(self.prompt("/compact"))
        try:
            await asyncio.wait([prompting], timeout=COMPACT_SECONDS)
        finally:
            await self.cancel()
        result = await prompting
        return result.status == "finished" or (result.fault is not None and result.fault.kind == "empty")

    async def account(self) -> Account | None:
        if dig(self._capabilities, "_meta", "authStatus") is not None:
            await asyncio.wait([self._account], timeout=_ACCOUNT_SECONDS)
        return self._account.result() if self._account.done() else None

    async def close(self) -> None:
        try:
            await self._profile.close()
        finally:
            await self._link.close()

    async def _open(self) -> None:
        hello = {"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {}}
        answer = await self._ask(
            "initialize", hello | {"clientInfo": {"name": "loopd", "version": __version__}}
        )
        if (version := answer.get("protocolVersion")) != PROTOCOL_VERSION:
            raise _unavailable(f"{self._name} speaks ACP version {version}; Loopd speaks {PROTOCOL_VERSION}")
        self._capabilities = answer.get("agentCapabilities")
        if self._launch.session_id and dig(self._capabilities, "loadSession"):
            try:
                await self._load(self._launch.session_id)
            except AgentError as error:
                raise _LoadFailedError from error
            self.resumed = True
        else:
            answer = await self._ask("session/new", self._session_parameters())
            self.session_id = string(answer.get("sessionId"))
            if not self.session_id:
                raise _unavailable(f"{self._name} opened no session")
            self._take_options(answer)
        await self._profile.opened(self.session_id or "", resumed=self.resumed)
        if asked := self._launch.agent.mode:
            self._check_mode(asked)
        await self._set("mode", self._profile.mode(asked, self._options.ids("mode")))
        await self._set("model", self._launch.model and self._profile.model_id(self._launch.model))

    async def _load(self, session_id: str) -> None:
        self.session_id = session_id
        self._take_options(await self._ask("session/load", self._session_parameters() | self._session))
        # Some agents answer first and replay afterwards, and nothing marks the replay's end.
        seen = -1
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(CANCEL_SECONDS):
                while seen != self._updates_seen:
                    seen = self._updates_seen
                    await asyncio.sleep(_REPLAY_PAUSE_SECONDS)

    async def _reopen(self) -> None:
        """Closing the session is the only way to end its commands. Failing that, the process goes."""
        model, mode = self.catalog.model, self.catalog.mode
        try:
            async with asyncio.timeout(2 * CANCEL_SECONDS):
                await self._ask("session/close", self._session)
                await self._load(self.session_id or "")
                await self._set("mode", mode)
                await self._set("model", model)
        except (AgentError, TimeoutError):
            await self._link.close()

    @property
    def _session(self) -> Json:
        return {"sessionId": self.session_id}

    def _session_parameters(self) -> Json:
        tools, http = self._launch.tools, bool(dig(self._capabilities, "mcpCapabilities", "http"))
        servers = self._profile.mcp_servers(tools, speaks_http=http) if tools else []
        parameters = {"cwd": str(self._launch.cwd), "mcpServers": servers}
        meta = self._profile.session_meta()
        return parameters | ({"_meta": meta} if meta else {})

    async def _ask(self, method: str, params: Json) -> Json:
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                return await self._link.request(method, params)
        except RequestError as error:
            raise AgentError(self._advised(self._profile.fault(error))) from error
        except TimeoutError:
            message = f"{self._name} gave no answer to {method} in {duration(ANSWER_SECONDS)}"
            raise AgentError(Fault(kind="silent", message=message + self._link.last_words())) from None

    def _advised(self, fault: Fault) -> Fault:
        return with_login_advice(fault, self._launch.agent, self._launch.agent_env)

    def _check_mode(self, mode: str) -> None:
        if mode not in self._options.ids("mode"):
            raise _unavailable(f"{self._name} has no mode {mode}; {self._options.advice('mode', mode)}")

    async def _set(self, setting: Setting, value: str | None) -> None:
        if not value or value == self._options.current.get(setting):
            return
        method, params = self._options.request_for(setting, value)
        try:
            answer = await self._ask(method, self._session | params)
        except AgentError as error:
            if not isinstance(error.__cause__, RequestError) or error.fault.kind == "auth":
                raise
            message = f"{self._name} refused the {setting} {value}; {self._options.advice(setting, value)}"
            kind: FaultKind = "unknown_model" if setting == "model" else "unavailable"
            raise AgentError(Fault(kind=kind, message=message)) from error
        self._options.current[setting] = value
        self._take_options(answer)

    def _take_options(self, message: Json) -> None:
        self._options.take(message)
        if self._options.catalog.model != self.catalog.model:
            self._profile.meter.model = self._options.catalog.model
        self.catalog = self._options.catalog

    async def _exchange(self, turn: Turn, text: str) -> tuple[Json, Fault | None]:
        params = self._session | {"prompt": [{"type": "text", "text": string(text)}]}
        answering = asyncio.create_task(self._link.request("session/prompt", params))
        stopping = asyncio.create_task(self._stop_when_interrupted(turn))
        try:
            try:
                return await answering, None
            finally:
                stopping.cancel()
                await self._profile.turn_ending()
        except RequestError as error:
            return {}, self._profile.fault(error)
        except AgentError as error:
            return {}, error.fault

    async def _stop_when_interrupted(self, turn: Turn) -> None:
        await turn.interrupted.wait()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(CANCEL_SECONDS):
                self._link.notify("session/cancel", self._session)
                await asyncio.Future()  # this task is cancelled when the prompt is answered
        await self._link.close()

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Json | None:
        params = params if isinstance(params, dict) else {}
        turn = self._profile.turn
        if method == "session/request_permission":
            return await answer_permission(self._profile, params)
        if not is_notification:
            raise RequestError(METHOD_NOT_FOUND, "Method not found")
        if method == "session/update" and isinstance(params.get("update"), dict):
            self._on_update(turn, params["update"])
        elif method == "_auth/status_update" and not self._account.done():
            fields = {
                name: one_line(string(dig(params, "authStatus", name))) for name in Account.model_fields
            }
            self._account.set_result(Account(**fields))
        elif turn is not None:
            self._profile.on_notification(turn, method, params)
        if turn is not None:
            self._listener.active(list(turn.running))
        return None

    def _on_update(self, turn: Turn | None, update: Json) -> None:
        self._updates_seen += 1
        match update.get("sessionUpdate"):
            case "available_commands_update":
                self._commands = [command.get("name") for command in objects(update.get("availableCommands"))]
            case "config_option_update" | "current_mode_update":
                self._take_options(update)
            case "usage_update" if self._has_prompted:
                self._profile.on_usage(update)
            case "usage_update":
                self._profile.meter.start_from(number(dig(update, "cost", "amount")) or 0)
            case _ if turn is not None:
                self._profile.on_update(turn, update)


def _unavailable(message: str) -> AgentError:
    return AgentError(Fault(kind="unavailable", message=message))
