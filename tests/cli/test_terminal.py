"""What a person sees of the commands that need a server."""

import os
import re
import select
import signal
import sys
import termios

import pytest

from tests.support.fake_agent import FakeAgent
from tests.support.repos import make_repo
from tests.support.server import PATIENCE, Gate, Loopd


class Terminal:
    """80 columns, with one `loopd` command on it."""

    def __init__(self, loopd, *arguments, **options):
        self.master, self.slave = os.openpty()
        termios.tcsetwinsize(self.slave, (24, 80))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.slave)
        self.process = loopd.start(*arguments, **streams, **options)
        self.unseen = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.master)
        os.close(self.slave)

    def enter(self, line):
        os.write(self.master, f"{line}\n".encode())

    def until(self, text):
        """What was shown up to and with this text, since the last call."""
        while text.encode() not in self.unseen:
            assert select.select([self.master], [], [], PATIENCE)[0], self.unseen
            self.unseen += os.read(self.master, 2**16)
        before, found, self.unseen = self.unseen.partition(text.encode())
        return (before + found).decode().replace("\r\n", "\n")

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(PATIENCE)


@pytest.fixture(scope="module")
def loopd(tmp_path_factory):
    harness = Loopd(tmp_path_factory.mktemp("cli"))
    yield harness
    assert not harness.close()


pytestmark = pytest.mark.xdist_group("cli")


def test_without_an_agent_doctor_says_so_and_a_refusal_wraps_between_words(loopd):
    assert "No agent is ready" in loopd.run("doctor").stdout
    whole = loopd.run("run", "x", "--verify", "false").stderr
    with Terminal(loopd, "run", "x", "--verify", "false") as terminal:
        terminal.until("first…\r\n")
        shown = terminal.until(whole.split()[-1] + "\r\n")
    assert len(whole) > 80 >= max(map(len, shown.splitlines()))
    assert shown.split() == whole.split()
    assert re.findall("`.*?`", shown) == re.findall("`.*?`", whole) != []


def test_a_refusal_names_the_option_for_a_person_and_the_argument_for_a_program(loopd):
    done = loopd.run("goal", "start", "x", "--worker", "true", "--max-rejections", "0", "--json")
    assert done.returncode == 2
    assert "--max-rejections:" in done.stderr and "`maxEvaluatorRejections`" in done.stdout


def test_an_interrupt_while_arming_says_that_nothing_runs(loopd, tmp_path):
    gate = Gate(tmp_path)
    with Terminal(loopd, "run", "x", "--verify", f"{gate.wait}; false", "--worker", "true") as terminal:
        with gate.reached():
            assert terminal.interrupt() == 130
        terminal.until("No loop was armed.")
    again = loopd.run("run", "y", "--verify", "true", "--worker", "true").stderr
    assert "already passes" in again and again.endswith(": add `--force`.\n")


# As when Ctrl+C comes an instant before a read: the signal is noted, but it interrupts no system call.
SIGNALLED_ON_ANOTHER_THREAD = """
import signal, threading
from loopd.cli.entry import main
threading.Thread(target=threading.Event().wait, daemon=True).start()
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
main()
"""


def test_ctrl_c_is_not_slept_through(loopd, tmp_path, monkeypatch):
    gate = Gate(tmp_path)
    loopd.ok("loopd_status")
    monkeypatch.setattr(loopd, "command", [sys.executable, "-c", SIGNALLED_ON_ANOTHER_THREAD])
    with Terminal(loopd, "run", "x", "--verify", f"{gate.wait}; false", "--worker", "true") as terminal:
        with gate.reached():
            assert terminal.interrupt() == 130
        terminal.until("No loop was armed.")


def test_status_shows_a_loops_id_and_outside_git_isolation_is_not_suggested(loopd):
    done = loopd.run("run", "x", "--verify", "test -e made", "--worker", "touch made")
    assert done.returncode == 0 and "--isolate" not in done.stdout
    assert loopd.ok("get_loop")["loop"]["id"] in loopd.run("status").stdout


def test_apply_is_suggested_only_while_there_is_work_to_apply(loopd, tmp_path):
    make_repo(tmp_path, {"a.txt": "a"})
    done = loopd.run("run", "x", "--verify", "cat made", "--worker", "touch made", "--isolate", cwd=tmp_path)
    assert "`loopd apply`" in done.stdout
    assert loopd.run("apply", cwd=tmp_path).returncode == 0
    again = loopd.run("watch", cwd=tmp_path).stdout
    assert "Done: the goal is met." in again and "`loopd apply`" not in again


def test_a_goal_awaits_a_command_by_its_title_and_outlives_its_follower(loopd, tmp_path):
    gate = Gate(tmp_path)
    goal_id = loopd.ok("loopd_create_goal", objective="Wait", checks=["false"], worker=gate.wait)["goalID"]
    loopd.ok("loopd_command_start", title="web", command="cat")
    with gate.reached(), Terminal(loopd, "goal", "follow") as terminal:
        assert loopd.run("goal", "await", "web").returncode == 0
        terminal.until("Wait")
        assert terminal.interrupt() == 130
        terminal.until("The goal goes on.")
        assert loopd.ok("inspect_background_goal")["goal"]["status"] == "active"
        loopd.ok("clear_goal", goal_id=goal_id)


def test_the_chat_prompts_and_keeps_its_own_words_from_the_agent(loopd, tmp_path):
    agent = FakeAgent(tmp_path, turns=[[{"say": "Noted."}]])
    loopd.configure(agents={"talker": agent.settings})
    with Terminal(loopd, "chat", "--agent", "talker") as terminal:
        for line in ("/help", "/cler"):
            terminal.until("> ")
            terminal.enter(line)
            terminal.until("Type a message")
        terminal.until("> ")
        terminal.enter("x" * 79)
        assert "\x1b[2F\x1b[J" in terminal.until("Noted."), "both rows of the echo are erased"
        terminal.until("> ")
        terminal.enter("/exit")
        assert terminal.process.wait(PATIENCE) == 0
    assert len(agent.prompts) == 1 and "/cler" not in agent.prompts[0]


def test_a_paste_is_one_message_and_the_terminal_is_left_as_it_was(loopd, tmp_path):
    agent = FakeAgent(tmp_path, turns=[[{"say": "Seen."}]])
    loopd.configure(agents={"reader": agent.settings})
    make_repo(folder := tmp_path / "project", {"a.txt": "a"})
    code = f"def f():\n\tif x:\n        return '{'é' * 5000}'\n\n    return 2\n"
    with Terminal(loopd, "chat", "--agent", "reader", cwd=folder) as terminal:
        terminal.until("\x1b[?2004h")
        terminal.until("> ")
        terminal.enter(f"why:\x1b[200~\n{code}\x1b[201~fails?")
        terminal.until("Seen.")
        terminal.until("> ")
        terminal.enter("/exit")
        terminal.until("\x1b[?2004l")
        assert terminal.process.wait(PATIENCE) == 0
        assert termios.tcgetattr(terminal.slave)[3] & termios.ICANON
    assert len(agent.prompts) == 1 and f"why:\n{code}fails?" in agent.prompts[0]


def test_mcp_on_a_terminal_explains_itself_and_leaves_on_an_interrupt(loopd):
    with Terminal(loopd, "mcp") as terminal:
        terminal.until("`loopd setup`")
        assert terminal.interrupt() == -signal.SIGINT
