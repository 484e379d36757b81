import contextlib
import json
import logging
import resource
import shutil
import sqlite3
import time
from collections import Counter
from random import Random

import pytest

from passerby.audience.measures import OTHER, Row, period_of
from passerby.outputs.reports import pending, summaries
from passerby.outputs.reports.quarter import DAY_S
from passerby.outputs.reports.salvage import salvage
from tests.cameras import MjpegCamera
from tests.recording import stored_rows
from tests.report_data import (
    MARCH,
    QUARTER,
    at,
    column,
    fill,
    format_1,
    random_entries,
    report,
    total,
    write,
)
from tools.services import mosquitto, mqtt_messages, wait_for

PAGE = 4096


def spoil(path, page):
    with path.open("r+b") as file:
        file.seek(page * PAGE)
        file.write(Random(page).randbytes(PAGE))


def test_a_file_with_nothing_to_salvage_is_set_aside_and_recording_goes_on(path, record):
    for number in (1, 2):
        path.write_bytes(damage := b"damage %d" % number * 999)
        record()[0].close()
        assert path.with_name(f"{path.name}.damaged-{number}").read_bytes() == damage
        assert total(path) == 1


def test_whichever_page_is_bad_the_rows_of_all_the_others_are_salvaged(path, tmp_path):
    entries = random_entries(Random(1), range(MARCH, MARCH + 40 * 900, 900))
    entries[Row(MARCH, "\U0001f600" * 128, "\U0001f680" * 128)] = QUARTER  # overflows its page
    rows = stored_rows(write(path, entries))
    damaged, copy, losses = tmp_path / "damaged.db", tmp_path / "copy.db", Counter()
    for page in range(path.stat().st_size // PAGE):
        spoil(shutil.copy(path, damaged), page)
        salvage(damaged, copy, "another name")
        saved = stored_rows(copy)
        assert saved <= rows
        losses.update(rows - saved)
        if page == 0:  # the header and the schema
            assert saved == rows
    assert sum(times > 1 for times in losses.values()) <= 1  # only the long row has two pages


@pytest.mark.parametrize("old", [False, True], ids=["format 2", "format 1"])
def test_a_bad_page_costs_a_hundred_days_only_its_own_rows(path, record, caplog, old):
    periods = range(MARCH - 100 * DAY_S, MARCH, DAY_S // 8)
    format_1(path, {("", period): QUARTER for period in periods}) if old else fill(path, periods)
    spoil(path, path.stat().st_size // PAGE - 1)
    spoil(path, 4)
    before = path.read_bytes()
    readable = total(path)
    assert 800 - 2 * PAGE // (28 if old else 70) < readable < 800  # by the bytes in a row
    assert "is damaged: only the" in caplog.text
    assert path.read_bytes() == before

    recorder, failures = record({})
    wait_for(lambda: "rows were salvaged" in caplog.text)
    correction = {"observed_s": 1, "tracks": -2, "dwell_s": -500, "attention_s": -5}
    recorder.record({Row(period): correction for period in periods} | {Row(MARCH): QUARTER})
    recorder.close()
    assert failures
    assert path.with_name(f"{path.name}.damaged-1").exists()
    assert (total(path), total(path, "observed_s")) == (1, (readable + 1) * 900 + len(periods))
    assert all(n >= 0 for row in stored_rows(path) for n in row if isinstance(n, int | float))


def test_totals_wait_out_a_full_disk(path, record, monkeypatch):
    fill(path, [])
    connect, full = sqlite3.connect, [True]

    def limited(*arguments, **options):
        database = connect(*arguments, **options)
        if full:  # SQLite's own "database or disk is full"
            database.execute("PRAGMA max_page_count = 1")
        return database

    monkeypatch.setattr(sqlite3, "connect", limited)
    recorder, failures = record({Row(0, f"{number:0100}"): QUARTER for number in range(150)})
    wait_for(lambda: len(failures) > 1)
    full.clear()
    recorder.close()
    assert list(column(report(path, "content"), "tracks").values()) == [1] * 150


def test_what_waits_for_the_disk_is_bounded(path, record, full_disk, monkeypatch):
    monkeypatch.setattr(pending, "MAX_ROWS", 100)
    fill(path, [])
    full_disk.append(True)
    recorder, failures = record()
    recorder.record({Row(MARCH, f"{number:03}"): QUARTER for number in range(150)})
    wait_for(lambda: len(failures) > 1)
    recorder.record({Row(MARCH, "000"): QUARTER})
    full_disk.clear()
    recorder.close()
    tracks = column(report(path, "content"), "tracks")
    assert (total(path), len(tracks), tracks["000"], tracks[OTHER]) == (1, 100, 2, 51)


def test_with_a_full_disk_every_summary_is_sent_once_and_corrections_too(
    path, record, full_disk, broker_port, tmp_path
):
    now = period_of(time.time())
    *periods, unwritten = range(now - 900 * (2 * summaries.BATCH + 21), now, 900)
    fill(path, periods)
    full_disk.append(True)
    with mosquitto(tmp_path, broker_port), mqtt_messages(broker_port) as received:

        def sent():
            bodies = (json.loads(body) for topic, body in received if topic.endswith("summary"))
            return [(at(body["period"]), body["screen"]["tracks"]) for body in bodies]

        recorder, failures = record(
            {Row(unwritten): QUARTER}, mqtt_url=f"mqtt://127.0.0.1:{broker_port}"
        )
        wait_for(lambda: len(sent()) > len(periods))
        recorder.record({Row(periods[0]): {"tracks": -1}})
        wait_for(lambda: (periods[0], 0) in sent())
        tries = len(failures)
        wait_for(lambda: len(failures) > tries + 3)
        full_disk.clear()
        with contextlib.closing(sqlite3.connect(path)) as database:
            wait_for(lambda: not database.execute("SELECT * FROM unsent").fetchall())
        recorder.close()
        assert sent() == [*((period, 1) for period in (*periods, unwritten)), (periods[0], 0)]
    assert total(path) == len(periods)


@pytest.mark.parametrize("backlog", [0, 120], ids=["a new file", "format 1"])
def test_summaries_go_out_though_the_disk_has_no_room_to_create_or_migrate(
    path, record, broker_port, tmp_path, backlog
):
    periods = range(900, 900 * (backlog + 1), 900)
    if backlog:
        format_1(path, {("", period): QUARTER for period in periods})
        with contextlib.closing(sqlite3.connect(path)) as database, database:
            database.execute("INSERT INTO unsent SELECT period FROM totals")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with mosquitto(tmp_path, broker_port), mqtt_messages(broker_port) as received:
        logging.disable()  # the limit also stops a log that goes to a file
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
        try:
            url = f"mqtt://127.0.0.1:{broker_port}"
            recorder, failures = record({Row(0): QUARTER}, mqtt_url=url)
            wait_for(lambda: len(received) > backlog + 1 and len(failures) > 5)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            logging.disable(logging.NOTSET)
        recorder.close()
    sent = [at(json.loads(body)["period"]) for topic, body in received if "summary" in topic]
    assert sorted(sent) == [0, *periods]
    assert total(path) == backlog + 1


@pytest.mark.slow
def test_a_power_cut_loses_less_than_a_minute_and_the_broker_hears_of_it(
    start, path, couple, broker_port, tmp_path
):
    missed = [period_of(time.time()) - back * 900 for back in (9, 8)]
    fill(path, missed, ["", "ad"])
    camera = MjpegCamera(couple)
    settings = f'[device]\nname = "sign"\n[reports]\npath = "{path}"\n'
    settings += f'mqtt_url = "mqtt://127.0.0.1:{broker_port}"'
    daemon = start("run", "--source", camera.url, settings=settings)
    daemon.expect("audience")
    second = start("run", "--source", camera.url, settings=settings)
    assert second.finish() == 1
    assert "in use by another Passerby" in second.log.read_text()
    wait_for(lambda: daemon.metrics()["passerby_output_failures_total{summaries}"])
    with mosquitto(tmp_path, broker_port), mqtt_messages(broker_port) as received:
        wait_for(lambda: time.sleep(0.5) or (total(path) == 4 and len(received) > 2), 60)
        daemon.process.kill()
        wait_for(lambda: received[-1:] == [("passerby/sign/status", b"offline")])
    sent = [json.loads(payload) for topic, payload in received if topic == "passerby/sign/summary"]
    assert [at(summary["period"]) for summary in sent[:2]] == missed
    assert sent[0]["screen"]["tracks"] == sent[0]["contents"]["ad"]["tracks"] == 1
    assert total(path) == 4
    camera.shutdown()
