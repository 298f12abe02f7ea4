"""Loops, from the prompts that start them to the review of their work."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.fake_agent import FakeAgent
from tests.support.repos import git, make_repo
from tests.support.server import Gate

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("vscode")]

LINT = "ruff check --isolated --no-cache --select F401 --output-format concise ."
PROJECT = {
    "Makefile": f"lint:\n\t{LINT}\n",
    "alpha.py": "import os\n\nA = 1\n",
    "beta.py": "import sys\n\nB = 2\n",
    "notes.txt": "notes\n",
}


def use_worker(loopd, script):
    loopd.configure(default_agent="x", agents={"x": {"protocol": "exec", "command": ["sh", "-c", script]}})


def test_a_loop_from_its_prompts_to_its_report(editor, loopd):
    # So many problems that alpha.py is a task of its own.
    make_repo(loopd.repo, PROJECT | {"alpha.py": "".join(f"import os{number}\n" for number in range(50))})
    gate = Gate(loopd.scratch)
    mend = 'ruff check -q --isolated --no-cache --fix "$LOOPD_TASK_FILES"'
    use_worker(loopd, f'echo "looking at $LOOPD_TASK_FILES"; {gate.wait}; echo mended; {mend}')
    with editor.window(loopd) as window:
        window.open_file("notes.txt")
        window.keyboard.type("unsaved ")
        window.open_sidebar()
        window.view("Progress").locator(".welcome-view").get_by_role("button", name="Start a loop").click()
        window.pick("Where", "In this checkout")
        window.type("Goal", "Remove unused imports")
        window.type("Which command", "true")
        window.dialog.get_by_role("button", name="Save", exact=True).click()
        expect(
            window.notification("already passes").get_by_role("button", name="Start anyway")
        ).to_be_visible()
        assert (loopd.repo / "notes.txt").read_text() == "unsaved notes\n"

        window.accept("already passes", "Edit and try again")
        window.pick("Where", "In this checkout")
        window.expect_prompt("Goal")
        expect(window.input).to_have_value("Remove unused imports")
        window.input.press("Enter")
        window.expect_prompt("Which command")
        window.input.fill("")
        expect(window.prompt).not_to_contain_text("as typed")
        window.pick("Which command", "make lint")
        expect(window.row("Progress", "alpha.py", "running")).to_be_visible()
        expect(window.row("Progress", "beta.py", "pending")).to_be_visible()
        expect(window.pill).to_contain_text("Loop running 0/2 · 51 problems")
        gate.open()
        expect(window.row("Progress", "alpha.py", "done")).to_be_visible()

        window.command("View: Show Explorer")
        window.reload()
        expect(window.pill).to_contain_text("Loop running 1/2")
        window.pill.click()
        window.row("Progress", "beta.py", "running").click()
        window.expect_text("looking at beta.py")
        gate.open()
        window.expect_text("mended")
        expect(window.row("Progress", "Remove unused imports", "done")).to_be_visible()
        expect(window.row("Progress", "beta.py", "done")).to_be_visible()
        expect(window.pill).to_contain_text("Loop: goal met")

        window.accept("goal met", "Report")
        expect(window.pill).to_be_hidden()
        expect(window.webview.locator("h1")).to_have_text("Remove unused imports")
        window.row("Progress", "alpha.py", "done").click()
        expect(window.editor.locator(".monaco-diff-editor")).to_contain_text("import os")
        window.click_inline(window.row("Progress", "Remove unused imports"), "Show the changes")
        expect(window.editor.locator(".multiDiffEditor")).to_contain_text(
            re.compile("alpha.py.*beta.py", re.S)
        )


def test_findings_and_problems_are_on_their_lines_and_isolated_work_is_applied(editor, loopd):
    make_repo(loopd.repo, PROJECT)
    gate = Gate(loopd.scratch)
    use_worker(loopd, f"{gate.wait}; printf 'A = 1\\n\\nimport os  # noqa\\n' > alpha.py")
    with editor.window(loopd) as window:
        window.open_file("beta.py")
        # Started elsewhere: the window joins by itself.
        loopd.ok("setup_loop", goal="Tidy up", verify_command=LINT, max_iterations=1)
        expect(window.editor.locator(".squiggly-error")).to_be_visible()
        with gate.reached():
            window.keyboard.press("End")
            window.keyboard.type("  # noqa")
            window.keyboard.press("Control+s")
            expect(window.editor.locator(".tab.active.dirty")).to_have_count(0)
            window.pill.click()
            expect(window.row("Progress", "alpha.py", "running")).to_be_visible()
        expect(window.pill).to_contain_text("the check was weakened")
        expect(window.tab.locator(".badge-content")).to_have_text("1")
        # The tree lags the pill, and a row that is redrawn under a click may be another by then.
        expect(window.row("Progress", "Tidy up", "blocked")).to_be_visible()
        expect(window.row("Progress", "The check was weakened")).to_be_visible()
        expect(window.rows("Progress").filter(has_text="beta.py:1")).to_have_count(0)  # the user's own
        finding = window.row("Progress", "alpha.py:3", "failed")
        finding.click()
        expect(window.editor.locator(".tab.active")).to_contain_text("alpha.py")
        expect(window.status_bar).to_contain_text("Ln 3,")
        window.command("View: Focus Problems")
        marker = window.page.locator(".markers-panel .monaco-list-row", has_text="loopd guard")
        expect(marker.filter(has_text="Ln 3")).to_be_visible()
        window.click_inline(finding, "Accept the change")
        expect(marker.filter(has_text="Ln 3")).to_have_count(0)
        for view in ("Inbox", "Progress", "Tasks"):  # a menu doesn't outlast their redrawing
            expect(window.row(view, "Tidy up", "done")).to_be_visible()
        window.choose_from_menu(window.row("Progress", "Tidy up"), "Clear the loop")
        window.dialog.get_by_role("button", name="Clear the loop").click()
        expect(window.view("Progress")).to_contain_text("No loop yet")

        def isolated_loop(name):
            spec = {"worker": f"echo {name} > {name}", "tasks": [f"Write {name}"], "isolate": True}
            loop = loopd.ok("setup_loop", goal=name, verify_command=f"test -f {name}", **spec)["loop"]
            branch = window.row("Progress", loop["branch"], "info, ready to apply")
            expect(branch).to_be_visible()
            return loop, branch

        loop, branch = isolated_loop("kept")
        with window.page.context.expect_page() as opened:
            window.choose_from_menu(branch, "Open the worktree")
        opened.value.wait_for_url(lambda url: url.endswith(loop["workdir"]), wait_until="commit")
        opened.value.close()
        assert not (loopd.repo / "kept").exists()
        window.click_inline(branch, "Apply to the checkout")
        expect(window.row("Progress", loop["branch"], "info, applied")).to_be_visible()
        assert (loopd.repo / "kept").read_text() == "kept\n"

        loop, branch = isolated_loop("unwanted")
        window.command("Loopd: Discard the work")
        window.dialog.get_by_role("button", name="Discard the work").click()
        expect(window.row("Progress", loop["branch"], "info, discarded")).to_be_visible()
        assert loop["branch"] not in git(loopd.repo, "branch")
        assert not (loopd.repo / "unwanted").exists()


def test_a_rate_limited_loop_with_ten_thousand_tasks(editor, loopd):
    make_repo(loopd.repo, PROJECT)
    limited = [{"fail": "rate_limit", "retry_after": 3000}]
    fake = FakeAgent(loopd.scratch, turns=[limited, [{"write": {"one": "1"}}], [{"wait": None}]])
    loopd.configure(default_agent="fake", agents={"fake": fake.settings})
    tasks = [f"Step {number}." for number in range(1, 10_001)]
    (late := loopd.scratch / "late").write_text("alpha.py:3:1: F401 Unused\n")
    loopd.ok("setup_loop", goal="A long plan", verify_command=f"cat {late}; {LINT}", tasks=tasks)
    with editor.window(loopd) as window:
        expect(window.pill).to_contain_text(re.compile(r"Loop waiting until \d\d:\d\d"))
        window.pill.click()
        window.click_inline(window.row("Progress", "Rate limit: resumes at", "waiting"), "Resume now")
        expect(window.pill).to_contain_text("Loop running 1/10,000")
        expect(window.row("Tasks", "Step 2.", "running")).to_be_visible()

        window.choose_from_menu(window.row("Tasks", "Step 3."), "Edit the task")
        window.expect_prompt("Title")
        expect(window.input).to_have_value("Step 3.")
        window.type("Title", "The third step")
        window.type("Description", "At length")
        expect(window.prompt).to_be_hidden()
        loopd.until(lambda: loopd.ok("task_list")["tasks"][2]["description"])
        window.choose_from_menu(window.row("Tasks", "The third step"), "Edit the task")
        window.type("Title", "The third step")
        window.type("Description", "")
        loopd.until(lambda: not loopd.ok("task_list")["tasks"][2]["description"])
        window.choose_from_menu(window.row("Tasks", "The third step", "pending"), "Drop the task")
        window.click_inline(window.row("Tasks", "The third step", "stopped"), "Retry the task")
        expect(window.row("Tasks", "The third step", "pending")).to_be_visible()

        # Only a page of rows goes to the window, and more on request.
        window.command("Loopd: Add a task")
        window.type("Title", "One more")
        window.focus_view("Tasks")
        window.keyboard.press("Shift+G")
        more = window.rows("Tasks").filter(has_text=re.compile(r"^[\d,]+ more"))
        expect(more).to_have_text("9,901 more")
        window.keyboard.press("o")
        expect(window.row("Tasks", "Step 101.")).to_be_attached()

        # A quick fix on a problem starts a loop on its rule.
        window.command("Loopd: Stop the loop")
        expect(window.pill).to_be_hidden()
        window.open_file("alpha.py", line=3)
        expect(window.editor.locator(".squiggly-error")).to_have_count(2)
        bulb = window.editor.locator(".lightBulbWidget.codicon")
        bulb.click()
        fix = window.page.locator(".action-widget .monaco-list-row", has_text="start a loop on F401")
        expect(fix).to_be_visible()
        # When the problems change, the editor fetches its fixes again. The open menu must still work.
        late.write_text("")
        loopd.ok("run_verify", fresh=True)
        expect(bulb).to_be_hidden()
        fix.hover(force=True)  # the menu ignores clicks until the pointer has moved
        fix.click()
        window.pick("Where", "In this checkout")
        window.accept("unfinished", "Drop them and start")
        expect(window.row("Progress", "Fix every F401 problem", "running")).to_be_visible()
