"""`loopd lsp`: bytes from standard input to the server, and back."""

import contextlib
import os
import socket
import threading

_CHUNK = 2**18


def relay(link: socket.socket) -> None:
    """Returns as soon as the server hangs up, which it does when the editor has gone."""

    def send_input() -> None:
        with contextlib.suppress(OSError):
            while data := os.read(0, _CHUNK):
                link.sendall(data)
        with contextlib.suppress(OSError):
            link.shutdown(socket.SHUT_WR)

    threading.Thread(target=send_input, daemon=True).start()
    with contextlib.suppress(OSError):
        while data := link.recv(_CHUNK):
            rest = memoryview(data)
            while rest:
                rest = rest[os.write(1, rest) :]
