"""Past a limit of docs/limits.md, a request is refused in one short line, and the server goes on."""

import contextlib
import json
import os
import resource

import pytest

from loopd.client import sockets
from loopd.config import load_config
from loopd.domain.errors import Refusal
from loopd.domain.rates import Allowances
from loopd.protocol.registry import operations, params_schema
from tests.support.fake_agent import FakeAgent
from tests.support.server import Gate, Loopd

HUGE = "x" * 2**20


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """With a stopped loop, so that lookups get as far as they can."""
    harness = Loopd(tmp_path_factory.mktemp("limits"))
    harness.ok("setup_loop", goal="g", verify_command="false", worker="true", tasks=["a"], max_iterations=1)
    harness.ok("read_inbox", wait_seconds=100)
    yield harness
    assert not harness.close()


def assert_refused(result, *words):
    assert not result["ok"] and result["errorCode"] not in ("internal_error", "system_error"), result
    assert len(result["message"]) < 1000 and "\n" not in result["message"]
    assert all(word in result["message"] for word in words), result["message"]


def nested(depth):
    return [nested(depth - 1)] if depth else 1


@pytest.mark.parametrize(
    ("tool", "arguments", "limit"),
    [
        ("task_create", lambda: {"title": "x" * 100_001}, "100000"),
        ("task_create", lambda: {"title": "t", "description": HUGE}, "100000"),
        ("task_create", lambda: {"title": "t", "id": "x" * 201}, "200"),
        ("task_create", lambda: {"title": "t", "files": nested(40)}, "32"),
        ("task_create", lambda: {"title": "t", "files": [["f"] * 1000] * 1001}, "1,000,000"),
        ("task_create", lambda: {"title": "t", HUGE: 1}, "Unknown argument"),
        ("setup_loop", lambda: {"goal": "g", "verify_command": "false", "tasks": ["t"] * 50_001}, "50,000"),
        ("loopd_command_start", lambda: {"command": "true", "watch_until": "x" * 10_001}, "10000"),
        ("loopd_command_start", lambda: {"command": "true", "args": [HUGE] * 8}, "too long"),
        ("loopd_create_goal", lambda: {"objective": "o", "checks": ["true"] * 101}, "100"),
    ],
)
def test_oversized_arguments(server, tool, arguments, limit):
    assert_refused(server.call(tool, **arguments()), limit)
    assert len(server.ok("task_list")["tasks"]) == 1


def test_no_refusal_repeats_a_huge_name(server):
    wrong = {}
    for row in operations().values():
        schema = params_schema(row)
        texts = [name for name, each in schema["properties"].items() if each.get("type") == "string"]
        for name in texts if "user" in row.roles else ():
            if not {"maxLength", "enum"} & schema["properties"][name].keys():
                result = server.call(
                    row.tool, **dict.fromkeys(schema.get("required", ()), "t1") | {name: HUGE}
                )
                wrong[row.tool, name] = len(json.dumps(result)) > 2000
    assert len(wrong) > 50
    assert [case for case, is_wrong in wrong.items() if is_wrong] == []


def test_a_message_is_refused_by_its_header_alone(server):
    client = server.lsp()
    client.send_bytes(b"Content-Length: %d\r\n\r\n" % (32 * 2**20 + 1))
    assert "at most 33,554,432 bytes" in client.answer(None)["error"]["message"]


def test_a_plan_file_that_is_too_large(server):
    with (server.scratch / "plan.md").open("wb") as file:
        file.truncate(21 * 2**20)
    assert_refused(server.call("preview_plan", path=file.name), "20 MB")


def test_open_requests_are_counted_for_each_client(server):
    client = server.lsp()
    waiting = [client.begin("loopd/inbox/read", {"wait_seconds": 1000}) for _ in range(255)]
    assert client.call("loopd_status")["ok"]
    waiting += [client.begin("loopd/inbox/read", {"wait_seconds": 1000}) for _ in range(2000)]
    assert "256 requests" in client.answer(waiting[-1])["error"]["message"]
    assert server.ok("loopd_status")
    client.process.kill()


def test_a_flood_of_changes_is_refused_but_holds_up_no_reading_and_nobody_else(server):
    flooder, sent, refusals = server.lsp(), 0, []
    while not refusals:
        batch = [flooder.begin("loopd/inbox/read") for _ in range(200)]
        refusals = [result for each in batch if not (result := flooder.answer(each)["result"])["ok"]]
        sent += len(batch)
    assert sent > 2000
    assert {refusal["errorCode"] for refusal in refusals} == {"too_fast"}
    assert "100 a second" in refusals[0]["message"]
    for client, method in ((flooder, "loopd/loop/get"), (server.client, "loopd/inbox/read")):
        batch = [client.begin(method) for _ in range(200)]
        assert all(client.answer(each)["result"]["ok"] for each in batch)
    flooder.process.kill()


def test_an_allowance_comes_back_with_time_and_no_further_than_a_burst():
    allowances = Allowances()

    def granted(now):
        for count in range(10_000):
            try:
                allowances.take("script", now)
            except Refusal:
                return count
        return "no limit"

    assert [granted(now) for now in (0, 0, 1, 1.5, 3600)] == [2000, 0, 100, 50, 2000]


def test_connections(loopd):
    loopd.ok("loopd_status")
    path = loopd.state_dir() / "server.sock"
    hello = json.dumps({"handshake": 1, "version": "0", "folder": os.sep}).encode() + b"\n"
    with contextlib.ExitStack() as links:
        for _ in range(128):
            link = links.enter_context(sockets.dial(path))
            link.sendall(hello)
            greeting = json.loads(link.recv(4096))
        assert_refused(greeting, "128 clients")
        assert loopd.ok("loopd_status")
    assert loopd.ok("loopd_status") and loopd.run("status").returncode == 0


def test_an_opening_line_that_never_ends(server):
    with sockets.dial(server.state_dir() / "server.sock") as link, pytest.raises(ConnectionError):
        for _ in range(64):
            link.sendall(HUGE.encode())
    assert server.ok("loopd_status")


def test_a_configuration_file_that_is_too_large(tmp_path):
    (tmp_path / ".loopd.toml").write_text(f"#{HUGE}")
    with pytest.raises(Refusal, match="larger than 1 MiB"):
        load_config(tmp_path / "config.toml", tmp_path)


def test_messages_that_wait_for_a_goal_or_the_chat(loopd):
    fake = FakeAgent(loopd.scratch, turns=[[{"wait": None}]])
    loopd.configure(default_agent="fake", agents={"fake": fake.settings})
    loopd.ok("send_chat_message", message="Think")
    fake.wait_for("waiting")
    loopd.ok("loopd_create_goal", objective="Wait", worker="sleep 1000", workspaceWrite=False)
    loopd.ok("pause_goal")
    for tool in ("send_goal_input", "send_chat_message"):
        for number in range(100):
            loopd.ok(tool, message=f"Number {number}")
        assert_refused(loopd.call(tool, message="One more"), "100 messages")


@pytest.mark.slow
def test_running_commands_reach_their_limit_before_the_systems_on_open_files(loopd):
    def as_on_macos():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

    loopd.run("status", preexec_fn=as_on_macos)
    started = [loopd.ok("loopd_command_start", command="cat", pty=False) for _ in range(200)]
    assert_refused(loopd.call("loopd_command_start", command="cat"), "200 commands")
    loopd.ok("loopd_command_kill", command_id=started[0]["command_id"])
    assert loopd.ok("loopd_command_start", command="cat")


@pytest.mark.slow
def test_unfinished_goals(loopd):
    goal = {"objective": "Wait", "worker": Gate(loopd.scratch).wait, "workspaceWrite": False}
    created = [loopd.ok("loopd_create_goal", **goal) for _ in range(50)]
    assert_refused(loopd.call("loopd_create_goal", **goal), "50 goals")
    loopd.ok("clear_goal", goal_id=created[0]["goalID"])
    assert loopd.ok("loopd_create_goal", **goal)


def test_a_runs_open_questions(loopd, endpoint):
    with contextlib.ExitStack() as asking:
        for number in range(10):
            asking.callback(endpoint.send("question", {"question": f"Number {number}?"}).close)
        loopd.client.wait(lambda: loopd.client.pill["attention"] >= 10)
        assert_refused(endpoint.call("question", {"question": "One more?"})[1], "10 questions")
