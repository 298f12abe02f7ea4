"""Starting and steering a goal, and answering its worker."""

import pytest
from playwright.sync_api import expect

from tests.support.fake_agent import FakeAgent
from tests.support.repos import make_repo

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("vscode")]

QUESTION = "Which [colour](command:workbench.action.closeWindow) $(zap)?"


def test_a_goal_is_steered_paused_and_answered(editor, loopd):
    make_repo(loopd.repo, {"Makefile": "test:\n\ttest -f done\n"})
    ask = {"call": "question", "with": {"question": QUESTION, "options": ["Red", "Blue"]}}
    ask_again = {"call": "question", "with": {"question": "And the door?", "options": ["Red"]}}
    finish = [{"write": {"done": "yes"}}, {"call": "complete_goal", "with": {"summary": "Painted."}}]
    fake = FakeAgent(
        loopd.scratch,
        models=["scripted/one", "scripted/two"],
        turns=[[{"say": "Reading the code."}, {"wait": None}]],
        rules=[
            {"when": "Ask me first", "steps": [{"say": "I will ask."}, ask, ask_again, {"wait": None}]},
            {"when": "Now finish", "steps": finish},
        ],
    )
    loopd.configure(default_agent="fake", agents={"fake": fake.settings})
    with editor.window(loopd) as window:
        window.open_sidebar()
        window.command("Loopd: Start a goal")
        window.pick("Where", "In this checkout")
        window.type("Objective", "Paint the shed")
        window.pick("Which command", "make test")
        window.pick("Which model", "scripted/two")
        window.pick("How many dollars", "No budget")
        working = window.row("Goals", "Paint the shed", "running")
        expect(working).to_contain_text("scripted/two")
        working.click()
        window.expect_text("Reading the code.")

        window.focus_view("Goals")
        window.keyboard.press("p")
        expect(window.row("Goals", "Paint the shed", "paused")).to_be_visible()
        window.keyboard.press("r")
        expect(working).to_be_visible()

        # The open transcript goes on after a crash of the server.
        loopd.until(lambda: loopd.ok("inspect_background_goal")["goal"]["runtime"]["phase"] == "running")
        loopd.kill_server()
        loopd.ok("loopd_command_start", command="sleep", args=["1000"])
        expect(window.pill).to_contain_text("1 command")
        window.click_inline(working, "Send words to a goal")
        window.type("Message to the worker", "Ask me first")
        window.expect_text("I will ask.")

        question = window.notification("colour]")
        expect(question).to_contain_text("command:workbench")
        expect(question.locator(".notification-list-item-message a")).to_have_text(["Red", "Blue", "Answer…"])
        window.capture("question")
        expect(window.pill).to_contain_text("1 question")
        expect(window.tab.locator(".badge-content")).to_have_text("1")
        question.get_by_role("link", name="Blue").click()
        expect(window.notification("And the door?")).to_be_visible()
        window.row("Goals", "And the door?", "blocked").click()
        window.type("And the door?", "Green, please")
        expect(window.pill).not_to_contain_text("question")
        expect(window.notification("And the door?")).to_be_hidden()

        window.command("Loopd: Send words to a goal")
        window.type("Message to the worker", "Now finish")
        expect(window.row("Goals", "Paint the shed", "done")).to_be_visible()
        expect(window.notification("Painted.")).to_be_visible()
        first, second = (str(call["result"]) for call in fake.events("call") if call["tool"] == "question")
        assert ("Blue" in first, "Green, please" in second) == (True, True)
