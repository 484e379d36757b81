"""Reads totals by hour, day or content, in a time zone."""

import contextlib
import sqlite3
from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta, tzinfo
from pathlib import Path
from typing import Literal

from passerby.audience.meter import MEASURES, figures
from passerby.errors import PasserbyError
from passerby.outputs.reports.store import DAY_S, PERIOD_S, SCREEN, has_schema

Grouping = Literal["hour", "day", "content"]
Row = dict[str, str | float | None]
MAX_SPAN_DAYS = 3700
MAX_GAP_DAYS = 366  # a longer silence is a clock that jumped, and is left out unless asked for
_SUMS = ", ".join(f"total({name})" for name in MEASURES)


def _row(grouping: Grouping, label: str, sums: list[float]) -> Row:
    tally = dict(zip(MEASURES, sums, strict=True))
    observed = tally["observed_s"]
    multiplier = round(tally["dwell_s"] / observed, 3) + 0 if observed > 0 else None
    return {grouping: label, **figures(tally), "multiplier": multiplier}


def _buckets(
    start: int, end: int, grouping: Grouping, zone: tzinfo | None
) -> Iterator[tuple[str, int, int]]:
    """Label, start and end. Every zone's offset is a whole number of periods."""
    while start < end:
        local = datetime.fromtimestamp(start, UTC).astimezone(zone)
        if grouping == "day":
            label = local.date().isoformat()
            following = int(datetime.combine(local.date() + timedelta(1), time(), zone).timestamp())
        else:  # the offset tells apart the hour that comes twice
            label = local.replace(minute=0, second=0).isoformat(timespec="minutes")
            following = start + 3600 - local.minute * 60 - local.second
        following = max(following, start + PERIOD_S)
        yield label, start, min(following, end)
        start = following


def _limits(start: int | None, end: int | None) -> tuple[int, int]:
    return -(2**62) if start is None else start, 2**62 if end is None else end


def _spans(database: sqlite3.Connection, start: int | None, end: int | None) -> list[list[int]]:
    """The stretches to report on: what was asked for, or else what was recorded."""
    if start is not None and end is not None:
        if end - start > MAX_SPAN_DAYS * DAY_S:
            raise PasserbyError(f"a report by hour or day spans at most {MAX_SPAN_DAYS} days")
        return [[start, end]]
    query = "SELECT period FROM totals WHERE content = ? AND period >= ? AND period < ? ORDER BY 1"
    edges = [period for (period,) in database.execute(query, (SCREEN, *_limits(start, end)))]
    spans: list[list[int]] = []
    for period in [
        *([] if start is None else [start]),
        *edges,
        *([] if end is None else [end - PERIOD_S]),
    ]:
        if not spans or period - spans[-1][1] > MAX_GAP_DAYS * DAY_S:
            spans.append([period, period])
        spans[-1][1] = period + PERIOD_S
    return spans


def _rows(
    database: sqlite3.Connection,
    grouping: Grouping,
    start: int | None,
    end: int | None,
    zone: tzinfo | None,
) -> Iterator[Row]:
    if grouping == "content":
        # The plus keeps SQLite on the primary key, which is already in the order of content.
        within = "content > ? AND +period >= ? AND +period < ?"
        query = f"SELECT content, {_SUMS} FROM totals WHERE {within} GROUP BY 1"
        for content, *sums in database.execute(query, (SCREEN, *_limits(start, end))):
            yield _row(grouping, content, sums)
        return
    query = f"SELECT {_SUMS} FROM totals WHERE content = ? AND period >= ? AND period < ?"
    for first, last in _spans(database, start, end):
        for label, low, high in _buckets(first, last, grouping, zone):
            yield _row(grouping, label, database.execute(query, (SCREEN, low, high)).fetchone())


def read_report(
    path: Path,
    grouping: Grouping,
    start: int | None = None,
    end: int | None = None,
    zone: tzinfo | None = None,
) -> list[Row]:
    """`start` and `end` are Unix times on a period's edge. No zone is the machine's own."""
    if not path.is_file():
        raise PasserbyError(f"{path}: no reports have been written there")
    try:
        # Not read-only: after a power cut, SQLite must roll back the unfinished write.
        with contextlib.closing(
            sqlite3.connect(f"{path.resolve().as_uri()}?mode=rw", uri=True)
        ) as database:
            database.execute("BEGIN")
            return (
                list(_rows(database, grouping, start, end, zone))
                if has_schema(database, path)
                else []
            )
    except sqlite3.Error as error:
        raise PasserbyError(f"{path}: {error}") from None
