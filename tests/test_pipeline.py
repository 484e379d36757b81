"""The Python API with the shipped models, on generated frames."""

import json
import subprocess
import sys

import cv2
import jsonschema
import numpy as np
import pytest

from passerby import Pipeline
from passerby.config import Settings
from passerby.outputs.wire import Wire, json_schema
from tests.helpers import ROOT, of_type, replay, require_landmarks


def test_the_demo_scene_gives_two_profiles_and_replays_exactly(scene):
    events = replay(Pipeline.load(), scene)
    first, second = (end.track for end in of_type(events, "track.end"))
    assert first.profile.gender.value == "female"  # the second is a known failure (see the card)
    assert (first.profile.eyewear.value, first.profile.smile.value) == (False, True)
    assert second.profile.eyewear.value
    assert second.profile.age.value > first.profile.age.value > 18
    assert events == replay(Pipeline.load(), scene)


def test_messages_follow_the_published_schema(scene):
    schema = json.loads((ROOT / "docs/messages.schema.json").read_text())
    assert schema == json_schema()
    validator = jsonschema.Draft202012Validator(schema)
    events = replay(Pipeline.load(Settings(rules=[{"name": "anyone"}])), scene)
    messages = [json.loads(message.json) for message in Wire("sign").encode(events)]
    assert len({message["type"] for message in messages}) == 7
    assert [message["seq"] for message in messages] == list(range(1, len(messages) + 1))
    for message in messages:
        validator.validate(message)
    assert "ethnicity" not in json.dumps(messages)


@pytest.mark.parametrize("backend", ["mobilenet", "fisher"])
def test_ethnicity_takes_a_setting_and_is_logged(scene, caplog, backend):
    pipeline = Pipeline.load(Settings(estimator={"ethnicity": True, "backend": backend}))
    assert of_type(replay(pipeline, scene[90:120]), "track.end")[0].track.profile.ethnicity
    assert "ethnicity" in caplog.text


def test_no_attributes_gives_counts_only(scene):
    ends = of_type(
        replay(Pipeline.load(Settings(estimator={"attributes": []})), scene), "track.end"
    )
    assert [any(vars(end.track.profile).values()) for end in ends] == [False, False]
    assert all(end.track.attention_s > 1 for end in ends)


@pytest.mark.parametrize("estimator", ["mobilenet", "fisher"])
@pytest.mark.parametrize("detector", ["ssd", "dlib"])
def test_either_detector_works_with_either_estimator(scene, detector, estimator):
    if detector == "dlib":
        require_landmarks()
    pipeline = Pipeline.load(
        Settings(detector={"backend": detector}, estimator={"backend": estimator})
    )
    first, second = (end.track.profile for end in of_type(replay(pipeline, scene), "track.end"))
    assert first.age.value < 50 < second.age.value
    assert (first.smile is None) == (estimator == "fisher")


@pytest.mark.parametrize("estimator", ["mobilenet", "fisher"])
def test_either_estimator_profiles_the_younger_woman(scene, estimator):
    pipeline = Pipeline.load(Settings(estimator={"backend": estimator}))
    profile = of_type(replay(pipeline, scene), "track.end")[0].track.profile
    assert profile.gender.value == "female"
    assert 25 < profile.age.value < 50


def test_dlib_with_fisher_loads_no_neural_runtime():
    require_landmarks()
    program = """
import sys, passerby.daemon
from passerby.config import Settings
passerby.Pipeline.load(Settings(detector={"backend": "dlib"}, estimator={"backend": "fisher"}))
assert not any("litert" in name for name in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (None, "NumPy array of uint8, not NoneType"),
        (np.zeros((9, 9, 3)), "not float64"),
        (np.zeros((9, 9), np.uint8), r"\(height, width, 3\)"),
        (np.zeros((9, 9, 4), np.uint8), r"not \(9, 9, 4\)"),
        (np.zeros((0, 9, 3), np.uint8), "shape"),
        (np.zeros((2, 9000, 3), np.uint8), "limit is 8192"),
    ],
)
def test_a_wrong_array_is_refused(image, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Pipeline.load().step(image, 0)


def test_a_bad_time_is_refused_and_nothing_is_lost(couple):
    pipeline = Pipeline.load()
    for t in (100, 100.1, 100.2):
        pipeline.step(couple, t)
    for t, message in ((99, "must not fall"), (float("nan"), "finite"), ("1", "number")):
        with pytest.raises(ValueError, match=message):
            pipeline.step(couple, t)
    assert len(of_type(pipeline.finish(), "track.end")) == 2
    assert pipeline.finish() == []


@pytest.mark.parametrize(
    "alter", [lambda i: i[:, ::-1], np.asfortranarray, lambda i: i[:, 100:540]]
)
def test_views_of_an_array_work(couple, alter):
    assert (
        len(
            of_type(
                replay(Pipeline.load(), [(alter(couple), n / 10) for n in range(5)]), "track.end"
            )
        )
        == 2
    )


@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 4000, 3)])
def test_odd_shapes_show_nobody(shape):
    image = np.random.default_rng(0).integers(0, 255, shape, np.uint8)
    assert Pipeline.load().step(image, 0)[-1].count == 0


@pytest.mark.parametrize(("level", "state"), [(5, "dark"), (110, "covered")])
def test_a_blank_picture_is_a_camera_state_and_recovers(couple, level, state):
    blank = np.random.default_rng(0).normal(level, 3, couple.shape).clip(0).astype(np.uint8)
    images = [couple] * 10 + [blank] * 40 + [couple] * 10
    events = replay(Pipeline.load(), [(image, n / 10) for n, image in enumerate(images)])
    assert [end.reason for end in of_type(events, "track.end")] == [
        state,
        state,
        "stopped",
        "stopped",
    ]
    assert all(a.count is None for a in of_type(events, "audience") if 4 < a.t < 5)


def test_a_change_of_size_ends_tracks_and_recovers(couple):
    images = [couple] * 10 + [cv2.resize(couple, (960, 540))] * 30
    events = replay(Pipeline.load(), [(image, n / 10) for n, image in enumerate(images)])
    assert [end.reason for end in of_type(events, "track.end")] == ["resized"] * 2 + ["stopped"] * 2


def test_the_api_mirrors_and_cuts_an_array_as_the_daemon_does(couple):
    def distances(**source):
        events = replay(Pipeline.load(Settings(source=source)), [(couple, n / 5) for n in range(5)])
        ends = sorted(of_type(events, "track.end"), key=lambda end: end.track.box)
        return [end.track.distance_m for end in ends]

    left, right = distances()
    assert distances(region=(0, 0, 0.5, 1)) == pytest.approx([left], abs=0.11)
    assert distances(region=(0, 0, 0.5, 1), mirror=True) == pytest.approx([right], abs=0.11)
