"""One running command, from its first byte to the commit of its end."""

import asyncio
import contextlib
import logging
import signal

from loopd.domain.commands import (
    Command,
    CommandEnded,
    CommandResized,
    Commands,
    CommandStarted,
    CommandWatchCounted,
    CommandWatchSet,
    EndReason,
)
from loopd.domain.errors import Refusal
from loopd.domain.state import Event
from loopd.domain.text import SCREEN_SWITCH
from loopd.domain.watches import Push, Watch
from loopd.engine.background import Background
from loopd.engine.commands.messages import Redact, end_message, watch_message
from loopd.engine.commands.watcher import Watcher, compile_watch
from loopd.engine.core import Engine
from loopd.engine.signals import Signal
from loopd.processes.devices import Pipes, Pty
from loopd.processes.output_log import OutputLog
from loopd.processes.terminal import Terminal
from loopd.processes.tree import GRACE_SECONDS, ProcessTree

_LAST_WORDS_SECONDS = 0.25
_NUDGE_SECONDS = 0.05
_COMMIT_RETRY_SECONDS = 5
log = logging.getLogger(__name__)


class Session:
    def __init__(
        self,
        engine: Engine,
        command: Command,
        device: Pty | Pipes,
        tree: ProcessTree,
        output_log: OutputLog,
        redact: Redact,
    ) -> None:
        self.command = command
        self.log = output_log
        self.output: Signal[bytes] = Signal()
        """Emitted once the bytes are in the log."""
        self.ended: Signal[None] = Signal()
        self.cleanup = contextlib.AsyncExitStack()
        """Closed once its processes are gone."""
        self.over = asyncio.Event()
        self.full_screen_since: int | None = None
        self._engine = engine
        self._tree = tree
        self._redact = redact
        self._terminal = Terminal(device, self._on_output)
        self._watcher: Watcher | None = None
        self._outbox: list[Event] = []
        self._committing = asyncio.Lock()
        self._background = Background()
        self._endings: dict[float, asyncio.Task[None]] = {}
        self._reason: EndReason | None = None
        self._signal_sent: str | None = None
        self._open = True

    async def begin(self) -> None:
        """Commits the record. If that fails, the process is ended."""
        try:
            await self._engine.journal.commit(CommandStarted(command=self.command))
        except BaseException:
            await self._tree.end(0)
            self._terminal.close()
            self.log.close()
            self._finish()
            raise
        self.command = self._engine.state.of(Commands).by_id[self.command.id]
        self._arm(self.command.watch)
        self._terminal.listen()
        if self.command.timeout_seconds is not None:
            self._background.spawn(self._time_out(self.command.started_at + self.command.timeout_seconds))
        self._engine.background.spawn(self._run())

    def write(self, data: bytes) -> None:
        self._require_open()
        self._terminal.write(data)

    def press_keys(self, data: bytes) -> None:
        """On pipes, there is no terminal to give Enter and Ctrl+C their meaning."""
        if self.command.pty:
            self.write(data)
        elif data == b"\x03":
            self.interrupt()
        else:
            self.write(data.replace(b"\r\n", b"\n").replace(b"\r", b"\n"))

    def interrupt(self) -> None:
        self._require_open()
        self._terminal.signal_foreground(signal.SIGINT)

    async def resize(self, cols: int, rows: int) -> None:
        await self._engine.journal.commit(CommandResized(command_id=self.command.id, cols=cols, rows=rows))
        self._apply_size()

    def redraw(self) -> None:
        if not self._open:
            return
        if self.full_screen_since is not None:
            # Many programs redraw only for a size that differs.
            self._terminal.device.resize(self.command.cols, self.command.rows - 1 or 2)
            asyncio.get_running_loop().call_later(_NUDGE_SECONDS, self._apply_size)
        elif self._terminal.device.reads_keys():  # not others: some servers take SIGWINCH as "shut down"
            self._terminal.signal_foreground(signal.SIGWINCH)

    async def set_watch(self, watch: Watch | None) -> None:
        if watch is not None:
            compile_watch(watch)
        self._require_open()
        if self._watcher is not None:
            self._watcher.finish()
        self._outbox.append(CommandWatchSet(command_id=self.command.id, watch=watch))
        self._arm(watch)
        await self._commit()

    async def end(self, grace: float = GRACE_SECONDS) -> None:
        """Returns when the whole tree is gone and that is on record."""
        self._start_ending("terminate", grace)
        await self.over.wait()

    def _require_open(self) -> None:
        if not self._open:
            raise Refusal("not_running", f"Command {self.command.id} has just ended. Restart it first.")

    def _apply_size(self) -> None:
        if self._open:
            self._terminal.device.resize(self.command.cols, self.command.rows)

    def _on_output(self, data: bytes) -> None:
        offset = self.log.end
        self.log.append(data)
        self.output.emit(data)
        if b"\x1b" in data:
            for switch in SCREEN_SWITCH.finditer(data):
                self.full_screen_since = offset + switch.start() if switch[1] == b"h" else None
        if self._watcher is not None:
            self._watcher.feed(data)

    def _arm(self, watch: Watch | None) -> None:
        live_counters = self._engine.state.of(Commands).live_counters
        live_counters.pop(self.command.id, None)
        self._watcher = None
        if watch is not None:
            self._watcher = Watcher(watch, self._redact, self._push, lambda: self._engine.changed.emit(None))
            live_counters[self.command.id] = self._watcher.counters

    def _push(self, pushes: list[Push]) -> None:
        assert self._watcher is not None
        watch = self._watcher.watch
        self._note_counters(self._watcher)
        if self.command.worker_of is None:
            self._outbox += [watch_message(self.command, watch, push) for push in pushes]
        if watch.until_action == "stop" and any(push.kind == "until" for push in pushes):
            # Whether or not it got to exit first, so that the outcome doesn't depend on a race.
            self._reason = self._reason or "until"
            self._start_ending("until", GRACE_SECONDS)
        if self._open:
            self._background.spawn(self._commit())

    def _note_counters(self, watcher: Watcher) -> None:
        counters = watcher.counters.model_copy()
        self._outbox.append(CommandWatchCounted(command_id=self.command.id, counters=counters))

    async def _commit(self) -> None:
        """Events leave the outbox in order, and only once they are stored."""
        async with self._committing:
            events = self._outbox[:]
            await self._engine.journal.commit(*events)
            del self._outbox[: len(events)]

    async def _time_out(self, deadline: float) -> None:
        await self._engine.clock.sleep_until(deadline)
        self._start_ending("timeout", GRACE_SECONDS)

    def _start_ending(self, reason: EndReason, grace: float) -> None:
        if not self._terminal.exited.done():
            self._reason = self._reason or reason
            self._signal_sent = "SIGTERM" if grace else "SIGKILL"
        self._end_tree(grace)

    def _end_tree(self, grace: float) -> None:
        if self._open and grace not in self._endings:
            self._endings[grace] = self._background.spawn(self._tree.end(grace))

    async def _run(self) -> None:
        try:
            code = await asyncio.shield(self._terminal.exited)
            if not self._endings:
                with contextlib.suppress(TimeoutError):  # a filter behind it may still be writing
                    async with asyncio.timeout(_LAST_WORDS_SECONDS):
                        await self._terminal.hung_up.wait()
                self._end_tree(GRACE_SECONDS)
            await asyncio.wait(self._endings.values())
            self._open = False
            self._terminal.close()
            self.log.close()
            try:
                await self.cleanup.aclose()
            finally:
                await self._record_end(code)
        finally:
            await self._background.close()
            self._finish()

    async def _record_end(self, code: int) -> None:
        if self._watcher is not None:
            self._watcher.finish()
            self._note_counters(self._watcher)
        event = CommandEnded(
            command_id=self.command.id,
            reason=self._reason or "exit",
            exit_code=code if code >= 0 else None,
            signal=self._signal_sent if code >= 0 else _signal_name(-code),
        )
        self._outbox.append(event)
        event.change(ended := self.command.model_copy())
        if ended.end_is_news:
            self._outbox.append(end_message(ended, self.log, self._redact))
        while self._outbox:
            try:
                await self._commit()
            except Exception as error:
                log.warning("can't record the end of %s: %s", self.command.id, error)
                if self._engine.stopping:
                    return
                await asyncio.sleep(_COMMIT_RETRY_SECONDS)

    def _finish(self) -> None:
        self._arm(None)
        self.over.set()
        self.ended.emit(None)


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"SIG{number}"
