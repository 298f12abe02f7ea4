"""The chat in a terminal: its transcript as it grows, and what is typed or piped as messages."""

import contextlib
import difflib
import sys
from collections import deque

from loopd.cli.calls import Refused, ask, connect, end_if_stopping
from loopd.cli.keyboard import open_input
from loopd.cli.output import say, warn
from loopd.client.connection import Connection, Disconnected, Json
from loopd.client.waiting import readable

_COMMANDS = {"/clear": "clear_chat", "/compact": "compact_chat", "/cancel": "cancel_chat_turn"}
_LEAVING = ("/exit", "/quit")
_OWN_WORDS = [*_COMMANDS, *_LEAVING, "/help"]
_HELP = f"""Type a message, or {", ".join(_COMMANDS)}, /help or /exit.
Ctrl+C interrupts a turn. Ctrl+D leaves; work goes on."""
_HISTORY_LINES = 40


class Chatting:
    def __init__(self, opened: Json, *, quiet: bool) -> None:
        self.chat: Json = opened["chat"]
        self.heard = ""
        self._document: Json = opened["document"]
        self._quiet = quiet
        self._on_terminal = sys.stdin.isatty()
        self._lines: deque[str] = deque()
        self._input = open_input()
        self._conversing = False

    def run(self, message: str | None) -> None:
        """With a message, until it is answered; without, until the input ends."""
        with contextlib.closing(self._input):
            if message is not None:
                self._lines.append(message)
            else:
                self._conversing = True
                self._input.listen()
                if self._on_terminal:
                    history = self._document["text"].splitlines()[-_HISTORY_LINES:]
                    print(*history, _HELP, sep="\n", flush=True)
            while True:
                with contextlib.suppress(Disconnected), connect() as connection:
                    self._follow(connection)
                    break
        if self.chat["question"] and not self._quiet:
            warn("It waits for your answer: `loopd chat yes` or `loopd chat no`.")

    def _follow(self, connection: Connection) -> None:
        ask(connection, "follow_document", id=self._document["id"], offset=self._document["nextOffset"])
        ask(connection, "follow_chat")
        self._refresh(connection)
        while True:
            try:
                if not self._step(connection):
                    return
            except KeyboardInterrupt:
                if not (self._on_terminal and self.chat["busy"]):
                    raise
                self._input.drop_draft()
                ask(connection, "cancel_chat_turn")

    def _step(self, connection: Connection) -> bool:
        """Whether there is more to come."""
        if notifications := connection.arrived():
            for notification in notifications:
                self._take(connection, notification["method"], notification["params"])
            return True
        is_shown = self._document["nextOffset"] >= self.chat["documentEnd"]
        is_ours = is_shown and (not self.chat["busy"] or self.chat["question"])
        # Piped lines were written before any answer, so each waits for the one before it.
        if self._lines and (is_ours or self._on_terminal or not self._conversing):
            line = self._lines.popleft()
            if self._conversing and line in _LEAVING:
                return False
            self._enter(connection, line)
            return True
        if self._input.has_ended and not self._lines:
            self._conversing = False
            if self._on_terminal:
                return False
        if is_ours and self.heard and not self.heard.endswith("\n"):
            self._show("\n")
        reads = self._conversing or (self._on_terminal and self.chat["question"] and not self._quiet)
        if is_ours and not reads:
            return False
        if reads:
            self._input.listen(prompting=bool(is_ours))
        sources = [connection.socket.fileno(), *([0] if reads and not self._lines else [])]
        ready = readable(*sources)
        if 0 in ready:
            self._lines.extend(self._input.read())
        elif ready:
            connection.fill()
        return True

    def _enter(self, connection: Connection, line: str) -> None:
        # As a message, a misspelt /word would cost a turn and disarm the chat's loop.
        if (
            line.startswith("/")
            and line not in _COMMANDS
            and difflib.get_close_matches(line, _OWN_WORDS, cutoff=0.8)
        ):
            say(_HELP, file=sys.stderr)
            return
        try:
            if line not in _COMMANDS:
                ask(connection, "send_chat_message", message=line)
            elif message := ask(connection, _COMMANDS[line]).get("message"):
                warn(message)
        except Refused as refused:
            if not (self._conversing and self._on_terminal):
                raise
            warn(refused.message)
        self._refresh(connection)

    def _refresh(self, connection: Connection) -> None:
        """What was pushed before this answer is older than it."""
        opened = ask(connection, "open_chat")
        earlier = [each for each in connection.arrived() if each["method"] != "loopd/chat/changed"]
        for notification in earlier:
            self._take(connection, notification["method"], notification["params"])
        self._take(connection, "loopd/chat/changed", opened["chat"])
        ask(connection, "follow_chat")

    def _take(self, connection: Connection, method: str, params: Json) -> None:
        end_if_stopping(method, "The chat is kept.")
        if method == "loopd/document/appended" and params["id"] == self._document["id"]:
            self._document["nextOffset"] = params["nextOffset"]
            self._show(params["text"] if self.heard else params["text"].lstrip("\n"))
        if method == "loopd/chat/changed":
            self.chat = params
            if params["documentId"] != self._document["id"]:
                self._document = {"id": params["documentId"], "nextOffset": 0}
                ask(connection, "follow_document", id=params["documentId"], offset=0)

    def _show(self, text: str) -> None:
        if self.heard.endswith("\n"):
            text = text.removeprefix("\n")
        self.heard += text
        if not self._quiet:
            self._input.show(text)
