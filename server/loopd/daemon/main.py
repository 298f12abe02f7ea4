"""The server process."""

import asyncio
import contextlib
import gc
import importlib.util
import json
import logging
import logging.handlers
import os
import resource
import signal
import socket
import sys
from pathlib import Path

from loopd.client.places import Place, config_file
from loopd.daemon.server import Server
from loopd.domain.errors import Refusal
from loopd.engine.clock import Clock
from loopd.engine.core import Engine
from loopd.store.log import open_log

_OPEN_FILES = 4096
log = logging.getLogger("loopd")


async def serve(place: Place, listener: socket.socket) -> None:
    gc.disable()  # with a long history, collections would take more than half of the time to load it
    try:
        events, state = await open_log(place.database)
    except Refusal as refusal:
        log.error("%s", refusal.message)
        _refuse_all(place, listener, refusal)
        return
    gc.freeze()
    gc.enable()
    try:
        server = Server(place, Engine(place.state_dir, config_file(), events, state, Clock()))
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, server.stop)
        await server.serve(listener)
    finally:
        await events.close()


def _refuse_all(place: Place, listener: socket.socket, refusal: Refusal) -> None:
    place.socket.unlink(missing_ok=True)
    listener.setblocking(False)
    with contextlib.suppress(BlockingIOError):
        while True:
            link, _ = listener.accept()
            link.settimeout(2)
            with link, link.makefile("rb") as stream, contextlib.suppress(OSError):
                stream.readline()
                link.sendall(json.dumps(refusal.as_result()).encode() + b"\n")


def _allow_more_open_files() -> None:
    """Each command takes three, and macOS starts with 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (_OPEN_FILES if hard < 0 else min(_OPEN_FILES, hard), hard)
            )


def _leave_out_acp_models() -> None:
    """The server uses only acp's connection. The package's `__init__` would add 19 MB of models to that."""
    if spec := importlib.util.find_spec("acp"):
        sys.modules.setdefault("acp", importlib.util.module_from_spec(spec))


def main(state_dir: str, listener: str, lock: str) -> None:
    for descriptor in (listener, lock):
        os.set_inheritable(int(descriptor), False)
    # Our starter may have ignored these (nohup, a background job), and our children would inherit that.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    _allow_more_open_files()
    _leave_out_acp_models()
    place = Place(Path(state_dir))
    handler = logging.handlers.RotatingFileHandler(place.log, maxBytes=2**20, backupCount=3, errors="replace")
    logging.basicConfig(handlers=[handler], format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.raiseExceptions = False
    log.setLevel(logging.INFO)
    logging.getLogger("pygls").setLevel(logging.CRITICAL)  # it logs whole messages, secrets included
    asyncio.run(serve(place, socket.socket(fileno=int(listener))))


if __name__ == "__main__":
    main(*sys.argv[1:])
