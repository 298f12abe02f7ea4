"""Terminals, and every key and colon command of the Commands tab."""

import pytest

from tests.support.repos import write
from tests.support.server import Gate

pytestmark = [pytest.mark.slow, pytest.mark.offline]

PROGRAMS = {
    "echoer": """#!/bin/bash
        trap 'echo interrupted' INT
        echo "ready with [$1]"
        while read -r line || [ $? -gt 128 ]; do echo "got [$line]"; done
    """,
    "asker": "#!/bin/sh\nprintf 'asked\\033[6n\\n'; exec cat\n",
}


def test_commands_by_every_key_and_colon_command_and_in_terminals(launch, loopd):
    write(loopd.repo, PROGRAMS)
    nvim = launch()

    def newest():
        return max(loopd.ok("loopd_command_list")["commands"], key=lambda command: command["startedAt"])

    def output(command):
        return loopd.ok("loopd_command_get", command_id=command["id"])["output"]

    def detach():
        nvim.press("<C-]>")
        nvim.see("Details")

    def sizes_agree():
        return nvim.eval("[winwidth(0), winheight(0)]") == [newest()["cols"], newest()["rows"]]

    nvim.enter(":Loopd")
    for keys, empty in {
        "<Tab>": "No goals",
        "l": "No commands",
        "lh": "No goals",
        "<S-Tab>": "No loop",
    }.items():
        nvim.press(keys)
        nvim.see(empty)
    nvim.press("ll")
    nvim.enter(':new ./echoer "two words"')
    nvim.see("ready with [two words]", "CTRL-] detach")
    echoer = newest()
    detach()

    for keys, hint in {
        "p": "p works on the Loops and Goals tabs.",
        "A": "A works on the Goals tab.",
        "r": "r works on the Loops and Goals tabs.",
        "N": "N works on the Goals tab.",
        "L": "L works on the Loops and Goals tabs.",
        ":agent other<CR>": ":agent works on the Goals tab.",
        ":agents<CR>": ":agents works on the Goals tab.",
        "x": "“Remove a command” doesn't apply to this row while it is running.",
    }.items():
        nvim.press(keys)
        nvim.see(hint)
    nvim.enter(":watch got .bare")
    nvim.see("watching")
    nvim.enter(":type pause")
    nvim.enter(":bare 'text' --here")
    nvim.see("(:Loopd inbox)")
    assert [line for line in output(echoer).splitlines() if "got" in line] == [
        "got [pause]",
        "got [bare 'text' --here]",
    ]
    for count, keys in enumerate(("<C-c>", ":interrupt<CR>"), 1):
        nvim.press(keys)
        nvim.until(lambda count=count: output(echoer).count("interrupted") == count)

    # A replay, raw keys, a paste, and the command line at the same terminal.
    nvim.press("o")
    nvim.see("got [pause]")
    nvim.press("héllx<BS>o<CR>")
    nvim.see("got [héllo]")
    nvim.api("nvim_paste", "one\ntwo\n", True, -1)
    nvim.see("got [one]", "got [two]")
    nvim.press("<C-c>")
    nvim.until(lambda: output(echoer).count("interrupted") == 3)
    loopd.run(
        "call", "loopd_command_write", f'{{"command_id": "{echoer["id"]}", "input": "from the shell\\n"}}'
    )
    nvim.see("got [from the shell]")
    nvim.until(sizes_agree)
    nvim.api("nvim_ui_try_resize", 100, 30)
    nvim.until(lambda: newest()["cols"] == 100 and sizes_agree())

    # The link is lost, not the server: nothing is missed or shown twice.
    nvim.lose_link()
    loopd.ok("loopd_command_write", command_id=echoer["id"], input="meanwhile\n")
    nvim.see("got [meanwhile]")
    assert nvim.text().count("got [héllo]") == 1
    detach()
    nvim.press("v")
    nvim.see("CTRL-] detach")
    nvim.until(lambda: newest()["cols"] <= 50 and sizes_agree())
    detach()

    for keys, ending in (("X", "SIGKILL"), (":kill<CR>", "SIGKILL"), (":terminate<CR>", "SIGTERM")):
        running = newest()
        nvim.select(running["id"])
        nvim.press(keys)
        nvim.until(lambda: "■" in nvim.selected())
        assert newest()["signal"] == ending
        nvim.press("R" if keys == "X" else ":restart<CR>")
        nvim.until(lambda running=running: newest()["id"] != running["id"])
    nvim.select(newest()["id"])
    for keys, left in (("Gx", 3), ("G:remove<CR>", 2)):
        nvim.press(keys)
        nvim.until(lambda left=left: nvim.eval("line('$')") == left)

    # A finished command opens read-only.
    nvim.press("Go")
    nvim.see("q close")
    nvim.press("x")
    assert nvim.eval("mode()") == "t"
    nvim.press("q")
    nvim.see("Details")
    nvim.press("q")

    # A query in a replay is not answered.
    asker = loopd.ok("loopd_command_start", command="./asker")["command"]
    nvim.until(lambda: "asked" in output(asker))
    nvim.see("2 commands")
    nvim.press(f":Loopd terminal {asker['id'][:-1]}<Tab><CR>")
    nvim.see("asked")
    nvim.enter("mark")
    nvim.until(lambda: nvim.text().count("mark") == 2)
    assert nvim.text().split() == ["asked", "mark", "mark"]
    nvim.press("<C-]>")
    nvim.lose("asked")

    # A flood is skipped through, keys still work, and the end is shown.
    nvim.enter(":Loopd new bash -c \"trap 'echo the end; exit 3' INT; yes flood\"")
    nvim.see("flood")
    nvim.until(lambda: loopd.ok("loopd_command_get", command_id=newest()["id"])["totalBytes"] > 30e6)
    nvim.press("<C-c>")
    nvim.see("the end", "[exited with code 3]")
    assert nvim.eval("line('$')") < 11_000
    nvim.press("q")
    nvim.lose("the end")

    # After `server stop`, Neovim starts no server until it is asked to.
    nvim.enter(":Loopd commands")
    nvim.see("Commands 2")
    loopd.stop_server()
    nvim.see("The server is not running")
    assert not loopd.json("server", "status")["running"]
    nvim.press("<CR>")
    nvim.see("■ ./asker")

    # News waits for a prompt to end, and quitting leaves a command running.
    gate = Gate(loopd.scratch)
    loopd.ok("loopd_command_start", title="Waiter", command="cat", args=[str(gate.path)])
    nvim.api("nvim_command", "autocmd User LoopdMessage let g:heard = 1")
    nvim.press("n")
    nvim.see("Command line")
    gate.open()
    nvim.until(lambda: nvim.eval("exists('g:heard')"))
    assert "Waiter" not in nvim.messages()
    nvim.answer("Command line", "./echoer last")
    nvim.see("ready with [last]")
    assert "Waiter" in nvim.messages()
    nvim.quit()
    assert newest()["status"] == "running"
