"""Unix sockets at paths of any length."""

import os
import socket
from collections.abc import Callable
from pathlib import Path

_LONGEST_ADDRESS = 100


def _at(path: Path, use: Callable[[str], None]) -> None:
    if len(os.fsencode(path)) <= _LONGEST_ADDRESS:
        use(str(path))
        return
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        if os.path.isdir("/proc/self/fd"):
            use(f"/proc/self/fd/{folder}/{path.name}")
            return
        back = os.getcwd()
        os.fchdir(folder)
        try:
            use(path.name)
        finally:
            os.chdir(back)
    finally:
        os.close(folder)


def dial(path: Path) -> socket.socket | None:
    """None when nobody listens there."""
    link = socket.socket(socket.AF_UNIX)
    try:
        _at(path, link.connect)
    except OSError as error:
        link.close()
        if isinstance(error, FileNotFoundError | ConnectionRefusedError):
            return None
        raise
    return link


def listen(path: Path) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    path.unlink(missing_ok=True)
    _at(path, listener.bind)
    path.chmod(0o600)
    listener.listen(128)
    return listener
