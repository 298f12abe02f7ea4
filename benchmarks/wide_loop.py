"""96 tasks of 5 s with a 3 s verify command and 16 workers, against the ideal; then with one bad task."""

import math

from benchmarks.plumbing import Client, report, scratch_loopd, sizes
from tests.support.repos import make_repo

TASK_SECONDS, VERIFY_SECONDS = 5, 3
# A crash names no file, so only halving can find whose work caused it.
LINTER = f"""#!/bin/sh
sleep {VERIFY_SECONDS}
if grep -rq CRASH src; then echo 'fatal: internal error'; exit 2; fi
! grep -rn BAD src
"""


def seconds(tasks, workers, bad_file=None):
    with scratch_loopd() as loopd:
        make_repo(loopd.repo, {"lint.sh": LINTER} | {f"src/{n:03}.txt": "BAD\n" * 50 for n in range(tasks)})
        is_bad = f"[ {{files}} = {bad_file} ] && mkdir {loopd.scratch}/once 2>/dev/null"
        client = Client(loopd)
        client.call("loopd_status")
        took, loop = client.timed_loop(
            worker=f"sleep {TASK_SECONDS}; if {is_bad}; then echo CRASH; else echo good; fi > {{files}}",
            verify_command="./lint.sh",
            parallelism=workers,
        )
        assert [task["files"] for task in loop["tasks"] if task["notes"]] == [[bad_file]] * bool(bad_file)
        assert loop["iterations"] == tasks + bool(bad_file)
        return took


def main():
    size = sizes(__doc__, tasks=96, workers=16)
    ideal = math.ceil(size.tasks / size.workers) * TASK_SECONDS + 2 * VERIFY_SECONDS
    work = f"{size.tasks} tasks, {size.workers} workers"
    report(work, seconds(size.tasks, size.workers), "the ideal", ideal, 1.5)
    bad_file = f"src/{size.tasks * 2 // 5:03}.txt"
    report(f"{work}, one crashes verify", seconds(size.tasks, size.workers, bad_file), "the ideal", ideal, 2)


if __name__ == "__main__":
    main()
