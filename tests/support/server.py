"""Driving the real `loopd` command and its server in a scratch home."""

import contextlib
import json
import os
import queue
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import tomlkit

from loopd.client.framing import Frames, frame
from tests.support.repos import GIT_ENV

BIN = Path(sys.executable).parent
PATIENCE = 120
# Tests get these programs and no others, so they can't stumble on an agent that the machine has.
_ORDINARY_PROGRAMS = """
    [ awk basename bash cat chmod cmp cp cut dash date dd diff dirname echo env expr false find git grep
    head kill less ln ls make mkdir mkfifo mktemp mv nohup printf ps pwd readlink rm sed seq setsid sh
    sleep sort stty tail tee test timeout touch tput tr true tty uname uniq wc xargs yes
"""


def ordinary_path(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name in _ORDINARY_PROGRAMS.split():
        if (program := shutil.which(name)) and not (folder / name).exists():
            (folder / name).symlink_to(program)
    return f"{BIN}:{folder}"


class Lsp:
    """A client on `loopd lsp`. Every notification is kept in `notifications`."""

    def __init__(self, loopd, cwd=None, env=None, initialize=True):
        self.process = loopd.start("lsp", cwd=cwd, env=env, stdin=subprocess.PIPE, text=False)
        self.notifications = []
        self.cards = {}
        self.pill = None
        self._answers = {}
        self._incoming = queue.Queue()
        self._last_id = 0
        threading.Thread(target=self._read, daemon=True).start()
        if initialize:
            root = Path(cwd or loopd.repo).as_uri()
            self.request("initialize", {"processId": None, "rootUri": root, "capabilities": {}})
            self.notify("initialized", {})

    def _read(self):
        frames = Frames()
        with contextlib.suppress(OSError, ValueError):
            while data := self.process.stdout.read1(2**20):
                frames.feed(data)
                while (body := frames.next()) is not None:
                    self._incoming.put(json.loads(body))
        self._incoming.put(None)

    def send_bytes(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def send(self, message):
        self.send_bytes(frame(json.dumps({"jsonrpc": "2.0", **message}).encode()))

    def notify(self, method, params):
        self.send({"method": method, "params": params})

    def begin(self, method, params=None):
        self._last_id += 1
        self.send({"id": self._last_id, "method": method, "params": params})
        return self._last_id

    def answer(self, request_id):
        """The whole response message."""
        self.wait(lambda: request_id in self._answers)
        return self._answers.pop(request_id)

    def request(self, method, params=None):
        response = self.answer(self.begin(method, params))
        assert "error" not in response, response
        return response["result"]

    def call(self, tool, /, **arguments):
        return self.request("loopd/call", {"tool": tool, "arguments": arguments})

    def subscribe(self):
        """Keeps `cards` (name to {id: node}) and `pill` up to date."""
        views = self.request("loopd/view/subscribe", {})
        self.cards = {
            name: {node["id"]: node for node in card["nodes"]} for name, card in views["cards"].items()
        }
        self.pill = views["pill"]
        return self

    def received(self, method):
        return [message["params"] for message in self.notifications if message["method"] == method]

    def wait(self, holds):
        """Takes in messages until `holds()` gives something true, and returns that."""
        deadline = time.monotonic() + PATIENCE
        while not (value := holds()):
            try:
                message = self._incoming.get(timeout=max(0, deadline - time.monotonic()))
            except queue.Empty:
                raise AssertionError(f"waited in vain; the cards are {self.cards}"[:4000]) from None
            if message is None:
                self._incoming.put(None)
                raise ConnectionError("the server hung up")
            self._take(message)
        return value

    def _take(self, message):
        from loopd.cli.cards import apply_change

        if "method" not in message:
            self._answers[message["id"]] = message
            return
        self.notifications.append(message)
        if message["method"] == "loopd/view/changed":
            self.pill = message["params"]["pill"]
            for name, change in message["params"]["cards"].items():
                self.cards[name] = apply_change(self.cards[name], change)


class Loopd:
    """`repo` is the folder that commands run in; it starts empty and outside git."""

    def __init__(self, scratch):
        self.scratch = Path(scratch).resolve()
        self.repo = self.scratch / "repo"
        self.home = self.scratch / "home"
        self.loopd_home = self.scratch / "loopd"
        for folder in (self.repo, self.home, self.loopd_home):
            folder.mkdir(parents=True, exist_ok=True)
        self.env = GIT_ENV | {
            "PATH": ordinary_path(self.scratch / "bin"),
            "HOME": str(self.home),
            "LOOPD_HOME": str(self.loopd_home),
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
        }
        self.command = [str(BIN / "loopd")]
        self._config = {"server": {"keep_awake": False}}
        self._processes = []
        self._client = None
        self.configure()

    def configure(self, **settings):
        for key, value in settings.items():
            self._config[key] = self._config.get(key, {}) | value if isinstance(value, dict) else value
        draft = self.loopd_home / "config.draft"
        draft.write_text(tomlkit.dumps(self._config))
        draft.replace(self.loopd_home / "config.toml")

    def start(self, *args, cwd=None, env=None, **options):
        pipes = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "text": True,
        }
        process = subprocess.Popen(
            [*self.command, *map(str, args)],
            cwd=cwd or self.repo,
            env=self.env | (env or {}),
            **pipes | options,
        )
        self._processes.append(process)
        return process

    def run(self, *args, input=None, **options):
        process = self.start(*args, **options, **({} if input is None else {"stdin": subprocess.PIPE}))
        stdout, stderr = process.communicate(input, timeout=2 * PATIENCE)
        assert "Traceback" not in stderr, stderr
        return subprocess.CompletedProcess(args, process.returncode, stdout, stderr)

    def json(self, *args, **options):
        first, *rest = args
        split = rest.index("--") if "--" in rest else len(rest)
        return json.loads(self.run(first, *rest[:split], "--json", *rest[split:], **options).stdout)

    def lsp(self, **options):
        return Lsp(self, **options)

    @property
    def client(self):
        """A subscribed client, made again after the server went away."""
        if self._client is None or self._client.process.poll() is not None:
            self._client = self.lsp().subscribe()
        return self._client

    def call(self, tool, /, **arguments):
        return self.client.call(tool, **arguments)

    def ok(self, tool, /, **arguments):
        result = self.call(tool, **arguments)
        assert result["ok"], result
        return result

    def until(self, holds):
        """Asks `holds()`, which may call operations, again after each push from the server."""
        while True:
            seen = len(self.client.notifications)
            if value := holds():
                return value
            self.client.wait(lambda seen=seen: len(self.client.notifications) > seen)

    def pid(self):
        return self.json("server", "status")["pid"]

    def state_dir(self):
        return Path(self.json("server", "status")["socket"]).parent

    def kill_server(self):
        """SIGKILL; its keeper starts another."""
        server = psutil.Process(self.pid())
        server.send_signal(signal.SIGKILL)
        psutil.wait_procs([server], timeout=PATIENCE)
        self._client = None

    def stop_server(self):
        assert self.run("server", "stop").returncode == 0
        self._client = None

    def close(self):
        """Returns what the server logged as a fault of its own."""
        for process in self._processes:
            process.kill()
            process.wait()
            for pipe in (process.stdin, process.stderr):
                with contextlib.suppress(OSError):
                    pipe and pipe.close()
        for socket in self.loopd_home.glob("state/*/server.sock"):
            _stop_server_at(socket)
        logs = [*self.loopd_home.glob("state/*/server.log"), *self.loopd_home.glob("state/*/crash.log")]
        return "".join(text for log in logs if "Traceback" in (text := log.read_text()))


def _stop_server_at(socket):
    from loopd.client import sockets

    link = sockets.dial(socket)
    if link is None:
        return
    with (
        link,
        link.makefile("rb") as stream,
        contextlib.suppress(OSError, ValueError, KeyError, psutil.Error),
    ):
        link.settimeout(PATIENCE)
        link.sendall(json.dumps({"handshake": 1, "version": "0", "folder": os.sep}).encode() + b"\n")
        server = psutil.Process(json.loads(stream.readline())["pid"])
        server.terminate()
        psutil.wait_procs([server], timeout=PATIENCE)


class Gate:
    """A FIFO by which a test and a shell command wait for each other, with no sleeping."""

    def __init__(self, folder, name="gate"):
        self.path = Path(folder, name)
        os.mkfifo(self.path)
        self.wait = f"cat '{self.path}' >/dev/null"

    def reached(self):
        """Returns once a command is at `wait`. Closing the returned file lets it go on."""
        return self.path.open("wb", buffering=0)

    def open(self):
        self.reached().close()
