"""A worker for random task graphs: `python graph_worker.py FOLDER`, where FOLDER has `graph.json`."""

import fcntl
import json
import os
import signal
import sys
import time
from pathlib import Path

folder, task_id = Path(sys.argv[1]), os.environ["LOOPD_TASK_ID"]
graph = json.loads((folder / "graph.json").read_text())
task = graph[task_id]


def note(**entry):
    with open(os.path.join(os.environ["SABOTAGE"], "record"), "ab", buffering=0) as record:
        record.write(json.dumps(entry).encode() + b"\n")


note(ran=task_id)
note(pid=os.getpid())
try:
    fcntl.flock(os.open(".", os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
except BlockingIOError:
    note(wrong=f"{task_id} shares {os.getcwd()}")
for need in task["needs"]:
    if not Path(f"{need}.done").exists():
        note(wrong=f"{task_id} ran without the work of {need}")

number = len(list(folder.glob(f"{task_id}.*")))
(folder / f"{task_id}.{number}").touch()
draft = f"{task_id}-{number}.draft"
Path(draft).write_text(draft)
note(wrote=draft)
if number < task["deaths"]:
    os.kill(os.getpid(), signal.SIGKILL)

while not all((folder / f"{other}.0").exists() for other in task["waits_for"]):
    time.sleep(0.01)
time.sleep(task["seconds"])
if task["contends"]:
    with open("ledger", "a") as ledger:
        ledger.write(f"{task_id}\n")
Path(f"{task_id}.done").touch()
