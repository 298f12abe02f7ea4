"""The server's tiny parent, which starts it again after a crash.

It holds the listening socket, so clients that arrive during a restart simply queue.
"""

import os
import signal
import subprocess
import sys
import time

MOST_CRASHES = 10
CRASH_WINDOW_SECONDS = 300


def keep(state_dir: str, listener: int, lock: int) -> None:
    crashes: list[float] = []
    while len(crashes) < MOST_CRASHES:
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", "loopd.daemon.main", state_dir, str(listener), str(lock)],
            pass_fds=(listener, lock),
        )
        signal.signal(signal.SIGTERM, lambda *_, server=server: server.terminate())
        if (code := server.wait()) == 0 or code == -signal.SIGTERM or not os.path.isdir(state_dir):
            return
        print(f"{time.ctime()}: the server ended with code {code}", file=sys.stderr, flush=True)
        now = time.monotonic()
        crashes = [moment for moment in crashes if now - moment < CRASH_WINDOW_SECONDS] + [now]


if __name__ == "__main__" and os.fork() == 0:  # the client waits only for the first process
    keep(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
