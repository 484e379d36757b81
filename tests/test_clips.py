"""Real people, in the shared clips and images."""

import csv
import random
from contextlib import suppress

import numpy as np
import pytest

from passerby.app import build_detector, build_estimator
from passerby.audience.profile import raw_profile
from passerby.cli.bench import choices
from passerby.picture import Decoded
from passerby.settings.perception import DetectorSettings, EstimatorSettings
from tests.helpers import cli, json_lines, of_type, require_landmarks
from tools import degrade
from tools.benchmark import clips, macs
from tools.benchmark.clips import BACKS, CAMPUS, COPIES, DOORWAY, EMPTY, PEOPLE, SQUARE, STREET
from tools.benchmark.stacks import Passerby, replay, replay_file
from tools.benchmark.versus import milestones
from tools.evaluation import looking, streets
from tools.evaluation.tracking_scores import read_truth, score
from tools.faces import labelled_face, load_image

pytestmark = pytest.mark.slow
# Gender, beard and glasses.
BEARDED, SHAVEN = ("male", True, True), ("male", False, False)
PAUSE_SECONDS = [(15.3, 15.4), (28.0, 28.1)]  # attention and dwell
TRUTH = {
    "pass-1-person.mp4": [BEARDED],
    "pause-1-person.mp4": [BEARDED],
    "pause-2-people.mp4": [("female", False, False), ("male", False, True)],
    "head-turn-1-person.mp4": [("male", True, False)],
    "skull-shirt-1-person.mkv": [SHAVEN],
    "hand-over-mouth-1-person.mkv": [SHAVEN],
    "no-faces-bottles.mp4": [],
}


# Seen mostly from the side, these are null.
UNSURE = {
    ("pass-1-person.mp4", "beard"),
    ("pass-1-person.mp4", "eyewear"),
    ("head-turn-1-person.mp4", "beard"),
}
YOUNG = ("pause-2-people.mp4", "skull-shirt-1-person.mkv", "hand-over-mouth-1-person.mkv")


def assert_profiles_are_right(name, ends, *, withheld=0):
    """Every trait is published and right, but for those that are known to be unsure."""
    profiles = [end["track"]["profile"] for end in ends]
    shown = [profile for profile in profiles if profile["gender"]]
    assert (len(profiles), len(shown)) == (len(TRUTH[name]), len(TRUTH[name]) - withheld), name
    for profile in shown:
        (truth,) = (traits for traits in TRUTH[name] if traits[0] == profile["gender"]["value"])
        for trait, value in zip(("beard", "eyewear"), truth[1:], strict=True):
            unsure = (name, trait) in UNSURE and not profile[trait]
            assert unsure or profile[trait]["value"] == value, (name, trait)


def test_each_clip_gives_its_people_through_a_socket_and_a_scrape(shared, start):
    daemons = {name: start("run", "--source", shared / "video" / name) for name in TRUTH}
    scraped = {}
    while running := [name for name, daemon in daemons.items() if daemon.process.poll() is None]:
        for name in running:
            with suppress(OSError):
                scraped[name] = daemons[name].metrics()
            daemons[name].receive(0.1)
    for name, daemon in daemons.items():
        assert daemon.finish() == 0
        ends = of_type(daemon.messages, "track.end")
        assert_profiles_are_right(name, ends, withheld=name in YOUNG)
        assert scraped[name]["passerby_tracks_total"] == len(ends), name


@pytest.mark.xfail(strict=True, reason="a young adult may be a minor, so the profile is withheld")
@pytest.mark.parametrize("name", YOUNG)
def test_young_adults_get_their_profiles(shared, name):
    ends = of_type(json_lines(cli("analyze", shared / "video" / name)), "track.end")
    assert all(end["track"]["profile"]["gender"] for end in ends)


@pytest.mark.parametrize("name", YOUNG)
def test_the_profiles_that_are_withheld_would_be_right(shared, name):
    result = cli("analyze", shared / "video" / name, PASSERBY_ESTIMATOR__PROFILE_MINORS="true")
    assert_profiles_are_right(name, of_type(json_lines(result), "track.end"))


def test_a_subscriber_receives_the_people_that_analyze_counts(shared, start):
    daemon = start("run", "--source", shared / "video" / CAMPUS)
    (summary,) = json_lines(cli("analyze", shared / "video" / CAMPUS, "--summary"))
    assert daemon.finish() == 0
    assert len(of_type(daemon.messages, "person.end")) == summary["people"] >= 7


@pytest.fixture(scope="module")
def walked(shared):
    return {name: streets.street_score(shared / "video" / name) for name in (STREET, CAMPUS)}


def missed(*case, reason):
    return pytest.param(*case, marks=pytest.mark.xfail(strict=True, reason=reason))


@pytest.mark.parametrize(
    ("name", "measure", "least", "most"),
    [
        (STREET, "tracks", 22, 28),
        missed(STREET, "seconds", 0.85, 1.1, reason="1.12: lost people linger in the far crowd"),
        missed(STREET, "seconds", 0.85, 1.11, reason="likewise"),
        (STREET, "seconds", 0.85, 1.13),
        (STREET, "idf1", 0.67, 1),
        missed(STREET, "idf1", 0.7, 1, reason="ids are swapped in the far crowd"),
        (CAMPUS, "idf1", 0.75, 1),
        (CAMPUS, "tracks", 7, 9),
        (CAMPUS, "seconds", 0.85, 1.1),
    ],
)
def test_people_on_a_street_are_counted_and_followed(walked, name, measure, least, most):
    assert least <= getattr(walked[name], measure) <= most


def test_a_crowd_is_counted_alike_whichever_way_the_processor_sums(shared):
    file = shared / "video" / SQUARE
    runs = (cli("analyze", file, OPENBLAS_CORETYPE=kernels) for kernels in ("Haswell", "Nehalem"))
    first, second = ([end["person"] for end in of_type(json_lines(r), "person.end")] for r in runs)
    assert len(first) >= 9
    assert first == second


def test_people_who_show_only_their_backs_are_counted(shared):
    run = replay_file(Passerby(), shared / "video" / BACKS)
    assert clips.count_ids(run.people, BACKS) == 6


def _miscount(frames, name, copy):
    run = replay(Passerby(), COPIES[copy](frames))
    counts = [
        clips.count_ids(s, name, mirrored=copy == "mirrored") for s in (run.faces, run.people)
    ]
    return max(abs(count - PEOPLE[name]) for count in counts)


@pytest.mark.parametrize("name", PEOPLE)
def test_counts_hold_on_altered_copies(shared, name):
    frames = clips.decode(shared / "video" / name)
    for copy in COPIES:
        assert _miscount(frames, name, copy) <= (name == DOORWAY), copy


@pytest.fixture(scope="module")
def doorway(shared):
    return clips.decode(shared / "video" / DOORWAY)


def test_faces_in_the_doorway_keep_their_ids(shared, doorway):
    truth = read_truth(shared / "video/doorway-24-people.txt", (800, 600), bodies=False)
    assert score(replay(Passerby(), doorway).faces, truth, bodies=False).idf1 >= 0.95


def test_the_doorways_count_holds_at_any_start_and_at_3_fps(doorway):
    for late in range(1, 6):
        assert 23 <= clips.count_ids(replay(Passerby(), doorway[late:]).faces, DOORWAY) <= 25, late
    assert 21 <= clips.count_ids(replay(Passerby(), clips.at_fps(doorway, 3)).people, DOORWAY) <= 27


def test_profiles_in_the_doorway_are_steady_and_believed(doorway):
    groups, changes = {}, 0
    for track in (track for state in replay(Passerby(), doorway).states for track in state.tracks):
        labels = {name: label for name, label in vars(track.profile).items() if label}
        assert all(label.confidence >= 0.5 for name, label in labels.items() if "age" not in name)
        if group := labels.get("age_group"):
            changes += groups.setdefault(track.id, group.value) != group.value
            groups[track.id] = group.value
    assert changes <= 8


def test_heads_that_are_turned_away_are_not_looking(shared):
    said = looking.said_to_look(shared)
    assert sum(said["side"] + said["back"]) <= 2
    assert sum(said["toward"]) >= 34


def test_people_who_stop_and_look_earn_their_attention_at_every_rate(shared):
    usual = np.array(list(streets.pause_seconds(shared)))
    assert usual == pytest.approx(np.array(PAUSE_SECONDS), rel=0.05)
    for variant, max_rate, follow_rate, *_ in choices():
        seconds = streets.pause_seconds(
            shared, variant=variant, max_rate=max_rate, follow_rate=follow_rate
        )
        assert np.array(list(seconds)) == pytest.approx(usual, rel=0.1), (variant, max_rate)


@pytest.mark.parametrize("name", [name for name, people in PEOPLE.items() if people in (1, 2)])
def test_a_first_profile_comes_within_half_a_second(shared, name):
    frames = clips.decode(shared / "video" / name)
    for ours, thorough in zip(milestones(frames), milestones(frames, max_rate=0), strict=True):
        assert ours["profile"] - thorough["large"] <= 0.501


@pytest.mark.parametrize(
    ("name", "billions"), [("pause-2-people.mp4", 1), (DOORWAY, 2.2), (STREET, 2.5), (EMPTY, 0.04)]
)
def test_the_networks_work_stays_within_its_budget(shared, name, billions):
    assert sum(macs.per_second(clips.frames_named(shared, name)).values()) <= billions


def _profiles(path):
    states = replay_file(Passerby(estimator={"profile_minors": True}), path).states
    return [track.profile for state in states for track in state.tracks]


def test_narrow_eyes_behind_glasses_are_not_closed(shared):
    profiles = _profiles(shared / "cases/glasses-eyes-closed.mp4")
    assert any(profile.eyewear and profile.eyewear.value for profile in profiles)
    assert not any(profile.eyes and profile.eyes.value == "closed" for profile in profiles)


@pytest.mark.parametrize("model", ["default", "open"])
def test_a_mask_gives_null_for_smile_and_facial_hair(shared, model):
    detector, rng, nulls = build_detector(DetectorSettings())[1], random.Random(0), []
    estimator = build_estimator(settings := EstimatorSettings(model=model))[1]
    for file in sorted((shared / "data/fairface-sample").glob("*.jpg"))[:60]:
        face = labelled_face(detector, image := load_image(file))
        for shown in (image, degrade.face_mask(image, face.landmarks, rng)):
            chances = estimator.estimate(Decoded(shown), face).probabilities
            profile = raw_profile(chances, settings.published)
            nulls.append(not (profile.smile or profile.beard or profile.moustache))
    assert sum(nulls[::2]) <= 2
    assert sum(nulls[1::2]) >= 56


@pytest.mark.parametrize("name", ["pause-1-person.mp4", "pause-2-people.mp4"])
def test_the_fisher_papers_pipeline_counts_the_pause_clips(shared, name):
    require_landmarks()
    result = cli(
        "analyze",
        shared / "video" / name,
        PASSERBY_DETECTOR__BACKEND="dlib",
        PASSERBY_ESTIMATOR__BACKEND="fisher",
    )
    assert len(of_type(json_lines(result), "track.end")) == PEOPLE[name]


@pytest.mark.parametrize(
    ("backend", "model", "gender", "age"),
    [
        ("mobilenet", "default", 0.89, 0.52),
        ("mobilenet", "open", 0.87, 0.5),
        ("fisher", "default", 0.75, 0.33),
    ],
)
def test_accuracy_on_the_fairface_sample_does_not_drop(shared, backend, model, gender, age):
    with (shared / "data/faces/fairface.csv").open() as table:
        truth = {row["file"].removeprefix("val/"): row for row in csv.DictReader(table)}
    chosen = {"PASSERBY_ESTIMATOR__BACKEND": backend, "PASSERBY_ESTIMATOR__MODEL": model}
    lines = json_lines(cli("analyze", shared / "data/fairface-sample", **chosen))
    genders = ages = 0
    for line in filter(lambda line: line["faces"], lines):
        row = truth[line["file"].rpartition("/")[2]]
        profile = max(line["faces"], key=lambda face: face["box"][3] * face["score"])["profile"]
        # A null scores what a guess would.
        genders += profile["gender"]["value"] == row["gender"] if profile["gender"] else 0.5
        ages += int(row["age_min"]) <= round(profile["age"]["value"]) <= int(row["age_max"])
    assert len(lines) == 300
    assert genders / 300 >= gender
    assert ages / 300 >= age
