"""Reading from and typing into a child, without ever blocking the event loop."""

import asyncio
import contextlib
import os
import signal
import threading
from collections.abc import Callable

from loopd.domain.errors import Refusal
from loopd.processes.devices import Pipes, Pty

MOST_QUEUED_INPUT_BYTES = 4 * 2**20
_READ_BYTES = 2**14
_WRITE_BYTES = 2**16
_BATCH_BYTES = 2**17
_BATCH_SECONDS = 0.005
_ECHO_SECONDS = 0.02
_REOPEN_SECONDS = 1.0
_MOST_LAST_BATCHES = 64


class Terminal:
    """Output after a pause or a keystroke is handed on at once; a steady flow, in batches."""

    def __init__(self, device: Pty | Pipes, on_output: Callable[[bytes], None]) -> None:
        self.device = device
        self.hung_up = asyncio.Event()
        """Nobody has the other end open."""
        self._on_output = on_output
        self._loop = asyncio.get_running_loop()
        self.exited: asyncio.Future[int] = self._loop.create_future()
        """The exit code of the child itself, negative for a signal."""
        self._batch: list[bytes] = []
        self._batch_bytes = 0
        self._batch_timer: asyncio.TimerHandle | None = None
        self._reopen_timer: asyncio.TimerHandle | None = None
        self._quiet_at = 0.0
        self._echo_until = 0.0
        self._input = bytearray()
        os.set_blocking(device.output, False)
        os.set_blocking(device.input, False)
        threading.Thread(target=self._wait, daemon=True).start()

    def listen(self) -> None:
        self.hung_up.clear()
        self._loop.add_reader(self.device.output, self._on_readable)

    def write(self, data: bytes) -> None:
        """Takes all of it or none."""
        if len(self._input) + len(data) > MOST_QUEUED_INPUT_BYTES:
            raise Refusal(
                "input_full",
                f"At most {MOST_QUEUED_INPUT_BYTES:,} bytes of input can wait, and {len(self._input):,} do. "
                "Nothing was written. Send less, or wait until the command reads.",
            )
        self._echo_until = self._loop.time() + _ECHO_SECONDS
        waiting = bool(self._input)
        self._input += data
        if not waiting and self._write_some():
            self._loop.add_writer(self.device.input, self._on_writable)

    def signal_foreground(self, number: signal.Signals) -> None:
        if not self.exited.done():
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.device.foreground(), number)

    def close(self) -> None:
        """Hands on the output that is left. The bound is for a writer that could not be ended."""
        for _ in range(_MOST_LAST_BATCHES):
            self._read_batch()
            if not self._batch:
                break
            self._hand_on()
        if self._reopen_timer is not None:
            self._reopen_timer.cancel()
        self._loop.remove_reader(self.device.output)
        self._loop.remove_writer(self.device.input)
        self.device.close()

    def _wait(self) -> None:
        code = self.device.wait()
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self.exited.set_result, code)

    def _on_readable(self) -> None:
        if not self._read_batch():
            self._hang_up()
        if not self._batch:
            return
        now = self._loop.time()
        if self._batch_bytes >= _BATCH_BYTES or now >= self._quiet_at or now < self._echo_until:
            self._hand_on()
        elif self._batch_timer is None:
            self._batch_timer = self._loop.call_at(self._quiet_at, self._hand_on)

    def _read_batch(self) -> bool:
        """False at the end of the output."""
        read, descriptor, add, size = os.read, self.device.output, self._batch.append, self._batch_bytes
        try:
            while size < _BATCH_BYTES:
                if not (data := read(descriptor, _READ_BYTES)):
                    return False
                add(data)
                size += len(data)
        except BlockingIOError:
            pass
        except OSError:  # how Linux ends a terminal's output
            return False
        finally:
            self._batch_bytes = size
        return True

    def _hand_on(self) -> None:
        if self._batch_timer is not None:
            self._batch_timer.cancel()
            self._batch_timer = None
        data = b"".join(self._batch)
        self._batch.clear()
        self._batch_bytes = 0
        self._quiet_at = self._loop.time() + _BATCH_SECONDS
        self._on_output(data)

    def _hang_up(self) -> None:
        self.hung_up.set()
        self._loop.remove_reader(self.device.output)
        if isinstance(self.device, Pty):
            self._loop.remove_writer(self.device.input)
            self._input.clear()
            # A program that closed its terminal may open /dev/tty again, and no event tells of that.
            self._reopen_timer = self._loop.call_later(_REOPEN_SECONDS, self.listen)

    def _on_writable(self) -> None:
        if not self._write_some():
            self._loop.remove_writer(self.device.input)

    def _write_some(self) -> bool:
        """Whether some is left."""
        try:
            del self._input[: os.write(self.device.input, self._input[:_WRITE_BYTES])]
        except BlockingIOError:
            pass
        except OSError:  # nobody can read it any more
            self._input.clear()
        return bool(self._input)
