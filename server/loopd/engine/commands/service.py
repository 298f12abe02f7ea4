"""All commands: those that run, and the logs of those that did."""

import asyncio
import contextlib
import os
import shutil
from collections.abc import Iterable, Mapping
from typing import NamedTuple
from weakref import WeakValueDictionary

from loopd.domain.callers import Caller
from loopd.domain.commands import Command, CommandEnded, CommandRemoved, Commands
from loopd.domain.environments import Redactor
from loopd.domain.errors import Refusal
from loopd.domain.state import Event
from loopd.domain.text import one_line
from loopd.engine.commands import launch, messages
from loopd.engine.commands.session import Session
from loopd.engine.commands.waiting import first_match
from loopd.engine.commands.watcher import compile_watch
from loopd.engine.core import Engine, Service, new_id
from loopd.engine.signals import Signal
from loopd.processes.births import birth_of
from loopd.processes.output_log import OutputLog
from loopd.processes.patterns import Pattern
from loopd.processes.sandbox.confinement import Confinement
from loopd.processes.tree import GRACE_SECONDS, ProcessTree, end_sessions

MOST_RUNNING = 200
Sandbox = contextlib.AbstractAsyncContextManager[Confinement] | None


class Awaited(NamedTuple):
    matched: bool
    evidence: str


class CommandService(Service):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.sessions: dict[str, Session] = {}
        self.restarted: Signal[Command] = Signal()
        self._restarting: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._redactors: dict[str, Redactor] = {}
        self._root = engine.state_dir / "commands"

    @property
    def _records(self) -> dict[str, Command]:
        return self.engine.state.of(Commands).by_id

    async def recover(self) -> None:
        lost = [command for command in self._records.values() if command.running]
        await end_sessions({each.pid: each.pid_birth for each in lost if each.pid and each.pid_birth})
        events: list[Event] = []
        for command in lost:
            event = CommandEnded(command_id=command.id, reason="missing")
            event.change(missing := command.model_copy())
            events += [event, messages.missing_message(missing)] if missing.end_is_news else [event]
        await self.engine.journal.commit(*events)
        await self._delete_logs(path.name for path in self._root.glob("*") if path.name not in self._records)

    def busy(self) -> bool:
        return bool(self.sessions)

    async def stop(self) -> None:
        await self._end_all(self.sessions.values())

    def visible(self, caller: Caller, command_id: str) -> Command:
        command = self._records.get(command_id)
        if command is None or not command.is_visible_to(caller):
            raise Refusal(
                "not_found",
                f"You have no command `{one_line(command_id, 80)}`. "
                "`loopd cmd list` or `loopd_command_list` shows yours.",
            )
        return command

    def running(self, caller: Caller, command_id: str) -> Session:
        command = self.visible(caller, command_id)
        if not command.running or command_id not in self.sessions:
            raise Refusal("not_running", f"{messages.summary(command)} Restart it first.")
        return self.sessions[command_id]

    def log(self, command: Command) -> OutputLog:
        session = self.sessions.get(command.id)
        return session.log if session else OutputLog(self._root / command.id, command.max_log_bytes)

    def check_pattern(self, pattern: str, ignore_case: bool = False) -> None:
        Pattern(pattern, ignore_case)

    async def start(
        self, draft: Command, inherited: Mapping[str, str], extra: Mapping[str, str], sandbox: Sandbox = None
    ) -> Command:
        """Gives the draft its id. A refusal leaves no process, record or log."""
        async with contextlib.AsyncExitStack() as stack:
            confinement = await stack.enter_async_context(sandbox) if sandbox else None
            return await self._start(draft, inherited, extra, confinement, stack)

    async def _start(
        self,
        draft: Command,
        inherited: Mapping[str, str],
        extra: Mapping[str, str],
        confinement: Confinement | None,
        stack: contextlib.AsyncExitStack,
    ) -> Command:
        if self.engine.stopping:
            raise Refusal("cancelled", "The server is stopping. Try again.")
        if len(self.sessions) >= MOST_RUNNING:
            raise Refusal("too_many", f"{MOST_RUNNING} commands are running already. Terminate some first.")
        if draft.watch is not None:
            compile_watch(draft.watch)
        command = launch.with_fallback(draft)
        tree = ProcessTree(self.engine.new_mark())
        device = launch.open_device(command, inherited, extra, tree, confinement)
        command.id, command.env_keys = new_id("cmd"), sorted(extra)
        command.pid = tree.leader = device.pid
        command.pid_birth = birth_of(device.pid)
        redact = _redactor(inherited, extra)
        self.sessions[command.id] = session = Session(
            self.engine, command, device, tree, self.log(command), redact
        )
        session.ended.connect(lambda _: self._forget(command.id))
        await session.begin()
        session.cleanup = stack.pop_all()
        self._redactors[command.id] = redact
        return session.command

    async def restart(
        self, command: Command, inherited: Mapping[str, str], sandbox: Sandbox = None
    ) -> Command:
        """If an earlier restart's copy still runs, that copy is returned and nothing is started."""
        async with self._restarting.setdefault(command.series, asyncio.Lock()):
            for other in self._records.values():
                if other.running and other.series == command.series and other.id != command.id:
                    return other
            draft = command.fresh_copy()
            launch.check(draft, inherited)  # before the old process is ended
            await self.end(command.id)
            copy = await self.start(draft, inherited, {}, sandbox)
            self.restarted.emit(copy)
            return copy

    async def end(self, command_id: str, grace: float = GRACE_SECONDS) -> None:
        if session := self.sessions.get(command_id):
            await session.end(grace)

    async def end_for_goal(self, goal_id: str) -> None:
        """Those that its worker started; a command that is only shown with the goal goes on."""
        await self._end_all(each for each in self.sessions.values() if each.command.worker_of == goal_id)

    async def remove(self, *commands: Command) -> None:
        for command in commands:
            if command.running:
                message = f"{messages.summary(command)} Terminate it first."
                raise Refusal("still_running", message)
        await self.engine.journal.commit(*(CommandRemoved(command_id=command.id) for command in commands))
        for command in commands:
            self._redactors.pop(command.id, None)
        await self._delete_logs(command.id for command in commands)

    async def wait_for(
        self, command_id: str, *, until: str | None = None, ignore_case: bool = False
    ) -> Awaited:
        """Returns at the command's end, or at the first line that matches, even an earlier one."""
        command, session = self._records.get(command_id), self.sessions.get(command_id)
        if command is None:
            return Awaited(False, f"Command {command_id} was removed, along with its output.")
        log, redact = self.log(command), self._redactors.get(command_id) or Redactor(os.environ)
        lines: list[str] = []
        if until is not None:
            lines = await first_match(log, session, Pattern(until, ignore_case), redact)
        if session is not None and not lines:
            await session.over.wait()
        if command.env_keys and command_id not in self._redactors:
            return Awaited(bool(lines), messages.unquoted_evidence(command, matched=bool(lines)))
        tail = messages.last_lines(log, messages.EVIDENCE_BYTES, redact)
        return Awaited(bool(lines), messages.evidence(command, lines, tail))

    def _forget(self, command_id: str) -> None:
        del self.sessions[command_id]
        self.engine.changed.emit(None)

    async def _end_all(self, sessions: Iterable[Session]) -> None:
        await asyncio.gather(*(session.end() for session in sessions))

    async def _delete_logs(self, command_ids: Iterable[str]) -> None:
        for command_id in list(command_ids):
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                await asyncio.to_thread(shutil.rmtree, self._root / command_id)


def _redactor(inherited: Mapping[str, str], extra: Mapping[str, str]) -> Redactor:
    """Messages are stored, so they must not repeat an `env` value that the process printed."""
    redact = Redactor({**inherited, **extra})
    for name, value in extra.items():
        redact.hide(name, value)
    return redact
