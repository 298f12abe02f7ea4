"""A run is one agent process at work. Loops, goals and chats all use this one mechanism."""

import asyncio
import contextlib
import secrets
import shlex
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from loopd.agents.contract import Agent, AgentError, Launch, Listener, Session, ToolEndpoint
from loopd.agents.launch import start_session
from loopd.client.places import SERVER_VARIABLE, TOKEN_VARIABLE, Place
from loopd.domain.agents import Identity
from loopd.domain.callers import Caller, Role
from loopd.domain.caps import Caps
from loopd.domain.environments import Redactor
from loopd.domain.errors import Refusal, folder_is_gone
from loopd.domain.outages import was_served
from loopd.domain.runs import Spending, UsageRecorded
from loopd.domain.text import duration
from loopd.domain.turns import PROVIDER_FAULTS, Fault, TranscriptEntry, TurnResult
from loopd.domain.usage import Budget, Usage
from loopd.engine.background import Background, cancel_and_wait
from loopd.engine.core import Engine
from loopd.engine.documents import CHUNKED_ROLES, Documents, Transcript
from loopd.engine.identities import agent_for
from loopd.engine.questions import NO, YES, QuestionService, is_consent
from loopd.engine.tool_listings import ToolListings
from loopd.processes.sandbox.confinement import Confinement
from loopd.processes.tasks import finish_despite_cancellation
from loopd.protocol.rows import GOAL_WORKERS

# A running tool call counts as activity, but not for ever.
_TOOL_CALL_PATIENCE = 12
MOST_OPEN_QUESTIONS = 10


@dataclass(frozen=True, kw_only=True)
class Assignment:
    """What an agent is started for."""

    run_id: str
    owner: str
    role: Role
    identity: Identity
    transcript: str
    """A document id that ends in `.jsonl`."""
    silence_timeout: float
    budget: Callable[[], Budget] = Budget
    """For all that the subject spends. It is asked afresh, so a budget can be raised mid-run."""
    read_only: bool = False
    session_id: str | None = None
    files: Sequence[str] = ()
    forbids: Callable[[], bool] = bool
    """Asked at each permission request; true answers no without asking the user."""


@dataclass(frozen=True, kw_only=True)
class RunRequest(Assignment):
    """An assignment and its place. For a loop or a goal, only `Workdir` makes one."""

    subject: str
    cwd: Path
    env: Mapping[str, str] = field(repr=False)
    source: Path | None = None
    """The user's checkout, when the run is in a worktree."""
    confine: Callable[[Agent, Path], contextlib.AbstractAsyncContextManager[Confinement]] | None = None
    """Gives the sandbox for an agent that keeps its sessions in a folder."""


class Run:
    """Listens to its agent: writes the transcript, records spend, and aborts a turn that must end."""

    session: Session
    confinement: Confinement | None = None

    def __init__(
        self,
        engine: Engine,
        request: RunRequest,
        transcript: Transcript,
        questions: QuestionService,
        listings: ToolListings,
    ) -> None:
        self.request = request
        self.usage = Usage()
        self.tool_calls: Sequence[str] = ()
        self.last_activity_at = engine.clock.now()
        self.responded = False
        """The agent has said or done something in its latest turn."""
        self.redact = Redactor(request.env)
        self.calls = Background()
        """The operations that the agent has called and is waiting for. They end with the run."""
        self._engine = engine
        self._transcript = transcript
        self._questions = questions
        self._listings = listings
        self._held: TranscriptEntry | None = None
        self._spent_before = engine.state.of(Spending).of(request.subject)
        self._first_budget = request.budget()
        self._recordings: set[asyncio.Task[None]] = set()
        self._alarm = asyncio.Event()
        self._questions_open = 0
        self._renew()

    @property
    def caller(self) -> Caller:
        request = self.request
        return Caller(
            request.role,
            request.owner,
            request.cwd,
            request.env,
            run_id=request.run_id,
            subject=request.subject,
            agent=request.identity.agent,
            model=request.identity.model,
        )

    async def turn(self, prompt: str) -> TurnResult:
        """`cancelled` when the budget ran out or `session.cancel` was called; a `silent` fault on silence."""
        self.said(TranscriptEntry(role="user", content=prompt))
        self.responded = False
        prompting = asyncio.create_task(self.session.prompt(prompt))
        try:
            silence = await self._watch(prompting)
            if not prompting.done():
                await self.session.cancel()
            result = await prompting
        finally:
            await cancel_and_wait(prompting)
            self._release_held()
            await self.flush_usage()
        fault = silence or self.sandbox_fault(result) or result.fault
        if fault is not None:
            fault = fault.model_copy(update={"message": self.redact(fault.message)})
            self.note(f"The turn failed: {fault.message}")
        status = "failed" if fault else result.status
        if not silence and was_served(result):
            await self._listings.check(self.request.run_id, self.request.subject, self.request.identity)
        return TurnResult(
            status=status, text=self.redact(result.text), exit_code=result.exit_code, fault=fault
        )

    def sandbox_fault(self, result: TurnResult) -> Fault | None:
        """If the sandbox made the agent's program fail. Such a fault is held against no task."""
        if self.confinement is None or not (result.exit_code or result.fault):
            return None
        if result.fault and result.fault.kind in PROVIDER_FAULTS:
            return None
        said = result.fault.message if result.fault and result.exit_code is None else result.text
        try:
            denial = self.confinement.denial(said, self.request.cwd)
        except Refusal as refusal:
            return Fault(kind="unavailable", message=refusal.message)
        if denial and denial.needs_the_user and self.confinement.is_news(denial.message):
            return Fault(kind="unavailable", message=f"it looks like the sandbox's doing. {denial.message}")
        if denial:
            self.note(denial.message)
        return None

    async def compact(self) -> TurnResult:
        """Under the limits of a turn. `finished` when it was done; a `silent` fault on silence."""
        compacting = asyncio.create_task(self.session.compact())
        try:
            silence = await self._watch(compacting)
        finally:
            await cancel_and_wait(compacting)
            self._release_held()
            await self.flush_usage()
        if silence:
            self.note(f"The compaction failed: {silence.message}")
            return TurnResult(status="failed", fault=silence)
        done = not compacting.cancelled() and compacting.result()
        return TurnResult(status="finished" if done else "cancelled")

    async def ask(
        self, text: str, options: Sequence[str] = (), kind: Literal["question", "permission"] = "question"
    ) -> str:
        if self._questions_open >= MOST_OPEN_QUESTIONS:
            raise Refusal(
                "too_many", f"{MOST_OPEN_QUESTIONS} questions are open already. Wait for their answers."
            )
        self._questions_open += 1
        if kind == "question":
            self.note(f"Asked: {text}")
        try:
            answer = await self._questions.ask(
                self.request.subject,
                self.request.owner,
                kind,
                self.redact(text),
                list(map(self.redact, options)),
            )
            self.note(f"Answered: {answer}")
            return answer
        finally:
            self._questions_open -= 1
            self._renew()

    def over_budget(self) -> str | None:
        """Explains a `cancelled` turn. It may have stopped at a budget that has been raised since."""
        return self._spent(self.request.budget()) or self._spent(self._first_budget)

    def note(self, text: str) -> None:
        self.said(TranscriptEntry(role="host", content=text))

    async def flush_usage(self) -> None:
        if self._recordings:
            await asyncio.wait(self._recordings)

    def said(self, entry: TranscriptEntry) -> None:
        self._renew()
        self.responded |= entry.role in ("assistant", "tool")
        content = entry.content
        if self._held is not None and self._held.role == entry.role:
            content, self._held = self._held.content + content, None
        self._release_held()
        # A model streams a few characters at a time, so a secret that it repeats comes in pieces.
        ready, rest = (
            self.redact.split(content) if entry.role in CHUNKED_ROLES else (self.redact(content), "")
        )
        if rest:
            self._held = TranscriptEntry(role=entry.role, content=rest)
        if ready:
            self._transcript.add(TranscriptEntry(role=entry.role, content=ready))

    def active(self, tool_calls: Sequence[str]) -> None:
        was_in_tool, self.tool_calls = bool(self.tool_calls), tuple(tool_calls)
        self._renew()
        if was_in_tool and not tool_calls:
            self._alarm.set()  # the deadline just came nearer

    def spent(self, usage: Usage) -> None:
        self.usage += usage
        event = UsageRecorded(subject=self.request.subject, run_id=self.request.run_id, usage=usage)
        recording = self._engine.background.spawn(
            finish_despite_cancellation(self._engine.journal.commit(event))
        )
        self._recordings.add(recording)
        recording.add_done_callback(self._recordings.discard)
        recording.add_done_callback(lambda _: self._alarm.set())
        self._alarm.set()

    async def permit(self, request: str) -> bool:
        if self.request.forbids():
            return False
        if not _asks_permission(self._engine, self.request):
            return True
        if self._questions_open >= MOST_OPEN_QUESTIONS:
            return False
        return is_consent(await self.ask(request, (YES, NO), "permission"))

    def _spent(self, budget: Budget) -> str | None:
        """The stored spend lags by a moment, but it has what other runs, such as a reviewer, spent."""
        state = self._engine.state
        own, stored = self._spent_before + self.usage, state.of(Spending).of(self.request.subject)
        return state.of(Caps).spent() or budget.spent_by(own) or budget.spent_by(stored)

    def _release_held(self) -> None:
        if self._held is not None:
            self._transcript.add(self._held)
            self._held = None

    def _renew(self) -> None:
        self.last_activity_at = self._engine.clock.now()
        # The event loop's time, unlike the wall clock, leaves out a laptop's sleep.
        self._heard_at = asyncio.get_running_loop().time()

    async def _watch(self, prompting: asyncio.Task[Any]) -> Fault | None:
        """Returns when the turn has ended or must be ended."""
        self.active(())
        prompting.add_done_callback(lambda _: self._alarm.set())
        now = asyncio.get_running_loop().time
        while not prompting.done():
            if reason := self._spent(self.request.budget()):
                self.note(f"Stopped in mid-turn: {reason}.")
                return None
            if self._questions_open:
                self._renew()
            patience = self.request.silence_timeout * (_TOOL_CALL_PATIENCE if self.tool_calls else 1)
            if now() >= self._heard_at + patience:
                return Fault(kind="silent", message=f"the agent was silent for {duration(patience)}")
            self._alarm.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout_at(self._heard_at + patience):
                    await self._alarm.wait()
        return None


def _asks_permission(engine: Engine, request: RunRequest) -> bool:
    return request.role == "owner" or engine.config().permissions == "ask"


class Runs:
    def __init__(self, engine: Engine, documents: Documents, questions: QuestionService) -> None:
        self.engine = engine
        self._documents = documents
        self._questions = questions
        self.start_session: Callable[[Launch, Listener], Awaitable[Session]] = start_session
        self.tools_url: Callable[[], Awaitable[str]] | None = None
        """Set by the daemon, which serves the tools."""
        self.listings = ToolListings(engine.journal)
        self._by_token: dict[str, Run] = {}

    def by_token(self, token: str) -> Run | None:
        return self._by_token.get(token)

    def by_id(self, run_id: str | None) -> Run | None:
        return next((run for run in self._by_token.values() if run.request.run_id == run_id), None)

    @contextlib.asynccontextmanager
    async def open(self, request: RunRequest) -> AsyncIterator[Run]:
        """Raises AgentError when the agent can't start. Leaving ends its processes and its token."""
        token = secrets.token_urlsafe(32)
        transcript = self._documents.transcript(request.transcript)
        run = Run(self.engine, request, transcript, self._questions, self.listings)
        self._by_token[token] = run
        try:
            async with contextlib.AsyncExitStack() as sandbox:
                await self._start(run, token, sandbox)
                try:
                    yield run
                finally:
                    await finish_despite_cancellation(run.session.close())
        except AgentError as error:
            run.note(f"The agent failed: {error.fault.message}")
            raise
        finally:
            del self._by_token[token]
            self.listings.settle(request.run_id)
            await run.calls.close()
            await run.flush_usage()

    async def _start(self, run: Run, token: str, sandbox: contextlib.AsyncExitStack) -> None:
        request = run.request
        try:
            launch = await self._launch(request, token)
            run.redact.secrets |= Redactor(launch.agent.env).secrets
            if request.confine:
                # No run may read or write the sessions of another, unless it goes on with them.
                own = launch.state_dir / (request.role if request.role in GOAL_WORKERS else request.run_id)
                run.confinement = await sandbox.enter_async_context(request.confine(launch.agent, own))
                door = Place(self.engine.state_dir).for_workers().state_dir
                prefix, env = run.confinement.wrap({**launch.env, SERVER_VARIABLE: str(door)})
                launch = replace(launch, prefix=prefix, env=env, state_dir=own)
            if launch.tools:
                self.listings.expect(run.request.run_id)
            run.session = await self.start_session(launch, run)
        except Refusal as refusal:
            raise AgentError(Fault(kind="unavailable", message=refusal.message)) from refusal
        except AgentError as error:
            if fault := run.sandbox_fault(TurnResult(status="failed", fault=error.fault)):
                raise AgentError(fault) from error
            raise

    async def _launch(self, request: RunRequest, token: str) -> Launch:
        if not request.cwd.is_dir():
            raise folder_is_gone(request.cwd)
        agent = agent_for(request.identity, self.engine.config(), request.env)
        budget, spent = request.budget(), self.engine.state.of(Spending).of(request.subject)
        env = {
            **request.env,
            "PATH": f"{request.env.get('PATH', '/usr/bin:/bin')}:{self._own_command.parent}",
            TOKEN_VARIABLE: token,
            SERVER_VARIABLE: str(self.engine.state_dir),
        }
        if budget.cost is not None:
            env["LOOPD_AGENT_COST_LIMIT"] = str(budget.cost - (spent.cost or 0))
        if budget.tokens is not None:
            env["LOOPD_AGENT_TOKEN_LIMIT"] = str(budget.tokens - spent.tokens)
        serves_tools = agent.protocol == "acp" and self.tools_url is not None
        return Launch(
            agent=agent,
            cwd=request.cwd,
            env=env,
            mark=self.engine.new_mark(),
            state_dir=self.sessions_dir(request.subject),
            model=request.identity.model,
            read_only=request.read_only,
            ask_permission=_asks_permission(self.engine, request),
            tools=ToolEndpoint(await self.tools_url(), token) if serves_tools and self.tools_url else None,
            session_id=request.session_id,
            files=request.files,
            source=request.source,
        )

    def sessions_dir(self, subject: str) -> Path:
        folder = self.engine.state_dir / "documents" / subject / "sessions"
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    @cached_property
    def _own_command(self) -> Path:
        """So that a worker finds `loopd` even when the user ran it by its full path."""
        path = self.engine.state_dir / "bin" / "loopd"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m loopd "$@"\n')
        path.chmod(0o700)
        return path
