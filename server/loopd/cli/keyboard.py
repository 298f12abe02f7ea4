"""The chat's input: lines from a pipe, or a draft that is edited under the transcript."""

import contextlib
import os
import select
import signal
import sys
import termios
import tty
from typing import TextIO

from loopd.cli.draft import Draft
from loopd.domain.text import plain

_PROMPT = "> "
_MARK_PASTES, _UNMARK_PASTES = "\x1b[?2004h", "\x1b[?2004l"
_PAUSE_SECONDS = 0.02


class Lines:
    """Each line is a message."""

    def __init__(self) -> None:
        self.has_ended = False
        self._unfinished = b""

    def read(self) -> list[str]:
        """Call it when standard input is readable."""
        data = os.read(0, 2**16)
        self.has_ended = not data
        *lines, self._unfinished = (self._unfinished + (data or b"\n")).split(b"\n")
        return [text for line in lines if (text := line.decode(errors="replace").strip())]

    def show(self, text: str) -> None:
        print(text, end="", flush=True)

    def listen(self, *, prompting: bool = False) -> None:
        """Call it before each wait for input."""

    def drop_draft(self) -> None:
        pass

    def close(self) -> None:
        pass


class Keyboard(Lines):
    """The terminal's own editing would end a message at each pasted line, and cut a long one.

    Ctrl+C stays a signal, and the caller's one `readable` does all the waiting.
    """

    def __init__(self, screen: TextIO) -> None:
        super().__init__()
        self._screen = screen
        self._draft = Draft()
        self._undo: contextlib.ExitStack | None = None
        self._rows: list[str] = []
        self._held = ""
        self._in_a_line = False

    def read(self) -> list[str]:
        burst = data = os.read(0, 2**16)
        while data.endswith((b"\r", b"\n")) and select.select([0], [], [], _PAUSE_SECONDS)[0]:
            burst += (data := os.read(0, 2**16))
        entered = self._draft.feed(burst)
        self.has_ended = self._draft.has_ended or not data
        if not entered or not entered.strip():
            return []
        self._draw(_PROMPT + entered)
        rows, self._rows = len(self._rows), []
        # The transcript repeats a message, but not a /word.
        self._write("\n" if entered.startswith("/") else f"\n\x1b[{rows}F\x1b[J")
        return [entered.rstrip() if "\n" in entered.strip() else entered.strip()]

    def show(self, text: str) -> None:
        """Above a draft there is room only for whole lines."""
        text = self._held + text
        end = text.rfind("\n") + 1 if self._draft.text else len(text)
        text, self._held = text[:end], text[end:]
        if text:
            self._draw("")
            super().show(text)
            self._in_a_line = not text.endswith("\n")

    def listen(self, *, prompting: bool = False) -> None:
        if not self._undo:
            self._take_terminal()
        self.show("")
        is_wanted = self._draft.text or (prompting and self._screen is sys.stdout)
        self._draw(_PROMPT + self._draft.text if is_wanted else "")

    def drop_draft(self) -> None:
        self._draft = Draft()

    def close(self) -> None:
        if self._undo:
            with contextlib.suppress(OSError, termios.error), self._undo:  # the terminal may be gone
                self._write(_UNMARK_PASTES + "\n" * bool(self._rows))
        super().show(self._held)

    def _take_terminal(self) -> None:
        self._undo = contextlib.ExitStack()
        self._undo.callback(termios.tcsetattr, 0, termios.TCSANOW, termios.tcgetattr(0))
        modes = termios.tcgetattr(0)
        modes[tty.IFLAG] &= ~termios.ICRNL
        modes[tty.LFLAG] &= ~(termios.ICANON | termios.ECHO)
        modes[tty.CC][termios.VMIN], modes[tty.CC][termios.VTIME] = 1, 0

        def set_modes(*_: object) -> None:
            """Also after Ctrl+Z, when the shell has put its own back."""
            with contextlib.suppress(OSError, termios.error):
                termios.tcsetattr(0, termios.TCSANOW, modes)
                os.write(self._screen.fileno(), _MARK_PASTES.encode())
            self._rows = []

        for number, handler in (signal.SIGCONT, set_modes), (signal.SIGTERM, _leave):
            self._undo.callback(signal.signal, number, signal.signal(number, handler))
        set_modes()

    def _draw(self, text: str) -> None:
        """In place of what was drawn before, and only as much as can be erased again."""
        from rich.cells import chop_cells

        width, height = os.get_terminal_size(self._screen.fileno())
        width, height = width or 80, max(1, (height or 24) - 1)
        lines = plain(text).expandtabs().split("\n")[-height:] if text else []
        rows = [row for line in lines for row in chop_cells(line, width) or [""]][-height:]
        if rows == self._rows:
            return
        erase = "\r" + "\x1b[A" * (len(self._rows) - 1) + "\x1b[J"
        start = erase if self._rows else "\n" * self._in_a_line
        self._rows, self._in_a_line = rows, False
        self._write(start + "\n".join(rows))

    def _write(self, text: str) -> None:
        print(text, end="", file=self._screen, flush=True)


def _leave(number: int, _: object) -> None:
    sys.exit(128 + number)


def open_input() -> Lines:
    screens = [stream for stream in (sys.stdout, sys.stderr) if stream.isatty()]
    can_edit = screens and sys.stdin.isatty() and os.environ.get("TERM") != "dumb"
    return Keyboard(screens[0]) if can_edit else Lines()
