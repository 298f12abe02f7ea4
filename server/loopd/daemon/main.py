"""The server process."""

import asyncio
import contextlib
import logging
import logging.handlers
import os
import resource
import signal
import socket
import sys
from pathlib import Path

from loopd.client.places import Place
from loopd.interpreter import parse_one_at_a_time, without_full_collections

_OPEN_FILES = 4096
log = logging.getLogger("loopd")


def _allow_more_open_files() -> None:
    """Each command takes three, and macOS starts with 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (_OPEN_FILES if hard < 0 else min(_OPEN_FILES, hard), hard)
            )


def main(state_dir: str, listener: str, lock: str) -> None:
    for descriptor in (listener, lock):
        os.set_inheritable(int(descriptor), False)
    # Our starter may have ignored these (nohup, a background job), and our children would inherit that.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    _allow_more_open_files()
    parse_one_at_a_time()
    place = Place(Path(state_dir))
    handler = logging.handlers.RotatingFileHandler(place.log, maxBytes=2**20, backupCount=3, errors="replace")
    logging.basicConfig(handlers=[handler], format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.raiseExceptions = False
    log.setLevel(logging.INFO)
    logging.getLogger("pygls").setLevel(logging.CRITICAL)  # it logs whole messages, secrets included
    with without_full_collections():
        from loopd.daemon.startup import serve

    asyncio.run(serve(place, socket.socket(fileno=int(listener))))
    logging.shutdown()
    os._exit(0)  # everything is closed, and freeing each object would only keep the next server waiting


if __name__ == "__main__":
    main(*sys.argv[1:])
