"""The report database: one row a quarter hour for the screen, and one for each content shown."""

import contextlib
import logging
import sqlite3
from collections.abc import Mapping
from itertools import count
from pathlib import Path

from passerby.audience.meter import COUNTS, MEASURES, SECONDS, Tally
from passerby.errors import PasserbyError

log = logging.getLogger(__name__)
VERSION = 1
APPLICATION_ID = 0x50534259  # PSBY
PERIOD_S, DAY_S = 900, 86400
SCREEN = ""  # in place of a content: the whole screen, whatever it shows
OTHER, MAX_CONTENTS_PER_PERIOD = "(other)", 200

_COLUMNS = ", ".join(
    [
        *(f"{name} REAL NOT NULL" for name in SECONDS),
        *(f"{name} INTEGER NOT NULL" for name in COUNTS),
    ]
)
_SCHEMA = f"""
BEGIN;
CREATE TABLE totals (
    content TEXT NOT NULL, period INTEGER NOT NULL, {_COLUMNS}, PRIMARY KEY (content, period)
) WITHOUT ROWID;
CREATE INDEX by_period ON totals (period);
CREATE TABLE unsent (period INTEGER PRIMARY KEY);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};
COMMIT;
"""
_ADD = f"""
INSERT INTO totals VALUES (?, ?{", ?" * len(MEASURES)})
ON CONFLICT DO UPDATE SET {", ".join(f"{name} = {name} + excluded.{name}" for name in MEASURES)}
"""
Pending = dict[tuple[str, int], Tally]


class ForeignFileError(PasserbyError):
    """A sound database that this release must leave alone."""


def period_of(unix_time: float) -> int:
    return int(unix_time // PERIOD_S) * PERIOD_S


def is_damage(error: sqlite3.Error) -> bool:
    code = getattr(error, "sqlite_errorcode", None)
    return code is not None and code & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def has_schema(database: sqlite3.Connection, path: Path) -> bool:
    """False for a new file."""
    pragmas = ("application_id", "user_version", "schema_version")
    application, version, changes = (
        database.execute(f"PRAGMA {name}").fetchone()[0] for name in pragmas
    )
    if changes and application != APPLICATION_ID:
        raise ForeignFileError(f"{path} is another program's database")
    if version > VERSION:
        raise ForeignFileError(f"{path} has format {version}, from a newer Passerby: upgrade")
    return bool(changes)


class Store:
    """Opens on demand, so that a disk that fails and comes back needs no restart."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection: sqlite3.Connection | None = None

    @property
    def _database(self) -> sqlite3.Connection:
        if self._connection is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(self._path, timeout=2)
            if not has_schema(self._connection, self._path):
                self._connection.executescript(_SCHEMA)
        return self._connection

    def add(self, pending: Mapping[tuple[str, int], Tally]) -> None:
        """All or nothing."""
        with self._database as database:
            for (content, period), tally in pending.items():
                others = "SELECT count(*) FROM totals WHERE period = ? AND content != ?"
                crowded = (
                    database.execute(others, (period, content)).fetchone()[0]
                    > MAX_CONTENTS_PER_PERIOD + 1
                )
                name = OTHER if content and crowded else content
                database.execute(_ADD, (name, period, *(tally[measure] for measure in MEASURES)))
                database.execute("INSERT OR IGNORE INTO unsent VALUES (?)", (period,))

    def trim(self, days: int) -> None:
        """Counts recorded days, not the calendar's, so a clock that jumps deletes nothing."""
        oldest_kept = f"""
            SELECT DISTINCT period / {DAY_S} * {DAY_S} FROM totals
            WHERE content = ? ORDER BY 1 DESC LIMIT 1 OFFSET ?
        """
        with self._database as database:
            if row := database.execute(oldest_kept, (SCREEN, days)).fetchone():
                for table in ("totals", "unsent"):
                    database.execute(f"DELETE FROM {table} WHERE period < ?", row)

    def unsent(self, current: int, limit: int) -> list[int]:
        query = "SELECT period FROM unsent WHERE period != ? ORDER BY period LIMIT ?"
        return [period for (period,) in self._database.execute(query, (current, limit))]

    def totals(self, period: int) -> dict[str, dict[str, float]]:
        rows = self._database.execute("SELECT * FROM totals WHERE period = ?", (period,))
        return {content: dict(zip(MEASURES, values, strict=True)) for content, _, *values in rows}

    def mark_sent(self, periods: list[int]) -> None:
        with self._database as database:
            database.executemany(
                "DELETE FROM unsent WHERE period = ?", [(period,) for period in periods]
            )

    def set_aside(self) -> None:
        self.close()
        names = (Path(f"{self._path}.damaged-{number}") for number in count(1))
        aside = next(name for name in names if not name.exists())
        self._path.rename(aside)
        with contextlib.suppress(FileNotFoundError):
            Path(f"{self._path}-journal").rename(f"{aside}-journal")
        log.error("%s was damaged; it is kept as %s", self._path, aside)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None
