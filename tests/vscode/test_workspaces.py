"""Finding the program, several folders, a stopped server, and trust."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.repos import make_repo
from tests.support.server import BIN

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("vscode")]


def test_each_folder_of_a_workspace_has_a_server_only_once_it_is_used(editor, loopd):
    folders = [make_repo(loopd.scratch / name) for name in ("web", "api")]
    workspace = loopd.scratch / "both.code-workspace"
    workspace.write_text(json.dumps({"folders": [{"path": str(folder)} for folder in folders]}))

    def running():
        return [loopd.json("server", "status", cwd=folder)["running"] for folder in folders]

    with editor.window(loopd, {"loopd.path": str(loopd.scratch / "elsewhere")}, workspace) as window:
        window.open_sidebar()
        expect(window.view("Progress")).to_contain_text("The loopd program was not found")
        look_again = window.view("Progress").get_by_role("button", name="Look again")
        look_again.click()
        # Its answer also shows that the searches which opening the sidebar began are over.
        expect(window.notification("loopd.path names no program")).to_be_visible()
        window.command("Notifications: Clear All Notifications")
        (loopd.scratch / "elsewhere").symlink_to(BIN / "loopd")
        look_again.click()
        expect(window.view("Progress")).to_contain_text("No loop yet")
        assert running() == [False, False]

        window.command("Loopd: New command")
        window.prompt.locator(".monaco-list-row", has_text="api").click()
        window.type("Command line", "sh -c 'echo in-${PWD##*/}; read line; echo found-$line; sleep 1000'")
        expect(window.terminal).to_contain_text("in-api")
        expect(window.rows("Commands").first).to_have_text("api")
        assert running() == [False, True]

        window.choose_from_menu(window.row("Commands", "sh -c", "running"), "Watch a command")
        window.type("Report lines", "")
        window.type("Until a line", "^found")
        window.pick("When it matches", "keep")
        expect(window.row("Commands", "sh -c", "running")).to_contain_text(
            re.compile("armed|waiting for a match")
        )
        window.command("Loopd: Type a line into a command")
        window.type("Line to type", "it")
        expect(window.notification("found-it")).to_contain_text("api: ")

        assert loopd.run("server", "stop", cwd=folders[1]).returncode == 0
        expect(window.view("Progress")).to_contain_text("The server is not running")
        expect(window.pill).to_be_hidden()
        assert running() == [False, False]
        window.view("Progress").get_by_role("button", name="Start it").click()
        expect(window.row("Commands", "sh -c", "stopped")).to_be_visible()
        assert running() == [False, True]


def test_nothing_runs_until_the_folder_is_trusted_and_then_the_editor_gets_the_tools(editor, loopd):
    make_repo(loopd.repo)
    loopd.ok("loopd_command_start", command="sleep", args=["1000"])
    settings = {
        "security.workspace.trust.enabled": True,
        "security.workspace.trust.startupPrompt": "never",
        "chat.disableAIFeatures": False,
    }
    with editor.window(loopd, settings) as window:
        expect(window.status_bar).to_contain_text("Restricted Mode")
        window.command("Workspaces: Manage Workspace Trust")
        trust = window.editor.get_by_role("button", name="Trust", exact=True)
        expect(trust).to_be_visible()
        expect(window.tab).to_have_count(0)
        trust.click()
        expect(window.pill).to_contain_text("1 command")

        window.command("MCP: List Servers")
        window.prompt.locator(".monaco-list-row", has_text="Loopd").click()
        window.prompt.locator(".monaco-list-row", has_text="Start Server").click()
        expect(window.page.locator(".output-view")).to_contain_text(re.compile(r"Discovered\s\d\d\stools"))
