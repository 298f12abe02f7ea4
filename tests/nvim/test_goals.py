"""Every key and colon command of the Goals tab, questions, and the chat."""

import pytest

from tests.support.chat import use_chat_agent
from tests.support.fake_agent import FakeAgent
from tests.support.repos import make_repo

pytestmark = [pytest.mark.slow, pytest.mark.offline]

HOSTILE_NAME = "%{execute('qa!')}"
ASK = {"call": "question", "with": {"question": "Which colour?", "options": ["Red", "Blue"]}}
ASK_AGAIN = {"call": "question", "with": {"question": "And the door?"}}


def test_a_goal_by_every_key_and_colon_command(launch, loopd):
    make_repo(loopd.repo, {"Makefile": "test:\n\ttest -f done\n"})
    working = [{"say": "Reading the code."}, {"wait": None}]
    fake = FakeAgent(
        loopd.scratch,
        models=["scripted/one", "scripted/two"],
        turns=[working],
        rules=[{"when": "Ask me --first", "steps": [{"say": "I will ask."}, ASK, ASK_AGAIN, {"wait": None}]}],
    )
    other = FakeAgent(loopd.scratch, name="other", turns=[working], models=["scripted/one"])
    loopd.configure(default_agent="fake", agents={"fake": fake.settings, "other": other.settings})
    nvim = launch(size=(124, 30))

    def prompt_after(keys):
        seen = len(fake.prompts)
        nvim.press(keys)
        return nvim.until(lambda: fake.prompts[seen:], f"a turn after {keys}")[0]

    def begins_a_turn(keys):
        prompt = prompt_after(keys)
        nvim.until(lambda: "● Paint" in nvim.screen and "working" in nvim.selected())
        return prompt

    nvim.enter(":Loopd goals")
    nvim.see("No goals yet")
    nvim.press("p")
    nvim.see("“Pause a goal” needs a row")
    nvim.press("n")
    nvim.choose("In this checkout")
    nvim.answer("Objective", "Paint the shed")
    nvim.choose("make test")
    nvim.choose("fake")
    nvim.choose("scripted/two")
    nvim.choose("No budget")
    nvim.see("● Paint the shed", "🤖 fake · scripted/two", "Checks: make test")
    fake.wait_for("prompt")

    for show, hide in (("L", ":logs<CR>"), ("o", "q"), (":open<CR>", "q")):
        nvim.press(show)
        nvim.see("Reading the code.")
        nvim.press(hide)
        nvim.see("Checks: make test")
    nvim.press("JJJ")
    nvim.see("Artifacts:")
    nvim.press("KKK")
    nvim.see("Objective:")
    for show, hide in (("?", "?"), (":help<CR>", ":help<CR>")):
        nvim.press(show)
        nvim.see(":force SUMMARY --evidence TEXT")
        nvim.press(hide)
        nvim.lose("Keys: Goals")
    for keys, hint in {
        "r": "“Resume a goal” doesn't apply to this row while it is running.",
        "<C-c>": "<C-c> works on the Commands tab.",
        ":kill<CR>": ":kill works on the Commands tab.",
        ":pause now<CR>": ":pause takes no text.",
        ":pause<C-n>:nonsense<CR>": "There is no :nonsense here.",
    }.items():
        nvim.press(keys)
        nvim.see(hint)

    for pause, resume in (("p", "r"), (":pause<CR>", ":resume<CR>")):
        nvim.press(pause)
        nvim.see("‖ Paint the shed")
        begins_a_turn(resume)
    for retry in ("R", ":retry<CR>"):
        nvim.enter(":block No paint --needed A tin of red")
        nvim.see("! Paint the shed", "Blocked: No paint", "Needed: A tin of red", "Goals 1 !")
        begins_a_turn(retry)
    nvim.enter(":interactive")
    nvim.see("MANUAL")
    for abort, nudge in (("A", "N"), (":abort<CR>", ":nudge<CR>")):
        nvim.press(abort)
        nvim.see("waiting for your input")
        assert "Paint the shed" in begins_a_turn(nudge)

    # An open transcript goes on after a crash of the server.
    nvim.press("A")
    nvim.see("waiting for your input")
    nvim.press("L")
    nvim.see("Reading the code.")
    loopd.kill_server()
    command = loopd.ok("loopd_command_start", command="sleep", args=["1000"])["command_id"]
    nvim.see("1 command")
    assert "Ask me --first" in prompt_after(":send Ask me --first<CR>")
    nvim.see("I will ask.", "Which colour? (:Loopd answer)", "1 question")
    nvim.press("L")
    nvim.select("Which colour?  needs")
    nvim.press("<CR>")
    nvim.choose("Blue")
    assert "Blue" in str(nvim.until(lambda: fake.events("call"))[0]["result"])
    nvim.see("And the door?  needs")
    nvim.press("q")
    nvim.enter(":Loopd answer Green, please")
    assert "Green, please" in str(nvim.until(lambda: fake.events("call")[1:])[0]["result"])

    nvim.enter(":Loopd goals")
    nvim.select("Paint the shed")
    nvim.press("A")
    nvim.see("waiting for your input")
    nvim.press(":model scripted/o<Tab>")
    nvim.answer(":model scripted/one", "")
    nvim.until(lambda: "scripted/one" in nvim.selected())
    nvim.enter(":agent other")
    nvim.until(lambda: "other" in nvim.selected())
    nvim.enter(":agents")
    nvim.see("q close", "other", "fake")
    nvim.press("q")
    nvim.enter(":models")
    nvim.choose("fake")
    nvim.see("q close", "scripted/two")
    nvim.press("ql")
    goal = loopd.ok("inspect_background_goal")["goal"]["id"]
    nvim.enter(f":await {goal}")
    nvim.press("h")
    nvim.see(f"waiting for {command}")
    nvim.enter(":force It is painted --evidence I looked")
    nvim.choose("Force a goal complete")
    nvim.see("✓ Paint the shed", "Result: It is painted")
    assert "I looked" in str(loopd.ok("inspect_background_goal", goal_id=goal))
    nvim.press("c")
    nvim.see("1 completed hidden")
    nvim.lose("✓ Paint the shed")
    nvim.press("c")

    loopd.ok("loopd_create_goal", name=HOSTILE_NAME, objective="Look", workspaceWrite=False)
    nvim.until(lambda: HOSTILE_NAME in nvim.lines[-2], "the name, unevaluated, in the statusline")
    for keys, row in (
        ("G", "Result:"),
        ("k", "Paint the shed"),
        ("g", HOSTILE_NAME),
        ("j", "Paint the shed"),
    ):
        nvim.press(keys)
        assert row in nvim.selected()
    for clear, row in (("x", "✓ Paint the shed"), (":clear<CR>", "Goals 1")):
        nvim.press(clear)
        nvim.choose("Clear a goal")
        nvim.lose(row)
    nvim.see("No goals yet")
    nvim.enter(":q")
    nvim.lose("Details")
    nvim.quit()


def test_the_chat_arms_a_loop_is_taken_over_and_is_woken(launch, loopd):
    make_repo(loopd.repo)
    use_chat_agent(loopd, thinks_on="Think\nhard", says_when_armed="It is armed.")
    nvim = launch(size=(150, 40))
    nvim.enter(":Loopd chat")
    nvim.see("Enter send")
    nvim.enter("Set up a loop")
    nvim.see("── You", "verify_command: test -f so", "Type yes or no")
    assert loopd.ok("loopd_status")["loops"] == []
    nvim.enter("yes")
    nvim.see("It is armed.", "Its loop is armed", "Loop running 0/1")

    nvim.press("Think<C-j>hard<CR>")
    nvim.see("Let me see.", "The agent is working")
    nvim.lose("Loop running")
    nvim.press("A draft<Esc>")
    assert nvim.text() == "A draft"
    nvim.press("<C-c>")
    nvim.see("Interrupted.", "Your message")
    nvim.press("q")
    nvim.lose("Enter send")
    nvim.enter(":Loopd chat")
    nvim.see("Let me see.", "A draft")

    nvim.lose_link()
    loopd.ok("clear_chat")
    nvim.lose("Let me see.")
    assert [task["title"] for task in loopd.ok("task_list")["tasks"]] == ["Write so"]
    nvim.press("<C-u><C-u>")
    nvim.enter("Build it")
    nvim.see("Type yes or no")
    nvim.press("<Esc>:Loopd answer<CR>")
    nvim.choose("Allow")
    nvim.see("I heard the news.")
    nvim.enter(":Loopd chat-clear")
    nvim.lose("I heard the news.")
    nvim.press("<Esc>:quit<CR>")
    nvim.until(lambda: nvim.eval("winnr('$')") == 1)
    nvim.quit()
