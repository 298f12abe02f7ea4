"""What a user sees and does in a VS Code window."""

import os
import re

from playwright.sync_api import expect

from tests.support.server import PATIENCE

expect.set_options(timeout=PATIENCE * 1000)


class Window:
    def __init__(self, page):
        self.page = page
        self.keyboard = page.keyboard
        page.set_default_timeout(PATIENCE * 1000)
        self.pill = page.locator('[id="loopd.loopd.loopd.pill"]')
        self.tab = page.locator('.activitybar .action-item:has([aria-label^="Loopd"])')
        self.prompt = page.locator(".quick-input-widget")
        self.input = self.prompt.locator("input[type=text]")
        self.webview = page.frame_locator("iframe.webview").frame_locator("#active-frame")
        self.dialog = page.locator(".monaco-dialog-box")
        self.editor = page.locator(".editor-group-container.active")
        self.terminal = page.locator(".terminal-wrapper.active .xterm-rows")
        self.status_bar = page.locator(".statusbar")

    def wait_for_folders(self, count):
        """VS Code may miss a new workspace's folders, if it reads the file just as it starts.

        It caches the file then, so a reload finds them.
        """
        roots = self.page.locator('.explorer-folders-view .monaco-list-row[aria-level="1"]')
        expect(self.tab).to_be_visible()
        try:
            expect(roots).to_have_count(count, timeout=PATIENCE * 100)
        except AssertionError:
            self.reload()
            expect(roots).to_have_count(count)

    def open_sidebar(self):
        self.tab.click()
        expect(self.view("Progress")).to_be_visible()

    def view(self, title):
        return self.page.locator(f'.sidebar .pane:has(> .pane-header h3:text-is("{title}"))')

    def rows(self, view):
        return self.view(view).locator(".monaco-list-row")

    def row(self, view, label, state=""):
        """A row's accessible name is its label, state and description."""
        name = re.compile(f"^[^,]*{re.escape(label)}.*?, {state}".replace("/", r"\/"))
        return self.view(view).get_by_role("treeitem", name=name).first

    def click_inline(self, row, title):
        row.hover()
        row.get_by_role("button", name=title).click()

    def menu(self, row):
        """Opens its context menu, and gives the items."""
        items = self.page.locator(".monaco-menu .action-label:not(.separator)")
        row.click(button="right")
        expect(items.first).to_be_visible()
        return items

    def choose_from_menu(self, row, title):
        self.menu(row).filter(has_text=title).first.hover()
        self.keyboard.press("Enter")

    def command(self, title):
        self.keyboard.press("F1")
        self.input.fill(f">{title}")
        self.prompt.locator(".monaco-list-row", has_text=title).first.click()

    def focus_view(self, title):
        self.command(f"Loopd: Focus on {title} View")
        expect(self.prompt).to_be_hidden()
        expect(self.view(title).locator(".monaco-list")).to_be_focused()

    def expect_prompt(self, title):
        expect(self.prompt.locator(".quick-input-title")).to_contain_text(title)
        expect(self.prompt).to_be_visible()

    def type(self, title, text):
        self.expect_prompt(title)
        self.input.fill(text)
        self.input.press("Enter")

    def pick(self, title, label):
        self.expect_prompt(title)
        asking = self.prompt.filter(has=self.page.locator(".quick-input-title", has_text=title))
        asking.locator(".monaco-list-row", has_text=label).first.click()

    def answer_dialog(self, text, button):
        self.dialog.filter(has_text=text).get_by_role("button", name=button).click()

    def capture(self, name):
        """For a person to look at, if LOOPD_SCREENS names a folder."""
        if folder := os.environ.get("LOOPD_SCREENS"):
            self.page.wait_for_timeout(500)
            self.page.screenshot(path=f"{folder}/{name}.png")

    def notification(self, text):
        return self.page.locator(".notification-list-item", has_text=text).first

    def accept(self, text, button):
        self.notification(text).get_by_role("button", name=button).click()

    def open_file(self, name, line=1):
        expect(self.tab).to_be_visible()
        self.keyboard.press("Control+p")
        self.input.fill(f"{name}:{line}")
        self.prompt.locator(".monaco-list-row", has_text=name).first.click()
        expect(self.editor.locator(".tab.active")).to_contain_text(name)
        expect(self.editor.locator(".monaco-editor.focused")).to_be_visible()

    def expect_text(self, text):
        """In the active editor."""
        expect(self.editor.locator(".editor-container")).to_contain_text(text)

    def reload(self):
        with self.page.expect_navigation():
            self.command("Developer: Reload Window")
