"""Driving commands through a real server."""

import base64
import contextlib
import re

import psutil

from loopd.domain.text import strip_escapes


class Running:
    """One command, seen by a client of its own."""

    def __init__(self, client, command, *args, **options):
        self.client = client
        self.started = self.ok("start", command=str(command), args=list(map(str, args)), **options)
        self.id = self.started["command_id"]

    def call(self, verb, **arguments):
        named = {} if verb == "start" else {"command_id": self.id}
        return self.client.call(f"loopd_command_{verb}", **named, **arguments)

    def ok(self, verb, **arguments):
        result = self.call(verb, **arguments)
        assert result["ok"], result
        return result

    def record(self):
        return self.ok("get", limit_bytes=1)["command"]

    def output(self, **arguments):
        return self.ok("get", **arguments)["output"]

    def view(self, client=None, **arguments):
        return View(client or self.client, self.id, **arguments)

    def ended(self):
        return self.view(offset=2**62).ended()

    def messages(self):
        """All so far. The call comes first so that pushes under way are in."""
        self.client.call("loopd_command_get", command_id=self.id, limit_bytes=1)
        return self._pushed()

    def message(self, kind):
        return self.client.wait(lambda: [each for each in self._pushed() if each["kind"] == kind])[-1]

    def _pushed(self):
        return [each for each in self.client.received("loopd/inbox/message") if each["subject"] == self.id]


class View:
    def __init__(self, client, command_id, **arguments):
        self.client = client
        self.id = command_id
        self._since = len(client.notifications)
        self.attached = client.request("loopd/command/attach", {"command_id": command_id, **arguments})
        assert self.attached["ok"], self.attached

    def received(self, verb):
        return [
            message["params"]
            for message in self.client.notifications[self._since :]
            if message["method"] == f"loopd/command/{verb}" and message["params"]["command_id"] == self.id
        ]

    def chunks(self):
        return [(push["offset"], base64.b64decode(push["data"])) for push in self.received("output")]

    def data(self):
        return b"".join(data for _, data in self.chunks())

    def see(self, pattern):
        return self.client.wait(
            lambda: re.search(pattern, strip_escapes(self.data().decode(errors="replace")))
        )

    def type(self, keys):
        data = base64.b64encode(keys.encode()).decode()
        self.client.notify("loopd/command/input", {"command_id": self.id, "data": data})

    def ended(self):
        return self.client.wait(lambda: self.received("ended"))[0]["command"]


def quoted_lines(message):
    return [line[2:] for line in message["text"].split("\n") if line.startswith("> ")]


def alive(process):
    with contextlib.suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
