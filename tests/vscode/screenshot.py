"""Takes the README's picture: `python -m tests.vscode.screenshot [THEME FILE]`. The agent is scripted."""

import sys
import tempfile
from pathlib import Path

from playwright.sync_api import expect

from tests.support.fake_agent import FakeAgent
from tests.support.programs import ROOT
from tests.support.repos import make_repo
from tests.support.server import Loopd
from tests.vscode.editor import Editor

VERIFY = (
    "ruff check --isolated --no-cache --target-version py312 --select UP006,UP045 --output-format concise"
)
MODULES = {"accounts": 16, "basket": 13, "catalog": 15, "invoices": 11, "orders": 14, "search": 12}
FUNCTION = '''

def {verb}_{name}(ids: List[int]) -> Optional[Dict[int, str]]:
    """None when no id is known."""
    return store.{verb}("{name}", ids) or None
'''
VERBS = "load count copy lock sync rank hide merge audit export archive restore index price label purge"
WORKER = """
from pathlib import Path

def turn(prompt, agent):
    if "checkout slow" in prompt:
        yield {{"cost": 0.12}}
        yield {{"call": "report_goal_progress", "with": {{"summary": "Most time goes to one query"}}}}
        yield {{"wait": None}}
    left = [path for path in sorted(Path("shop").glob("*.py")) if "Optional[" in path.read_text()]
    yield {{"shell": "{verify} --quiet --fix --unsafe-fixes " + str(left[0])}}
    yield {{"say": "Assumption: The project needs Python 3.10 or newer."}}
    yield {{"cost": 0.09}}
    yield {{"usage": 14_000, "output": 900}}
"""


def module(name, size):
    functions = (FUNCTION.format(verb=verb, name=name) for verb in VERBS.split()[:size])
    return "from typing import Dict, List, Optional\n\nfrom shop import store\n" + "".join(functions)


def set_the_scene(loopd):
    loopd.repo = make_repo(
        loopd.scratch / "shop", {f"shop/{name}.py": module(name, size) for name, size in MODULES.items()}
    )
    fake = FakeAgent(loopd.scratch, python=WORKER.format(verify=VERIFY))
    loopd.configure(default_agent="scripted", agents={"scripted": fake.settings})
    loopd.ok("setup_loop", goal="Modernize the type hints", verify_command=VERIFY, isolate=True)
    loopd.ok("loopd_create_goal", objective="Why is checkout slow?", workspaceWrite=False)


def take(theme="Dark Modern", file=ROOT / "docs/images/vscode.png"):
    with tempfile.TemporaryDirectory() as scratch, Editor(Path(scratch, "editor"), scale=1.5) as editor:
        loopd = Loopd(Path(scratch, "scene"))
        try:
            set_the_scene(loopd)
            settings = {"workbench.colorTheme": theme}
            with editor.window(loopd, settings) as window:
                arrange(window)
                window.page.screenshot(path=file)
        finally:
            loopd.close()


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end)
    page.mouse.up()


def arrange(window):
    page = window.page
    page.set_viewport_size({"width": 1360, "height": 780})
    expect(window.pill).to_contain_text("Loop: goal met")
    window.open_sidebar()
    sidebar = page.locator(".part.sidebar").bounding_box()
    drag(page, (sidebar["x"] + sidebar["width"], 300), (480, 300))
    for title in ("Tasks", "Commands"):
        window.view(title).locator(".pane-header h3").click()
    for title, top in (("Goals", 620), ("Progress", 240)):
        drag(page, (300, window.view(title).bounding_box()["y"]), (300, top))
    window.row("Inbox", "Read the summary").click()
    expect(window.webview.get_by_role("img")).to_be_visible()
    window.command("Notifications: Clear All Notifications")
    expect(window.prompt).to_be_hidden()
    page.mouse.move(700, 10)


if __name__ == "__main__":
    take(*sys.argv[1:])
