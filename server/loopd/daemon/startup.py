"""From a database to a running server, or to a refusal for each client that waits."""

import asyncio
import contextlib
import gc
import json
import logging
import signal
import socket
from functools import partial

from loopd.client.places import Place, config_file
from loopd.daemon.server import Server
from loopd.domain.errors import Refusal
from loopd.engine.clock import Clock
from loopd.engine.core import Engine
from loopd.engine.services import Services
from loopd.operations.dispatch import load_handlers
from loopd.operations.terms import report_text
from loopd.store.log import open_log

log = logging.getLogger("loopd")


async def serve(place: Place, listener: socket.socket) -> None:
    gc.disable()  # with a long history, collections would take more than half of the time to load it
    try:
        events, state = await open_log(place.database)
    except Refusal as refusal:
        log.error("%s", refusal.message)
        _refuse_all(place, listener, refusal)
        return
    try:
        services = Services(Engine(place.state_dir, config_file(), events, state, Clock()))
        services.terms.draw_report = partial(report_text, services)
        server = Server(place, services)
        load_handlers()
        gc.freeze()
        gc.enable()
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
