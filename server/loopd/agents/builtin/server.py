"""The ACP methods: sessions, their options, prompts and cancelling."""

import asyncio
import contextlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from acp import PROTOCOL_VERSION, Client, schema

from loopd import __version__
from loopd.agents.builtin.conversation import Conversation, StopReason
from loopd.agents.builtin.faults import as_request_error, describe, failure, fault_of_refusal
from loopd.agents.builtin.history import History
from loopd.agents.builtin.model import Allowance, ModelCaller
from loopd.agents.builtin.model_names import available_models, default_model, usable_model
from loopd.agents.builtin.reporter import Reporter
from loopd.agents.builtin.settings import Settings
from loopd.agents.builtin.tools.remote import remote_tools
from loopd.agents.builtin.tools.toolbox import Toolbox
from loopd.agents.contract import AgentError
from loopd.domain.errors import Refusal

_MODES = {"build": "Reads, edits and runs commands", "plan": "Only reads"}


@dataclass
class _Session:
    conversation: Conversation
    models: list[str]
    turn: asyncio.Task[StopReason] | None = None

    def options(self) -> list[Any]:
        model = str(self.conversation.model.name)
        mode = "plan" if self.conversation.toolbox.read_only else "build"
        return [_select("model", model, dict.fromkeys([model, *self.models])), _select("mode", mode, _MODES)]


def _select(name: str, current: str, choices: dict[str, Any]) -> schema.SessionConfigOptionSelect:
    options = [
        schema.SessionConfigSelectOption(value=value, name=value, description=description)
        for value, description in choices.items()
    ]
    return schema.SessionConfigOptionSelect(
        type="select", id=name, name=name.title(), category=name, current_value=current, options=options
    )


@contextlib.contextmanager
def _faults_as_errors() -> Iterator[None]:
    try:
        yield
    except AgentError as error:
        raise as_request_error(error.fault) from None
    except Refusal as refusal:
        raise as_request_error(fault_of_refusal(refusal)) from None
    except Exception as error:
        logging.getLogger(__name__).exception("Unexpected failure")
        unexpected = failure("passing", f"The builtin agent failed ({describe(error)}): try again.")
        raise as_request_error(unexpected.fault) from None


class BuiltinAgent:
    def __init__(self) -> None:
        self._sessions: dict[str, _Session] = {}
        self._allowance: Allowance | None = None

    def on_connect(self, conn: Client) -> None:
        self._client = conn

    async def initialize(self, **_: Any) -> schema.InitializeResponse:
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="loopd-builtin", version=__version__),
            agent_capabilities=schema.AgentCapabilities(
                load_session=True, mcp_capabilities=schema.McpCapabilities(http=True)
            ),
        )

    async def new_session(
        self, cwd: str, mcp_servers: Sequence[object] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        with _faults_as_errors():
            session = await self._open(Path(cwd), None, mcp_servers or ())
        session_id = session.conversation.history.session_id
        return schema.NewSessionResponse(session_id=session_id, config_options=session.options())

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[object] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        with _faults_as_errors():
            if session_id in self._sessions:
                self._idle_session(session_id)
            session = await self._open(Path(cwd), session_id, mcp_servers or ())
            await session.conversation.replay()
        return schema.LoadSessionResponse(config_options=session.options())

    async def set_config_option(
        self, config_id: str, session_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        with _faults_as_errors():
            session = self._idle_session(session_id)
            if config_id == "model":
                session.conversation.model.name = usable_model(str(value))
            elif config_id != "mode":
                raise failure(
                    "unavailable", f"The builtin agent has no option {config_id!r}: use model or mode."
                )
            elif value in _MODES:
                session.conversation.toolbox.read_only = value == "plan"
            else:
                raise failure("unavailable", f"The builtin agent has no mode {value!r}: use build or plan.")
        return schema.SetSessionConfigOptionResponse(config_options=session.options())

    async def prompt(self, session_id: str, prompt: Sequence[object], **_: Any) -> schema.PromptResponse:
        with _faults_as_errors():
            session = self._idle_session(session_id)
            text = "\n\n".join(getattr(block, "text", None) or getattr(block, "uri", "") for block in prompt)
            if not text.strip():
                raise failure("empty", "The prompt has no text: say what the agent should do.")
            session.turn = turn = asyncio.create_task(session.conversation.turn(text))
            try:
                await asyncio.wait([turn])
            finally:
                turn.cancel()  # in case the request itself was withdrawn
            return schema.PromptResponse(stop_reason="cancelled" if turn.cancelled() else turn.result())

    async def cancel(self, session_id: str, **_: Any) -> None:
        if (session := self._sessions.get(session_id)) and session.turn:
            session.turn.cancel()

    async def close(self) -> None:
        turns = [session.turn for session in self._sessions.values() if session.turn]
        for turn in turns:
            turn.cancel()
        await asyncio.gather(*turns, return_exceptions=True)

    async def _open(self, cwd: Path, session_id: str | None, servers: Sequence[object]) -> _Session:
        settings = Settings.from_environment()
        if not cwd.is_dir():
            raise failure("unavailable", f"The folder {cwd} is gone: restore it, or work in another.")
        name = usable_model(settings.model) if settings.model else await default_model()
        tools = await remote_tools(servers)
        folder = settings.state_dir
        history = History.new(folder) if session_id is None else History.load(folder, session_id)
        reporter = Reporter(self._client, history.session_id)
        self._allowance = self._allowance or Allowance(settings.budget)
        model = ModelCaller(name, self._allowance, reporter, settings.context_window)
        conversation = Conversation(history, model, Toolbox(cwd, tools, reporter, ask=settings.ask), reporter)
        self._sessions[history.session_id] = session = _Session(conversation, await available_models())
        await reporter.offer_command("compact", "Replace the history by a summary of it")
        return session

    def _idle_session(self, session_id: str) -> _Session:
        if not (session := self._sessions.get(session_id)):
            raise failure("passing", f"There is no open session {session_id!r}: load it, or open a new one.")
        if session.turn and not session.turn.done():
            raise failure("passing", "A turn is running in this session: wait for it, or cancel it.")
        return session
