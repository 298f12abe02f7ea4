"""The CPU and memory of a server with an editor attached and nothing to do."""

import time

import psutil

from benchmarks.plumbing import Client, figure, megabytes, scratch_loopd, sizes
from tests.support.fake_agent import FakeAgent
from tests.support.repos import make_repo

SETTLING_SECONDS = 2


def measure(name, server, seconds):
    def used():
        return sum(sum(process.cpu_times()[:2]) for process in (server, server.parent()))

    time.sleep(SETTLING_SECONDS)
    cpu, wakes = used(), server.num_ctx_switches().voluntary
    time.sleep(seconds)
    figure(f"{name}: CPU in {seconds} s", round((used() - cpu) * 1000), "ms", 0)
    figure(f"{name}: wake-ups", server.num_ctx_switches().voluntary - wakes, "")
    figure(f"{name}: memory", megabytes(server), "MB", 120)


def main():
    seconds = sizes(__doc__, seconds=10).seconds
    with scratch_loopd() as loopd:
        make_repo(loopd.repo)
        steps = [{"write": {"done.txt": ""}}, {"call": "task_update", "with": {"status": "completed"}}]
        loopd.configure(agents={"scripted": FakeAgent(loopd.scratch, turns=[steps]).settings})
        loopd.ok("loopd_status")
        server = psutil.Process(loopd.pid())
        measure("Fresh", server, seconds)
        Client(loopd).finish_loop(agent="scripted", verify_command="test -e done.txt", tasks=["Make it"])
        measure("After an ACP run that called a tool", server, seconds)
        figure("Its keeper: memory", megabytes(server.parent()), "MB")


if __name__ == "__main__":
    main()
