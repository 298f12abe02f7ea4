"""The server's memory, descriptors and pace over thousands of iterations of one loop."""

import psutil

from benchmarks.plumbing import Treadmill, figure, megabytes, report, scratch_loopd, sizes
from tests.support.repos import make_repo

PARTS = 10
FLAT = 1.1


def main():
    iterations = sizes(__doc__, iterations=5000).iterations
    part = iterations // PARTS
    with scratch_loopd() as loopd:
        make_repo(loopd.repo, {"latest.txt": ""})
        treadmill = Treadmill(loopd, iterations + 100)
        server = psutil.Process(loopd.pid())
        samples = [(treadmill.seconds_each(part), megabytes(server), server.num_fds()) for _ in range(PARTS)]
    paces, memory, descriptors = zip(*samples, strict=True)
    first = f"after {part:,}"
    report(f"Memory after {iterations:,} iterations", memory[-1], first, memory[0], FLAT, "MB")
    print(f"  MB after each {part:,}: {' '.join(f'{each:.1f}' for each in memory)}")
    figure("Growth for each completed task", (memory[-1] - memory[0]) * 1000 / (iterations - part), "kB")
    report(
        f"An iteration, among the last {part:,}", paces[-1] * 1000, "the first", paces[0] * 1000, unit="ms"
    )
    print(f"  Open descriptors after each {part:,}: {' '.join(map(str, descriptors))}")


if __name__ == "__main__":
    main()
