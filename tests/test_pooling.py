import pytest

from passerby.audience.events import Label, Profile, Shares
from passerby.audience.pool import weighted_median
from tests.helpers import Story, person


@pytest.mark.parametrize(
    ("weights", "median"),
    [
        ([1, 1, 1], 1),
        ([5, 1, 1], 0),
        ([1, 1], 0.5),
        ([1, 0, 0, 1], 1.5),
        ([0, 0.1, 0.2, 0, 0.3], 3),
        ([0, 2], 1),
    ],
)
def test_weighted_median_and_its_ties(weights, median):
    assert weighted_median(weights) == median


def test_a_profile_is_null_until_there_is_evidence():
    story = Story().play(1, person())
    assert story.told("track.start")[0].track.profile == Profile()
    assert story.profile.gender == Label("female", 0.95)
    assert story.profile.age.low < story.profile.age.value == 30 < story.profile.age.high
    assert story.profile.age_group.value == "young_adult"


def test_a_small_face_is_counted_and_not_profiled():
    story = Story().play(2, person(size=28, traits={"smile": True}))
    assert (story.now.looking, story.profile) == (1, Profile())
    assert story.finish().told("track.end")[0].shares == Shares()


def test_good_views_outvote_many_poor_ones():
    poor = person(traits={"gender": "male", "age": 60}, quality=0.05)
    profile = Story().play(3, poor).play(1, person(quality=0.9)).profile
    assert (profile.gender.value, profile.age.value) == ("female", 30)


def test_repeated_frames_add_no_confidence():
    assert Story().play(30, person(confidence=0.7)).profile.gender.confidence == 0.7


def test_an_even_vote_does_not_flicker():
    story = Story().play(1, person(confidence=0.6))
    updates = len(story.told("track.update"))
    for _ in range(10):
        story.play(1.2, person(confidence=0.6, traits={"gender": "male", "age": 31}))
        story.play(1.2, person(confidence=0.6))
    assert len(story.told("track.update")) == updates


def test_smile_follows_the_last_second_and_the_end_gives_its_share():
    story = Story().play(6, person(traits={"smile": True})).play(2, person(traits={"smile": False}))
    assert story.profile.smile.value is False
    assert story.finish().told("track.end")[0].shares.smile == pytest.approx(0.75, abs=0.05)


def test_a_minor_shows_an_age_group_and_nothing_else():
    story = Story(estimator={"ethnicity": True}).play(
        2, person(traits={"age": 12, "smile": True, "ethnicity": "asian"})
    )
    assert story.profile.age_group.value == "child"
    for event in story.finish().events:
        for track in getattr(event, "tracks", None) or filter(
            None, [getattr(event, "track", None)]
        ):
            assert {name for name, label in vars(track.profile).items() if label} <= {"age_group"}
    assert story.told("track.end")[0].shares == Shares()


def test_becoming_a_minor_does_not_wait_for_hysteresis():
    story = Story().play(1, person(traits={"age": 18})).play(4, person(traits={"age": 17}))
    assert story.profile.gender is None


def test_a_minor_is_protected_when_age_is_not_published():
    settings = {"estimator": {"attributes": ["gender"]}}
    assert Story(**settings).play(1, person(traits={"age": 10})).profile == Profile()
    assert Story(**settings).play(1, person()).profile == Profile(gender=Label("female", 0.95))
