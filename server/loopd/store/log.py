"""Appending events, and folding them into state."""

import contextlib
import sqlite3
from collections.abc import AsyncIterator, Iterator, Sequence
from pathlib import Path

import aiosqlite
from pydantic import ValidationError

from loopd import __version__
from loopd.discovery import import_all
from loopd.domain.errors import Refusal
from loopd.domain.state import Event, Section, State
from loopd.store.migrations import APPLICATION_ID, MIGRATIONS
from loopd.store.shape import shape_of_state

_EVENTS_PER_SNAPSHOT = 1000
_SHAPE = "#shape"
# A whole check takes time in proportion to size. A larger file is checked as far as it is read.
_LARGEST_FULLY_CHECKED = 32 * 2**20


class EventLog:
    def __init__(self, database: aiosqlite.Connection, path: Path, seq: int, snapshot_seq: int) -> None:
        self._path = path
        self._database = database
        self._seq = seq
        self._snapshot_seq = snapshot_seq

    async def append(self, events: Sequence[Event]) -> None:
        """All or none."""
        rows = [(type(event).__name__, event.model_dump_json()) for event in events]
        for event, (_, data) in zip(events, rows, strict=True):
            event.model_validate_json(data)  # What can't be read back would fail every later start.
        async with self._transaction():
            await self._database.executemany("INSERT INTO events (type, data) VALUES (?, ?)", rows)
        self._seq += len(rows)

    async def retract(self, number: int) -> State:
        async with self._transaction():
            latest = "SELECT seq FROM events ORDER BY seq DESC LIMIT ?"
            await self._database.execute(f"DELETE FROM events WHERE seq IN ({latest})", (number,))
        state, self._seq, _ = await _fold(self._database, self._path)
        return state

    async def snapshot_if_due(self, state: State) -> None:
        """A snapshot only saves time at the next start; the log alone is the truth."""
        if self._seq - self._snapshot_seq < _EVENTS_PER_SNAPSHOT:
            return
        self._snapshot_seq = self._seq
        parts = snapshot_of(state) | {_SHAPE: shape_of_state()}
        rows = [(name, self._seq, __version__, data) for name, data in parts.items()]
        with contextlib.suppress(Refusal):
            async with self._transaction():
                await self._database.execute("DELETE FROM snapshot")
                await self._database.executemany("INSERT INTO snapshot VALUES (?, ?, ?, ?)", rows)

    async def close(self) -> None:
        await self._database.close()

    @contextlib.asynccontextmanager
    async def _transaction(self) -> AsyncIterator[None]:
        try:
            yield
            await self._database.commit()
        except sqlite3.Error as error:
            with contextlib.suppress(sqlite3.Error):
                await self._database.rollback()
            message = (
                f"Nothing was changed, because the event log can't be written: {error}. Free some space."
            )
            raise Refusal("storage_failed", message) from error


def snapshot_of(state: State) -> dict[str, str]:
    """Most fields of most tasks have their defaults, so leaving those out halves it."""
    return {name: part.model_dump_json(exclude_defaults=True) for name, part in state.sections.items()}


async def open_log(path: Path) -> tuple[EventLog, State]:
    """A damaged or newer database is refused before anything is written to it."""
    import_all("loopd.domain")
    with _explained(path):
        version = await _inspect(path)
        database = await aiosqlite.connect(path)
        try:
            await _migrate(database, version)
            state, seq, snapshot_seq = await _fold(database, path)
        except BaseException:
            await database.close()
            raise
    return EventLog(database, path, seq, snapshot_seq), state


async def read_state(path: Path) -> State:
    """Without writing, so it is safe beside a running server."""
    import_all("loopd.domain")
    with _explained(path):
        if not await _inspect(path):
            return State()
        async with aiosqlite.connect(f"{path.as_uri()}?mode=ro", uri=True) as database:
            return (await _fold(database, path))[0]


@contextlib.contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise Refusal("storage_failed", f"Can't open {path}: {error}.") from error
    except (sqlite3.Error, ValidationError, LookupError) as error:
        raise _damaged(path, str(error).splitlines()[0]) from error


async def _inspect(path: Path) -> int:
    if not path.exists():
        return 0
    async with aiosqlite.connect(f"{path.as_uri()}?mode=ro", uri=True) as database:

        async def value(query: str) -> object:
            return next(iter(await database.execute_fetchall(query)))[0]

        version = await value("PRAGMA user_version")
        assert isinstance(version, int)
        if version > len(MIGRATIONS):
            raise _newer(path, f"format {version}")
        has_tables = await value("SELECT count(*) FROM sqlite_master")
        if has_tables and await value("PRAGMA application_id") != APPLICATION_ID:
            raise _damaged(path, "it is not Loopd's")
        if path.stat().st_size <= _LARGEST_FULLY_CHECKED and await value("PRAGMA quick_check(1)") != "ok":
            raise _damaged(path, "it fails SQLite's integrity check")
        return version


async def _migrate(database: aiosqlite.Connection, version: int) -> None:
    # NORMAL survives any crash of the server; a power cut can cost the last commits but not the file.
    await database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
    for number, script in enumerate(MIGRATIONS[version:], version + 1):
        stamp = f"PRAGMA user_version = {number}; PRAGMA application_id = {APPLICATION_ID};"
        await database.executescript(f"BEGIN; {script} {stamp} COMMIT;")


async def _fold(database: aiosqlite.Connection, path: Path) -> tuple[State, int, int]:
    state, snapshot_seq = await _load_snapshot(database)
    seq = snapshot_seq
    async with database.execute("SELECT seq, type, data FROM events WHERE seq > ?", (seq,)) as cursor:
        while rows := await cursor.fetchmany(5000):
            for row in rows:
                seq, kind, data = row
                if kind not in Event.kinds:
                    raise _newer(path, f"it has an event of type {kind}")
                Event.kinds[kind].model_validate_json(data).apply(state)
    return state, seq, snapshot_seq


async def _load_snapshot(database: aiosqlite.Connection) -> tuple[State, int]:
    """One of another shape or major version is passed over, so only events need a stable format."""
    stamps = await database.execute_fetchall(
        "SELECT version, data FROM snapshot WHERE section = ?", (_SHAPE,)
    )
    if [(_major(version), shape) for version, shape in stamps] != [(_major(__version__), shape_of_state())]:
        return State(), 0
    query = "SELECT section, seq, data FROM snapshot WHERE section != ?"
    rows = list(await database.execute_fetchall(query, (_SHAPE,)))
    try:
        sections = [Section.kinds[name].model_validate_json(data) for name, _, data in rows]
    except (KeyError, ValidationError):
        return State(), 0
    return State(sections), rows[0][1] if rows else 0


def _major(version: str) -> str:
    return version.partition(".")[0]


def _damaged(path: Path, cause: str) -> Refusal:
    return Refusal(
        "database_damaged",
        f"{path} is damaged ({cause}) and was left as it is. Restore it, or move it away to start afresh.",
    )


def _newer(path: Path, sign: str) -> Refusal:
    return Refusal(
        "database_newer", f"{path} is from a newer Loopd ({sign}) and was left as it is. Upgrade Loopd."
    )
