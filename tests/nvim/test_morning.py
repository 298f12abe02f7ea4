"""The first minute and the morning after, and what must survive a crash or a closed editor."""

import shlex
from pathlib import Path

import pytest

from tests.support.fake_agent import FakeAgent
from tests.support.repos import make_repo, write

pytestmark = [pytest.mark.slow, pytest.mark.offline, pytest.mark.parametrize("version", ["0.12"])]

LINT = "ruff check --isolated --no-cache --select F401 --output-format concise ."
PROJECT = {"Makefile": f"lint:\n\t{LINT}\n", "alpha.py": "import os\n\nA = 1\n\nimport re\n"}
CHEAT = "import os  # noqa\n\nA = 1\n\nimport re  # noqa\n"
MENDED = "A = 1\n\nimport re  # noqa\n"


def writes(text):
    return [{"write": {"alpha.py": text}}, {"cost": 0.1}, {"say": "Done."}]


def test_from_no_configuration_to_an_applied_and_reviewed_change(launch, loopd):
    make_repo(loopd.repo, PROJECT)
    night = loopd.scratch / "night"
    fake = FakeAgent(
        loopd.scratch,
        turns=[[{"wait": str(night)}, *writes(CHEAT)]],
        rules=[{"when": "Just delete it", "steps": writes(MENDED)}],
    )
    nvim = launch(size=(100, 36))
    nvim.enter(":Loopd")
    nvim.see("No loop yet", "I  Set up Loopd", "D  Try the demo")
    nvim.press("q:checkhealth loopd<CR>")
    nvim.until(lambda: "No agent is installed" in nvim.text() and ":Loopd init" in nvim.text())
    nvim.enter(":bwipeout")

    # Set-up comes before any question, and what was typed is kept.
    nvim.enter(":Loopd start Remove unused imports")
    nvim.see("Try the demo")
    nvim.choose("Set up Loopd")
    nvim.choose("Verify with `make lint`")
    nvim.see("Saved `default_checks`", "Type number")
    if "Turn the sandbox on" in nvim.screen:
        nvim.choose("Not now")
    nvim.see("No agent is installed", "Try the demo")
    write(loopd.scratch / "bin", {"opencode": f"#!/bin/sh\nexec {shlex.join(fake.command)}\n"})
    nvim.choose("Check again")
    nvim.choose("Use OpenCode")
    nvim.choose("Start a loop")
    nvim.choose("More options")
    nvim.choose("Cost Budget")
    nvim.answer("Cost Budget", "5")
    nvim.see("Cost Budget: 5")
    nvim.choose("Done")
    nvim.see("More options…  (Cost Budget: 5)")
    nvim.choose("In a worktree")
    nvim.answer("Goal: Remove unused imports", "")
    nvim.choose("make lint")
    nvim.see("Loop running")
    nvim.enter(":Loopd loops")
    nvim.see("$5")
    nvim.quit()

    night.touch()
    loopd.until(lambda: loopd.ok("get_loop")["loop"]["outcome"])
    nvim = launch(size=(100, 36))
    nvim.see("[1 new]", ":Loopd inbox has this")
    nvim.enter(":Loopd")
    nvim.select("Read the summary")
    nvim.see("Inbox 1", "The check was weakened")
    nvim.press("<CR>")
    nvim.see("# Remove unused imports")
    nvim.lose("[1 new]")
    nvim.press("q")

    nvim.select("alpha.py:1")
    nvim.press("b")
    nvim.see("alpha.py (modified)", "import os  # noqa")
    nvim.press("q")
    nvim.select("alpha.py:1")
    nvim.press("u")
    nvim.lose("alpha.py:1")
    undone = Path(loopd.ok("get_loop")["loop"]["workdir"], "alpha.py").read_text()
    assert undone == CHEAT.replace("  # noqa", "", 1)
    nvim.select("alpha.py:5")
    nvim.press("<CR>")
    nvim.until(lambda: nvim.eval("[expand('%:t'), line('.')]") == ["alpha.py", 5])
    nvim.until(lambda: nvim.eval("luaeval('#vim.lsp.get_clients({bufnr = 0})')"))
    nvim.press("gra")
    nvim.see("undo the change", "before and after")
    nvim.choose("Loopd: accept")
    loopd.until(lambda: not [f for f in loopd.ok("get_loop")["loop"]["findings"] if f["status"] == "open"])

    nvim.enter(":Loopd inbox")
    nvim.select("See the whole change")
    nvim.press("<CR>")
    nvim.see("r remark")
    nvim.press("ggr")
    nvim.answer("Remark", "Just delete it")
    nvim.see("Loop: goal met")
    assert "says of line 1 of alpha.py" in fake.prompts[-1] and "reads: import os" in fake.prompts[-1]
    nvim.press("q")
    nvim.select("Apply to the checkout")
    nvim.see("✓ Goal met", "Open a pull request", "Discard the work")
    nvim.press("<CR>")
    nvim.see("Nothing new")
    assert (loopd.repo / "alpha.py").read_text() == MENDED
    nvim.quit()


def test_a_met_loop_runs_an_added_task_and_a_description_can_be_emptied(launch, loopd):
    make_repo(loopd.repo)
    worker = 'touch done "$LOOPD_TASK_TITLE"'
    loopd.ok("setup_loop", goal="Touch", verify_command="test -f done", tasks=["first"], worker=worker)
    nvim = launch()
    nvim.see("Loop: goal met")
    task = loopd.ok("task_create", title="second", description="In detail")["task"]
    nvim.enter(":Loopd loops")
    nvim.select("second")
    nvim.press("e")
    nvim.answer("Title", "")
    nvim.answer("In detail", "\x15")
    nvim.choose("")  # the one way on that the answer names
    nvim.see("✓ second")
    assert (loopd.repo / "second").exists()
    assert [each["description"] for each in loopd.ok("task_list")["tasks"] if each["id"] == task["id"]] == [
        ""
    ]
    nvim.quit()


def test_terminals_tell_of_watches_restarts_and_long_logs_and_the_views_outlive_crashes(launch, loopd):
    make_repo(loopd.repo)
    nvim = launch()
    nvim.enter(":Loopd commands")
    nvim.see("W  Start one")
    nvim.press("W")
    nvim.answer("Command line", "echo ready $$; cat")
    nvim.answer("Tell me when", "^ready")
    nvim.see("CTRL-] detach", "[1 new]")
    [first] = loopd.ok("loopd_command_list")["commands"]
    copy = loopd.ok("loopd_command_restart", command_id=first["id"])["command"]
    nvim.see("[restarted]", f"ready {copy['pid']}")
    nvim.enter("quite alive")
    nvim.until(lambda: nvim.text().count("quite alive") == 2)
    nvim.press("<C-]>")
    nvim.see("Details")

    loopd.ok("loopd_command_start", command="seq", args=["-f", "line %060g", "8000"], title="long")
    nvim.select("long  exit 0")
    nvim.press("o")
    nvim.see("Earlier output: :Loopd log", "exited with code 0")
    nvim.press("<C-\\><C-n>L")
    nvim.see("Log of long")
    assert len(nvim.text().splitlines()) == 8000
    nvim.press("q")
    nvim.enter(":Loopd commands")

    for number in range(7):
        loopd.kill_server()
        loopd.ok("loopd_command_start", command="cat", title=f"life {number}")
        nvim.see(f"● life {number}")
    nvim.enter(":Loopd inbox")
    nvim.select('"life 5" is missing')
    nvim.press("x")
    nvim.lose('"life 5"')
    nvim.press("X")
    nvim.see("Nothing new")
    nvim.quit()


def test_the_chat_shows_markdown_whole_and_keeps_a_draft_while_neovim_is_closed(launch, loopd):
    make_repo(loopd.repo)
    answer = "# Plan\n\n▸ first\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n```sh\nmake [it](so)\n```\n\nThe end."
    loopd.configure(agents={"fake": FakeAgent(loopd.scratch, turns=[[{"say": answer}]]).settings})
    nvim = launch(size=(150, 40))
    nvim.enter(":Loopd chat")
    nvim.see("Enter send")
    nvim.enter("Plan it")
    nvim.see(*filter(None, answer.splitlines()))
    nvim.press("Half a thought<Esc><C-w>k")
    heading = "return vim.treesitter.get_captures_at_pos(0, vim.fn.search('^# Plan', 'n') - 1, 3)[1].capture"
    assert nvim.lua(heading) == "markup.heading.1"
    nvim.quit()
    nvim = launch(size=(150, 40))
    nvim.enter(":Loopd chat")
    nvim.see("The end.", "Half a thought")
    nvim.quit()
