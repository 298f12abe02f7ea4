"""What the plugin costs Neovim: `python -m benchmarks.nvim_startup` (needs .ci/install/nvim).

Start-up is read from Neovim's own `--startuptime`. The stalls are the longest wait for an answer from Neovim
while a terminal floods, beside that for Neovim's own `:terminal` on the same flood.
"""

import statistics
import subprocess
import tempfile
import time

from tests.nvim.editor import PLUGIN, Editor, environment, program
from tests.support.server import Loopd

VERSIONS = ("0.11", "0.12")
STARTS = 40
FLOOD_SECONDS = 5


def start_up(loopd, version):
    """The median milliseconds spent in the plugin's file, and in all."""
    log, own, whole = loopd.scratch / "startup.log", [], []
    for _ in range(STARTS):
        log.unlink(missing_ok=True)
        options = ["--headless", "--clean", "--startuptime", log, "--cmd", f"set runtimepath+={PLUGIN}"]
        quit_when_started = "autocmd VimEnter * call timer_start(0, {-> execute('qall')})"
        subprocess.run(
            [program(version), *options, "-c", quit_when_started], env=environment(loopd), check=True
        )
        lines = log.read_text().splitlines()
        own += [float(line.split()[1]) for line in lines if line.endswith("plugin/loopd.lua")]
        whole += [float(line.split()[0]) for line in lines if "NVIM STARTED" in line]
    return statistics.median(own), statistics.median(whole)


def longest_stall(loopd, version, command):
    editor = Editor(loopd, version)
    try:
        editor.enter(f":{command} yes flood")
        editor.see("flood\nflood")
        longest, end = 0.0, time.perf_counter() + FLOOD_SECONDS
        while (asked := time.perf_counter()) < end:
            editor.eval("1")
            longest = max(longest, time.perf_counter() - asked)
        return longest * 1000
    finally:
        editor.close()


def main():
    for version in VERSIONS:
        with tempfile.TemporaryDirectory() as scratch:
            loopd = Loopd(scratch)
            try:
                own, whole = start_up(loopd, version)
                print(f"Neovim {version} start-up: {own:.2f} ms of {whole:.1f} ms ({own / whole:.1%})")
                builtin, ours = (longest_stall(loopd, version, each) for each in ("terminal", "Loopd new"))
                print(f"Neovim {version} stall in a flood: {ours:.0f} ms, {ours / builtin:.2f}× :terminal")
            finally:
                loopd.close()


if __name__ == "__main__":
    main()
