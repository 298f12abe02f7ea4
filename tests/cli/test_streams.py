"""Commands whose input or output is a pipe, a full disk or closed."""

import os
import subprocess

import pytest

from loopd.cli.calls import Refused
from loopd.cli.pages import print_diff
from tests.support.fake_agent import FakeAgent
from tests.support.repos import git, make_repo
from tests.support.server import PATIENCE


def in_shell(loopd, line):
    command = ["sh", "-c", f'exec "$@" {line}', "-", *loopd.command]
    options = {"cwd": loopd.repo, "env": loopd.env, "stdin": subprocess.DEVNULL, "timeout": 2 * PATIENCE}
    done = subprocess.run(command, capture_output=True, text=True, **options)
    return done.returncode, done.stderr


def test_an_unusable_stream_gets_one_line(loopd):
    loopd.configure(default_agent="talker", agents={"talker": FakeAgent(loopd.scratch).settings})
    loopd.ok("loopd_status")
    start = "loopd: Can't use standard input or output."
    for line in ("status >&-", "chat <&-", "call loopd_status - <&-"):
        assert in_shell(loopd, line) == (1, f"{start} It is closed.\n")
    assert in_shell(loopd, "call loopd_status <&- 2>&-") == (0, "")
    if os.path.exists("/dev/full"):
        assert in_shell(loopd, "call loopd_status > /dev/full") == (1, f"{start} No space left on device.\n")
        assert in_shell(loopd, "call loopd_status > /dev/full 2>&1") == (1, "")


def test_a_piped_diff_applies_whatever_the_encoding(loopd):
    make_repo(loopd.repo, {"a.txt": "a"})
    worker = r"printf 'na\357ve\r\n' > latin.txt"
    assert loopd.run("run", "x", "--verify", "test -e latin.txt", "--worker", worker).returncode == 0
    (loopd.repo / "latin.txt").unlink()
    assert in_shell(loopd, "diff > patch") == (0, "")
    git(loopd.repo, "apply", "--whitespace=nowarn", "patch")
    assert (loopd.repo / "latin.txt").read_bytes() == b"na\xefve\r\n"


def test_a_diff_without_its_middle_is_not_passed_off_as_a_patch(capsys):
    with pytest.raises(Refused, match="too long"):
        print_diff({"diff": "start … end", "isCut": True}, as_json=False)
    assert capsys.readouterr().out == ""
