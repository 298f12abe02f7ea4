"""`loopd call` on a warm server, against starting Python."""

import statistics
import subprocess
import sys

from benchmarks.plumbing import report, scratch_loopd, sizes, timed
from tests.support.repos import make_repo


def main():
    rounds = sizes(__doc__, rounds=40).rounds
    with scratch_loopd() as loopd:
        make_repo(loopd.repo)
        loopd.ok("loopd_status")

        def milliseconds(*argv):
            options = {"cwd": loopd.repo, "env": loopd.env, "stdout": subprocess.DEVNULL, "check": True}
            return timed(lambda: subprocess.run(argv, **options)) * 1000

        pairs = [
            (milliseconds(*loopd.command, "call", "loopd_status"), milliseconds(sys.executable, "-c", "pass"))
            for _ in range(rounds)
        ]
    call, python = map(statistics.median, zip(*pairs, strict=True))
    report("`loopd call loopd_status`, median", call, "-c pass", python, 8, "ms")


if __name__ == "__main__":
    main()
