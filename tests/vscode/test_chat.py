"""The owner chat, as a conversation."""

import pytest
from playwright.sync_api import expect

from tests.support.chat import use_chat_agent
from tests.support.repos import make_repo

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("vscode")]

MARKUP = "<a href='command:workbench.action.closeWindow'>Armed</a>"
ANSWER = f"""## Plan

| Step | Cost |
|---|---|
| one | `$1` |

▸ {MARKUP} ![a](https://127.0.0.1/a.png) [run](command:workbench.action.closeWindow)

```sh
make so
```
"""


def test_the_chat_arms_a_loop_is_taken_over_and_is_woken(editor, loopd):
    make_repo(loopd.repo)
    use_chat_agent(loopd, thinks_on="Think hard", says_when_armed=ANSWER)
    with editor.window(loopd) as window:
        chat = window.webview
        log = chat.get_by_role("log")

        def say(words):
            chat.get_by_label("Message").fill(words)
            chat.get_by_label("Message").press("Enter")

        window.open_sidebar()
        window.command("Loopd: Open the chat")
        say("Set up a loop")
        expect(log.locator(".user")).to_contain_text("Set up a loop")
        expect(log).to_contain_text("verify_command: test -f so")
        expect(window.rows("Progress")).to_have_count(0)
        chat.get_by_role("button", name="Allow").dblclick()
        expect(window.row("Progress", "Write so", "running")).to_be_visible()
        expect(log).to_contain_text(MARKUP)
        expect(log.locator("h2, td code, pre")).to_have_text(["Plan", "$1", "make so"])
        expect(log.locator("img, a:not([href^='https:'])")).to_have_count(0)
        expect(log.locator(".user")).to_have_count(1)
        window.capture("chat")
        expect(chat.get_by_role("status")).to_contain_text("Its loop is armed")

        say("Think hard")
        expect(window.row("Progress", "Make it so", "stopped")).to_be_visible()
        expect(log).to_contain_text("Let me see.")
        chat.get_by_role("button", name="Interrupt").press("Enter")
        expect(log).to_contain_text("Interrupted.")

        chat.get_by_label("Message").fill("A draft")
        window.reload()
        expect(chat.get_by_label("Message")).to_have_value("A draft")
        expect(log).to_contain_text("Let me see.")
        chat.get_by_role("button", name="Clear").press("Enter")
        expect(log).not_to_contain_text("Let me see.")
        expect(window.row("Tasks", "Write so", "pending")).to_be_visible()

        say("Build it")
        expect(chat.get_by_role("status")).to_contain_text("needs your permission")
        say("Yes.")
        expect(window.row("Commands", "build", "done")).to_be_visible()
        expect(log).to_contain_text("I heard the news.")
