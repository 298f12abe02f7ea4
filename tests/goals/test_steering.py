"""What an owner can do with a goal under way."""

import json

import psutil
import pytest

from tests.goals.bench import COMPLETE, FIX, HANG, REPORT, SAY


def test_words_interrupt_the_turn_and_arrive_bare(bench):
    goal = bench.start([HANG], [SAY], [HANG])
    goal.fake.wait_for("waiting")
    assert goal.ok("send_goal_input", message="use pnpm")["queued"] is False
    goal.fake.wait_for("waiting", 2)
    _, words, steering = goal.fake.prompts
    assert words == "use pnpm"
    assert "Make done.txt." in steering and "use pnpm" not in steering
    assert len(goal.fake.events("start")) == 1
    messages = goal.ok("read_goal_transcript", limit=3)["messages"]
    assert [(each["role"], each["content"]) for each in messages[:2]] == [
        ("user", "use pnpm"),
        ("assistant", SAY["say"]),
    ]
    assert len({each["messageID"] for each in messages}) == 3


def test_a_pause_ends_the_process_and_words_wait_for_the_same_session(bench):
    goal = bench.start([HANG])
    first = goal.fake.wait_for("waiting")
    assert goal.ok("pause_goal")["goal"]["status"] == "paused"
    assert not psutil.pid_exists(first["pid"])
    assert goal.ok("send_goal_input", message="later")["queued"]
    assert goal.inspect()["pendingInbox"] == ["later"]
    goal.ok("resume_goal")
    assert goal.fake.wait_for("prompt", 2)["text"] == "later"
    assert [each["loaded"] for each in goal.fake.events("session")] == [False, True]
    assert goal.inspect()["pendingInbox"] == []


def test_a_session_that_was_lost_gets_the_contract_and_a_handover_with_the_words(bench):
    goal = bench.start([FIX, REPORT, SAY], [SAY], [HANG], script={"load": False}, interactive=True)
    goal.rests(1)
    goal.ok("send_goal_input", message="mind the tabs")
    goal.rests(2)
    goal.ok("pause_goal")
    goal.ok("send_goal_input", message="later")
    goal.ok("resume_goal")
    prompt = goal.fake.wait_for("prompt", 3)["text"]
    assert prompt.startswith("## FROM THE OWNER\nlater")
    handover = prompt[prompt.index("## HANDOVER") :]
    assert all(part in handover for part in ("done.txt", "mind the tabs", SAY["say"], "Looked around."))


def test_a_nudge_steers_in_full_and_an_abort_replaces_the_process(bench):
    goal = bench.start([{"shell": "true"}, HANG])
    first = goal.fake.wait_for("waiting")
    goal.ok("nudge_goal")
    assert goal.fake.wait_for("waiting", 2)["pid"] == first["pid"]
    aborted = goal.ok("abort_goal_worker")["goal"]
    assert aborted["status"] == "active" and aborted["runtime"]["workerAbortedAt"]
    assert not psutil.pid_exists(first["pid"])
    goal.fake.wait_for("waiting", 3)
    assert all("## COMPLETION REVIEW" in prompt for prompt in goal.fake.prompts)
    assert len({each["session"] for each in goal.fake.events("prompt")}) == 1
    assert goal.inspect()["runtime"]["consecutiveFailures"] == 0


def test_manual_mode_takes_only_the_turns_that_are_asked_for(bench):
    goal = bench.start([SAY], [{"fail": "passing"}], [SAY], [SAY], [FIX, COMPLETE], interactive=True)
    for turns, (tool, arguments) in enumerate(
        [("nudge_goal", {}), ("send_goal_input", {"message": "go"}), ("nudge_goal", {})], 1
    ):
        resting = goal.rests(turns)
        assert (resting["turn"], resting["phase"]) == (turns, "idle")
        assert goal.node(lambda node: "waiting for your input · ✋ MANUAL" in node["description"])
        goal.ok(tool, **arguments)
    goal.rests(4)
    assert goal.ok("toggle_goal_manual")["goal"]["interactive"] is False
    assert goal.reaches("complete")["turn"] == 5


OPERATIONS = {
    "pause_goal": {},
    "resume_goal": {},
    "retry_goal": {},
    "nudge_goal": {},
    "abort_goal_worker": {},
    "send_goal_input": {"message": "m"},
    "toggle_goal_manual": {},
    "force_block_goal": {"reason": "r"},
    "force_complete_goal": {},
    "raise_goal_budget": {"maxTurns": 99},
    "switch_goal_identity": {"model": "p/m"},
}


@pytest.mark.parametrize(
    ("way_in", "refused"),
    [
        ("nudge_goal", ["resume_goal", "retry_goal"]),
        ("pause_goal", ["pause_goal", "retry_goal", "nudge_goal"]),
        ("force_block_goal", ["pause_goal", "nudge_goal"]),
        ("force_complete_goal", list(OPERATIONS)),
    ],
)
def test_an_invalid_transition_is_refused_and_changes_nothing(bench, way_in, refused):
    goal = bench.start(worker="true", interactive=True)
    goal.rests(1)
    goal.ok(way_in, **OPERATIONS[way_in])
    before = goal.rests()
    for tool in refused:
        assert goal.call(tool, **OPERATIONS[tool])["errorCode"] == "invalid_transition", tool
    assert goal.inspect() == before
    assert not set(refused) & set(bench.loopd.lsp().subscribe().cards["goals"][goal.id]["actions"])


def test_forcing_is_recorded_as_forced(bench):
    goal = bench.start([HANG])
    blocked = goal.ok("force_block_goal", reason="Wrong approach.", needed="A rethink.")["goal"]
    assert blocked["blocker"] == {
        "reason": "Wrong approach.",
        "needed": "A rethink.",
        "cause": "forced",
        "forced": True,
    }
    done = goal.ok("force_complete_goal", summary="Did it myself.", evidence="Looked.")["goal"]
    assert done["completionEvidence"] == {
        "summary": "Did it myself.",
        "evidence": "Looked.",
        "forced": True,
        "tree": None,
    }
    assert goal.node(lambda node: node["description"].startswith("forced complete"))
    assert bench.loopd.ok("list_background_goals")["goals"] == []
    assert [
        each["id"] for each in bench.loopd.ok("list_background_goals", includeComplete=True)["goals"]
    ] == [goal.id]


def test_a_worker_s_blocker_reaches_the_inbox_the_card_and_the_pill(bench):
    block = {"call": "block_goal", "with": {"reason": "No \x1b[31mtoken.", "needed": "Set one."}}
    goal = bench.start([REPORT, block, SAY], name="deploy")
    blocked = goal.reaches("blocked")
    (listed,) = bench.loopd.ok("list_background_goals")["goals"]
    assert (listed["name"], listed["turn"], listed["lastProgress"]["next"]) == ("deploy", 1, "Write it.")
    assert listed["blocker"] == blocked["blocker"]
    assert "No token. Needed: Set one." in goal.notices("goal_blocked")[0]["text"]
    node = goal.node(lambda node: node["attention"])
    assert "retry_goal" in node["actions"] and f"🤖 {goal.fake.name}" in node["description"]
    assert goal.node(suffix="/needed")["label"] == "Needed: Set one."
    assert (bench.loopd.client.pill["state"], bench.loopd.client.pill["text"]) == (
        "attention",
        "deploy: blocked",
    )
    assert goal.ok("open_goal_progress")["path"] == blocked["config"]["progressFile"]


def test_a_question_waits_for_the_user_and_dies_with_its_turn(bench):
    ask = {"call": "question", "with": {"question": "Tabs or spaces?", "options": ["Tabs", "Spaces"]}}
    goal = bench.start([ask, ask, HANG], timeoutMs=60_000)

    def open_questions():
        return [
            node for node in bench.loopd.client.cards["goals"].values() if node["open"] == "answer_question"
        ]

    (first,) = bench.loopd.client.wait(open_questions)
    assert (first["parent"], first["label"]) == (goal.id, "Tabs or spaces?")
    assert goal.inspect()["activeToolCallIDs"]
    bench.loopd.ok("answer_question", answer="Spaces", **first["args"])
    assert goal.fake.wait_for("call")["result"] == {"ok": True, "answer": "Spaces"}
    bench.loopd.client.wait(lambda: open_questions() not in ([], [first]))
    goal.ok("pause_goal")
    assert bench.loopd.call("answer_question", answer="Tabs")["errorCode"] == "not_found"
    assert first["id"] not in str(bench.loopd.ok("read_inbox")), "an answered question is no longer news"


def test_the_transcript_is_a_document_that_grows(bench):
    goal = bench.start([SAY], [{"say": "Second thoughts."}], interactive=True)
    goal.rests(1)
    document = goal.ok("open_goal_transcript")["document"]
    assert SAY["say"] in document["text"]
    client = bench.loopd.lsp()
    client.call("follow_document", id=document["id"], offset=document["nextOffset"])
    goal.ok("nudge_goal")
    client.wait(lambda: "Second thoughts." in str(client.received("loopd/document/appended")))


def test_clearing_ends_the_worker_and_keeps_its_files(bench):
    goal = bench.start([FIX, REPORT, HANG], name="tidy")
    pid = goal.fake.wait_for("waiting")["pid"]
    bench.loopd.ok("clear_goal", goal_id="tidy")
    assert not psutil.pid_exists(pid)
    assert goal.call("inspect_background_goal")["errorCode"] == "not_found"
    assert (bench.repo / "done.txt").exists() and (
        bench.repo / ".loopd/goals" / goal.id / "progress.md"
    ).exists()
    assert not list(bench.loopd.loopd_home.glob(f"state/*/documents/{goal.id}"))


def test_a_worker_has_only_a_worker_s_tools(bench):
    goal = bench.start([{"list_tools": True}, {"call": "raise_goal_budget", "with": {"maxTurns": 99}}, HANG])
    goal.fake.wait_for("waiting")
    names = set(goal.fake.events("tools")[0]["names"])
    assert {
        "get_goal",
        "report_goal_progress",
        "complete_goal",
        "block_goal",
        "question",
        "loopd_command_await",
    } <= names
    assert not names & {*OPERATIONS, "loopd_create_goal", "clear_goal", "setup_loop"}
    assert goal.results("raise_goal_budget")[0]["errorCode"] == "forbidden"


@pytest.mark.slow
def test_the_command_line(bench):
    fake = bench.agent([SAY], [FIX, COMPLETE], models=["p/one", "p/two"])

    def run(*arguments, code=0):
        done = bench.loopd.run("goal", *arguments, cwd=bench.repo)
        assert done.returncode == code, done
        return done.stdout + done.stderr

    started = run(
        "start", "Make it.", "--check", "test -f done.txt", "--agent", fake.name, "--manual", "--max-turns", 7
    )
    assert "Limits: 7 turns, 5 without progress" in started
    fake.wait_for("prompt")
    assert "p/two" in run("switch", "--model", "p/two")
    assert "Can't retry a goal that is active" in run("retry", code=1)
    follower = bench.loopd.start("goal", "follow", cwd=bench.repo)
    assert "Make it." in follower.stdout.readline()
    run("send", "now finish")
    assert "Result: Made the file." in follower.communicate()[0] and follower.returncode == 0
    assert "[user] now finish" in run("transcript")
    assert "+yes" in run("diff") and "**Complete.**" in run("report")
    assert "Checks: test -f done.txt" in run("inspect")
    assert json.loads(run("list", "--all", "--json"))["goals"][0]["model"] == "p/two"
