"""A whole job, from no configuration to an applied and reviewed change."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.fake_agent import FakeAgent
from tests.support.repos import make_repo
from tests.support.server import Gate

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("vscode")]

PROJECT = {
    "Makefile": "lint:\n\truff check --isolated --no-cache --select F401 --output-format concise .\n",
    "alpha.py": "import os\n\nA = 1\n",
    "beta.py": "import sys\n\nB = 2\n",
    "gamma.py": "import re\n\nC = 3\n",
}
WORKER = """
from pathlib import Path

def turn(prompt, agent):
    if "Call it GAMMA" in prompt:
        yield {{"write": {{"gamma.py": "GAMMA = 3\\n"}}}}
    elif "import re" in Path("gamma.py").read_text():
        yield {{"shell": {wait!r}}}
        yield {{"write": {{"alpha.py": "import os  # noqa\\n\\nA = 1\\n", "gamma.py": "C = 3\\n"}}}}
        yield {{"write": {{"beta.py": "import sys  # noqa\\n\\nB = 2\\n"}}}}
        for path in ("alpha.py", "beta.py"):
            yield {{"call": "explain_change", "with": {{"path": path, "reason": "Plugins need it."}}}}
        yield {{"say": "Tidied.\\nAssumption: plugins read these modules."}}
    else:
        yield {{"write": {{"alpha.py": "A = 1\\n"}}}}
    yield {{"cost": 0.05}}
"""


def test_from_an_empty_sidebar_to_an_applied_change(editor, loopd):
    make_repo(loopd.repo, PROJECT)
    gate = Gate(loopd.scratch)
    with editor.window(loopd) as window:
        window.open_sidebar()
        welcome = window.view("Progress").locator(".welcome-view")
        window.command("Welcome: Open Walkthrough...")  # the editor takes seconds to list a new one
        expect(window.prompt).to_contain_text("Get started with Loopd")
        window.keyboard.press("Escape")
        welcome.get_by_text("take the tour").click()
        expect(window.editor).to_contain_text("Review the work")
        window.capture("walkthrough")
        welcome.get_by_role("button", name="Start a loop").click()
        window.answer_dialog("no agent", "Try the demo")
        expect(window.terminal).to_contain_text("sample project")
        window.command("Terminal: Kill the Active Terminal Instance")

        # An agent is installed, in the way that a test can: Loopd has no default, check or sandbox yet.
        fake = FakeAgent(loopd.scratch, python=WORKER.format(wait=gate.wait))
        loopd.configure(agents={"fake": fake.settings})
        welcome.get_by_text("Set up Loopd").click()
        window.answer_dialog("Loopd can use", "Use fake")
        expect(window.dialog).to_contain_text("verify command")
        window.capture("set-up")
        window.answer_dialog("verify command", "Verify with make lint")
        expect(window.dialog).to_contain_text(re.compile("sandbox keeps|is ready"))
        if "sandbox" in window.dialog.inner_text():
            window.answer_dialog("sandbox", "Not now")
        window.answer_dialog("is ready", "Start a loop")
        window.pick("Where", "More options")
        window.capture("more")
        window.pick("More options", "Cost budget")
        window.type("Cost budget", "3")
        window.pick("More options", "Done")
        window.pick("Where", "In a worktree")
        window.type("Goal", "Remove unused imports")
        window.pick("Which command", "make lint")
        expect(window.pill).to_contain_text("Loop running")
        assert loopd.ok("get_loop")["loop"]["limits"]["cost_budget"] == 3

    gate.open()
    loopd.until(lambda: loopd.ok("get_loop")["loop"]["outcome"])

    with editor.window(loopd) as window:
        expect(window.tab.locator(".badge-content")).to_be_visible()
        window.command("Loopd: Focus on Inbox View")
        expect(window.row("Inbox", "Needs your review: Remove unused imports")).to_be_visible()
        window.row("Inbox", "Read the summary").click()
        expect(window.webview.locator("body")).to_contain_text("plugins read these modules")
        chart = window.webview.get_by_role("img", name="Problems at each verify run")
        expect(chart).to_have_js_property("naturalWidth", 560)
        window.capture("report")

        window.click_inline(window.row("Inbox", "beta.py:1"), "Show before and after")
        expect(window.editor.locator(".monaco-diff-editor")).to_contain_text("noqa")
        window.click_inline(window.row("Inbox", "beta.py:1"), "Accept the change")
        expect(window.row("Inbox", "beta.py:1")).to_be_hidden()
        expect(window.notification("Review the change to alpha.py.")).to_be_visible()
        window.row("Inbox", "alpha.py:1").click()
        expect(window.editor.locator(".tab.active")).to_contain_text("alpha.py")
        expect(window.editor.locator(".squiggly-warning")).to_be_visible()
        # A tree that ends a refresh just as it loses the focus takes the focus back.
        window.editor.locator(".view-line", has_text="noqa").click(position={"x": 20, "y": 5})
        expect(window.editor.locator(".monaco-editor.focused")).to_be_visible()
        window.keyboard.press("Control+.")
        fixes = window.page.locator(".action-widget .monaco-list-row", has_text="Loopd")
        expect(fixes).to_have_count(3)
        window.capture("finding")
        undo = fixes.filter(has_text="undo the change")
        undo.hover(force=True)  # the menu ignores clicks until the pointer has moved
        undo.click()
        window.row("Inbox", "Resume the loop").click()
        expect(window.row("Inbox", "Goal met")).to_be_visible()

        # The report's tab is still open, and is brought up to date.
        window.row("Inbox", "Read the summary").click()
        expect(window.webview.locator("body")).to_contain_text("Goal met")
        window.row("Inbox", "See the whole change").click()
        changes = window.editor.locator(".multiDiffEditor")
        gamma = changes.locator(".editor.modified", has_text=re.compile(r"C\s=\s3"))
        gamma.locator(".view-line").first.click()
        gamma.locator(".comment-range-glyph.line-hover").click()
        expect(changes.locator(".review-widget .monaco-editor.focused")).to_be_visible()
        window.keyboard.type("Call it GAMMA")
        window.capture("remark")
        changes.get_by_role("button", name="Send to the loop").click()
        loopd.until(
            lambda: "GAMMA" in loopd.ok("task_diff")["diff"] and loopd.ok("get_loop")["loop"]["outcome"]
        )
        expect(window.row("Tasks", "gamma.py:1: Call it GAMMA", "done")).to_be_visible()
        expect(window.row("Progress", "Remove unused imports", "done, goal met")).to_be_visible()
        window.capture("done")

        window.row("Inbox", "Apply to the checkout").click()
        expect(window.row("Inbox", "Goal met")).to_be_hidden()
        loopd.until(lambda: (loopd.repo / "gamma.py").read_text() == "GAMMA = 3\n")
        assert [(loopd.repo / name).read_text().count("import") for name in ("alpha.py", "beta.py")] == [0, 1]
