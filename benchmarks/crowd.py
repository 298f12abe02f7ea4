"""How soon requests are answered while goals talk, commands print and clients follow every card."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from benchmarks.plumbing import Client, figure, megabytes, report, scratch_loopd, sizes, timed
from tests.support.fake_agent import FakeAgent
from tests.support.repos import make_repo

PROMPT_MILLISECONDS = 100
REQUESTS = ("loopd_status", "list_background_goals", "loopd_command_list", "read_inbox")
TALKER = """
import time

def turn(prompt, agent):
    while not agent.cancelled.is_set():
        for _ in range(10):
            time.sleep(0.2)
            yield {"say": "Looking into it. "}
        yield {"cost": 0.01}
        yield {"call": "report_goal_progress", "with": {"summary": "Read a file.", "next": "Another."}}
"""
PRINTER = "while :; do echo GET /api/items took 12 ms; sleep 1; done"


def ask_for(client, seconds):
    waits, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        tool = REQUESTS[len(waits) % len(REQUESTS)]
        waits.append(timed(lambda tool=tool: client.call(tool)) * 1000)
        time.sleep(0.2)
    return waits


def latencies(goals, commands, clients, seconds):
    """In milliseconds; then the server's share of a core, and its memory."""
    with scratch_loopd() as loopd:
        make_repo(loopd.repo)
        talker = FakeAgent(loopd.scratch, python=TALKER)
        loopd.configure(agents={"talker": talker.settings})
        crowd = [Client(loopd) for _ in range(clients)]
        for number in range(goals):
            crowd[0].call(
                "loopd_create_goal", objective=f"Study {number}", agent="talker", workspaceWrite=False
            )
        for _ in range(commands):
            crowd[0].start("sh", "-c", PRINTER, watch_filter="ERROR")
        if goals:
            talker.wait_for("prompt", goals)
        for client in crowd:
            client.call("subscribe_views")
        server = psutil.Process(loopd.pid())
        server.cpu_percent()
        with ThreadPoolExecutor(clients) as pool:
            waits = [wait for each in pool.map(ask_for, crowd, [seconds] * clients) for wait in each]
        busy = server.cpu_percent()
        status = crowd[0].call("loopd_status")
        assert [each["status"] for each in status["goals"]] == ["active"] * goals
        assert [each["status"] for each in status["commands"]] == ["running"] * commands
        return waits, busy, megabytes(server)


def main():
    options = sizes(__doc__, goals=20, commands=100, clients=10, seconds=10)
    alone = statistics.median(latencies(0, 0, 1, 3)[0])
    for divisor in (10, 1):
        counts = [max(1, each // divisor) for each in (options.goals, options.commands, options.clients)]
        waits, busy, memory = latencies(*counts, options.seconds)
        name = "Goals: {}, commands: {}, clients: {}; median".format(*counts)
        report(name, statistics.median(waits), "empty", alone, unit="ms")
        percentiles = statistics.quantiles(waits, n=100, method="inclusive")
        figure(f"  95th percentile of {len(waits)} requests", percentiles[94], "ms", PROMPT_MILLISECONDS)
        figure("  slowest", max(waits), "ms")
        figure("  the server's CPU", busy, "% of a core")
        figure("  the server's memory", memory, "MB")


if __name__ == "__main__":
    main()
