"""Output past a limit of docs/limits.md is cut with a word to say so, and the work goes on."""

import pytest

from loopd.domain.inbox import Inbox, MessagePosted
from loopd.domain.markdown import section
from loopd.domain.state import State
from tests.support.fake_agent import FakeAgent
from tests.support.repos import make_repo

MIB = 2**20


def flood(mebibytes):
    return f"yes {'x' * 999} | head -c {mebibytes * MIB}"


def finish(loopd, **arguments):
    loopd.ok("setup_loop", goal="Make it", tasks=["Make it"], **arguments)
    loopd.ok("read_inbox", wait_seconds=200)
    return loopd.ok("get_loop")["loop"]


@pytest.mark.slow
def test_a_transcript_that_is_full(loopd):
    loop = finish(loopd, verify_command="test -e done", worker=f"{flood(130)}; touch done")
    [transcript] = loopd.state_dir().glob("documents/*/run-*.jsonl")
    shown = loopd.ok("get_loop_transcript")["document"]["text"]
    assert (loop["outcome"], transcript.stat().st_size // MIB) == ("goal_met", 128)
    assert "The transcript is full" in shown[-200:] and len(shown) <= 2 * MIB
    transcript.unlink()


@pytest.mark.slow
def test_verify_output_keeps_its_start_its_end_and_its_verdict(loopd):
    verify = f"echo first; {flood(66)}; echo; echo last; false"
    loopd.ok("setup_loop", goal="g", verify_command=verify, worker="sleep 600", tasks=["t"])
    [log] = loopd.state_dir().glob("documents/*/verify-*.log")
    kept = log.read_bytes()
    assert 63 * MIB < len(kept) < 65 * MIB
    assert kept.startswith(b"first\n") and kept.endswith(b"last\n") and b"left out the middle" in kept
    log.unlink()


def test_an_agent_whose_message_never_ends_is_cut_off(loopd):
    source = "import os\ndef turn(prompt, agent):\n    while True:\n        os.write(1, b'x' * 2**20)\n"
    loopd.configure(agents={"fake": FakeAgent(loopd.scratch, python=source).settings})
    loopd.ok("setup_loop", goal="g", verify_command="false", agent="fake", tasks=["t"])
    waiting = loopd.until(lambda: loopd.ok("get_loop")["loop"]["waiting"])
    assert "more than 32 MiB" in waiting["message"]


def test_a_full_inbox_keeps_the_newest():
    state = State()
    for number in range(10_002):
        MessagePosted(owner="user", subject="s", kind="k", text=str(number)).apply(state)
    assert [message.text for message in state.of(Inbox).of("user")] == list(map(str, range(2, 10_002)))


def test_a_long_section_of_a_report_counts_the_rest():
    assert section("Tasks", list(map(str, range(1, 1503)))).endswith("\n- 500\n- and 1,002 more")


def test_a_task_keeps_its_latest_failed_approaches_and_a_loop_its_first_and_latest_logs(loopd):
    loopd.ok("setup_loop", goal="g", verify_command="false", worker="sleep 1000", tasks=["t"])
    [first] = loopd.state_dir().glob("documents/*/verify-*.log")
    for number in range(25):
        loopd.ok("task_update", task_id="t1", failed_approach=f"{number} {'x' * 3000}")
        latest = loopd.ok("run_verify", fresh=True)["logPath"]
    notes = loopd.ok("get_loop")["loop"]["tasks"][0]["notes"]
    assert [(int(note.split()[0]), len(note)) for note in notes] == [(n, 2000) for n in range(5, 25)]
    logs = set(map(str, first.parent.glob("verify-*.log")))
    assert len(logs) == 10 and {str(first), latest} <= logs


def test_a_goal_keeps_its_latest_reports_and_cuts_long_ones(loopd, endpoint):
    for number in range(52):
        endpoint.call("report_goal_progress", {"summary": f"{number} {'x' * 9000}", "next": "More"})
    reports = loopd.ok("inspect_background_goal")["goal"]["progressHistory"]
    assert [int(report["summary"].split()[0]) for report in reports] == list(range(2, 52))
    assert all(7000 < len(report["summary"]) < 8100 for report in reports)
    _, refusal = endpoint.call("write_artifact", {"path": "big", "content": "x" * 10_000_001})
    assert "10000000" in refusal["message"]


def test_an_editor_gets_only_so_many_diagnostics(loopd):
    names = [f"f{number:04}.txt" for number in range(1005)]
    make_repo(loopd.repo, dict.fromkeys(names, "BAD\n") | {names[0]: "BAD\n" * 300})
    loopd.ok("setup_loop", goal="g", verify_command="! grep -n BAD *.txt", worker="sleep 1000")

    def published():
        pushes = loopd.client.received("textDocument/publishDiagnostics")
        return [len(each["diagnostics"]) for each in pushes]

    loopd.client.wait(lambda: len(loopd.client.notifications) >= 1000 and len(published()) >= 1000)
    loopd.ok("stop_loop")
    assert sorted(published()) == [1] * 999 + [200]
