"""Command sessions against pueue, both from their command lines. Needs .ci/install/optional/pueue.

pueue gives a task a file where Loopd gives it a terminal, so Loopd is timed on pipes as well.
"""

import contextlib
import json
import statistics
import subprocess
import time

import psutil

from benchmarks.plumbing import MB, megabytes, report, scratch_loopd, sizes, timed
from tests.support.programs import TOOLS

PUEUE = TOOLS / "pueue/bin"


@contextlib.contextmanager
def pueue_daemon(loopd):
    folder, config = loopd.scratch / "pueue", loopd.scratch / "pueue.yml"
    folder.mkdir()
    socket = folder / "socket"
    shared = {"pueue_directory": folder, "runtime_directory": folder, "unix_socket_path": socket}
    config.write_text(json.dumps({"shared": shared}, default=str))
    options = {"cwd": loopd.repo, "env": loopd.env | {"PUEUE_CONFIG_PATH": str(config)}}

    def pueue(*arguments):
        done = subprocess.run([PUEUE / "pueue", *arguments], **options, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    with subprocess.Popen([PUEUE / "pueued"], **options, stdout=subprocess.DEVNULL) as daemon:
        try:
            while not socket.exists():
                assert daemon.poll() is None, "pueued did not start"
                time.sleep(0.05)
            yield pueue, psutil.Process(daemon.pid)
        finally:
            daemon.terminate()


def compare(loopd, pueue, daemon, options):
    def call(tool, **arguments):
        loopd.run("call", tool, json.dumps(arguments)).check_returncode()

    def through_loopd(*argv, pty=True):
        call("loopd_command_start", command=argv[0], args=argv[1:], pty=pty)
        call("read_inbox", wait_seconds=600)

    def through_pueue(*argv):
        pueue("wait", pueue("add", "--immediate", "--print-task-id", "--", *argv))

    def pair(name, ours, theirs):
        times = [(timed(ours), timed(theirs)) for _ in range(options.rounds)]
        our_time, their_time = map(statistics.median, zip(*times, strict=True))
        report(name, our_time, "pueue", their_time)

    def until_logged(*argv):
        """`pueue wait` polls every 2 s, which would hide the work."""
        task = pueue("add", "--immediate", "--print-task-id", "--", *argv)
        log = loopd.scratch / f"pueue/task_logs/{task}.log"
        while not log.exists() or log.stat().st_size < source.stat().st_size:
            time.sleep(0.002)

    source = loopd.scratch / "output.txt"
    source.write_bytes((b"x" * 99 + b"\n") * (options.megabytes * MB // 100))
    cat = ("cat", str(source))
    call("loopd_status")
    report(
        "The daemon's memory", megabytes(psutil.Process(loopd.pid())), "pueue", megabytes(daemon), unit="MB"
    )
    pair("Start `true`, and hear of its end", lambda: through_loopd("true"), lambda: through_pueue("true"))
    pair("List commands: `loopd call`", lambda: call("loopd_command_list"), lambda: pueue("status", "--json"))
    pair("List commands: `loopd cmd list`", lambda: loopd.run("cmd", "list"), lambda: pueue("status"))
    logged = f"Log {options.megabytes} MB"
    pair(f"{logged} from pipes", lambda: through_loopd(*cat, pty=False), lambda: until_logged(*cat))
    pair(f"{logged} from a terminal", lambda: through_loopd(*cat), lambda: until_logged(*cat))


def main():
    options = sizes(__doc__, megabytes=50, rounds=3)
    if not PUEUE.exists():
        print("pueue is not installed, so there is nothing to compare with. Run .ci/install/optional/pueue.")
        return
    with scratch_loopd() as loopd, pueue_daemon(loopd) as (pueue, daemon):
        compare(loopd, pueue, daemon, options)


if __name__ == "__main__":
    main()
