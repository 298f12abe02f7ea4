"""What the benchmarks share: a scratch server, a lean client, and the lines that they print."""

import argparse
import base64
import contextlib
import json
import os
import select
import subprocess
import tempfile
import time

import psutil

from loopd.client.framing import Frames, frame
from tests.support.server import PATIENCE, Loopd

MB = 10**6


class Client:
    """On `loopd lsp`, with no thread between it and the pipe."""

    def __init__(self, loopd):
        self.process = loopd.start("lsp", stdin=subprocess.PIPE, text=False)
        self._frames = Frames()

    def send(self, method, params, **more):
        message = {"jsonrpc": "2.0", "method": method, "params": params, **more}
        os.write(self.process.stdin.fileno(), frame(json.dumps(message).encode()))

    def body(self):
        while (body := self._frames.next()) is None:
            data = os.read(self.process.stdout.fileno(), 2**16)
            assert data, "the server hung up"
            self._frames.feed(data)
        return body

    def call(self, tool, **arguments):
        self.send("loopd/call", {"tool": tool, "arguments": arguments}, id=1)
        while "result" not in (message := json.loads(self.body())):
            assert "error" not in message, message
        assert message["result"]["ok"], message
        return message["result"]

    def start(self, *argv, **options):
        return self.call("loopd_command_start", command=argv[0], args=argv[1:], **options)["command_id"]

    def message(self, kind):
        while not any(each["kind"] == kind for each in self.call("read_inbox", wait_seconds=600)["messages"]):
            pass

    def type(self, command_id, keys):
        self.send("loopd/command/input", {"command_id": command_id, "data": base64.b64encode(keys).decode()})

    def remove(self, command_id):
        self.call("loopd_command_terminate", command_id=command_id, remove=True)

    def finish_loop(self, **arguments):
        took, loop = self.timed_loop(**arguments)
        assert loop["iterations"] == len(arguments["tasks"])
        return took

    def timed_loop(self, **arguments):
        """Seconds from the request to the message that the goal is met, and the loop."""
        began = time.perf_counter()
        self.call("setup_loop", goal="Benchmark", **arguments)
        self.message("loop_outcome")
        took = time.perf_counter() - began
        loop = self.call("get_loop")["loop"]
        assert loop["outcome"] == "goal_met", loop["reason"]
        return took, loop


class Treadmill:
    """A loop whose worker only changes a file, so that an iteration's time is all Loopd's."""

    def __init__(self, loopd, tasks):
        fifo = loopd.scratch / f"ticks-{tasks}"
        os.mkfifo(fifo)
        self._ticks = os.open(fifo, os.O_RDWR)
        self._loopd = loopd
        worker = f"echo $LOOPD_TASK_ID > latest.txt; echo > '{fifo}'"
        loopd.ok("setup_loop", goal="Benchmark", verify_command="false", worker=worker, tasks=titles(tasks))
        self.seconds_each(1)

    def seconds_each(self, iterations):
        """The mean of the next so many."""
        while select.select([self._ticks], [], [], 0)[0]:
            os.read(self._ticks, 2**16)
        self._tick()
        return timed(lambda: [self._tick() for _ in range(iterations)]) / iterations

    def close(self):
        self._loopd.ok("clear_loop")
        os.close(self._ticks)

    def _tick(self):
        assert select.select([self._ticks], [], [], PATIENCE)[0], "the loop has stopped"
        os.read(self._ticks, 1)


@contextlib.contextmanager
def scratch_loopd():
    with tempfile.TemporaryDirectory() as folder:
        loopd = Loopd(folder)
        try:
            yield loopd
        finally:
            faults = loopd.close()
    assert not faults, faults


def sizes(description, **defaults):
    """Each default becomes an option, so that a benchmark can be tried at another size."""
    parser = argparse.ArgumentParser(description=description)
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"default: {default:,}")
    return parser.parse_args()


def titles(number):
    return [f"Move module {each} to the new interface" for each in range(number)]


def timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def megabytes(process: psutil.Process):
    return process.memory_info().rss / MB


def verdict(value, target, *, at_least=False):
    if target is None:
        return ""
    met = value >= target if at_least else value <= target
    return f"  (target {'at least ' * at_least}{target}: {'met' if met else 'MISSED'})"


def report(work, ours, other, theirs, target=None, unit="s", *, at_least=False):
    pair = f"{ours:8.3f} {unit:2}  {other:10} {theirs:8.3f} {unit:2}"
    print(f"{work:58} {pair} {ours / theirs:6.2f}x{verdict(ours / theirs, target, at_least=at_least)}")


def figure(work, value, unit, target=None):
    print(f"{work:58} {value:8.1f} {unit}{verdict(value, target)}")
