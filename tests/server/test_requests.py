"""Every request gets an answer, and no client can harm another."""

import json
import signal

import pytest

from loopd.client import sockets
from loopd.client.framing import frame
from loopd.operations.dispatch import HANDLERS, load_handlers
from loopd.protocol.reference import render
from loopd.protocol.registry import operations
from tests.support.programs import ROOT
from tests.support.server import PATIENCE, Gate, Loopd


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    harness = Loopd(tmp_path_factory.mktemp("requests"))
    yield harness
    assert not harness.close()


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ({"method": "loopd/server/status"}, True),
        ({"method": "loopd/server/status", "params": []}, True),
        ({"method": "loopd/server/status", "params": 7}, "invalid_arguments"),
        ({"method": "loopd/task/list", "params": {"x": {"jsonrpc": "2.0", "from": 1}}}, "invalid_arguments"),
        ({"method": "loopd/task/list", "params": nested(40)}, "invalid_arguments"),
        ({"method": "loopd/task/create", "params": {"title": "\ud800"}}, "invalid_arguments"),
        ({"method": "loopd/loop/get", "params": {"loop_id": "nothing"}}, "not_found"),
        ({"method": "loopd/call", "params": {"tool": ["x"]}}, "unknown_tool"),
        ({"method": "loopd/call"}, "unknown_tool"),
        ({"method": "loopd/document/follow", "params": {"id": "../events.db"}}, "not_found"),
        ({"method": "loopd/nothing"}, -32601),
        ({"method": "textDocument/hover", "params": {}}, -32602),
        ({"method": "textDocument/didSave", "params": {"textDocument": {"uri": "file:///x"}}}, -32600),
        ({"method": "what/ever"}, -32601),
        ({"method": 5}, -32600),
    ],
)
def test_every_request_is_answered(server, message, expected):
    server.client.send({"id": "odd", **message})
    response = server.client.answer("odd")
    result = response.get("result") or {}
    assert (response["error"]["code"] if "error" in response else result.get("errorCode", True)) == expected


@pytest.mark.parametrize(
    "data",
    [
        frame(b"{not json"),
        frame(b"[]"),
        frame(b"[" * 100_000),
        b"Content-Length: 99999999999\r\n\r\n",
        b"x" * 5000,
    ],
)
def test_garbage_gets_an_error(server, data):
    client = server.lsp()
    client.send_bytes(data)
    assert "error" in client.answer(None)
    assert server.ok("loopd_status")


def test_a_client_that_shuts_down_and_exits_leaves_the_server_up(server):
    client, pid = server.lsp(), server.pid()
    assert client.request("shutdown") is None
    assert client.answer(client.begin("loopd/server/status"))["error"]["code"] == -32600
    client.notify("exit", None)
    assert client.process.wait(PATIENCE) == 0
    assert server.pid() == pid


@pytest.mark.parametrize(
    ("line", "code"),
    [(b"Content-Length: 2\r\n", "invalid_handshake"), (b'{"handshake": 99}\n', "version_mismatch")],
)
def test_a_wrong_greeting_is_refused(server, line, code):
    server.ok("loopd_status")
    with sockets.dial(server.state_dir() / "server.sock") as link, link.makefile("rb") as stream:
        link.sendall(line)
        assert json.loads(stream.readline())["errorCode"] == code


def test_a_dead_clients_wait_takes_no_message_and_a_stalled_one_slows_nobody(loopd):
    dead, stalled = loopd.lsp(), loopd.lsp().subscribe()
    dead.begin("loopd/inbox/read", {"wait_seconds": 1000})
    dead.call("loopd_status")
    dead.process.kill()
    dead.process.wait()
    stalled.process.send_signal(signal.SIGSTOP)
    tasks = [f"task {number}" for number in range(5000)]
    loop = loopd.ok(
        "setup_loop", goal="g", verify_command="false", worker=Gate(loopd.scratch).wait, tasks=tasks
    )["loop"]
    loopd.until(lambda: len(loopd.client.cards["tasks"]) > 5000)
    loopd.ok("stop_loop")
    assert len(loopd.ok("read_inbox")["messages"]) == 1
    stalled.process.send_signal(signal.SIGCONT)
    stalled.wait(lambda: stalled.cards["progress"].get(loop["id"], {}).get("state") == "stopped")
    assert stalled.cards == loopd.lsp().subscribe().cards


def test_a_message_that_comes_right_after_its_reader_died_is_kept(loopd):
    started = loopd.ok("loopd_command_start", command="sh", args=["-c", "read line"])
    dead = loopd.lsp()
    dead.begin("loopd/inbox/read", {"wait_seconds": 1000})
    dead.call("loopd_status")
    dead.process.kill()
    dead.process.wait()
    loopd.ok("loopd_command_write", command_id=started["command_id"], input="\n")
    loopd.client.wait(lambda: loopd.client.received("loopd/inbox/message"))
    assert [each["kind"] for each in loopd.ok("read_inbox")["messages"]] == ["command_exit"]


def test_cards_are_pushed_as_small_changes(loopd):
    gate = Gate(loopd.scratch)
    loopd.ok("setup_loop", goal="g", verify_command="false", worker=gate.wait, tasks=list("abcdefgh"))
    with gate.reached():
        client = loopd.lsp().subscribe()
        assert (client.pill["state"], client.pill["text"]) == ("running", "Loop running 0/8")
        loopd.ok("task_update", task_id="t5", title="renamed")
        [change] = client.wait(lambda: client.received("loopd/view/changed"))
        assert [node["label"] for node in change["cards"]["tasks"]["upsert"]] == ["renamed"]
        assert change["cards"]["tasks"]["order"] is None


def test_root_uri_picks_the_project_wherever_the_relay_starts(server):
    loop = server.ok("setup_loop", goal="g", verify_command="test -f a", worker="touch a")["loop"]
    client = server.lsp(cwd=server.home, initialize=False)
    client.request("initialize", {"processId": None, "rootUri": server.repo.as_uri(), "capabilities": {}})
    assert client.request("loopd/loop/get")["loop"]["id"] == loop["id"]


def test_loopd_call(server):
    assert server.run("call", "loopd_status", "-", input="{}").returncode == 0
    unknown, broken = server.run("call", "get_lop"), server.run("call", "get_loop", "{nope")
    assert (unknown.returncode, "`get_loop`" in json.loads(unknown.stdout)["message"]) == (1, True)
    assert (broken.returncode, json.loads(broken.stdout)["errorCode"]) == (2, "invalid_arguments")


def test_each_row_has_a_handler_and_a_method_of_its_own():
    load_handlers()
    assert HANDLERS.keys() == operations().keys()
    assert len({row.method for row in operations().values()}) == len(operations())


def test_the_protocol_page_is_current():
    assert (ROOT / "docs" / "protocol.md").read_text() == render(), "run `make generate`"
