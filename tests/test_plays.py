import json

import pytest
import zmq

from passerby.audience.meter import Meter
from passerby.audience.plays import MAX_SLOTS, PlayNotice, Plays
from passerby.outputs.inbox import MAX_PER_SECOND, Inbox, NoticeError
from tests.helpers import Story, cli, person
from tools.services import fetch, free_port


class Playlist:
    def __init__(self):
        self.story, self.plays, self.ended = Story(), Plays(lambda *_: None), []
        self.story.play(0.1)

    def say(self, event, content, **fields):
        self.ended += self.plays.notify(
            PlayNotice(event=event, content=content, **fields), self.story.now, 0
        )
        return self

    def play(self, seconds, *cast):
        self.story.events.clear()
        self.ended += self.plays.observe(self.story.play(seconds, *cast).events, 0)
        return self

    @property
    def outcomes(self):
        return [(play.content, play.reason) for play in self.ended]


def test_a_play_counts_only_what_happened_during_it():
    watcher, passer = person(100), person(400, yaw=80, traits={"gender": "male", "age": 50})
    playlist = (
        Playlist().play(5, watcher).say("start", "ad").play(3, watcher, passer).say("end", "ad")
    )
    (play,) = playlist.play(2, watcher).ended
    counts = {name: value for name, value in play.audience.items() if value and name[-2:] != "_s"}
    assert counts == {
        "tracks": 2,
        "watchers": 1,
        "watchers_2s": 1,
        "female": 1,
        "male": 1,
        "young_adult": 1,
        "adult": 1,
    }
    seconds = [play.audience[name] for name in ("observed_s", "dwell_s", "attention_s")]
    assert seconds == pytest.approx([3, 6, 3], abs=0.3)


def test_someone_who_had_just_left_is_not_in_the_next_play():
    playlist = Playlist().play(2, person()).play(0.5).say("start", "ad").play(2).say("end", "ad")
    assert playlist.ended[0].audience["tracks"] == 0


def test_a_play_that_the_camera_missed_is_null():
    playlist = Playlist()
    playlist.story.pipeline.interrupt("missing", 1)
    (play,) = playlist.say("start", "ad").say("end", "ad").ended
    assert (play.audience["observed_s"], play.audience["tracks"]) == (0, None)


def test_missing_ends():
    playlist = (
        Playlist().say("start", "a").play(1).say("start", "b", duration_s=2).play(3).say("end", "a")
    )
    assert playlist.outcomes == [("a", "replaced"), ("b", "expired")]


def test_repeats():
    playlist = (
        Playlist().say("start", "a").say("start", "a").play(5).say("start", "a", play="1").play(5)
    )
    playlist.say("end", "a", play="0").say("start", "a", play="1").say("end", "a", play="1").say(
        "end", "a"
    ).say("start", "a", play="1")
    assert playlist.outcomes == [("a", "replaced"), ("a", "ended")]
    assert not playlist.plays.finish(0)


def test_slots_overlap_up_to_a_limit():
    playlist = Playlist()
    for slot in range(MAX_SLOTS + 1):
        playlist.say("start", f"c{slot}", slot=slot).play(0.5, person())
    assert playlist.outcomes == [("c0", "replaced")]
    assert [play.audience["tracks"] for play in playlist.plays.finish(9)] == [1] * MAX_SLOTS


def test_a_track_over_two_periods_is_counted_once_and_its_seconds_are_split():
    story, meter = Story(), Meter()
    for period, seconds in ((0, 1), (900, 3)):
        story.events.clear()
        meter.observe(story.play(seconds, person()).events, period)
    first, second = meter.take_changes().values()
    assert (first["tracks"], first["watchers_2s"], second["tracks"], second["watchers_2s"]) == (
        1,
        1,
        0,
        0,
    )
    assert (first["dwell_s"], second["dwell_s"]) == pytest.approx((1, 3), abs=0.25)


def test_a_poster_is_taken_back_out_of_the_totals():
    story, meter = Story(tracker={"static_s": 5}).play(8, person()), Meter()
    meter.observe(story.events, 0)
    assert story.told("track.end")[0].reason == "static"
    assert {name for name, value in meter.take_changes()[0].items() if abs(value) > 1e-6} == {
        "observed_s"
    }


def test_notices_have_limits():
    inbox, notice = Inbox(), {"event": "start", "content": "a"}
    for change, cause in (
        ({"content": "x" * 129}, "128"),
        ({"content": "a\nb"}, "content"),
        ({"event": "go"}, "start"),
        ({"play": "x" * 5000}, "4096"),
    ):
        with pytest.raises(NoticeError, match=cause):
            inbox.put(json.dumps(notice | change).encode())
    with pytest.raises(NoticeError, match="a second"):
        for _ in range(100 * MAX_PER_SECOND):
            inbox.put(json.dumps(notice).encode())


def test_plays_over_http_and_zeromq_reach_the_feed_and_the_report(start, clip):
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    daemon = start(
        "run",
        "--source",
        clip,
        settings=f'[zeromq]\nplays_endpoint = "{endpoint}"\n[reports]\npath = "r.db"',
    )
    with zmq.Context() as context, context.socket(zmq.REQ) as player:
        player.connect(endpoint)
        player.send(b"nonsense")
        assert player.recv_json()["ok"] is False
        player.send_json({"event": "start", "content": "café"})
        assert player.recv_json() == {"ok": True}
    daemon.expect("track.update")
    assert (
        fetch(f"{daemon.url}/plays", b'{"event": "start", "content": "tea", "slot": "side"}')[0]
        == 202
    )
    assert daemon.finish() == 0
    assert {
        m["content"]: m["audience"]["tracks"] for m in daemon.messages if m["type"] == "play"
    } == {"café": 2, "tea": 2}
    rows = json.loads(
        cli(
            "report",
            "--database",
            daemon.log.with_name("r.db"),
            "--by",
            "content",
            "--format",
            "json",
        ).stdout
    )
    assert [(row["content"], row["plays"], row["tracks"]) for row in rows] == [
        ("café", 1, 2),
        ("tea", 1, 2),
    ]
