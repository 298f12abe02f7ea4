"""The database's format. Its version is the number of steps applied; a released step never changes."""

MIGRATIONS = [
    """
    CREATE TABLE events (seq INTEGER PRIMARY KEY, type TEXT NOT NULL, data TEXT NOT NULL);
    CREATE TABLE snapshot (
        section TEXT PRIMARY KEY, seq INTEGER NOT NULL, version TEXT NOT NULL, data TEXT NOT NULL
    );
    """,
]
APPLICATION_ID = 0x4C4F4F50  # "LOOP"
