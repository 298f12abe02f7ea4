"""`loopd lsp`: bytes from standard input to the server, and back."""

import contextlib
import json
import os
import socket
import threading
from pathlib import Path
from urllib.parse import unquote

from loopd.client.framing import Frames, FramingError

_CHUNK = 2**18


def read_opening() -> tuple[bytes, Path | None]:
    """The input up to the end of its first message, and the folder that this names as `rootUri`.

    Some editors start a language server in another folder than the project's.
    """
    frames, data = Frames(_CHUNK), b""
    with contextlib.suppress(
        FramingError, OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError
    ):
        while (body := frames.next()) is None and (more := os.read(0, _CHUNK)):
            data += more
            frames.feed(more)
        uri = json.loads(body or b"")["params"]["rootUri"]
        if uri.startswith("file:///") and (root := Path(unquote(uri.removeprefix("file://")))).is_dir():
            return data, root.resolve()
    return data, None


def relay(link: socket.socket, opening: bytes) -> None:
    """Returns as soon as the server hangs up, which it does when the editor has gone."""

    # Buffers are reused: allocating one this large costs a keystroke several system calls.
    incoming, outgoing = memoryview(bytearray(_CHUNK)), memoryview(bytearray(_CHUNK))

    def send_input() -> None:
        with contextlib.suppress(OSError):
            link.sendall(opening)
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
