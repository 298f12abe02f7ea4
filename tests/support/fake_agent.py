"""A scriptable ACP agent that starts quickly: `python fake_agent.py SCRIPT`. Standard library only.

    steps = [{"write": {"a.txt": "hi"}}, {"call": "task_update", "with": {...}}, {"say": "Done."}]
    fake = FakeAgent(tmp_path, turns=[steps])
    loopd.configure(agents={"fake": fake.settings})       # or Agent("fake", fake.command, "acp")
    ...
    fake.prompts                                          # the text of every prompt, from every process
    fake.events("call")                                   # the log, or one kind of its entries

A script is JSON. `turns` holds a list of steps for each prompt, counted over all processes; the last
repeats. `rules` is a list of `{"when": TEXT, "model": ID, "steps": [...]}`: the first whose text is in the
prompt, and whose model is the current one (either may be left out), is used instead, and is not counted.
`fake.script(...)` replaces the script, even while the agent runs. For more, `FakeAgent(folder,
python=SOURCE)` takes a module that defines `turn(prompt, agent)`; it returns or yields steps, or runs one
with `agent.do(step)`, which returns a call's result. Other settings go in its `SETTINGS`.

Steps, each named by its first key:
    {"say": TEXT}, {"think": TEXT}
    {"write": {PATH: TEXT or null}}     as a tool call; with "ask": true, only if permission is given
    {"shell": COMMAND}                  as a tool call, which lasts as long as the command
    {"call": TOOL, "with": {...}}       one of Loopd's tools, over MCP; {"list_tools": true} logs their names
    {"ask": TITLE, "kind": KIND}        asks permission
    {"usage": TOKENS, "output": TOKENS} adds to the figures that come with the turn's end
    {"context": TOKENS}                 a mid-turn `usage_update`
    {"cost": DOLLARS}                   adds to this process's running total, and reports that
    {"fail": KIND, "retry_after": S}    an error: rate_limit, auth, unknown_model, overflow or passing
    {"error": {"code": ..., "message": ..., "data": ...}}
    {"wait": PATH}                      silent until the file exists or the turn is cancelled (null: no file);
                                        with "deaf": true, a cancel is ignored
    {"stop": REASON}                    ends the turn with this reason. No steps at all make an empty turn
    {"die": CODE, "stderr": TEXT}, {"stderr": TEXT}, {"print": LINE}, {"send": MESSAGE}, {"update": UPDATE}

Settings: `models`, `modes` (the first of each is the default; `legacy: true` offers them without config
options), `load` (false: can't; "die": dies trying), `compact` (offers /compact), `http` (false: no MCP over
HTTP), `lists_tools` (false: it never does), `on_start` and `on_load` (steps),
 `linger` (outlives its input and ignores TERM).

Log entries have `event` and `pid`: start (`argv`, `env`, `cwd`), session (`id`, `loaded`, `servers`),
prompt (`text`, `model`, `mode`, `session`), call (`tool`, `result`), tools (`names`), permission
(`allowed`), set, waiting, cancel.
"""

import fcntl
import itertools
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

FAILURES = {
    "rate_limit": (429, "Too many requests"),
    "auth": (-32000, "Authentication required"),
    "unknown_model": (404, "The model was not found"),
    "overflow": (-32603, "The prompt is too long for the context window"),
    "passing": (-32603, "The provider stumbled"),
}


class FakeAgent:
    """The test's side."""

    def __init__(self, folder, *, name="fake", python=None, **script):
        self.path = Path(folder, f"{name}.{'py' if python else 'json'}")
        self.command = [sys.executable, "-I", "-S", __file__, str(self.path)]
        self.settings = {"command": self.command}
        self.script(python, **script)

    def script(self, python=None, **script):
        draft = self.path.with_suffix(".draft")
        draft.write_text(python or json.dumps(script, default=str))
        draft.replace(self.path)

    def events(self, kind=None):
        return [entry for entry in read_log(self.path) if kind in (None, entry["event"])]

    @property
    def prompts(self):
        return [entry["text"] for entry in self.events("prompt")]

    def wait_for(self, kind, count=1, timeout=120):
        """Blocks until the log has `count` entries of this kind, and returns the last of those."""
        deadline = time.monotonic() + timeout
        while len(found := self.events(kind)) < count:
            assert time.monotonic() < deadline, f"only {len(found)} of {count} {kind} events came"
            time.sleep(0.02)
        return found[count - 1]


def read_log(script):
    log = script.with_suffix(".log")
    return [json.loads(line) for line in log.read_bytes().split(b"\n")[:-1]] if log.exists() else []


class TurnOver(Exception):
    """Carries the `result` or `error` member of the answer."""


class Agent:
    """The program's side."""

    def __init__(self, path):
        self.path = path
        self.session = self.server = self.has_listed = None
        self.current = {key: (self.script.get(f"{key}s") or [None])[0] for key in ("model", "mode")}
        self.total_cost, self.usage = 0, {}
        self.cancelled = threading.Event()
        self.answers = queue.Queue()
        self.ids = itertools.count(1)
        self.output = threading.Lock()

    @property
    def script(self):
        if self.path.suffix == ".json":
            return json.loads(self.path.read_text())
        if not hasattr(self, "module"):
            self.module = {"__file__": str(self.path)}
            exec(compile(self.path.read_text(), self.path, "exec"), self.module)
        return self.module.get("SETTINGS", {}) | {"turn": self.module["turn"]}

    def log(self, event, **fields):
        with self.path.with_suffix(".log").open("ab", buffering=0) as log:
            log.write(json.dumps({"event": event, "pid": os.getpid(), **fields}).encode() + b"\n")

    def send(self, message):
        with self.output:
            print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

    def update(self, kind, /, **fields):
        self.do({"update": {"sessionUpdate": kind, **fields}})

    def serve(self):
        self.log("start", argv=sys.argv, env=dict(os.environ), cwd=os.getcwd())
        if linger := self.script.get("linger"):
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
        for message in map(json.loads, sys.stdin):
            if "method" not in message:
                self.answers.put(message)
            elif message["method"] == "session/cancel":
                self.log("cancel")
                self.cancelled.set()
            elif "id" in message:
                self.cancelled.clear()
                threading.Thread(target=self.answer, args=(message,), daemon=True).start()
        if linger:
            threading.Event().wait()
        os._exit(0)

    def answer(self, request):
        try:
            answer = {"result": self.handle(request["method"], request["params"])}
        except TurnOver as over:
            answer = over.args[0]
        except Exception as error:
            answer = {"error": {"code": -32603, "message": f"The fake agent's script failed: {error!r}"}}
        if request["method"] == "session/prompt" and "result" in answer and self.usage:
            answer["result"]["usage"] = self.usage
        self.send({"id": request["id"], **answer})

    def handle(self, method, params):
        script = self.script
        match method:
            case "initialize":
                self.run(script.get("on_start", ()))
                able = {"loadSession": bool(script.get("load", True))}
                able["mcpCapabilities"] = {"http": script.get("http", True)}
                return {"protocolVersion": 1, "agentCapabilities": able}
            case "session/new" | "session/load":
                return self.open(script, params)
            case "session/prompt":
                if not self.has_listed and "url" in (self.server or {}) and script.get("lists_tools", True):
                    self.has_listed = self.mcp("tools/list", {})
                self.usage = {}
                self.run(self.steps_for(script, params["prompt"][0]["text"]))
                return {"stopReason": "end_turn"}
            case "session/set_config_option" if not script.get("legacy"):
                return self.choose(script, params["configId"], params["value"])
            case "session/set_model" | "session/set_mode" if script.get("legacy"):
                key = method.rpartition("_")[2]
                return self.choose(script, key, params[f"{key}Id"])
        raise TurnOver({"error": {"code": -32601, "message": "Method not found"}})

    def open(self, script, params):
        loaded = "sessionId" in params
        self.session = params["sessionId"] if loaded else f"session-{os.getpid()}"
        self.server = next(iter(params["mcpServers"]), None)
        if loaded:
            if script.get("load") == "die":
                os._exit(1)
            history = [
                entry
                for entry in read_log(self.path)
                if self.session in (entry.get("session"), entry.get("id"))
            ]
            if not history:
                raise TurnOver({"error": {"code": -32002, "message": "No such session"}})
            self.run([{"say": f"Replayed: {entry['text']}"} for entry in history if "text" in entry])
            self.run(script.get("on_load", ()))
        self.log("session", id=self.session, loaded=loaded, servers=params["mcpServers"])
        if script.get("compact"):
            self.update(
                "available_commands_update", availableCommands=[{"name": "compact", "description": ""}]
            )
        return {"sessionId": self.session, **self.options(script)}

    def options(self, script):
        offered = {key: script[f"{key}s"] for key in self.current if script.get(f"{key}s")}
        if script.get("legacy"):
            return {
                f"{key}s": {
                    f"current{key.title()}Id": self.current[key],
                    f"available{key.title()}s": [
                        {"modelId" if key == "model" else "id": v, "name": v} for v in values
                    ],
                }
                for key, values in offered.items()
            }
        options = [
            {"id": key, "name": key, "category": key, "type": "select", "currentValue": self.current[key]}
            | {"options": [{"value": value, "name": value} for value in values]}
            for key, values in offered.items()
        ]
        return {"configOptions": options}

    def choose(self, script, key, value):
        if value not in script.get(f"{key}s", ()):
            raise TurnOver({"error": {"code": -32602, "message": f"Invalid value: {value}"}})
        self.current[key] = value
        self.log("set", **{key: value})
        return {} if script.get("legacy") else self.options(script)

    def steps_for(self, script, text):
        rules = [*([{"when": "/compact", "steps": []}] * (text == "/compact")), *script.get("rules", ())]
        model = self.current["model"]
        rule = next((r for r in rules if r.get("when", "") in text and r.get("model", model) == model), None)
        with self.path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            number = sum(entry.get("counted", False) for entry in read_log(self.path))
            self.log("prompt", text=text, session=self.session, counted=rule is None, **self.current)
        if rule:
            return rule["steps"]
        if "turn" in script:
            return script["turn"](text, self) or ()
        turns = script.get("turns") or [[{"say": "Done."}]]
        return turns[min(number, len(turns) - 1)]

    def run(self, steps):
        for step in steps:
            self.do(step)

    def do(self, step):
        name, value = next(iter(step.items()))  # the first key names the step
        return getattr(self, f"step_{name}")(value, step)

    def as_tool(self, title, kind, work):
        call_id = f"call-{next(self.ids)}"
        self.update("tool_call", toolCallId=call_id, title=title, kind=kind, status="in_progress")
        result = work()
        content = [{"type": "content", "content": {"type": "text", "text": str(result or "")}}]
        self.update("tool_call_update", toolCallId=call_id, status="completed", content=content)
        return result

    def mcp(self, method, params):
        import http.client
        from urllib.parse import urlsplit

        url = urlsplit(self.server["url"])
        headers = {header["name"]: header["value"] for header in self.server["headers"]}
        headers |= {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        connection = http.client.HTTPConnection(url.netloc)
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        connection.request("POST", url.path, json.dumps(request), headers)
        response = connection.getresponse()
        if response.status != 200:
            return {"structuredContent": {"ok": False, "status": response.status}}
        if response.headers.get_content_type() == "application/json":
            return json.load(response)["result"]
        messages = (
            json.loads(line[5:]) for line in response if line.startswith(b"data:") and line[5:].strip()
        )
        return next(message for message in messages if "id" in message)["result"]

    def step_say(self, text, _):
        self.update("agent_message_chunk", content={"type": "text", "text": text})

    def step_think(self, text, _):
        self.update("agent_thought_chunk", content={"type": "text", "text": text})

    def step_write(self, files, step):
        def write():
            for name, text in files.items():
                Path(name).parent.mkdir(parents=True, exist_ok=True)
                Path(name).unlink() if text is None else Path(name).write_text(text)

        title = f"Write {' '.join(files)}"
        if not step.get("ask") or self.do({"ask": title, "kind": "edit"}):
            self.as_tool(title, "edit", write)

    def step_shell(self, command, _):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return self.as_tool(
            command, "execute", lambda: subprocess.run(command, shell=True, text=True, **options).stdout
        )

    def step_call(self, tool, step):
        def call():
            result = self.mcp("tools/call", {"name": tool, "arguments": step.get("with", {})})[
                "structuredContent"
            ]
            self.log("call", tool=tool, result=result)
            return result

        return self.as_tool(f"loopd_{tool}", "other", call)

    def step_list_tools(self, *_):
        self.log("tools", names=[tool["name"] for tool in self.mcp("tools/list", {})["tools"]])

    def step_ask(self, title, step):
        call = {"toolCallId": f"call-{next(self.ids)}", "title": title, "kind": step.get("kind", "execute")}
        options = [
            {"optionId": k, "name": k, "kind": k} for k in ("allow_always", "allow_once", "reject_once")
        ]
        params = {"sessionId": self.session, "toolCall": call, "options": options}
        self.send({"id": call["toolCallId"], "method": "session/request_permission", "params": params})
        while (answer := self.answers.get()).get("id") != call["toolCallId"]:
            pass
        option = answer["result"]["outcome"].get("optionId")
        self.log("permission", title=title, option=option, allowed=option == "allow_once")
        if option is None:
            self.do({"stop": "cancelled"})
        return option == "allow_once"

    def step_usage(self, tokens, step):
        output = step.get("output", 0)
        added = {"totalTokens": tokens, "inputTokens": tokens - output, "outputTokens": output}
        self.usage = {key: self.usage.get(key, 0) + count for key, count in added.items()}

    def step_context(self, tokens, _):
        self.update("usage_update", used=tokens, size=200_000)

    def step_cost(self, dollars, _):
        self.total_cost += dollars
        self.update("usage_update", used=0, size=200_000, cost={"amount": self.total_cost, "currency": "USD"})

    def step_fail(self, kind, step):
        code, message = FAILURES[kind]
        self.do(
            {"error": {"code": code, "message": message, "data": {"retryAfter": step.get("retry_after")}}}
        )

    def step_error(self, error, _):
        raise TurnOver({"error": error})

    def step_wait(self, path, step):
        self.log("waiting", path=path and str(path))
        while not (path and os.path.exists(path)):
            if self.cancelled.is_set() and not step.get("deaf"):
                self.do({"stop": "cancelled"})
            time.sleep(0.02)

    def step_stop(self, reason, _):
        raise TurnOver({"result": {"stopReason": reason}})

    def step_die(self, code, step):
        self.do({"stderr": step.get("stderr", "")})
        os._exit(code)

    def step_stderr(self, text, _):
        print(text, file=sys.stderr, flush=True)

    def step_print(self, line, _):
        print(line, flush=True)

    def step_send(self, message, _):
        self.send(message)

    def step_update(self, update, _):
        self.send({"method": "session/update", "params": {"sessionId": self.session, "update": update}})


if __name__ == "__main__":
    Agent(Path(sys.argv[1])).serve()
