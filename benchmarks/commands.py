"""Command sessions beside a bare read loop, tmux and grep: `python -m benchmarks.commands [PART...]`.

Each figure is the best of several rounds, in which the two sides take turns.
"""

import argparse
import base64
import contextlib
import json
import os
import pty
import shlex
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
import tty
from pathlib import Path

import psutil

from benchmarks.plumbing import MB, Client, report, timed
from tests.support.server import Loopd

LAST_LINE = "the very last line"
KEYSTROKES = 500
PATTERNS = ["very last", "^the .* line$", "FATAL|panic|very last", "(FATAL|very) last", "[a-z]+ last l"]


class Bench:
    def __init__(self, folder, rounds):
        self.folder = folder
        self.rounds = rounds
        self.loopd = Loopd(folder)
        self.client = Client(self.loopd)
        self.client.call("loopd_command_list")
        self.server = psutil.Process(self.loopd.pid())
        self.tmux = shutil.which("tmux") and [shutil.which("tmux"), "-S", folder / "tmux", "-f", os.devnull]

    def text_file(self, megabytes, level="INFO"):
        path = self.folder / f"{megabytes}-{len(level)}.txt"
        if not path.exists():
            lines = (
                f"12:{n % 60:02}:{n * 7 % 60:02} {level} worker-{n % 13} GET /api/items/{n * 7919} "
                f"took {n * 31 % 997}ms and sent {n * 104729 % 99991} bytes\n"
                for n in range(20_000)
            )
            block = "".join(lines).encode()[:MB].rpartition(b"\n")[0].ljust(MB - 1) + b"\n"
            with path.open("wb") as file:
                file.writelines([block] * megabytes + [LAST_LINE.encode() + b"\n"])
        return str(path)

    def best(self, **sides):
        rounds = [{name: measure() for name, measure in sides.items()} for _ in range(self.rounds)]
        return {name: min(each[name] for each in rounds) for name in sides}

    @contextlib.contextmanager
    def tmux_running(self, script):
        def tmux(*arguments):
            subprocess.run([*self.tmux, *arguments], env=self.loopd.env, check=True)

        tmux("new-session", "-d", "-x", "80", "-y", "24", script, ";", "set", "-g", "status", "off")
        try:
            yield tmux
        finally:
            tmux("kill-server")
            (self.folder / "tmux").unlink(missing_ok=True)


def throughput(bench):
    source, client = bench.text_file(200), bench.client

    def bare():
        master, slave = pty.openpty()
        began = time.perf_counter()
        with subprocess.Popen(["cat", source], stdout=slave), open(bench.folder / "bare", "wb", 0) as log:
            os.close(slave)
            with contextlib.suppress(OSError):
                while data := os.read(master, 2**16):
                    log.write(data)
        took = time.perf_counter() - began
        os.close(master)
        os.unlink(bench.folder / "bare")
        return took

    def through_loopd(kind="command_exit", **watch):
        began = time.perf_counter()
        command_id = client.start("cat", source, **watch)
        client.message(kind)
        took = time.perf_counter() - began
        client.remove(command_id)
        return took

    def viewed():
        began = time.perf_counter()
        command_id = client.start("cat", source, notify_on_exit=False)
        client.send("loopd/command/attach", {"command_id": command_id, "offset": 0}, id=1)
        # Kept and decoded later, as it is the server that is being timed.
        bodies = []
        while b"loopd/command/ended" not in (body := client.body())[:80]:
            bodies.append(body)
        took = time.perf_counter() - began
        pushes = (message["params"] for message in map(json.loads, bodies) if "method" in message)
        received = sum(len(base64.b64decode(push["data"])) for push in pushes)
        assert received == client.call("loopd_command_get", command_id=command_id)["totalBytes"] > 200 * MB
        client.remove(command_id)
        return took

    def through_tmux():
        log = bench.folder / "piped"
        signal = shlex.join(map(str, [*bench.tmux, "wait-for", "-S", "done"]))
        with bench.tmux_running(f"read go; cat {shlex.quote(source)}; {signal}; read end") as tmux:
            tmux("pipe-pane", f"cat > {shlex.quote(str(log))}")
            took = timed(lambda: tmux("send-keys", "Enter", ";", "wait-for", "done"))
        log.unlink()
        return took

    best = bench.best(
        bare=bare,
        alone=through_loopd,
        viewed=viewed,
        until=lambda: through_loopd("watch_until", watch_until="very last"),
        anchored=lambda: through_loopd("watch_until", watch_until="^the .* line$"),
    )
    report("200 MB, nobody attached", best["alone"], "read loop", best["bare"], 1.1)
    report("200 MB, a viewer gets every byte", best["viewed"], "read loop", best["bare"], 1.5)
    report("200 MB, until /very last/", best["until"], "read loop", best["bare"], 1.5)
    report("200 MB, until /^the .* line$/", best["anchored"], "read loop", best["bare"], 1.5)
    if bench.tmux:
        report("200 MB, tmux pipe-pane (one round)", through_tmux(), "read loop", best["bare"])


def median_echo(press_and_see):
    times = []
    for number in range(KEYSTROKES):
        key = b"abcdefg"[number % 7 :][:1]
        times.append(timed(lambda key=key: press_and_see(key)))
        time.sleep(0.002)
    return statistics.median(times) * 1000


def echo(bench):
    client, script = bench.client, "stty raw -echo; printf ready; cat"

    def through_loopd():
        command_id = client.start("sh", "-c", script, watch_until="ready", watch_until_action="keep")
        client.message("watch_until")
        client.call("loopd_command_attach", command_id=command_id, offset=len("ready"))

        def press_and_see(key):
            client.type(command_id, key)
            assert base64.b64decode(json.loads(client.body())["params"]["data"]) == key

        median = median_echo(press_and_see)
        client.remove(command_id)
        return median

    def through_tmux():
        master, slave = pty.openpty()
        tty.setraw(slave)

        def see(text):
            seen = b""
            while text not in seen:
                seen += os.read(master, 2**16)

        with bench.tmux_running(script):
            viewer = subprocess.Popen([*bench.tmux, "attach"], stdin=slave, stdout=slave, env=bench.loopd.env)
            see(b"ready")
            median = median_echo(lambda key: (os.write(master, key), see(key)))
        os.close(master)
        os.close(slave)
        viewer.wait()
        return median

    if not bench.tmux:
        print("Keystroke echo: tmux is not installed, so there is nothing to compare with.")
        return
    best = bench.best(loopd=through_loopd, tmux=through_tmux)
    report("Keystroke echo through `loopd lsp`, median", best["loopd"], "tmux", best["tmux"], 4, "ms")


def memory(bench):
    client, stalled = bench.client, Client(bench.loopd)
    command_id = client.start("sh", "-c", 'read go; cat "$0"', bench.text_file(200))
    stalled.call("loopd_command_attach", command_id=command_id)
    processes = [bench.server, psutil.Process(stalled.process.pid)]
    samples, done = [], threading.Event()

    def sample():
        samples.append(sum(process.memory_info().rss for process in processes))

    def keep_sampling():
        while not done.wait(0.01):
            sample()

    sample()
    threading.Thread(target=keep_sampling).start()
    client.type(command_id, b"\r")
    client.message("command_exit")
    done.set()
    growth = (max(samples) - samples[0]) / MB
    print(f"{'Memory growth, 200 MB with a stalled viewer':58} {growth:8.1f} MB  (target 30)")
    stalled.process.kill()
    client.remove(command_id)


def idle(bench, seconds=5):
    def cpu_used():
        time.sleep(1)
        before = sum(bench.server.cpu_times()[:2])
        time.sleep(seconds)
        return (sum(bench.server.cpu_times()[:2]) - before) * 1000

    without = cpu_used()
    commands = [bench.client.start("cat", watch_until="never") for _ in range(100)]
    print(
        f"{f'CPU in {seconds} s with 100 idle commands':58} {cpu_used():8.0f} ms  with none {without:.0f} ms"
    )
    for command_id in commands:
        bench.client.remove(command_id)


def search(bench):
    client, other = bench.client, Client(bench.loopd)
    other.call("loopd_command_list")
    for name, level in (("100 MB", "INFO"), ("100 MB in colour", "\x1b[32mINFO\x1b[0m")):
        source = bench.text_file(100, level)
        command_id = client.start("cat", source)
        client.message("command_exit")

        def ours(pattern, command_id=command_id):
            page = client.call("loopd_command_get", command_id=command_id, pattern=pattern, offset_bytes=0)
            assert page["output"] == LAST_LINE + "\r\n"

        def grep(pattern, source=source):
            found = subprocess.run(["grep", "-E", pattern, source], capture_output=True, text=True)
            assert found.stdout == LAST_LINE + "\n"

        for pattern in PATTERNS:
            best = bench.best(
                ours=lambda p=pattern: timed(lambda: ours(p)), grep=lambda p=pattern: timed(lambda: grep(p))
            )
            report(f"Search {name} for /{pattern}/", best["ours"], "grep -E", best["grep"], 3)
        searching = threading.Thread(target=lambda: [ours(pattern) for pattern in PATTERNS])
        searching.start()
        waits = []
        while searching.is_alive():
            waits.append(timed(lambda: other.call("loopd_command_list")) * 1000)
        print(f"  other requests meanwhile: median {statistics.median(waits):.1f} ms, worst {max(waits):.1f}")
        client.remove(command_id)


# Memory comes first, while the server has not yet grown for anything else.
PARTS = {part.__name__: part for part in (memory, throughput, echo, idle, search)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; default: all")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"there is no part {unknown.pop()}")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options.rounds)
        try:
            for name in options.parts or PARTS:
                PARTS[name](bench)
        finally:
            faults = bench.loopd.close()
    assert not faults, faults


if __name__ == "__main__":
    main()
