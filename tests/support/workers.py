"""Calling the workers' MCP endpoint as a scripted agent's run would."""

import http.client
import json
from urllib.parse import urlsplit


class Endpoint:
    """What a `FakeAgent` was given for its first session."""

    def __init__(self, fake):
        [server] = fake.wait_for("session")["servers"]
        self.url = urlsplit(server["url"])
        self.credentials = {header["name"]: header["value"] for header in server["headers"]}
        self.token = self.credentials["Authorization"].removeprefix("Bearer ")

    def send(self, tool, arguments=None, headers=None):
        """An open connection. `headers` take the place of the run's own credentials."""
        call = {"name": tool, "arguments": arguments or {}}
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
        kinds = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        connection = http.client.HTTPConnection(self.url.netloc, timeout=120)
        connection.request(
            "POST", self.url.path, body, kinds | (self.credentials if headers is None else headers)
        )
        return connection

    def call(self, tool, arguments=None, headers=None):
        """The HTTP status, and the operation's result if it got that far."""
        connection = self.send(tool, arguments, headers)
        try:
            response = connection.getresponse()
            events = [json.loads(line[5:]) for line in response if line.startswith(b"data: {")]
        finally:
            connection.close()
        return response.status, events[-1]["result"]["structuredContent"] if events else None
