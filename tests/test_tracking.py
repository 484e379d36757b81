import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from passerby.config import Settings
from tests.helpers import Story, person


@pytest.mark.parametrize("fps", [3, 5, 8, 30, 60])
def test_a_walker_is_one_person_and_one_track_at_any_frame_rate(fps):
    story = Story(fps).play(1).play(3, person(50), move=[150]).play(2)
    ((start,), (end,)) = story.told("track.start"), story.told("track.end")
    assert (start.track.id, end.track.id, end.reason) == (1, 1, "left")
    assert end.track.dwell_s == pytest.approx(3, abs=0.45)
    assert [e.person.id for e in story.told("person.start") + story.told("person.end")] == [1, 1]


def test_someone_seen_from_behind_is_a_person_and_no_viewer():
    story = Story().play(2, person(yaw=180))
    assert (story.now.people_count, story.now.count, story.now.primary) == (1, 0, None)
    assert story.now.people[0].body == pytest.approx((0.394, 0.244, 0.225, 0.756), abs=0.005)
    assert story.models.estimates == 0
    assert not story.finish().told("track.end")


def test_a_track_starts_when_the_face_shows_and_outlasts_a_turn_away():
    story = Story().play(2, person(yaw=180)).play(1, person()).play(5, person(yaw=180))
    ((who,), (track,)) = story.now.people, story.now.tracks
    assert (track.id, track.looking, track.profile.gender.value) == (who.id, False, "female")
    assert (who.dwell_s, track.dwell_s) == pytest.approx((7.8, 5.8))
    assert track.box == pytest.approx((300 / 640, 100 / 360, 48 / 640, 60 / 360), abs=0.003)


def test_a_face_with_no_body_is_a_person():
    story = Story().play(1, person(size=200, has_body=False))
    assert story.now.people_count == story.now.count == 1


def test_a_detector_that_finds_no_bodies_has_null_people_figures(monkeypatch):
    monkeypatch.setattr("tools.puppets.Puppeteer.finds_bodies", False)
    story = Story().play(1, person(has_body=False))
    assert (story.now.count, story.now.people_count, story.now.people) == (1, None, ())
    assert not story.finish().told("person.start") + story.told("person.end")


def test_a_person_wakes_an_idle_scene_at_once():
    story = Story().play(10.5)
    assert story.models.scans <= 4
    assert story.play(1, person()).told("track.start")[0].t <= 10.8


def test_a_still_viewer_is_followed_by_looks_and_seldom_scanned_or_estimated():
    story = Story().play(10, person())
    assert (story.models.looks, story.now.tracks[0].dwell_s) == (51, 9.8)
    assert story.models.scans <= 13
    assert story.models.estimates <= 17


def test_max_rate_zero_scans_every_frame_of_an_empty_scene():
    assert Story(detector={"max_rate": 0}).play(5).models.scans == 150


def test_a_flicker_gets_no_id():
    story = Story().play(1 / 30, person()).play(1).play(1, person())
    assert [start.track.id for start in story.told("track.start")] == [1]
    assert story.told("track.start")[0].t > 1


def test_a_weak_detection_extends_a_track_but_starts_none():
    assert not Story().play(2, person(score=0.45)).told("person.start")
    story = Story().play(1, person()).play(5, person(score=0.45))
    assert story.now.tracks[0].dwell_s > 5.5


def test_a_figure_that_stays_doubtful_is_given_up_and_adds_no_dwell():
    story = Story().play(1 / 30, person(score=0.6)).play(3, person(score=0.4)).play(1, person())
    assert story.now.people[0].dwell_s < 1


def test_a_short_absence_keeps_the_id_and_a_long_one_does_not():
    story = Story().play(1, person()).play(0.6).play(1, person()).play(2).play(1, person())
    assert [start.track.id for start in story.told("track.start")] == [1, 2]


@pytest.mark.parametrize(("start", "left"), [(0, 1), (160, 0)])
def test_a_walker_who_vanishes_by_the_edge_is_not_waited_for(start, left):
    assert Story().play(2, person(start), move=[160]).play(0.85).now.people_count == left


def test_a_frame_that_was_not_searched_ends_nobody():
    story = Story(detector={"max_rate": 0.25}).play(20, person(size=8))
    assert [start.person.id for start in story.told("person.start")] == [1]
    assert not story.told("person.end")


def test_a_face_of_another_size_is_another_person():
    story = Story().play(1, person(size=40)).play(1, person(290, 80, size=90))
    assert len(story.told("track.start")) == 2


@pytest.mark.parametrize("other", [person(380, clothes=1), person(560)])
def test_someone_elsewhere_does_not_inherit_a_vanished_track(other):
    assert len(Story().play(1, person(200)).play(0.5).play(1, other).told("track.start")) == 2


def test_people_who_cross_keep_their_own_profiles():
    woman, man = person(100), person(500, 110, traits={"gender": "male"})
    tracks = Story().play(3, woman, man, move=[130, -130]).now.tracks
    by_place = sorted(tracks, key=lambda track: track.box[0])
    assert [(t.profile.gender.value, t.profile.gender.confidence) for t in by_place] == [
        ("male", 0.95),
        ("female", 0.95),
    ]


def test_clothes_tell_apart_two_who_change_places_unseen():
    story = Story().play(1, person(260, clothes=1), person(340, clothes=2)).play(0.6)
    story.play(1, person(260, clothes=2), person(340, clothes=1))
    assert [p.id for p in sorted(story.now.people, key=lambda p: p.body)] == [2, 1]


def test_someone_who_passes_behind_a_nearer_person_keeps_their_id():
    near = person(300, 80, size=110)
    story = Story().play(1, near, person(200, size=40), move=[0, 60]).play(1.8, near)
    story.play(1, near, person(440, size=44))
    assert len(story.told("track.start")) == story.now.count == 2


@pytest.mark.parametrize("clothes", [1, 2])  # half hidden, they take on the other's colours
def test_whoever_comes_out_from_behind_someone_is_the_person_who_went_behind_them(clothes):
    near = person(300, 80, size=110)
    story = Story().play(2, near, person(250, size=30, clothes=1)).play(2, near)
    story.play(1, near, person(400, size=52, clothes=clothes))
    assert [start.person.id for start in story.told("person.start")] == [1, 2]
    assert story.now.people_count == 2


def test_someone_is_given_up_soon_after_the_one_who_hid_them_has_moved_on():
    near = person(300, 80, size=110)
    story = Story().play(1, near, person(330, 130, size=40, clothes=1)).play(1, near)
    assert story.now.people_count == 2
    assert story.play(1.6, near, move=[170]).now.people_count == 1


def test_the_tracker_learns_how_abruptly_people_turn():
    def turning(speeds):
        story, walker = Story(), person(200)
        for speed in speeds:
            story.play(0.5, walker, move=[speed])
        assert len(story.told("person.start")) == 1
        return story.pipeline._perception.tracker._habits.turning[0]

    assert turning([20] * 24) < 0.35 < turning([200, -200] * 12)


def test_a_walker_who_faces_away_is_seldom_looked_at_and_a_turn_is_still_seen():
    story = Story().play(3, walker := person(20, yaw=90), move=[150])
    assert story.models.looks <= story.models.scans / 2
    walker.yaw = 0
    assert story.play(0.7, walker, move=[150]).now.looking == 1


def test_a_nearer_face_lower_in_the_frame_needs_no_more_than_any_other():
    assert Story().play(1, person(300, 40), person(290, 150, size=80, score=0.8)).now.count == 2


def test_someone_out_of_sight_is_neither_looking_nor_primary():
    story = Story().play(2, person())
    assert (story.now.looking, story.now.primary) == (1, 1)
    story.play(0.25)
    assert (story.now.count, story.now.looking, story.now.primary) == (1, 0, None)
    assert not story.play(2).told("track.end")[0].track.looking


def test_twenty_still_viewers_cause_no_updates():
    traits = {"smile": True, "eyes": "open"}
    crowd = [person(10 + n % 10 * 62, 40 + n // 10 * 170, 40, traits=traits) for n in range(20)]
    story = Story().play(5, *crowd)
    assert [track.profile.smile.value for track in story.now.tracks] == [True] * 20
    told = len(story.told("track.update"))
    assert len(story.play(10, *crowd).told("track.update")) == told


def test_past_the_limit_the_nearest_win_and_estimates_are_capped():
    crowd = [person(20 + n * 75, size=34 + n * 3) for n in range(8)]
    story = Story(detector={"max_faces": 5}).play(2, *crowd)
    assert sorted(round(track.box[3] * 360) for track in story.now.tracks) == [43, 46, 49, 52, 55]
    assert all(track.profile.gender for track in story.now.tracks)
    assert story.models.estimates <= 3 * 10
    assert not story.told("track.end")


LEFT = {"name": "glass", "polygon": [(0, 0), (0.3, 0), (0.3, 1), (0, 1)], "exclude": True}
CORNER = {"name": "till", "polygon": [(1, 0), (1, 1), (0.5, 1)]}


def test_zones_name_and_exclude():
    story = Story(zones=[LEFT, CORNER]).play(1, person(50), person(330, 20), person(560, 250))
    assert sorted(track.zones for track in story.now.tracks) == [(), ("till",)]
    assert sorted(who.zones for who in story.now.people) == [(), ("till",)]


def test_new_settings_keep_people_and_unchanged_rules():
    story = Story(rules=[{"name": "kept"}, {"name": "cut"}]).play(2, viewer := person(560, 250))
    story.events += story.pipeline.reconfigure(Settings(rules=[{"name": "kept"}], zones=[CORNER]))
    story.play(1, viewer)
    assert [(track.id, track.zones) for track in story.now.tracks] == [(1, ("till",))]
    assert [(e.name, e.active) for e in story.told("trigger")][2:] == [("cut", False)]


def test_a_track_holds_no_more_after_ten_minutes_than_after_one():
    story = Story(fps=5).play(60, viewer := person())
    size = len(pickle.dumps(list(story.pipeline._crowd.visitors.values())))
    story.play(540, viewer)
    assert len(pickle.dumps(list(story.pipeline._crowd.visitors.values()))) < size + 100


people = st.builds(
    person, st.integers(-20, 620), st.integers(0, 300), st.integers(20, 150),
    yaw=st.sampled_from([0, 70, 180]), score=st.sampled_from([0.4, 0.55, 0.85, 0.99]),
    has_body=st.booleans(),
)  # fmt: skip
acts = st.tuples(
    st.floats(0.05, 1.5),
    st.sets(st.integers(0, 4)),
    st.integers(-300, 300),
    st.sampled_from([None, None, "frozen"]),
)


@given(
    st.lists(people, min_size=5, max_size=5), st.lists(acts, max_size=10), st.sampled_from([7, 30])
)
def test_any_story_keeps_the_promises_of_the_feed(cast, script, fps):
    story = Story(fps, detector={"max_faces": 3})
    for seconds, present, speed, fault in script:
        story.play(seconds, *(cast[n] for n in sorted(present)), move=[speed, -speed])
        story.events += story.pipeline.interrupt(fault, story.t)
    started, alive = [], {"person": set(), "track": set()}
    for event in story.finish().events:
        if event.type == "audience":
            dwell = {who.id: who.dwell_s for who in event.people}
            assert (dwell.keys(), {track.id for track in event.tracks}) == tuple(alive.values())
            assert all(0 <= t.attention_s <= t.dwell_s <= dwell[t.id] for t in event.tracks)
            counts = tuple(len(ids) if event.camera == "ok" else None for ids in alive.values())
            assert (event.people_count, event.count) == counts
            assert event.primary in alive["track"] | {None}
            assert event.primary or not event.looking
            continue
        kind, change = event.type.split(".")
        identity = getattr(event, kind).id
        assert (identity in alive[kind]) == (change != "start")
        if change == "start":
            started.append((kind, identity))
            alive[kind].add(identity)
        elif change == "end":
            alive[kind].remove(identity)
        assert alive["track"] <= alive["person"]
    assert not alive["person"]
    assert len(started) == len(set(started))
