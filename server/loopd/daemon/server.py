"""Accepting clients, and deciding when to exit."""

import asyncio
import contextlib
import json
import logging
import os
import re
import socket
from pathlib import Path

from pydantic import BaseModel, Field

from loopd import __version__
from loopd.client import sockets
from loopd.client.handshake import HANDSHAKE_VERSION
from loopd.client.places import Place
from loopd.config import ServerSettings
from loopd.daemon.awake import keep_awake
from loopd.daemon.connection import Connection
from loopd.daemon.tool_calls import ToolCalls
from loopd.domain.callers import USER, Caller
from loopd.domain.environments import UMASK_VARIABLE
from loopd.domain.errors import Refusal
from loopd.engine.background import Background
from loopd.engine.services import Services
from loopd.protocol.rows import Shape
from loopd.protocol.server import STOPPING

MOST_CLIENTS = 128
_HELLO_SECONDS = 30
_MOST_HELLO_BYTES = 4 * 2**20
log = logging.getLogger(__name__)


class Hello(BaseModel):
    version: str
    folder: str
    owner: str | None = None
    token: str | None = None
    umask: int | None = Field(default=None, ge=0, le=0o777)


class Server:
    def __init__(self, place: Place, services: Services) -> None:
        self._place = place
        self._services = services
        self._engine = engine = services.engine
        self._background = Background()
        self._connections: dict[Connection, bool] = {}
        """Each with whether it came by the workers' socket."""
        self._stop = asyncio.Event()
        self._idle_timer: asyncio.TimerHandle | None = None
        self._was_busy: bool | None = None
        self._tool_calls = ToolCalls(services)
        try:
            self._settings = engine.config().server
        except Refusal:
            self._settings = ServerSettings()  # the fault is reported to whoever starts work

    def stop(self) -> None:
        self._stop.set()

    async def serve(self, listener: socket.socket) -> None:
        self._services.runs.tools_url = self._tool_calls.url
        self._engine.changed.connect(lambda _: self._review())
        workers = self._place.for_workers()
        workers.state_dir.mkdir(mode=0o700, exist_ok=True)
        workers_listener = sockets.listen(workers.socket)  # before any worker can start
        await self._services.start()
        doors = [
            await self._accept(listener, needs_token=False),
            await self._accept(workers_listener, needs_token=True),
        ]
        log.info("Loopd %s is serving as process %d", __version__, os.getpid())
        await self._stop.wait()
        self._place.socket.unlink(missing_ok=True)
        workers.socket.unlink(missing_ok=True)
        for door in doors:
            door.close()
        await self._engine.stop()
        await self._tool_calls.close()
        await self._background.close()
        log.info("stopped")

    async def _accept(self, listener: socket.socket, *, needs_token: bool) -> asyncio.Server:
        def welcome(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            self._background.spawn(self._welcome(reader, writer, needs_token=needs_token))

        # Not `start_unix_server`, which from Python 3.13 looks up the path that another process bound.
        return await asyncio.start_server(welcome, sock=listener, limit=_MOST_HELLO_BYTES)

    def _stop_for_user(self) -> None:
        for connection in self._connections:
            connection.notify(STOPPING, Shape())
        self._place.work_flag.unlink(missing_ok=True)
        self.stop()

    def _review(self) -> None:
        if self._stop.is_set():
            return
        busy = self._engine.busy()
        if busy != self._was_busy:
            self._was_busy = busy
            with contextlib.suppress(OSError):
                self._place.work_flag.touch() if busy else self._place.work_flag.unlink()
        if busy and self._settings.keep_awake:
            self._background.ensure("awake", lambda: keep_awake(self._engine))
        if busy or self._connections:
            if self._idle_timer is not None:
                self._idle_timer.cancel()
                self._idle_timer = None
        elif self._idle_timer is None:
            self._idle_timer = asyncio.get_running_loop().call_later(self._settings.idle_seconds, self.stop)

    async def _welcome(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, *, needs_token: bool
    ) -> None:
        def answer(greeting: dict[str, object]) -> None:
            writer.write(json.dumps(greeting).encode() + b"\n")

        try:
            async with asyncio.timeout(_HELLO_SECONDS):
                hello, env = _read_hello(await reader.readline())
            if needs_token and hello.token is None:
                raise Refusal(
                    "invalid_token", "From inside the sandbox, only a run's token reaches the server."
                )
            if not needs_token and self._gives_way_to(hello.version):
                self.stop()  # the client sees no greeting, and starts its own server
                return
            # Counted apart, so that workers can't use up the room that the user needs to stop them.
            if list(self._connections.values()).count(needs_token) >= MOST_CLIENTS:
                raise Refusal("too_many", f"{MOST_CLIENTS} clients are connected already. Close some.")
            connection = Connection(self._services, self._caller(hello, env), writer, self._stop_for_user)
            answer({"ok": True, "version": __version__, "pid": os.getpid()})
            self._connections[connection] = needs_token
            self._review()
            try:
                await connection.serve(reader)
            finally:
                del self._connections[connection]
                self._review()
        except Refusal as refusal:
            answer(refusal.as_result())
        except (OSError, ValueError):
            log.info("a client left before or during its greeting")
        finally:
            writer.close()

    def _gives_way_to(self, version: str) -> bool:
        """An old server makes room for an upgrade, but never drops work or clients for it."""

        def numbers(text: str) -> list[int]:
            return [int(part) for part in re.findall(r"\d{1,9}", text)[:3]]

        return numbers(version) > numbers(__version__) and not self._connections and not self._engine.busy()

    def _caller(self, hello: Hello, env: dict[str, str]) -> Caller:
        if hello.token is not None:
            run = self._services.runs.by_token(hello.token)
            if run is None:
                raise Refusal("invalid_token", "The run that this process belongs to has ended.")
            return run.caller
        if hello.owner == USER:
            raise Refusal("invalid_arguments", f"The owner name `{USER}` is taken. Choose another.")
        if hello.umask is not None:
            env = env | {UMASK_VARIABLE: f"{hello.umask:03o}"}
        return Caller("owner" if hello.owner else "user", hello.owner or USER, Path(hello.folder), env)


def _read_hello(line: bytes) -> tuple[Hello, dict[str, str]]:
    try:
        fields = json.loads(line)
        if fields["handshake"] != HANDSHAKE_VERSION:
            raise Refusal(
                "version_mismatch",
                f"The running server is Loopd {__version__}, which this client can't talk to. "
                f"End process {os.getpid()}; its work goes on at the next start.",
            )
        # Not through pydantic, which rejects the surrogates that stand for bytes outside UTF-8.
        env = {str(name): str(value) for name, value in fields.get("env", {}).items()}
        return Hello.model_validate(fields), env
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        message = "The first line is not a Loopd greeting, or its folder's name isn't UTF-8. Use `loopd lsp`."
        raise Refusal("invalid_handshake", message) from None
