"""Real people, in the shared clips and images."""

import csv
from contextlib import suppress

import pytest

from tests.helpers import cli, json_lines, of_type, require_landmarks
from tools.benchmark import clips
from tools.benchmark.clips import COPIES, DOORWAY, PEOPLE
from tools.benchmark.stacks import Passerby, replay

pytestmark = pytest.mark.slow
# Gender, beard and glasses.
BEARDED, SHAVEN = ("male", True, True), ("male", False, False)
TRUTH = {
    "pass-1-person.mp4": [BEARDED],
    "pause-1-person.mp4": [BEARDED],
    "pause-2-people.mp4": [("female", False, False), ("male", False, True)],
    "head-turn-1-person.mp4": [("male", True, False)],
    "skull-shirt-1-person.mkv": [SHAVEN],
    "hand-over-mouth-1-person.mkv": [SHAVEN],
    "no-faces-bottles.mp4": [],
}
# This young man reads as 17 or 18, and a minor's traits are withheld.
SETTINGS = {"hand-over-mouth-1-person.mkv": "[estimator]\nprofile_minors = true"}


def test_each_clip_gives_its_people_through_a_socket_and_a_scrape(shared, start):
    daemons = {
        name: start("run", "--source", shared / "video" / name, settings=SETTINGS.get(name, ""))
        for name in TRUTH
    }
    scraped = {}
    while running := [name for name, daemon in daemons.items() if daemon.process.poll() is None]:
        for name in running:
            with suppress(OSError):
                scraped[name] = daemons[name].metrics()
            daemons[name].receive(0.1)
    for name, daemon in daemons.items():
        assert daemon.finish() == 0
        profiles = [end["track"]["profile"] for end in of_type(daemon.messages, "track.end")]
        found = sorted(
            tuple(p[trait]["value"] for trait in ("gender", "beard", "eyewear")) for p in profiles
        )
        assert found == TRUTH[name], name
        assert scraped[name]["passerby_tracks_total"] == len(found), name


@pytest.mark.parametrize("name", PEOPLE)
def test_counts_hold_on_altered_copies(shared, name):
    frames = clips.decode(shared / "video" / name)
    for copy, alter in COPIES.items():
        sightings = replay(Passerby(), alter(frames)).sightings
        count = clips.track_count(sightings, name, mirrored=copy == "mirrored")
        assert abs(count - PEOPLE[name]) <= (name == DOORWAY), copy
        if (name, copy) == (DOORWAY, "original"):
            assert clips.idf1(sightings, shared / "video/doorway-24-people.txt") >= 0.95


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
    ("backend", "gender", "age"), [("mobilenet", 0.89, 0.52), ("fisher", 0.75, 0.33)]
)
def test_accuracy_on_the_fairface_sample_does_not_drop(shared, backend, gender, age):
    with (shared / "data/faces/fairface.csv").open() as table:
        truth = {row["file"].removeprefix("val/"): row for row in csv.DictReader(table)}
    lines = json_lines(
        cli("analyze", shared / "data/fairface-sample", PASSERBY_ESTIMATOR__BACKEND=backend)
    )
    genders = ages = 0
    for line in filter(lambda line: line["faces"], lines):
        row = truth[line["file"].rpartition("/")[2]]
        profile = max(line["faces"], key=lambda face: face["box"][3] * face["score"])["profile"]
        genders += profile["gender"]["value"] == row["gender"]
        ages += int(row["age_min"]) <= round(profile["age"]["value"]) <= int(row["age_max"])
    assert len(lines) == 300
    assert genders / 300 >= gender
    assert ages / 300 >= age
