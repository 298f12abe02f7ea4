"""Starting the one server of a place."""

import fcntl
import os
import socket
import sys
from pathlib import Path

from loopd.client import sockets
from loopd.client.places import Place, checkout_root


def start_server(place: Place, folder: Path) -> socket.socket | None:
    """A connection to a new server, or None when another process holds the lock.

    The socket listens before the server exists, so clients queue on it and nobody polls for readiness.
    """
    import subprocess

    place.state_dir.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    place.state_dir.mkdir(mode=0o700, exist_ok=True)
    with open(place.lock, "ab") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return None
        with sockets.listen(place.socket) as listener, open(place.state_dir / "crash.log", "ab") as crashes:
            link = sockets.dial(place.socket)
            descriptors = (listener.fileno(), lock.fileno())
            # Without the marks, a server that a command started doesn't end with that command.
            env = {name: value for name, value in os.environ.items() if name != "LOOPD_MARKS"}
            env["PATH"] = _with_project_last(os.get_exec_path(env), folder)
            if "LOOPD_HOME" in env:
                env["LOOPD_HOME"] = os.path.realpath(env["LOOPD_HOME"]) if env["LOOPD_HOME"] else ""
            subprocess.run(
                [sys.executable, "-P", "-m", "loopd.daemon.keeper", place.state_dir, *map(str, descriptors)],
                cwd="/",
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=crashes,
                stderr=crashes,
                pass_fds=descriptors,
                start_new_session=True,
                check=False,
            )
            return link


def _with_project_last(entries: list[str], folder: Path) -> str:
    """The server runs git outside any sandbox, so a program that a worker writes must not come first."""
    root = checkout_root(folder)

    def is_in_project(entry: str) -> bool:
        return not os.path.isabs(entry) or Path(os.path.realpath(entry)).is_relative_to(root)

    return os.pathsep.join(sorted(entries, key=is_in_project))
