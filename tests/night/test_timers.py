"""Cron expressions, and what is written for each of the system's timers."""

import json
import plistlib
import subprocess
import sys
import time
from datetime import datetime

import pytest

from loopd.domain.cron import checked_cron, next_time
from loopd.domain.errors import Refusal
from loopd.engine.unattended.timers import install_whole, system_timer
from loopd.processes.programs import Programs
from tests.night.timers import FakeTimer
from tests.support.server import ordinary_path

KINDS = ["systemd", "launchd", "cron"]
AWKWARD = '/a b/100%h/$HOME/it\'s "so"; `id` #é'


@pytest.fixture
def programs(tmp_path):
    env = {"PATH": ordinary_path(tmp_path / "bin"), "HOME": str(tmp_path / "home")}
    return Programs(env, lambda: f"test-{time.monotonic_ns()}")


@pytest.fixture
def berlin(monkeypatch):
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize(
    ("cron", "after", "expected"),
    [
        ("0 2 * * 1", "2026-12-29 05:00+01:00", "2027-01-04 02:00+01:00"),
        ("0 2 * * mon", "2027-01-04 02:00+01:00", "2027-01-11 02:00+01:00"),
        (" 0  2\t* * * ", "2026-07-01 01:59+02:00", "2026-07-01 02:00+02:00"),
        ("@Weekly", "2026-12-29 05:00+01:00", "2027-01-03 00:00+01:00"),
        ("30 2 * * *", "2027-03-28 01:00+01:00", "2027-03-28 03:30+02:00"),  # a skipped hour
        ("30 2 * * *", "2026-10-25 02:30+02:00", "2026-10-26 02:30+01:00"),  # a repeated one
        ("30 2 * * *", "2026-10-25 02:10+01:00", "2026-10-26 02:30+01:00"),
    ],
)
def test_the_next_time_is_in_local_time(berlin, cron, after, expected):
    moment = next_time(checked_cron(cron), datetime.fromisoformat(after).timestamp())
    assert moment == datetime.fromisoformat(expected).timestamp()


@pytest.mark.parametrize(
    ("cron", "words"),
    [
        ("weekly", "write minute"),
        ("0 0 2 * * 1", "write minute"),
        ("0 25 * * *", "hour"),
        ("0 0 30 2 *", "day"),
    ],
)
def test_a_bad_expression_is_named(cron, words):
    with pytest.raises(ValueError, match=words):
        checked_cron(cron)


@pytest.mark.parametrize("kind", KINDS)
async def test_a_timer_runs_its_command_word_for_word_and_leaves_nothing_behind(tmp_path, programs, kind):
    fake = FakeTimer(tmp_path, kind)
    timer = await system_timer(programs)
    argv = [sys.executable, "-ISc", "import json, sys; print(json.dumps(sys.argv[1:]))", AWKWARD]
    await install_whole(timer, "loopd-a-1", ["/bin/false"], [0])
    await install_whole(timer, "loopd-a-1", argv, [5, 35])
    [command] = fake.commands()
    assert json.loads(subprocess.run(command, capture_output=True, env=programs.env).stdout) == [AWKWARD]
    written = "".join(path.read_text() for path in fake.traces())
    if kind == "systemd":
        assert "OnCalendar=*-*-* *:05,35:00\n" in written
        assert "KillMode=process\n" in written
    elif kind == "cron":
        assert written.startswith("5,35 * * * * ")
    else:
        agent = plistlib.loads(next(fake.home.rglob("*.plist")).read_bytes())
        assert agent["StartCalendarInterval"] == [{"Minute": 5}, {"Minute": 35}]
    await timer.remove("loopd-a-1")
    assert fake.traces() == []


@pytest.mark.parametrize("kind", KINDS)
async def test_a_timer_that_fails_to_install_leaves_nothing_behind(tmp_path, programs, kind):
    fake = FakeTimer(tmp_path, kind)
    (fake.own / "broken").touch()
    with pytest.raises(Refusal, match="failed"):
        await install_whole(await system_timer(programs), "loopd-a-1", ["/bin/true"], [0])
    assert fake.traces() == []


@pytest.mark.parametrize("kind", KINDS)
async def test_a_timers_own_variables_are_read(tmp_path, programs, kind):
    FakeTimer(tmp_path, kind).give("SOME_API_KEY", "made-up")
    variables = await (await system_timer(programs)).variables(["SOME_API_KEY", "OTHER_API_KEY"])
    assert variables == {"SOME_API_KEY": "made-up"}


async def test_the_rest_of_a_crontab_stays_byte_for_byte(tmp_path, programs):
    table, own = FakeTimer(tmp_path, "cron").own / "table", b"# caf\xe9\nMAILTO=me\n\n0 1 * * * backup \r\n"
    table.write_bytes(own)
    timer = await system_timer(programs)
    for name in ("loopd-a-1", "loopd-a-11"):
        await install_whole(timer, name, ["/bin/true"], [0])
    await timer.remove("loopd-a-1")
    assert table.read_bytes() == own + b"0 * * * * /bin/true # loopd-a-11\n"
    await timer.remove("loopd-a-11")
    assert table.read_bytes() == own
    (table.parent / "unreadable").touch()
    with pytest.raises(Refusal, match="Permission denied"):
        await install_whole(timer, "loopd-a-1", ["/bin/true"], [0])
    assert table.read_bytes() == own


async def test_cron_stands_in_where_systemd_has_no_session(tmp_path, programs):
    with pytest.raises(Refusal, match="Install cron"):
        await system_timer(programs)
    systemd = FakeTimer(tmp_path, "systemd")
    FakeTimer(tmp_path, "cron")
    assert (await system_timer(programs)).kind == "systemd"
    (systemd.own / "no-session").touch()
    timer = await system_timer(programs)
    assert timer.kind == "cron"
    with pytest.raises(Refusal, match="can't name the path"):
        await install_whole(timer, "loopd-a-1", ["/a\n* * * * * b"], [0])


async def test_a_program_that_hangs_is_ended(programs):
    ran = await programs.run(["sleep", "600"], seconds=0.05)
    assert (ran.code, ran.complaint) == (None, "it gave no answer in 0 s")
