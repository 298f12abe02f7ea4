"""The server's memory and its time to answer, while 32 workers remove 20,000 problems."""

import statistics
import time

import psutil

from benchmarks.plumbing import Client, figure, megabytes, scratch_loopd, sizes
from tests.support.repos import make_repo

PER_FILE = 10
LINTER = """#!/bin/sh
! grep -rn BAD src | sed 's/BAD.*/1: E100 this line is bad, and the linter says why at some length/' | grep .
"""


def main():
    size = sizes(__doc__, problems=20_000, workers=32, seconds=5)
    files = {f"src/p{n // 50}/m{n}.txt": "BAD\n" * PER_FILE for n in range(size.problems // PER_FILE)}
    with scratch_loopd() as loopd:
        make_repo(loopd.repo, {"lint.sh": LINTER} | files)
        client = Client(loopd)
        loopd.lsp().subscribe()  # as an editor that draws the cards
        server, began = psutil.Process(loopd.pid()), time.perf_counter()
        client.call(
            "setup_loop",
            goal="Benchmark",
            verify_command="./lint.sh",
            worker=f"sleep {size.seconds}; for file in {{files}}; do echo good > $file; done",
            parallelism=size.workers,
        )
        waits, most, status = [], 0, "running"
        while status != "stopped":
            time.sleep(0.1)
            asked = time.perf_counter()
            status = client.call("get_loop")["loop"]["status"]
            waits.append(time.perf_counter() - asked)
            most = max(most, megabytes(server))
        took, loop = time.perf_counter() - began, client.call("get_loop")["loop"]
    assert (loop["outcome"], loop["problems"][0]) == ("goal_met", size.problems), loop["reason"]
    figure(f"{len(loop['tasks']):,} tasks of {size.seconds} s, {loop['parallelism']} workers", took, "s")
    figure("The server's memory at its highest", most, "MB", 250)
    figure("get_loop, with every task: median", 1000 * statistics.median(waits), "ms")
    figure(
        "get_loop, with every task: 95th percentile", 1000 * statistics.quantiles(waits, n=20)[-1], "ms", 100
    )


if __name__ == "__main__":
    main()
