"""Two MCP clients for `loopd mcp`: the official one, and a bare one that can cancel and die at will."""

import json
import subprocess

from mcp import Client, StdioServerParameters


def official(loopd, *arguments, **options):
    parameters = StdioServerParameters(
        command=loopd.command[0], args=["mcp", *arguments], env=loopd.env, cwd=loopd.repo
    )
    return Client(parameters, **options)


class Bare:
    def __init__(self, loopd, *arguments, name="bare", env=None):
        self.process = loopd.start("mcp", *arguments, stdin=subprocess.PIPE, env=env)
        self._answers = {}
        self._last_id = 0
        client = {"name": name, "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        self.greeting = self.answer(self.request("initialize", hello))["result"]
        self.send(method="notifications/initialized")

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)

    def request(self, method, params=None):
        self._last_id += 1
        self.send(id=self._last_id, method=method, params=params or {})
        return self._last_id

    def answer(self, request_id):
        while request_id not in self._answers:
            line = self.process.stdout.readline()
            assert line, self.process.stderr.read()
            message = json.loads(line)
            self._answers[message.get("id")] = message
        return self._answers.pop(request_id)

    def begin(self, tool, /, **arguments):
        return self.request("tools/call", {"name": tool, "arguments": arguments})

    def result(self, request_id):
        return self.answer(request_id)["result"]["structuredContent"]

    def call(self, tool, /, **arguments):
        return self.result(self.begin(tool, **arguments))

    def ok(self, tool, /, **arguments):
        result = self.call(tool, **arguments)
        assert result["ok"], result
        return result

    def cancel(self, request_id):
        self.send(method="notifications/cancelled", params={"requestId": request_id})

    def tools(self):
        return [tool["name"] for tool in self.answer(self.request("tools/list"))["result"]["tools"]]

    def close(self):
        self.process.stdin.close()
        assert self.process.wait(60) == 0
        assert "Traceback" not in self.process.stderr.read()
