"""Output past a limit of docs/limits.md is cut with a word to say so, and the work goes on."""

import pytest

from loopd.domain.inbox import Inbox, MessagePosted
from loopd.domain.state import State
from tests.support.fake_agent import FakeAgent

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
