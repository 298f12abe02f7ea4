"""Installing, starting up, and what goes wrong before any work does."""

import re
import shutil

import pytest

from tests.nvim.editor import PLUGIN
from tests.support.programs import ROOT
from tests.support.repos import make_repo

pytestmark = [pytest.mark.slow, pytest.mark.offline]

SNIPPETS = re.findall(r"```lua\n(.*?)```", (ROOT / "docs/neovim.md").read_text(), re.S)
LOADED = "return vim.tbl_filter(function(name) return name:find('^loopd') end, vim.tbl_keys(package.loaded))"
RECORD = """
    notes, events = {}, {}
    vim.notify = function(message) table.insert(notes, message) end
    local function record(event) events[event.match] = event.data end
    vim.api.nvim_create_autocmd("User", { pattern = "Loopd*", callback = record })
"""
FLOATING_PICKER = """
    vim.ui.select = function(items, options, done)
      local buffer = vim.api.nvim_create_buf(false, true)
      vim.api.nvim_buf_set_lines(buffer, 0, -1, true, vim.tbl_map(options.format_item, items))
      local place = { relative = "editor", row = 5, col = 5, width = 40, height = 9 }
      local window = vim.api.nvim_open_win(buffer, true, place)
      vim.keymap.set("n", "<CR>", function()
        local item = items[vim.fn.line(".")]
        vim.api.nvim_win_close(window, true)
        done(item)
      end, { buffer = buffer })
    end
"""
BAD_SETTINGS = [
    (
        {"cmd": "no-such-loopd"},
        "`no-such-loopd` was not found. Run `uv tool install .` in a checkout of Loopd.",
    ),
    ({"cmd": ["sh", "-c", "echo 'loopd: It broke.' >&2; exit 1"]}, "It broke."),
    ({"cmd": "true"}, "`loopd lsp` ended without answering. Try :checkhealth loopd."),
    ({"cmd": 3}, "The setting `cmd` must be a program, or a list of a program and its arguments."),
    ({"termnal": "tab"}, "There is no setting `termnal`. The settings are `cmd` and `terminal`."),
    ("loopd", "vim.g.loopd must be a table. See :help loopd-config."),
]
BAD_LINES = {
    "strt": "There is no subcommand `strt`. Did you mean `start`?",
    "start x --tasks run --quiet": "`start` has no --quiet. If it belongs to a value, quote the value.",
    "start x --max-iterations many": "--max-iterations must be a whole number, not `many`.",
    "start x --isolate=maybe": "--isolate must be true or false, not `maybe`.",
    "start x --agent": "--agent needs a value.",
    "gc now": "`gc` takes no text, but was given `now`.",
    "stop": "“Stop the loop” doesn't apply to anything now.",
    "kill cmd-0": "“Kill a command” doesn't apply to cmd-0 now.",
}


def test_from_installing_to_a_first_command(launch, loopd, version):
    checkout = loopd.home / "src/loopd"
    shutil.copytree(PLUGIN, checkout / "nvim-client")
    make_repo(checkout)
    way = "vim.pack.add" if version == "0.12" else "vim.opt.runtimepath"
    nvim = launch(init=next(snippet for snippet in SNIPPETS if snippet.startswith(way)))
    if version == "0.12":
        nvim.see("Proceed?")
        nvim.press("y")
    nvim.until(lambda: nvim.eval("v:vim_did_enter"))
    assert nvim.eval("exists(':Loopd')") == 2
    assert nvim.lua(LOADED) == []
    keys = [each["lhs"] for each in nvim.api("nvim_get_keymap", "") if "Loopd" in each.get("rhs", "")]
    assert keys and all(key.startswith("<Plug>(loopd") for key in keys)
    nvim.enter(":help loopd-dashboard")
    nvim.see("It has four tabs")
    nvim.enter(":quit")

    def completions(line):
        return nvim.api("nvim_call_function", "getcompletion", [line, "cmdline"])

    def says(line):
        nvim.lua("notes = {}")
        nvim.enter(f":Loopd {line}")
        return nvim.until(lambda: nvim.lua("return notes"), f"a message after {line!r}")

    # None of these starts a server.
    assert completions("Loopd resu") == ["resume", "resume-now"]
    assert completions("vertical Loopd start x --verify") == ["--verify-command", "--verify-timeout"]
    assert nvim.lua("return require('loopd').statusline()") == ""
    nvim.enter(":checkhealth loopd")
    nvim.until(lambda: "No server runs" in nvim.text())
    assert "ERROR" not in nvim.text() and ":Loopd init" in nvim.text()
    nvim.enter(":bwipeout")
    assert not loopd.json("server", "status")["running"]

    nvim.lua(RECORD)
    for settings, message in BAD_SETTINGS:
        nvim.lua("require('loopd').setup(...)", settings)
        assert says("") == says("start") == [message]
        assert nvim.eval("winnr('$')") == 1
    nvim.lua("vim.g.loopd = { terminal = 'split' }")
    for line, message in BAD_LINES.items():
        assert says(line) == [message]
    (refusal,) = says("task-add x")
    assert refusal == loopd.call("task_create", title="x")["message"]

    (news,) = says("new --title Greeting --command-line \"sh -c 'echo hello --world; exit 4'\"")
    assert "Greeting" in news
    nvim.see("hello --world", "exited with code 4")
    assert nvim.eval("[tabpagenr('$'), winnr('$')]") == [1, 2]
    events = nvim.lua("return events")
    assert events["LoopdChanged"]["connected"] and news.startswith(events["LoopdMessage"]["text"])
    nvim.press("q")
    nvim.lose("hello --world")
    nvim.enter(':execute "normal \\<Plug>(loopd-commands)" | colorscheme blue')
    nvim.see("✗ Greeting")
    assert nvim.api("nvim_get_hl", 0, {"name": "LoopdFailed"})["link"] == "DiagnosticError"
    nvim.lua(FLOATING_PICKER)
    nvim.press("a")
    nvim.see("Remove a command", "✗ Greeting")
    nvim.press("/Remove a<CR><CR>")
    nvim.see("No commands yet")
    nvim.press("q:checkhealth loopd<CR>")
    nvim.until(lambda: f"The server runs as process {loopd.pid()}" in nvim.text() and "git:" in nvim.text())
    nvim.quit()


@pytest.mark.parametrize("version", ["0.10"])
def test_an_old_neovim_is_told_so(launch):
    nvim = launch()
    nvim.press(":Loopd st<Tab><CR>")
    nvim.see("Loopd needs Neovim 0.11 or newer.")
    assert nvim.messages() == "Loopd needs Neovim 0.11 or newer."
    nvim.quit()
