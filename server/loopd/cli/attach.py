"""Making this terminal a command's terminal."""

import base64
import contextlib
import os
import re
import signal
import termios
import tty
from collections.abc import Iterator

from loopd.cli.calls import ask
from loopd.client.connection import Connection, Json
from loopd.client.waiting import readable
from loopd.domain.text import SCREEN_SWITCH

_STDIN, _STDOUT = 0, 1
# Ctrl+], also as it arrives once a program has switched on either of the newer keyboard protocols.
_DETACH = re.compile(rb"\x1d|\x1b\[93;5(?::1)?u|\x1b\[27;5;93~")
# The terminal would answer these again, and the command would take the answers for typing.
_QUERIES = re.compile(
    rb"\x1b\[(?:[?>=]?[\d;]*[cn]|\??\d*\$p|\?u|>0?q|(?:1[1-9]|2[01])t)"
    rb"|\x1b\][\d;c]+;\?(?:\x07|\x1b\\)|\x1bP[+$]q[^\x1b]*\x1b\\"
)
_LEAVE_FULL_SCREEN = b"\x1b[?1049l"
# Colours, the cursor, wrapping, the scrolling region, keys, the mouse, focus reports and bracketed paste.
_RESET_MODES = (
    b"\x1b[0m\x1b[?25h\x1b[?7h\x1b7\x1b[r\x1b8\x1b[?1l\x1b>\x1b[<u\x1b[>4m"
    b"\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1004l\x1b[?2004l"
)


def window_size() -> dict[str, int]:
    """Empty without a terminal, or on one that doesn't know its size."""
    with contextlib.suppress(OSError):
        cols, rows = os.get_terminal_size(_STDOUT)
        if cols and rows:
            return {"cols": cols, "rows": rows}
    return {}


def write_out(data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(_STDOUT, rest) :]


class _Screen:
    def __init__(self, command: Json) -> None:
        self.replay_end = 0
        self._on_terminal = os.isatty(_STDOUT)
        self._adds_returns = self._on_terminal and not command["pty"]
        self._full_screen = False
        self._at_row_start = True

    def show(self, output: Json) -> None:
        data = base64.b64decode(output["data"])
        if self._on_terminal and b"\x1b" in data:
            replayed = max(0, self.replay_end - output["offset"])
            data = _QUERIES.sub(b"", data[:replayed]) + data[replayed:]
            for switch in SCREEN_SWITCH.findall(data):
                self._full_screen = switch == b"h"
        self._at_row_start = data.endswith(b"\n")
        write_out(data.replace(b"\n", b"\r\n") if self._adds_returns else data)

    def restore(self) -> None:
        if self._on_terminal:
            with contextlib.suppress(OSError):
                leave = _LEAVE_FULL_SCREEN if self._full_screen else b""
                write_out(leave + _RESET_MODES + (b"" if self._at_row_start else b"\r\n"))


@contextlib.contextmanager
def _raw_keyboard() -> Iterator[None]:
    modes = termios.tcgetattr(_STDIN)
    tty.setraw(_STDIN, termios.TCSANOW)
    try:
        yield
    finally:
        with contextlib.suppress(termios.error):
            termios.tcsetattr(_STDIN, termios.TCSAFLUSH, modes)


@contextlib.contextmanager
def _noting_signals() -> Iterator[set[int]]:
    noted: set[int] = set()
    numbers = (signal.SIGWINCH, signal.SIGTERM, signal.SIGHUP)
    earlier = {number: signal.signal(number, lambda number, _: noted.add(number)) for number in numbers}
    try:
        yield noted
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def attach(connection: Connection, command: Json, *, typing: bool, offset: int | None = None) -> Json | None:
    """The command once it has ended, or None after a detach."""
    command_id = command["id"]
    typing = typing and command["status"] == "running"
    interactive = typing and os.isatty(_STDIN)
    screen = _Screen(command)

    def resize() -> None:
        if interactive and (size := window_size()):
            connection.call("loopd_command_resize", {"command_id": command_id, **size})

    with contextlib.ExitStack() as undo:
        signals = undo.enter_context(_noting_signals())
        if interactive:
            undo.enter_context(_raw_keyboard())
            if size := window_size():  # scrolls what was there into the history, instead of erasing it
                write_out(b"\n" * size["rows"] + b"\x1b[H")
        undo.callback(screen.restore)
        resize()
        attached = ask(connection, "loopd_command_attach", command_id=command_id, offset=offset)
        screen.replay_end = attached["replayEnd"]
        sources = [connection.socket.fileno(), *([_STDIN] if typing else [])]
        while True:
            for message in connection.arrived():
                if message["method"] == "loopd/command/output":
                    screen.show(message["params"])
                elif message["method"] == "loopd/command/ended":
                    ended: Json = message["params"]["command"]
                    return ended
                elif message["method"] == "loopd/command/inputRefused":
                    os.write(2, f"\r\nloopd: {message['params']['message']}\r\n".encode())
            if signals:
                if signals.pop() != signal.SIGWINCH:
                    return None
                resize()
                continue
            ready = readable(*sources)
            if connection.socket.fileno() in ready:
                connection.fill()
            if _STDIN in ready:
                keys = os.read(_STDIN, 2**16)
                typed, *after_detach = _DETACH.split(keys, maxsplit=1) if interactive else [keys]
                if typed:
                    data = base64.b64encode(typed).decode()
                    connection.notify("loopd/command/input", {"command_id": command_id, "data": data})
                if after_detach or (interactive and not keys):
                    return None
                if not keys:
                    sources.remove(_STDIN)
