"""A small blocking LSP client."""

import json
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from loopd.client.framing import Frames, frame
from loopd.client.handshake import open_link
from loopd.client.places import ClientError, current_folder
from loopd.client.waiting import signal_came_before

Json = dict[str, Any]


class Disconnected(ClientError):
    def __init__(self) -> None:
        super().__init__("disconnected", "The server went away before it answered. Try again.")


class Connection:
    def __init__(self, folder: Path | None = None, *, owner: str | None = None, start: bool = True) -> None:
        self.socket, self.greeting = open_link(folder or current_folder(), owner=owner, start=start)
        self._frames = Frames()
        self._notifications: deque[Json] = deque()
        self._last_id = 0
        self.listener: Callable[[Json], None] | None = None
        """If set, it gets the notifications that come while a request is open, and they are not kept."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.socket.close()

    def call(self, tool: str, arguments: object = None) -> Json:
        """An operation's `{ok, ...}` result, by its tool name."""
        return self.request("loopd/call", {"tool": tool, "arguments": arguments})

    def request(self, method: str, params: object = None) -> Json:
        self._last_id += 1
        self._send({"id": self._last_id, "method": method, "params": params})
        while "method" in (message := self._receive()) or message["id"] not in (self._last_id, None):
            if "method" in message:
                (self.listener or self._notifications.append)(message)
        if "error" in message:
            raise ClientError("protocol_error", message["error"]["message"])
        result: Json = message["result"]
        return result

    def notify(self, method: str, params: object = None) -> None:
        self._send({"method": method, "params": params})

    def notification(self) -> Json:
        """Waits for the next `{method, params}`."""
        while not self._notifications:
            if "method" in (message := self._receive()):
                return message
        return self._notifications.popleft()

    def arrived(self) -> list[Json]:
        """The notifications that are already here. With `fill`, for callers that select on the socket."""
        while (body := self._frames.next()) is not None:
            self._notifications.append(json.loads(body))
        messages = [message for message in self._notifications if "method" in message]
        self._notifications.clear()
        return messages

    def fill(self) -> None:
        """Waits for more bytes, or a signal."""
        if signal_came_before(self.socket.fileno()):
            return
        try:
            data = self.socket.recv(2**20)
        except ConnectionError:
            data = b""
        if not data:
            raise Disconnected
        self._frames.feed(data)

    def _receive(self) -> Json:
        while (body := self._frames.next()) is None:
            self.fill()
        message: Json = json.loads(body)
        return message

    def _send(self, message: Json) -> None:
        try:
            self.socket.sendall(frame(json.dumps({"jsonrpc": "2.0", **message}).encode()))
        except ConnectionError:
            # A server that refuses a message says why before it hangs up.
            if "error" in (last := self._receive()):
                raise ClientError("protocol_error", last["error"]["message"]) from None
            raise Disconnected from None
