"""The one line that each side sends before LSP starts."""

import json
import os
import socket
import threading
import time
from pathlib import Path
from typing import Any

from loopd import __version__
from loopd.client import sockets
from loopd.client.launch import start_server
from loopd.client.places import TOKEN_VARIABLE, ClientError, Place, locate

HANDSHAKE_VERSION = 1
_PATIENCE_SECONDS = 120
_MOST_STARTS = 3
_reading_umask = threading.Lock()


def open_link(
    folder: Path, *, owner: str | None = None, start: bool = True
) -> tuple[socket.socket, dict[str, Any]]:
    """A socket that is ready for LSP, and the server's greeting."""
    place = locate(folder)
    token = os.environ.get(TOKEN_VARIABLE) or None
    hello = {
        "handshake": HANDSHAKE_VERSION,
        "version": __version__,
        "folder": str(folder),
        "env": dict(os.environ),
        "owner": owner,
        "token": token,
        "umask": _umask(),
    }
    try:
        return _reach(place, hello, start=start and token is None)
    except TimeoutError:
        raise ClientError("server_failed", f"The server does not answer. See {place.log}.") from None
    except OSError as error:
        message = f"Can't use {place.state_dir}: {error.strerror}. Set LOOPD_HOME to a folder of yours."
        raise ClientError("server_failed", message) from None


def _umask() -> int:
    """It can be read only by setting it. A file that another thread makes meanwhile is merely private."""
    with _reading_umask:
        os.umask(umask := os.umask(0o077))
    return umask


def _reach(place: Place, hello: dict[str, Any], *, start: bool) -> tuple[socket.socket, dict[str, Any]]:
    _require_private(place.state_dir)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    starts = 0
    while time.monotonic() < deadline:
        link = sockets.dial(place.socket)
        if link is None and not start:
            raise ClientError("not_running", "No Loopd server is running for this folder.")
        if link is None and starts == _MOST_STARTS:
            raise ClientError("server_failed", f"The server won't start. See {place.state_dir}/crash.log.")
        if link is None and (link := start_server(place, Path(hello["folder"]))):
            starts += 1
        if link is not None:
            greeting = _greet(link, hello)
            if greeting and greeting["ok"]:
                return link, greeting
            link.close()
            if greeting:
                raise ClientError(greeting["errorCode"], greeting["message"])
        time.sleep(0.02)  # another client is binding the socket, or a server is on its way out
    raise TimeoutError


def _require_private(state_dir: Path) -> None:
    """Whoever listens in this folder is sent the whole environment."""
    try:
        status = state_dir.stat()
    except FileNotFoundError:
        return
    if status.st_uid != os.geteuid():
        message = f"{state_dir} belongs to another user. Set LOOPD_HOME to a folder of yours."
        raise ClientError("server_failed", message)
    if status.st_mode & 0o077:
        state_dir.chmod(0o700)


def _greet(link: socket.socket, hello: dict[str, Any]) -> dict[str, Any] | None:
    link.settimeout(_PATIENCE_SECONDS)
    try:
        link.sendall(json.dumps(hello).encode() + b"\n")
        with link.makefile("rb", buffering=0) as stream:  # unbuffered: what follows the line isn't ours
            line = stream.readline()
    except ConnectionError:
        return None
    link.settimeout(None)
    greeting: dict[str, Any] | None = json.loads(line) if line.endswith(b"\n") else None
    return greeting
