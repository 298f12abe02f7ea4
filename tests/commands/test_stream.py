import base64
import json
import subprocess

import pytest

from loopd.client.framing import Frames, frame
from loopd.operations.command_stream import REPLAY_BYTES
from loopd.processes.terminal import MOST_QUEUED_INPUT_BYTES

RAW = "stty raw -echo; printf ready; "


def numbers(count):
    return "".join(f"{number}\r\n" for number in range(1, count + 1)).encode()


def test_every_viewer_gets_every_byte_with_its_offset(sh, shared):
    command = sh("stty -echo; echo ready; read go; seq 300000")
    views = [command.view(offset=0), command.view(shared.lsp(), offset=0)]
    views[0].see("ready")
    views[1].type("\r")
    for view in views:
        assert view.ended()["status"] == "exited"
        assert view.data() == b"ready\r\n" + numbers(300_000)
        position = 0
        for offset, data in view.chunks():
            assert offset == position
            position += len(data)


def test_a_finished_command_replays_from_an_offset_or_its_last_rows(run):
    command, whole = run("seq", 100_000), numbers(100_000)
    command.ended()
    view = command.view(offset=1234)
    view.ended()
    assert view.data() == whole[1234:]
    view = command.view()
    view.ended()
    start = view.attached["offset"]
    assert view.data() == whole[start:]
    assert whole[start - 1 : start] == b"\n" and REPLAY_BYTES - 10 < len(view.data()) <= REPLAY_BYTES


def test_detaching_ends_only_the_stream(sh):
    command = sh(RAW + "head -c 4")
    view = command.view()
    view.see("ready")
    command.ok("detach")
    view.type("more")
    command.message("command_exit")
    assert (view.data(), command.output()) == (b"ready", "readymore")


def test_a_stalled_viewer_holds_nobody_up_and_skips_ahead(sh, shared):
    command = sh(RAW + "head -c 1; head -c 80000000 /dev/zero; printf last", pty=False)
    stalled = shared.start("lsp", stdin=subprocess.PIPE, text=False)
    request = {"id": 1, "method": "loopd/command/attach", "params": {"command_id": command.id}}
    stalled.stdin.write(frame(json.dumps(request).encode()))
    stalled.stdin.flush()
    frames = Frames()
    frames.feed(stalled.stdout.read1())
    command.ok("write", input="x")
    command.message("command_exit")

    messages = []
    while not messages or messages[-1].get("method") != "loopd/command/ended":
        body = frames.next()
        messages.append(json.loads(body)) if body else frames.feed(stalled.stdout.read1())
    pushes = [each["params"] for each in messages if each.get("method") == "loopd/command/output"]
    received = b"".join(base64.b64decode(push["data"]) for push in pushes)
    assert received.endswith(b"last") and len(received) < 4_000_000
    assert pushes[-1]["offset"] + len(base64.b64decode(pushes[-1]["data"])) == command.ok("get")["totalBytes"]


@pytest.mark.parametrize("pty", [True, False])
def test_a_megabyte_written_to_cat_comes_back(sh, pty):
    command = sh((RAW if pty else "printf ready; ") + "head -c 1000000", pty=pty)
    view = command.view()
    view.see("ready")
    text = "".join(f"{number:09}\n" for number in range(100_000))
    command.ok("write", input=text)
    view.ended()
    assert view.data() == b"ready" + text.encode()


def test_input_that_nobody_reads_is_queued_within_a_bound(sh):
    deaf = sh(RAW + "sleep 600")
    deaf.view().see("ready")
    results = [deaf.call("write", input="x" * 2**20) for _ in range(MOST_QUEUED_INPUT_BYTES // 2**20 + 1)]
    assert [result.get("errorCode") for result in results] == [None] * 4 + ["input_full"]
    assert sh("echo alive").view().see("alive")
    assert deaf.ok("terminate")["command"]["signal"] == "SIGTERM"


@pytest.mark.parametrize("data", ["not base64!", "é", None, 7])
def test_malformed_input_is_refused(run, data):
    command = run("cat")
    view = command.view()
    command.client.notify("loopd/command/input", {"command_id": command.id, "data": data})
    assert "base64" in command.client.wait(lambda: view.received("inputRefused"))[0]["message"]


def test_endless_output_keeps_a_bounded_log(run, shared):
    bound = 2**17
    command = run("yes", max_log_bytes=bound)
    view = command.view()
    command.client.wait(lambda: view.received("output") and view.received("output")[-1]["offset"] > 4 * bound)
    command.ok("terminate")
    page = command.ok("get", offset_bytes=0, limit_bytes=2 * bound)
    kept = sum(path.stat().st_size for path in shared.loopd_home.glob(f"state/*/commands/{command.id}/*"))
    assert 0.9 * bound < kept <= bound
    assert page["offset"] == page["droppedBytes"] == page["totalBytes"] - kept
    assert (len(page["output"]), page["nextOffset"]) == (kept, page["totalBytes"])


def test_pages_have_a_default_size_and_a_cap(run):
    command, whole = run("seq", 100_000), numbers(100_000).decode()
    command.ended()
    assert command.output() == whole[-65_536:]
    assert command.output(offset_bytes=5, limit_bytes=10**9) == whole[5 : 5 + 262_144]
    assert command.output(offset_bytes=10**9) == ""
    page = command.ok("get", pattern="^9999.$", offset_bytes=0, limit_bytes=15)
    assert page["output"] == "99990\r\n99991\r\n"
    assert command.output(pattern="^9999.$", offset_bytes=page["nextOffset"], limit_bytes=7) == "99992\r\n"
    assert command.output(pattern="^9999.$", limit_bytes=7) == "99999\r\n"
    assert command.call("get", pattern="(")["errorCode"] == "invalid_pattern"
