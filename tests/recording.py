"""Fixtures for a report database that a recorder writes to."""

import contextlib
import sqlite3

import pytest

from passerby.audience.measures import Row
from passerby.outputs.reports import recorder as recorder_module
from passerby.outputs.reports.recorder import Recorder
from passerby.settings.reports import ReportsSettings
from tests.report_data import (
    MARCH,
    QUARTER,
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "reports #1?.db"


@pytest.fixture
def record(path, monkeypatch):
    monkeypatch.setattr(recorder_module, "WRITE_EVERY_S", 0.05)
    recorders = []

    def record(entries=None, **settings):
        failures = []
        recorder = Recorder(
            ReportsSettings(path=path, **settings), "sign", lambda job: lambda: failures.append(job)
        )
        recorders.append(recorder)
        recorder.record({Row(MARCH): QUARTER} if entries is None else entries)
        return recorder, failures

    yield record
    for recorder in recorders:
        recorder.close()


@pytest.fixture
def full_disk(monkeypatch):
    """While the list is not empty, every change fails with SQLite's "database or disk is full"."""
    connect, full = sqlite3.connect, []

    class Connection(sqlite3.Connection):
        def __exit__(self, *error):
            if full and self.in_transaction and self.total_changes:
                self.rollback()
                raise sqlite3.OperationalError("database or disk is full")
            return super().__exit__(*error)

    monkeypatch.setattr(sqlite3, "connect", lambda *a, **k: connect(*a, **k, factory=Connection))
    return full


def stored_rows(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        return set(database.execute("SELECT * FROM totals"))
