"""A screen's database and its summaries, through full disks, damage and upgrades."""

import contextlib
import sqlite3
import subprocess
import sys
from random import Random

import pytest

from passerby.audience.ledger import Ledger
from passerby.audience.measures import FORMAT_1, OTHER, PEOPLE, Row
from passerby.errors import PasserbyError
from passerby.outputs.reports.quarter import CELLS, DAY_S, MAX_CONTENTS
from passerby.outputs.reports.recorder import Recorder
from passerby.outputs.reports.store import Store
from passerby.settings.reports import ReportsSettings
from tests.helpers import ROOT, Story, cli, person
from tests.recording import stored_rows
from tests.report_data import (
    MARCH,
    at,
    audience,
    column,
    fill,
    format_1,
    report,
    total,
    write,
)
from tools.services import wait_for


def test_retention_counts_recorded_days_so_a_clock_jump_deletes_nothing(path):
    fill(path, [0, *(at("2027-01-01") + n * DAY_S for n in range(5)), at("2099-01-01")])
    with contextlib.closing(Store(path, "sign")) as store:
        store.trim(6)
        assert total(path) == len(report(path)) == 7
        store.trim(2)
    assert [row["day"] for row in report(path)] == ["2027-01-04", "2027-01-05", "2099-01-01"]


def test_a_clock_jump_in_mid_track_changes_no_duration(path, record):
    recorder, story = record({})[0], Story()
    ledger = Ledger(recorder.record)
    for now in (0, at("2027-01-01")):
        story.events.clear()
        ledger.observe(story.play(2, person()).events, now)
    recorder.close()
    assert [row["dwell_s"] for row in report(path)] == pytest.approx([2, 2], abs=0.25)
    assert total(path) == 1


def test_past_the_limit_only_new_contents_are_pooled_and_they_keep_their_campaign(path):
    play = {"plays": 1, "observed_s": 1, "tracks": 1}
    write(path, {Row(0, "regular"): play} | {Row(0, f"ad {n}", "flood"): play for n in range(300)})
    for _ in range(10):
        write(path, {Row(0, "regular"): play})
    write(path, {Row(0, "ad 299", "flood"): {"tracks": -1}})
    rows = report(path, "content")
    assert len(rows) == MAX_CONTENTS + 1
    assert (column(rows, "plays")["regular"], column(rows, "plays")[OTHER]) == (11, 101)
    assert column(rows, "tracks")[OTHER] == 100
    assert column(report(path, "campaign"), "plays") == {None: 11, "flood": 300}


def test_a_flood_of_campaigns_is_bounded_too(path):
    write(path, {Row(0, "ad", f"campaign {n}"): {"plays": 1} for n in range(1000)})
    rows = report(path, "campaign")
    assert (len(rows), sum(row["plays"] for row in rows)) == (2 * MAX_CONTENTS + 1, 1000)


def test_a_second_daemon_is_refused_by_any_name_of_the_file(path, record, tmp_path):
    first, _ = record()
    (link := tmp_path / "link.db").symlink_to(path)
    for name in (path, link):
        with pytest.raises(PasserbyError, match="in use by another Passerby"):
            Recorder(ReportsSettings(path=name), "other", lambda _: print)
    first.close()
    record()[0].close()
    assert total(path) == 2


@pytest.mark.parametrize("change", ["PRAGMA user_version = 3", "PRAGMA application_id = 7"])
def test_a_newer_or_foreign_database_is_left_alone(path, record, change):
    sqlite3.connect(fill(path, [0])).execute(change).connection.close()
    before, (recorder, failures) = path.read_bytes(), record()
    recorder.close()
    assert failures
    assert path.read_bytes() == before
    with pytest.raises(PasserbyError, match=r"newer Passerby|another program"):
        report(path)


def test_format_1_migrates_whole_with_the_new_figures_null(path, record):
    random = Random(2)
    rows = {
        (content, period): {name: random.randrange(1, 900) for name in FORMAT_1}
        for content in ("", "ad", " ")
        for period in range(MARCH, MARCH + DAY_S, 3600)
    }
    format_1(path, rows)
    before = [report(path, by) for by in ("hour", "content")]
    for hour, period in zip(before[0], range(MARCH, MARCH + DAY_S, 3600), strict=True):
        old = rows["", period]
        assert {name: hour[name] for name in FORMAT_1} == old
        assert hour["multiplier"] == round(old["dwell_s"] / old["observed_s"], 3)
        assert {hour[name] for name in (*PEOPLE, *CELLS, "conversion")} == {None}
    record({})[0].close()
    with contextlib.closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (2,)
        assert database.execute("SELECT period FROM unsent").fetchall() == [(1798761600,)]
    assert [report(path, by) for by in ("hour", "content")] == before
    assert column(report(path, "screen"), "people") == {"sign": None}


def test_a_migration_that_fails_changes_nothing(path, record, full_disk):
    before = stored_rows(format_1(path))
    full_disk.append(True)
    recorder, failures = record()
    wait_for(lambda: failures)
    assert stored_rows(path) == before
    full_disk.clear()
    recorder.close()
    assert total(path) == 2


def test_the_quarter_hour_of_an_upgrade_keeps_both_parts(path):
    format_1(path, {("", MARCH): {"observed_s": 600, "tracks": 9, "watchers": 8, "dwell_s": 60}})
    (row,) = report(write(path, {Row(MARCH): audience(20, seconds=300)}))
    assert (row["tracks"], row["people"], row["people_observed_s"]) == (19, 20, 300)
    assert row["multiplier"] == round((180 + 120 * 2 / 3) / 900, 3)


@pytest.mark.parametrize("number", [1, 2])
def test_every_released_format_opens(path, number):
    script = (ROOT / f"tests/reports-format-{number}.sql").read_text()
    sqlite3.connect(path).executescript(script).connection.close()
    fill(path, [at("2027-01-01")])
    assert (total(path), column(report(path, "content"), "plays")) == (2, {"ad": 3})


def test_the_daemon_loads_no_library_that_only_reports_need():
    imported = cli("run", "--help", PYTHONPROFILEIMPORTTIME="1").stderr
    script = "import sys, passerby.outputs.reports.recorder; print(*sys.modules)"
    imported += subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "passerby.outputs.reports.store" in imported
    assert not any(name in imported for name in ("sqlalchemy", "psycopg", "jinja2"))
