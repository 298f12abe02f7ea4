"""The next format will be one more step in `MIGRATIONS`; these tests take such a step."""

import contextlib
import sqlite3

import pytest

from loopd.domain.errors import Refusal
from loopd.domain.inbox import Inbox, MessagePosted
from loopd.store import log
from loopd.store.migrations import MIGRATIONS

STEP = "ALTER TABLE events ADD COLUMN origin TEXT; UPDATE events SET data = replace(data, 'old', 'new');"


def query(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        return database.execute(sql).fetchall()


async def texts(path):
    events, state = await log.open_log(path)
    await events.close()
    return [message.text for message in state.of(Inbox).of("user")]


@pytest.fixture
async def path(tmp_path):
    events, _ = await log.open_log(tmp_path / "events.db")
    await events.append([MessagePosted(owner="user", subject="s", kind="k", text="old")])
    await events.close()
    return tmp_path / "events.db"


async def test_a_step_is_taken_once_and_the_earlier_version_then_keeps_off(path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(log, "MIGRATIONS", [*MIGRATIONS, STEP])
        assert await texts(path) == await texts(path) == ["new"]
    assert query(path, "PRAGMA user_version") == [(len(MIGRATIONS) + 1,)]
    before = path.read_bytes()
    with pytest.raises(Refusal, match="from a newer Loopd"):
        await texts(path)
    assert path.read_bytes() == before


async def test_a_step_that_fails_halfway_changes_nothing(path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(log, "MIGRATIONS", [*MIGRATIONS, f"{STEP} DROP TABLE missing;"])
        with pytest.raises(Refusal, match="missing"):
            await texts(path)
    assert query(path, "PRAGMA user_version") == [(len(MIGRATIONS),)]
    assert await texts(path) == ["old"]


async def test_a_snapshot_serves_only_the_version_that_wrote_it(path, monkeypatch):
    monkeypatch.setattr(log, "_EVENTS_PER_SNAPSHOT", 1)
    events, state = await log.open_log(path)
    await events.snapshot_if_due(state)
    await events.close()
    query(path, "UPDATE events SET data = replace(data, 'old', 'new')")
    assert await texts(path) == ["old"]
    monkeypatch.setattr(log, "__version__", "999")
    assert await texts(path) == ["new"]
