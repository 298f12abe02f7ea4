"""Command sessions as the editor's own terminals."""

import re

import psutil
import pytest
from playwright.sync_api import expect

from tests.support.repos import make_repo

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("vscode")]

SHELL = "env PS1='ready> ' bash --norc"
FLOOD_BYTES = 10 * 2**20


def enter(window, line):
    window.keyboard.type(f"{line}\n")


def test_a_terminal_is_a_view_of_a_command_that_outlives_it(editor, loopd):
    make_repo(loopd.repo)
    with editor.window(loopd) as window:
        terminal = window.terminal
        window.open_sidebar()
        expect(window.view("Commands")).to_contain_text("No commands yet")
        assert not loopd.json("server", "status")["running"], "looking is not using"

        window.view("Commands").get_by_role("button", name="New command").last.click()
        window.type("Command line", SHELL)
        expect(terminal).to_contain_text("ready>")
        expect(window.pill).to_contain_text("1 command")
        (command,) = loopd.ok("loopd_command_list")["commands"]
        target = {"command_id": command["id"]}

        assert "/usr/bin" not in psutil.Process(command["pid"]).environ()["PATH"].split(":")

        # Keys, colour, size, paste and Ctrl+C all reach the process.
        enter(window, r"printf '\e[31m%s\e[0m\n' é$((6*7))")
        expect(terminal.locator(".xterm-fg-1")).to_have_text("é42")
        window.keyboard.press("ArrowUp")
        window.keyboard.press("Enter")
        expect(terminal.locator(".xterm-fg-1")).to_have_count(2)
        width = loopd.ok("loopd_command_get", **target)["command"]["cols"]
        window.page.set_viewport_size({"width": 1180, "height": 1000})
        loopd.until(lambda: loopd.ok("loopd_command_get", **target)["command"]["cols"] < width)
        window.page.evaluate("navigator.clipboard.writeText('echo pasted-$((1+1))')")
        window.keyboard.press("Control+Shift+v")
        expect(terminal).to_contain_text("pasted-$((1+1))")
        enter(window, r"; printf '\e[6n'; read -d R; (echo asleep-$((1+2)); exec sleep 1000)")
        expect(terminal).to_contain_text(re.compile("pasted-2.*asleep-3"))
        window.keyboard.press("Control+c")
        enter(window, "echo status-$?")
        expect(terminal).to_contain_text("status-130")

        # Closing detaches. The replay must not make the terminal answer that old query again.
        window.command("Terminal: Kill the Active Terminal Instance")
        expect(terminal).to_have_count(0)
        loopd.ok("loopd_command_write", **target, input="echo while-$((2+2))-away\n")
        window.row("Commands", "bash", "running").click()
        expect(terminal).to_contain_text(re.compile("status-130.*while-4-away"))
        terminal.click(force=True)
        enter(window, "echo again-$((2+3))")
        expect(terminal).to_contain_text(re.compile(r"ready> echo again-\$\(\(2\+3\)\)\s*again-5"))

        window.reload()
        expect(terminal).to_contain_text("again-5")

        # A flood leaves the window, the extension and the keyboard working.
        terminal.click(force=True)
        enter(window, "yes flood")
        loopd.client.request("loopd/command/attach", target)
        pushes = loopd.client.notifications
        loopd.client.wait(lambda: pushes and pushes[-1]["params"].get("offset", 0) > FLOOD_BYTES)
        loopd.ok("loopd_command_detach", **target)
        expect(terminal).to_contain_text("floodflood")
        window.command("Loopd: New command")
        window.expect_prompt("Command line")
        window.input.press("Escape")
        terminal.click(force=True)
        window.keyboard.press("Control+c")
        enter(window, "echo dry-$((3+3))")
        expect(terminal).to_contain_text("dry-6")

        window.keyboard.press("Control+]")
        expect(terminal.filter(has_text="dry-6")).to_have_count(0)
        running = window.row("Commands", "bash", "running")
        expect(window.menu(running).filter(has_text="Remove a command")).to_have_count(0)
        window.keyboard.press("Escape")
        window.focus_view("Commands")
        window.keyboard.press("g")
        window.keyboard.press("x")
        expect(window.status_bar).to_contain_text("doesn't apply")
        window.keyboard.press("Shift+X")
        expect(window.row("Commands", "bash", "(stopped|failed)")).to_be_visible()
        expect(window.pill).to_be_hidden()

        window.keyboard.press("o")
        expect(terminal).to_contain_text(re.compile(r"dry-6.*\[.*(terminated|SIGKILL).*\]"))
        window.focus_view("Commands")
        window.keyboard.press("c")
        expect(window.rows("Commands")).to_have_count(0)
        window.command("Loopd: Show completed")
        expect(window.rows("Commands")).to_have_count(1)

        # A terminal says when its replay lacks the start, and follows a restart.
        line = f"mkdir {loopd.scratch}/once 2>&- && seq -f %070g 8000; echo pid-$$-; sleep 1000"
        long = loopd.ok("loopd_command_start", title="long", command=line, shell=True)["command"]
        loopd.ok("loopd_command_attach", command_id=long["id"])
        loopd.until(lambda: "pid-" in loopd.ok("loopd_command_get", command_id=long["id"])["output"])
        loopd.ok("loopd_command_detach", command_id=long["id"])
        expect(window.row("Commands", "long")).to_be_visible()
        window.command("Notifications: Clear All Notifications")
        window.row("Commands", "long").click()
        expect(terminal).to_contain_text(f"pid-{long['pid']}-")
        window.accept("log", "Open log")
        expect(window.editor.locator(".tab.active")).to_contain_text("long")
        window.choose_from_menu(window.row("Commands", "long"), "Restart")
        expect(terminal).to_contain_text(re.compile(r"\[restarted\]\s*pid-"))
        expect(window.pill).to_contain_text("1 command")
