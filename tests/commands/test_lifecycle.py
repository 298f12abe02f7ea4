import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from loopd.processes.tree import end_sessions
from tests.commands.driving import Running, alive, quoted_lines
from tests.support.server import Gate


def outcome(command):
    return command["status"], command["endReason"], command["exitCode"], command["signal"]


@pytest.mark.parametrize("pty", [True, False])
@pytest.mark.parametrize(
    ("script", "expected", "words"),
    [
        ("true", ("exited", "exit", 0, None), "exited with code 0"),
        ("exit 3", ("exited", "exit", 3, None), "exited with code 3"),
        ("kill -USR1 $$", ("exited", "exit", None, "SIGUSR1"), "exited on SIGUSR1"),
    ],
)
def test_a_natural_end_is_recorded_and_told_once(sh, script, expected, words, pty):
    command = sh(rf"printf '\033[31mred\033[0m\007\n1%%\r99%%\n'; {script}", title="job", pty=pty)
    assert outcome(command.ended()) == expected
    [message] = command.messages()
    assert message["text"].startswith(f'Command "job" ({command.id}) {words}.\nQuoted output')
    assert message["notice"] == f'Command "job" {words}.\n> red\n> 99%'
    assert quoted_lines(message) == ["red", "99%"]
    assert "\x1b[31mred" in command.output()


def test_a_silenced_exit_says_nothing_but_a_timeout_does(sh):
    quiet = sh("exit 1", notify_on_exit=False)
    slow = sh("sleep 600", notify_on_exit=False, timeout_seconds=1)
    assert "timeout of 1 s" in slow.message("command_timeout")["text"]
    assert outcome(slow.record()) == ("terminated", "timeout", None, "SIGTERM")
    assert quiet.ended()["exitCode"] == 1
    assert quiet.messages() == []


@pytest.mark.parametrize(
    ("verb", "trap", "expected"),
    [
        ("terminate", "", (None, "SIGTERM")),
        ("terminate", "trap 'exit 7' TERM;", (7, "SIGTERM")),
        ("kill", "trap '' TERM;", (None, "SIGKILL")),
    ],
)
def test_ending_on_purpose_is_silent(sh, verb, trap, expected):
    command = sh(f"{trap} echo ready; while :; do read line; done")
    command.view().see("ready")
    assert outcome(command.ok(verb)["command"]) == ("terminated", "terminate", *expected)
    assert command.messages() == []


def test_terminated_is_said_only_when_the_whole_tree_is_gone(run):
    script = """
import os, signal, time
for escape in (lambda: None, os.setpgrp, os.setsid):
    if not os.fork():
        escape()
        if escape is os.setsid and os.fork():
            os._exit(0)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        os.write(1, b"%d\\n" % os.getpid())
        break
time.sleep(600)
"""
    command = run("python", "-c", script)
    children = [psutil.Process(int(pid)) for pid in command.view().see(r"(\d+\s+){3}")[0].split()]
    assert command.ok("terminate")["command"]["status"] == "terminated"
    assert not any(map(alive, children))


def test_kill_cuts_a_termination_short(sh):
    command = sh("trap 'echo no' TERM; echo ready; while :; do read line; done")
    view = command.view()
    view.see("ready")
    terminating = command.client.begin("loopd/command/terminate", {"command_id": command.id})
    view.see("no")
    assert command.ok("kill")["command"]["signal"] == "SIGKILL"
    assert command.client.answer(terminating)["result"]["command"]["status"] == "terminated"


def test_what_an_exited_command_left_behind_is_ended(sh):
    command = sh("trap '' HUP; sleep 600 & echo $!; read line")
    leftover = psutil.Process(int(command.view().see(r"(\d+)\s")[1]))
    command.ok("write", input="\n")
    assert outcome(command.ended()) == ("exited", "exit", 0, None)
    assert not alive(leftover)


@pytest.mark.parametrize("pty", [True, False])
def test_all_output_is_read_before_the_exit_is_told(run, pty):
    command = run("seq", 200_000, pty=pty)
    assert quoted_lines(command.message("command_exit"))[-1] == "200000"
    newline = "\r\n" if pty else "\n"
    assert command.ok("get")["totalBytes"] == sum(len(f"{n}{newline}") for n in range(1, 200_001))


def test_a_terminal_that_was_closed_and_opened_again_is_still_read(sh):
    command = sh("t=$(tty); exec </dev/null >/dev/null 2>&1; sleep 0.2; seq 50000 >$t")
    assert command.ended()["exitCode"] == 0
    assert command.output().endswith("50000\r\n")


def test_restart_keeps_the_old_record_and_says_what_it_lost(sh, shared):
    old = sh('echo "<$WORD>"; cat', title="job", env={"WORD": "hi"}, watch_filter="never", cols=99)
    old.view().see("<hi>")
    result = old.ok("restart")
    assert "WORD" in result["warnings"][0]
    assert old.record()["status"] == "terminated"
    new = result["command"]
    assert new["id"] != old.id
    assert [new[key] for key in ("title", "cols", "watchFilter", "envKeys")] == ["job", 99, "never", []]
    assert old.ok("remove")
    old.id = new["id"]
    old.view().see("<>")


def test_two_restarts_at_once_start_one_copy_and_the_viewer_is_told_of_it(sh, shared):
    old = sh("echo ready; cat", title="twice")
    view = old.view()
    view.see("ready")
    with ThreadPoolExecutor() as pool:
        arguments = ("call", "loopd_command_restart", json.dumps({"command_id": old.id}))
        answers = list(pool.map(lambda _: json.loads(shared.run(*arguments).stdout), range(2)))
    listed = shared.ok("loopd_command_list")["commands"]
    [copy] = [each["id"] for each in listed if each["title"] == "twice" and each["id"] != old.id]
    assert [answer["command_id"] for answer in answers] == [copy, copy]
    assert old.client.wait(lambda: view.received("restarted"))[0]["command"]["id"] == copy
    old.id = copy
    old.ok("kill")


def test_a_terminal_that_starts_late_says_so_and_the_log_has_the_rest(sh):
    command = sh("seq -f '\033[1mline %060g\033[0m' 8000")
    command.ended()
    assert "Open the log" in command.view().attached["notice"]
    assert command.view(offset=0).attached["notice"] is None
    assert command.ok("log")["document"]["text"].splitlines() == [f"line {n:060}" for n in range(1, 8001)]


def test_a_restart_that_cannot_work_leaves_the_command_running(run, tmp_path):
    program = tmp_path / "program"
    program.write_text("#!/bin/sh\necho ready\ncat\n")
    program.chmod(0o755)
    command = run(program)
    command.view().see("ready")
    program.unlink()
    assert command.call("restart")["errorCode"] == "missing_program"
    assert command.record()["status"] == "running"


def test_removing_deletes_the_log_and_refuses_what_runs(sh, shared):
    command = sh("echo ready; cat")
    command.view().see("ready")
    [folder] = shared.loopd_home.glob(f"state/*/commands/{command.id}")
    assert command.call("remove")["errorCode"] == "still_running"
    assert command.ok("terminate", remove=True)["command"]["status"] == "terminated"
    assert command.call("get")["errorCode"] == "not_found"
    assert not folder.exists()


def test_a_finished_command_takes_no_input(run):
    command = run("true")
    command.ended()
    calls = {"write": {"input": "x"}, "interrupt": {}, "watch": {}, "resize": {"cols": 9, "rows": 9}}
    for verb, arguments in calls.items():
        assert command.call(verb, **arguments)["errorCode"] == "not_running"
    view = command.view()
    view.type("x")
    assert "exited with code 0" in command.client.wait(lambda: view.received("inputRefused"))[0]["message"]
    assert outcome(command.ok("terminate")["command"]) == ("exited", "exit", 0, None)


def test_a_crash_a_lost_client_and_a_stop(loopd):
    gate = Gate(loopd.scratch)
    script = f'trap "" HUP; echo "kept $WORD"; {gate.wait}; cat /dev/tty; sleep 600'
    crashed = Running(loopd.client, "sh", "-c", script, env={"WORD": "sesame-open"}, watch_filter="kept")
    process = psutil.Process(crashed.started["command"]["pid"])
    assert quoted_lines(crashed.message("watch_lines")) == ["kept [WORD]"]
    crashed.view()
    crashed.client.process.kill()
    crashed.client.process.wait()
    gate.open()
    crashed.client = loopd.client
    assert crashed.record()["status"] == "running"

    loopd.kill_server()
    crashed.client = loopd.client
    record = crashed.record()
    assert outcome(record) == ("missing", "missing", None, None)
    assert (record["envKeys"], record["watchState"]["pushes"]) == (["WORD"], 1)
    assert not alive(process)
    assert crashed.output() == "kept sesame-open\r\n"

    stopped = Running(loopd.client, "cat")
    process = psutil.Process(stopped.started["command"]["pid"])
    loopd.stop_server()
    assert not alive(process)
    holders = [
        path for path in loopd.loopd_home.rglob("*") if path.is_file() and b"sesame" in path.read_bytes()
    ]
    assert [path.parent.name for path in holders] == [crashed.id]
    assert [each["status"] for each in loopd.ok("loopd_status")["commands"]] == ["missing", "terminated"]
    assert [each["kind"] for each in loopd.ok("read_inbox")["messages"]] == ["watch_lines", "command_missing"]
    assert loopd.ok("read_inbox")["messages"] == []


def test_a_leftover_is_ended_although_it_has_lost_its_mark(loopd):
    command = Running(loopd.client, "env", "-i", "/bin/sh", "-c", 'trap "" HUP; echo up; exec /bin/sleep 600')
    command.view().see("up")
    process = psutil.Process(command.started["command"]["pid"])
    loopd.kill_server()
    command.client = loopd.client
    assert command.record()["status"] == "missing"
    assert not alive(process)


async def test_another_process_with_a_leftovers_id_is_left_alone():
    with psutil.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as stranger:
        await end_sessions({stranger.pid: stranger.create_time() - 1})
        assert alive(stranger)
