"""`loopd lsp`: bytes from standard input to the server, and back."""

import contextlib
import os
import socket
import threading

_CHUNK = 2**18


def relay(link: socket.socket) -> None:
    """Returns as soon as the server hangs up, which it does when the editor has gone."""

    # Buffers are reused: allocating one this large costs a keystroke several system calls.
    incoming, outgoing = memoryview(bytearray(_CHUNK)), memoryview(bytearray(_CHUNK))

    def send_input() -> None:
        with contextlib.suppress(OSError):
            while size := os.readv(0, [incoming]):
                link.sendall(incoming[:size])
        with contextlib.suppress(OSError):
            link.shutdown(socket.SHUT_WR)

    threading.Thread(target=send_input, daemon=True).start()
    with contextlib.suppress(OSError):
        while size := link.recv_into(outgoing):
            rest = outgoing[:size]
            while rest:
                rest = rest[os.write(1, rest) :]
