"""Gets into the real server through PYTHONPATH, to record its commits and to harm it.

SABOTAGE names a folder. Commits are appended to its `record`, and its `plan.json` is read at every use:

    kill_after: [N, ...]   SIGKILL just after the Nth commit, counted over all servers
    kill_after_each_kind   the same after each commit of a kind that no server has made yet
    kill_after_event: TYPE the same after a commit with such an event, until `kills` servers have died
    kill_merging_into: DIR SIGKILL just before a server's second rename onto a working file there
    clock_ahead: SECONDS   the wall clock jumps, as after a laptop's sleep
"""

import json
import os
import signal
import sys
import time


def plan():
    with open(os.path.join(os.environ["SABOTAGE"], "plan.json")) as file:
        return json.load(file)


def record(**entry):
    """Returns all the entries."""
    with open(os.path.join(os.environ["SABOTAGE"], "record"), "a+b", buffering=0) as file:
        file.write(json.dumps(entry).encode() + b"\n")
        file.seek(0)
        return [json.loads(line) for line in file.read().split(b"\n")[:-1]]


def die():
    record(killed=os.getpid())
    os.kill(os.getpid(), signal.SIGKILL)


def kind_of(commit):
    return [
        (event["type"], event.get("status"), event.get("ending", {}).get("finished"), event.get("heard"))
        for event in commit
    ]


def watch_commits():
    from loopd.store.log import EventLog

    append = EventLog.append

    async def append_and_perhaps_die(self, events):
        await append(self, events)
        commit = [{**event.model_dump(mode="json"), "type": type(event).__name__} for event in events]
        entries = record(commit=commit)
        kinds = [kind_of(entry["commit"]) for entry in entries if "commit" in entry]
        is_named = any(event["type"] == plan().get("kill_after_event") for event in commit)
        if is_named and sum("killed" in entry for entry in entries) < plan()["kills"]:
            die()
        is_new = kinds.count(kind_of(commit)) == 1
        if len(kinds) in plan().get("kill_after", ()) or (is_new and plan().get("kill_after_each_kind")):
            die()

    EventLog.append = append_and_perhaps_die


def watch_renames(folder):
    renames = []

    def hook(event, arguments):
        target = os.fspath(arguments[1]) if event == "os.rename" else ""
        if target.startswith(f"{folder}/") and not target.startswith(f"{folder}/.git/"):
            renames.append(target)
            if len(renames) == 2:
                die()

    sys.addaudithook(hook)


if "loopd.daemon.main" in sys.orig_argv:
    watch_commits()
    if "kill_merging_into" in plan():
        watch_renames(plan()["kill_merging_into"])
    if "clock_ahead" in plan():
        true_time = time.time
        time.time = lambda: true_time() + plan()["clock_ahead"]
