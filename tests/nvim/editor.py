"""A real Neovim, driven by keys and read from its screen, as its own user interface would."""

import itertools
import os
import re
import select
import subprocess
import time

import msgpack

from tests.support.programs import ROOT, installed_program
from tests.support.server import PATIENCE

PLUGIN = ROOT / "nvim-client"
INIT = f"""
vim.opt.runtimepath:append([[{PLUGIN}]])
vim.o.statusline = "%t%=%{{%v:lua.require'loopd'.statusline()%}}"
"""
_REQUEST, _RESPONSE = 0, 1
_TRACES = re.compile(r"stack traceback|Unexpected fault|Error executing|Error detected|Error in |E\d{3,4}:")


def program(version):
    return installed_program(f"nvim/{version}/bin/nvim", "nvim")


def environment(loopd):
    folders = ("CONFIG_HOME", "DATA_HOME", "STATE_HOME", "CACHE_HOME", "CONFIG_DIRS", "DATA_DIRS")
    return loopd.env | {f"XDG_{name}": str(loopd.home / name.lower()) for name in folders}


class Editor:
    def __init__(self, loopd, version, *, init=INIT, cwd=None, size=(80, 24)):
        init_file = loopd.home / "init.lua"
        init_file.write_text(init)
        self.process = subprocess.Popen(
            [program(version), "--embed", "-n", "-i", "NONE", "-u", init_file, "--cmd", "set shortmess+=I"],
            cwd=cwd or loopd.repo,
            env=environment(loopd),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self.lines = [""]
        self._grid = []
        self._answers = {}
        self._ids = itertools.count()
        self._unpacker = msgpack.Unpacker(unicode_errors="replace", strict_map_key=False)
        self.api("nvim_ui_attach", *size, {"ext_linegrid": True})

    @property
    def screen(self):
        return "\n".join(self.lines)

    def api(self, method, *args):
        number = next(self._ids)
        data = memoryview(msgpack.packb([_REQUEST, number, method, args]))
        while data:
            data = data[self.process.stdin.write(data) :]
        self.until(lambda: number in self._answers, f"an answer to {method}")
        fault, result = self._answers.pop(number)
        assert fault is None, fault
        return result

    def lua(self, code, *args):
        return self.api("nvim_exec_lua", code, args)

    def eval(self, expression):
        return self.api("nvim_eval", expression)

    def press(self, keys):
        self.api("nvim_input", keys)

    def enter(self, line):
        """Types the line as it is, then Enter."""
        self.press(line.replace("<", "<lt>") + "<CR>")

    def answer(self, prompt, line):
        self.until(lambda: prompt in self.lines[-1], f"the prompt {prompt!r}")
        self.enter(line)

    def choose(self, label):
        """In the builtin vim.ui.select."""
        item = rf"^(\d+): {re.escape(label)}"
        found = self.until(lambda: "Type number" in self.screen and re.search(item, self.screen, re.M), label)
        self.enter(found[1])

    def see(self, *texts):
        self.until(lambda: all(text in self.screen for text in texts), texts)

    def lose(self, text):
        self.until(lambda: text not in self.screen, f"{text!r} to go")

    def selected(self):
        return self.api("nvim_get_current_line")

    def select(self, text):
        """Walks the dashboard's list, from the top, to the row with this text."""
        self.until(lambda: text in self.text(), f"a row with {text!r}")
        self.press("g")
        while text not in (line := self.selected()):
            place = self.eval("line('.')")
            self.press("j")
            assert self.eval("line('.')") > place, f"no row has {text!r}; the last is {line!r}\n{self.screen}"

    def text(self):
        return "\n".join(self.api("nvim_buf_get_lines", 0, 0, -1, True))

    def lose_link(self):
        """Ends its `loopd lsp`, and leaves the server be."""
        self.lua("vim.lsp.get_clients({name = 'loopd'})[1].rpc.terminate()")

    def messages(self):
        return self.eval("execute('messages')").strip()

    def until(self, holds, what="a condition"):
        """Asks `holds()` again whenever Neovim sends something, and a few times a second."""
        deadline = time.monotonic() + PATIENCE
        while not (value := holds()):
            assert time.monotonic() < deadline, f"waited in vain for {what}:\n{self.screen}"
            if select.select([self.process.stdout], [], [], 0.2)[0]:
                self._read()
        return value

    def _read(self):
        data = os.read(self.process.stdout.fileno(), 2**20)
        self._unpacker.feed(data)
        for kind, *rest in self._unpacker:
            if kind == _RESPONSE:
                self._answers[rest[0]] = rest[1:]
            elif rest[0] == "redraw":
                for name, *calls in rest[1]:
                    for arguments in calls:
                        getattr(self, f"_on_{name}", lambda *_: None)(*arguments)

    def _on_grid_resize(self, _, width, height):
        self._grid = [[" "] * width for _ in range(height)]

    def _on_grid_clear(self, grid):
        self._on_grid_resize(grid, len(self._grid[0]), len(self._grid))

    def _on_grid_line(self, _, row, column, cells, *__):
        text = [cell[0] for cell in cells for _ in range(cell[2] if len(cell) > 2 else 1)]
        self._grid[row][column : column + len(text)] = text

    def _on_grid_scroll(self, _, top, bottom, left, right, rows, __):
        before = [line[left:right] for line in self._grid]
        for row in range(max(top, top - rows), min(bottom, bottom - rows)):
            self._grid[row][left:right] = before[row + rows]

    def _on_flush(self):
        self.lines = ["".join(line).rstrip() for line in self._grid]
        assert not _TRACES.search(self.screen), f"a Lua trace is on the screen:\n{self.screen}"

    def quit(self):
        """As a user would, after checking that no trace was ever shown."""
        self.press("<C-\\><C-n>")
        assert not _TRACES.search(messages := self.messages()), messages
        self.process.stdin.write(msgpack.packb([2, "nvim_input", [":qall!<CR>"]]))
        self.until(lambda: self.process.poll() is not None, "Neovim to quit")
        assert self.process.returncode == 0

    def close(self):
        self.process.kill()
        self.process.wait()
        self.process.stdin.close()
        self.process.stdout.close()
