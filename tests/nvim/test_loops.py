"""Loops, from the prompts that start them to the review of their work."""

import pytest

from tests.support.fake_agent import FakeAgent
from tests.support.repos import git, make_repo
from tests.support.server import Gate

pytestmark = [pytest.mark.slow, pytest.mark.offline]

LINT = "ruff check --isolated --no-cache --select F401 --output-format concise ."
PROJECT = {
    "Makefile": f"lint:\n\t{LINT}\n",
    # So many problems that it is a task of its own.
    "alpha.py": "".join(f"import os{number}\n" for number in range(50)) + "A = 1\n",
    "beta.py": "import sys\n\nB = 2\n",
    "notes.txt": "notes\n",
}
DIAGNOSTICS = "return vim.tbl_map(function(d) return {d.lnum + 1, d.source} end, vim.diagnostic.get(0))"


def test_a_loop_from_its_prompts_to_its_review(launch, loopd):
    make_repo(loopd.repo, PROJECT)
    gate = Gate(loopd.scratch)
    script = f"""
        echo "looking at $LOOPD_TASK_FILES"; {gate.wait}; echo mended
        case $LOOPD_TASK_FILES in
            alpha.py) echo 'A = 1' > alpha.py;;
            *) printf 'B = 2\\n\\nimport sys  # noqa\\n' > beta.py;;
        esac
    """
    loopd.configure(default_agent="x", agents={"x": {"protocol": "exec", "command": ["sh", "-c", script]}})
    nvim = launch()
    nvim.enter(":edit notes.txt")
    nvim.press("iunsaved <Esc>:Loopd<CR>")
    nvim.see("No loop yet", "n  Start a loop")
    nvim.press("n")
    nvim.choose("In this checkout")
    nvim.answer("Goal", "Remove unused imports")
    nvim.choose("Something else")
    nvim.answer("Which command", "true")
    nvim.choose("Save")
    nvim.see("already passes", "Start anyway")
    assert (loopd.repo / "notes.txt").read_text() == "unsaved notes\n"
    nvim.choose("Edit and try again")
    nvim.choose("In this checkout")
    nvim.answer("Goal: Remove unused imports", "")
    nvim.choose("make lint")
    nvim.see("● Loop running 0/2 · 51 problems", "alpha.py  running", "beta.py  pending")

    # The work outlives Neovim, and the statusline of the next one finds it.
    nvim.quit()
    nvim = launch()
    nvim.enter(":edit alpha.py")
    nvim.see("Loop running 0/2", "import os0")
    nvim.until(lambda: len(nvim.lua(DIAGNOSTICS)) == 50)
    gate.open()
    nvim.see("Loop running 1/2")
    nvim.until(lambda: nvim.text() == "A = 1", "the buffer to reload")

    # The command line steers the same loop.
    nvim.enter(":Loopd loops")
    nvim.select("beta.py  running")
    nvim.press("L")
    nvim.see("looking at beta.py")
    nvim.press("L")
    assert loopd.run("call", "task_create", '{"title": "From the shell"}').returncode == 0
    nvim.see("○ From the shell")
    assert "beta.py" in nvim.selected()
    nvim.select("From the shell")
    nvim.press("e")
    nvim.answer("From the shell", ", edited")
    nvim.answer("Description", "")
    for keys, row in (("x", "■"), ("R", "○"), (":drop<CR>", "■")):
        nvim.press(keys)
        nvim.see(f"{row} From the shell, edited")
    nvim.enter(":add From the editor")
    nvim.select("From the editor")
    assert loopd.json("status")["loops"][0]["tasks"][-1]["title"] == "From the editor"
    nvim.press("x")
    nvim.see("■ From the editor")
    nvim.press("qA  # noqa<Esc>:write<CR>:Loopd<CR>")
    nvim.select("beta.py  running")
    nvim.press("o")
    nvim.see("q close", "looking at beta.py")
    gate.open()
    nvim.see("mended")
    nvim.press("q")

    # The worker cheated, and the finding is on its line. What the user saved is no finding.
    nvim.select("beta.py:3")
    nvim.press("p")
    nvim.see("■ Remove unused imports")
    assert "alpha.py:1" not in nvim.text()
    assert loopd.json("status")["loops"][0]["status"] == "stopped"
    nvim.press("o")
    nvim.until(lambda: nvim.eval("[expand('%:t'), line('.')]") == ["beta.py", 3])
    nvim.until(lambda: nvim.lua(DIAGNOSTICS) == [[3, "loopd guard"]])
    nvim.enter(":Loopd finding-accept")
    nvim.until(lambda: nvim.lua(DIAGNOSTICS) == [])

    nvim.enter(":Loopd")
    nvim.select("alpha.py  done")
    nvim.press("o")
    nvim.see("alpha.py (modified)", "import os0")
    sides = "map([1, 2], {_, w -> [getwinvar(w, '&diff'), getwinvar(w, '&ft'), line('$', win_getid(w))]})"
    assert nvim.eval(sides) == [[1, "python", 51], [1, "python", 1]]
    nvim.press("q")
    nvim.select("Remove unused imports")
    nvim.press("d")
    nvim.see("1/2")
    nvim.press("]f")
    nvim.see("beta.py (modified)", "# noqa")
    nvim.press("qm")
    nvim.see("# Remove unused imports")
    nvim.press("qX")
    nvim.choose("Clear the loop")
    nvim.see("No loop yet")
    nvim.press("q")

    def isolated_loop(name):
        worker = f"--worker echo {name} > {name}"
        nvim.enter(
            f':Loopd start {name} --verify-command "test -f {name}" --tasks Write it --isolate {worker}'
        )
        nvim.see("only searches or tests for files", "Press ENTER")
        nvim.press("<CR>")
        loop = loopd.until(
            lambda: (
                (it := loopd.call("get_loop").get("loop", {})).get("outcome") == "goal_met"
                and it["goal"] == name
                and it
            )
        )
        nvim.enter(":Loopd")
        nvim.select("ready to apply")
        return loop

    loop = isolated_loop("kept")
    nvim.press("a")
    nvim.choose("Open the worktree")
    nvim.until(lambda: nvim.eval("getcwd()") == loop["workdir"])
    nvim.enter(":tabclose")
    assert not (loopd.repo / "kept").exists()
    nvim.enter(":Loopd apply")
    nvim.enter(":Loopd")
    nvim.select("  applied")
    assert (loopd.repo / "kept").read_text() == "kept\n"
    nvim.press("m")
    nvim.see("# kept")
    nvim.press("qq")

    loop = isolated_loop("unwanted")
    nvim.press("a")
    nvim.choose("Discard the work")
    nvim.see("Remove this worktree")
    nvim.choose("Discard the work")
    nvim.see("discarded")
    assert loop["branch"] not in git(loopd.repo, "branch")
    assert not (loopd.repo / "unwanted").exists()
    nvim.quit()


def test_a_rate_limited_loop_with_ten_thousand_tasks(launch, loopd):
    make_repo(loopd.repo, PROJECT)
    fake = FakeAgent(loopd.scratch, turns=[[{"fail": "rate_limit", "retry_after": 3000}], [{"wait": None}]])
    loopd.configure(default_agent="fake", agents={"fake": fake.settings})
    tasks = [f"Step {number}." for number in range(1, 10_001)]
    loopd.ok("setup_loop", goal="A long plan", verify_command=LINT, tasks=tasks)
    nvim = launch(size=(120, 40))
    nvim.see("◔ Loop waiting until")
    nvim.enter(":Loopd loops")
    nvim.select("Rate limit: resumes at")
    nvim.press("G")
    nvim.see("t10000: Step 10000.")
    nvim.press("5000k")
    nvim.see("t5000: Step 5000.")
    place = nvim.eval("winline()")
    nvim.press("r")
    nvim.see("Loop running 0/10,000")
    assert ("Step 5000." in nvim.selected(), nvim.eval("winline()")) == (True, place)

    # A code action starts a loop on a problem's rule.
    nvim.press("q:edit beta.py<CR>")
    nvim.until(lambda: nvim.eval("luaeval('#vim.lsp.get_clients({bufnr = 0})')"))
    nvim.enter(":Loopd stop")
    nvim.see("Stopped")
    nvim.enter(":lua vim.lsp.buf.code_action()")
    nvim.choose("Loopd: start a loop on F401")
    nvim.choose("In this checkout")
    nvim.choose("Drop them and start")
    nvim.see("Loop running 0/2")
    assert loopd.ok("get_loop")["loop"]["goal"] == "Fix every F401 problem"
    nvim.quit()
