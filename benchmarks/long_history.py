"""The time to a server's first answer with a long history, against an empty one.

The history is one real loop's events, repeated under new ids, and `loopd gc` is never run.
"""

import contextlib
import json
import sqlite3

import psutil

from benchmarks.plumbing import Client, figure, megabytes, report, scratch_loopd, sizes, timed, titles
from tests.support.fake_agent import FakeAgent
from tests.support.repos import make_repo

TASKS = 20
MODEL_CALLS_PER_TASK = 20


def record_loop(loopd):
    """Returns the loop's id."""
    steps = [*[{"cost": 0.01}] * MODEL_CALLS_PER_TASK, {"shell": "echo done >> done.txt"}, {"say": "Done."}]
    loopd.configure(agents={"scripted": FakeAgent(loopd.scratch, turns=[steps]).settings})
    client = Client(loopd)
    verify = f'test "$(wc -l < done.txt)" -ge {TASKS}'
    client.finish_loop(agent="scripted", verify_command=verify, tasks=titles(TASKS))
    return client.call("get_loop")["loop"]["id"]


def repeat(path, rows, loop_id, events):
    """Returns the number of loops."""
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        while (held := database.execute("SELECT max(seq) FROM events").fetchone()[0]) < events:
            copies = [(kind, data.replace(loop_id, f"loop-{held:08x}")) for kind, data in rows]
            database.executemany("INSERT INTO events (type, data) VALUES (?, ?)", copies)
    return held // len(rows)


def start(loopd):
    """Seconds to the first answer, and the memory then."""
    loopd.stop_server()
    took = timed(lambda: loopd.run("call", "read_inbox").check_returncode())
    return took, megabytes(psutil.Process(loopd.pid()))


def main():
    options = sizes(__doc__, events=1_000_000, rounds=3)
    with scratch_loopd() as empty, scratch_loopd() as loopd:
        make_repo(empty.repo)
        make_repo(loopd.repo, {"done.txt": ""})
        loop_id, path = record_loop(loopd), loopd.state_dir() / "events.db"
        with contextlib.closing(sqlite3.connect(path)) as database:
            rows = database.execute("SELECT type, data FROM events").fetchall()
        for events in (options.events // 10, options.events):
            loopd.stop_server()
            loops = repeat(path, rows, loop_id, events)
            with contextlib.closing(sqlite3.connect(path)) as database, database:
                database.execute("DELETE FROM snapshot")
            replay, _ = start(loopd)
            loopd.run("call", "loopd_command_start", json.dumps({"command": "true"})).check_returncode()
            pairs = [(start(loopd), start(empty)) for _ in range(options.rounds)]
            (ours, memory), (theirs, _) = map(min, zip(*pairs, strict=True))
            report(f"A start, {events:,} events ({loops * TASKS:,} tasks)", ours, "empty", theirs, 2)
            loopd.stop_server()
            with contextlib.closing(sqlite3.connect(path)) as database, database:
                database.execute("UPDATE snapshot SET version = '0.0.1'")
            report("  the first start after an upgrade", start(loopd)[0], "empty", theirs, 2)
            report("  the same when the form of the state has changed", replay, "empty", theirs)
            figure("  memory", memory, "MB")


if __name__ == "__main__":
    main()
