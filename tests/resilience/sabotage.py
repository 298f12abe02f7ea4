"""The test's side of `saboteur/sitecustomize.py`, and a client that outlasts servers."""

import json
import time
from pathlib import Path

import psutil

from tests.support.server import PATIENCE


class Sabotage:
    """Make it before the first server starts."""

    def __init__(self, loopd, **plan):
        self._loopd = loopd
        self._folder = loopd.scratch / "sabotage"
        self._folder.mkdir()
        self._client = None
        self.record = self._folder / "record"
        self.record.touch()
        self.plan(**plan)
        loopd.env |= {"PYTHONPATH": str(Path(__file__).with_name("saboteur")), "SABOTAGE": str(self._folder)}

    def plan(self, **plan):
        draft = self._folder / "draft"
        draft.write_text(json.dumps(plan))
        draft.replace(self._folder / "plan.json")

    def noting(self, key, value):
        """A shell command that adds an entry to the record, in order with the commits."""
        return f"""echo "{{\\"{key}\\": \\"{value}\\"}}" >> '{self.record}'"""

    def entries(self):
        return [json.loads(line) for line in self.record.read_text().split("\n")[:-1]]

    def noted(self, key):
        return [entry[key] for entry in self.entries() if key in entry]

    def events(self, kind):
        return [event for commit in self.noted("commit") for event in commit if event["type"] == kind]

    def persist(self, action):
        """Tries `action(client)` with one server after another, until one lives to see it through."""
        deadline = time.monotonic() + 2 * PATIENCE
        while time.monotonic() < deadline:
            try:
                self._client = self._client or self._loopd.lsp().subscribe()
                return action(self._client)
            except ConnectionError:
                self._client = None
        raise AssertionError("no server lived long enough")

    def ok(self, tool, /, **arguments):
        result = self.persist(lambda client: client.call(tool, **arguments))
        assert result["ok"], result
        return result

    def once(self, event, tool, /, **arguments):
        """For an operation that must not be repeated once `event()` shows that it took effect."""

        def attempt(client):
            if not event():
                result = client.call(tool, **arguments)
                assert result["ok"], result
            return event()

        [happened] = self.persist(attempt)
        return happened

    def until(self, holds):
        """Asks again after each push from a server."""
        return self.persist(lambda client: client.wait(holds))

    def loop_outcome(self):
        """Waits for the loop to stop."""
        [stopped] = self.until(lambda: self.events("LoopStopped"))
        return stopped["outcome"], stopped["reason"]

    def tasks_run_after_completion(self):
        """Workers note `ran`."""
        completed, again = set(), []
        for entry in self.entries():
            moves = [event for event in entry.get("commit", ()) if event["type"] == "TaskMoved"]
            completed |= {move["task_id"] for move in moves if move["status"] == "completed"}
            again += [entry["ran"]] if entry.get("ran") in completed else []
        return again

    def survivors(self):
        """Of the processes that were noted as `pid`."""
        return [pid for pid in map(int, self.noted("pid")) if _is_running(pid)]


def _is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
