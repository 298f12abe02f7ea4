"""Real interactive programs."""

import http.client
import re

import pytest

from tests.commands.driving import quoted_lines
from tests.support.programs import system_program


def test_interrupt_reaches_the_foreground_job_of_bash(run):
    bash = run("bash", "--norc", env={"PS1": "prompt> "})
    view = bash.view()
    view.see("prompt> ")
    bash.ok("resize", cols=101, rows=31)
    view.type("sh -c 'stty size; exec sleep 600'\r")
    view.see("31 101")
    bash.ok("interrupt")
    view.see(r"31 101\s+prompt> ")
    bash.ok("send_line", line="exit $?")
    ended = view.ended()
    assert (ended["exitCode"], ended["cols"], ended["rows"]) == (130, 101, 31)


def test_a_python_repl(run):
    python = run(
        "python", "-q", watch_until=">>> $", watch_until_action="keep", env={"PYTHON_BASIC_REPL": "1"}
    )
    assert quoted_lines(python.message("watch_until")) == [">>>"]
    view = python.view()
    python.ok("write", input="import time; print(6 * 7, 'é'); time.sleep(600)\n")
    view.see("42 é")
    view.type("\x03")
    view.see(r"KeyboardInterrupt\s+>>> ")
    view.type("exit(3)\r")
    assert view.ended()["exitCode"] == 3


def test_less_pages_and_redraws_for_a_new_viewer(run, shared, tmp_path):
    (tmp_path / "text").write_text("".join(f"line {number}.\n" for number in range(500)))
    less = run(system_program("less"), "text", cwd=str(tmp_path), rows=10)
    view = less.view(offset=0)
    view.see(r"line 8\.\s+text")
    view.type("G")
    view.see(r"line 499\.\s+\(END\)")
    late = less.view(shared.lsp())
    assert late.attached["offset"] == 0
    late.client.wait(lambda: b"line 499." in late.data()[late.attached["replayEnd"] :])
    late.type("q")
    assert view.ended()["exitCode"] == late.ended()["exitCode"] == 0
    assert view.data() == late.data()


def test_a_web_server_with_a_watch(run):
    server = run(
        *("python", "-u", "-m", "http.server", "--bind", "127.0.0.1", 0),
        watch_filter="Serving| 404 -",
        watch_until="serving http",
        watch_ignore_case=True,
        watch_until_action="keep",
    )
    assert "only lines that pass" in server.started["warnings"][0]
    port = int(re.search(r"port (\d+)", server.message("watch_until")["text"])[1])

    def status(path):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("HEAD", path)
        with connection.getresponse() as response:
            return response.status

    assert (status("/"), status("/absent")) == (200, 404)
    [line] = quoted_lines(server.message("watch_lines"))
    assert "HEAD /absent" in line
    server.ok("terminate")
    with pytest.raises(ConnectionRefusedError):
        status("/")


def test_on_pipes_keys_still_work_and_a_size_is_only_stored(sh):
    command = sh("trap 'echo caught; exit 5' INT; read a; echo \"<$a>\"; read b", pty=False)
    resized = command.ok("resize", cols=50, rows=5)
    assert (resized["capabilities"]["resize"], resized["command"]["cols"]) == (False, 50)
    view = command.view()
    view.type("word\r")
    view.see("<word>")
    view.type("\x03")
    assert view.ended()["exitCode"] == 5
