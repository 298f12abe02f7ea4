import os
import re
import select
import signal
import termios

import pytest

from tests.support.server import PATIENCE


class Seat:
    """A terminal with `loopd cmd attach` running on it."""

    def __init__(self, loopd, name):
        self.master, self.slave = os.openpty()
        self.shown = b""
        termios.tcsetwinsize(self.slave, (30, 100))
        self.modes = termios.tcgetattr(self.slave)
        ends = dict.fromkeys(("stdin", "stdout", "stderr"), self.slave)
        self.process = loopd.start("cmd", "attach", name, **ends)

    def type(self, keys):
        os.write(self.master, keys)

    def see(self, pattern):
        while not re.search(pattern, self.shown):
            assert select.select([self.master], [], [], PATIENCE)[0], self.shown
            self.shown += os.read(self.master, 2**16)


@pytest.fixture
def sit(shared):
    seats = []
    yield lambda name: seats.append(Seat(shared, name)) or seats[-1]
    for seat in seats:
        os.close(seat.master)
        os.close(seat.slave)


def test_attach_is_a_raw_terminal_that_follows_resizes_and_detaches(sh, sit):
    script = r"""
        trap 'stty size' WINCH; trap 'echo caught' INT; printf '\033[6n\033[?1049hready\n'
        while :; do read line && echo "<$line>"; done
    """
    command = sh(script)
    command.view(offset=0).see("ready")
    seat = sit(command.id)
    seat.see(b"30 100")
    assert b"ready" in seat.shown and b"\x1b[6n" not in seat.shown
    seat.type(b"\x03")
    seat.see(b"caught")
    termios.tcsetwinsize(seat.slave, (20, 60))
    seat.process.send_signal(signal.SIGWINCH)
    seat.see(b"20 60")
    seat.type(b"word\r\x1dlost\r")
    seat.see(rb"(?s)\x1b\[\?1049l.*Detached")
    assert seat.process.wait() == 0
    assert termios.tcgetattr(seat.slave) == seat.modes
    command.view(offset=0).see("<word>")
    assert command.record()["status"] == "running" and "lost" not in command.output()


def test_attach_ends_with_the_command(sh, sit):
    seat = sit(sh("echo ready; read code; exit $code", pty=False).id)
    seat.see(b"ready\r\n")
    seat.type(b"9\r")
    seat.see(b"exited with code 9")
    assert seat.process.wait() == 0


def test_a_session_at_the_command_line(shared):
    def cmd(*arguments, **options):
        done = shared.run("cmd", *arguments, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    script = 'seq 30000; read a; echo "$A $a"'
    assert "Started" in cmd("start", "--title", "mine", "--env", "A=b=c", "sh", "-c", script)
    assert re.search(r"mine +running · cmd-", cmd("list"))
    assert "mine" in shared.run("status").stdout
    cmd("write", "mine", "hello")
    assert "b=c hello" in cmd("logs", "mine", "--follow")
    assert len(cmd("logs", "mine", "--all").splitlines()) == 30_002
    assert cmd("logs", "mine", "--grep", "^B=C", "-i") == "b=c hello\n"
    refused = shared.run("cmd", "write", "mine", "late")
    assert refused.returncode == 1 and "exited with code 0" in refused.stderr
    assert "Removed" in cmd("remove", "mine")
    assert "There is no command `mine`" in shared.run("cmd", "logs", "mine").stderr
