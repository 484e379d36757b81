import json
import sys
from dataclasses import replace
from importlib.resources import files

import cv2
import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from passerby.app import build_detector, build_estimator
from passerby.audience.profile import age_quantiles, raw_profile
from passerby.audience.types import Box
from passerby.capture.demo_scene import backdrop, paste, portraits
from passerby.errors import ModelError
from passerby.picture import Decoded
from passerby.settings.perception import DetectorSettings, EstimatorSettings
from passerby.vision import weights
from passerby.vision.litert import keep_outputs
from passerby.vision.quality import symmetry
from passerby.vision.still import estimate_still
from tools.benchmark import macs
from tools.terms import terms_of

MANIFEST = json.loads(files("passerby_models").joinpath("manifest.json").read_text())
NETWORKS = [name for name, entry in MANIFEST.items() if entry["backend"] != "fisher"]


def content_of(name):
    return weights.read_weights(name, MANIFEST[name]["backend"])[1]


@pytest.fixture(scope="module")
def detector():
    return build_detector(DetectorSettings())[1]


def test_all_weights_match_their_checksums_and_fit_in_20_mb():
    assert sum(len(content_of(name)) for name in MANIFEST) < 20e6


@pytest.mark.parametrize("name", NETWORKS)
def test_networks_are_per_channel_int8_and_wholly_on_xnnpack(name):
    interpreter = Interpreter(model_content=content_of(name))
    interpreter.allocate_tensors()
    operators, tensors = interpreter._get_ops_details(), interpreter.get_tensor_details()
    (delegate,) = (op for op in operators if op["op_name"] == "DELEGATE")
    assert set(delegate["outputs"]) == {
        output["index"] for output in interpreter.get_output_details()
    }
    assert interpreter.get_input_details()[0]["index"] in delegate["inputs"]
    for convolution in (op for op in operators if "CONV" in op["op_name"]):
        kernel, bias = (tensors[index] for index in convolution["inputs"][1:])
        assert kernel["dtype"] == np.int8
        assert len(kernel["quantization_parameters"]["scales"]) == bias["shape"][0]


def test_a_head_that_is_not_asked_for_is_not_in_the_graph():
    content = weights.read_weights("default", "mobilenet")[1]
    traits = EstimatorSettings().computed | {"pose"}
    whole, cut = (
        Interpreter(model_content=model) for model in (content, keep_outputs(content, traits))
    )
    assert {output["name"] for output in cut.get_output_details()} == traits
    assert len(cut._get_ops_details()) == len(whole._get_ops_details()) - 3


@pytest.mark.parametrize("size", [(640, 360), (360, 640), (1920, 1080)])
@pytest.mark.parametrize("share", [24 / 640, 0.1, 0.3, 0.56])
def test_faces_from_24_px_to_a_full_frame_are_found(detector, size, share):
    head = portraits()[0]
    (face,) = detector.faces(Decoded(head), 0.5)
    scale, image = share * max(size) / face.box.height, backdrop(*size)
    head = cv2.resize(head, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    x, y = (
        side / 2 + len(head) / 2 - centre * scale
        for side, centre in zip(size, face.box.centre, strict=True)
    )
    paste(image, head, x, y, len(head))
    width, height = face.box.width * scale, face.box.height * scale
    (found,) = detector.faces(Decoded(image), 0.5)
    assert (
        found.box.overlap(Box((size[0] - width) / 2, (size[1] - height) / 2, width, height)) > 0.6
    )


def test_the_accurate_variant_agrees_with_the_fast_one(detector, couple):
    accurate = build_detector(DetectorSettings(variant="accurate"))[1]
    found = (
        sorted(d.faces(Decoded(couple), 0.5), key=lambda face: face.box)
        for d in (detector, accurate)
    )
    for fast, careful in zip(*found, strict=True):
        assert careful.box.overlap(fast.box) > 0.85
        assert np.abs(careful.landmarks - fast.landmarks).max() < 0.08 * fast.box.height


def test_a_second_look_agrees_with_a_scan(detector, couple):
    face = detector.faces(Decoded(couple), 0.5)[0]
    (head,) = detector.look(Decoded(couple), face.box._replace(x=face.box.x + 20), 0.5)
    again = head.face
    assert again.box.overlap(face.box) > 0.8
    assert np.abs(again.landmarks - face.landmarks).mean() < 0.04 * face.box.height


def test_every_landmark_of_a_look_is_close_to_a_scans(detector, couple):
    face = detector.faces(Decoded(couple), 0.5)[0]
    (head,) = detector.look(Decoded(couple), face.box._replace(x=face.box.x + 20), 0.5)
    assert np.abs(head.face.landmarks - face.landmarks).max() < 0.08 * face.box.height


ESTIMATORS = [name for name, entry in MANIFEST.items() if entry["backend"] != "ssd"]
UNDERSTATED = pytest.mark.xfail(strict=True, reason="it has only the detector's roll, which is low")


def upright_and_rolled(detector, name):
    estimator = build_estimator(EstimatorSettings(backend=MANIFEST[name]["backend"], model=name))[1]
    for degrees in (0, -20):
        turn = cv2.getRotationMatrix2D((140, 120), degrees, 1)
        picture = Decoded(cv2.warpAffine(portraits()[0], turn, (280, 280)))
        yield estimator.estimate(picture, detector.faces(picture, 0.5)[0])


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_estimator_reads_age(detector, name):
    for estimate in upright_and_rolled(detector, name):
        assert 20 < age_quantiles(estimate.probabilities["age"])[1] < 45


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[UNDERSTATED] * ("fisher" in name)) for name in ESTIMATORS]
)
def test_every_estimator_reads_roll(detector, name):
    upright, rolled = upright_and_rolled(detector, name)
    assert rolled.pose.roll - upright.pose.roll == pytest.approx(20, abs=6)


PITCHED = pytest.mark.xfail(strict=True, reason="it reads the wider view as 8 degrees more bowed")


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[PITCHED] * (n == "mobilenet-0.5-96")) for n in ESTIMATORS]
)
def test_a_mirror_image_is_a_second_opinion_with_the_same_pose(detector, name):
    estimator = build_estimator(EstimatorSettings(backend=MANIFEST[name]["backend"], model=name))[1]
    face = detector.faces(picture := Decoded(portraits()[0]), 0.5)[0]
    plain, mirrored = (estimator.estimate(picture, face, mirrored=m) for m in (False, True))
    assert mirrored.pose == pytest.approx(plain.pose, abs=6)
    ages = [estimate.probabilities["age"] for estimate in (plain, mirrored)]
    assert not np.array_equal(*ages)
    still = estimate_still(estimator, picture, face)
    assert still.probabilities["age"] == pytest.approx(np.mean(ages, 0))


def test_a_small_face_is_never_sure_of_a_moustache(detector):
    estimator = build_estimator(EstimatorSettings())[1]
    network, face = estimator._network, detector.faces(Decoded(portraits()[0]), 0.5)[0]
    estimator._network = lambda image: network(image) | {"moustache": np.array([0, 5], "f4")}

    def said(height):
        seen = replace(face, box=face.box.scaled(height / face.box.height))
        chances = estimator.estimate(Decoded(portraits()[0]), seen).probabilities
        return raw_profile(chances, {"moustache"}).moustache

    assert said(60).value is True
    assert said(40) is None


def test_symmetry_falls_when_half_a_face_is_hidden():
    face = np.full((100, 100), 200, np.uint8)
    assert symmetry(face) == 1
    face[:, :50] = 200 - 51
    assert symmetry(face) == pytest.approx(0.8)


@pytest.mark.parametrize("backend", ["mobilenet", "fisher"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.5])
def test_a_users_own_model_loads_and_a_damaged_one_is_named(tmp_path, backend, kept):
    content, path = weights.read_weights("default", backend)[1], tmp_path / "own"
    path.write_bytes(content)
    assert build_estimator(EstimatorSettings(backend=backend, model=str(path)))[0] == "own"
    path.write_bytes(content[: int(len(content) * kept)])
    with pytest.raises(ModelError, match="damaged"):
        build_estimator(EstimatorSettings(backend=backend, model=str(path)))


def test_a_shipped_model_with_one_wrong_bit_is_refused(tmp_path, monkeypatch):
    (tmp_path / "manifest.json").write_text(json.dumps(MANIFEST))
    content = bytearray(content_of("ssd"))
    content[len(content) // 2] ^= 1
    (tmp_path / "ssd.tflite").write_bytes(content)
    monkeypatch.setattr(weights, "files", lambda _: tmp_path)
    with pytest.raises(ModelError, match="checksum"):
        build_detector(DetectorSettings())


def test_missing_parts_of_dlib_say_how_to_install_them(tmp_path, monkeypatch):
    settings = DetectorSettings(backend="dlib", landmarks=tmp_path / "none.dat")
    with pytest.raises(ModelError, match="apt install libdlib-data"):
        build_detector(settings)
    monkeypatch.setitem(sys.modules, "dlib", None)
    monkeypatch.delitem(sys.modules, "passerby.vision.hog")
    with pytest.raises(ModelError, match=r"pip install .*\[dlib\]"):
        build_detector(settings)


def test_a_scan_of_a_wide_frame_costs_at_most_130_million_macs():
    with macs.counted() as counted:
        build_detector(DetectorSettings())[1].scan(Decoded(backdrop(1920, 1080)), 0.5)
    assert 100e6 < counted["Scans"] <= 130e6


@pytest.mark.parametrize("name", MANIFEST)
def test_each_files_terms_follow_from_what_went_into_it(name):
    entry = MANIFEST[name]
    assert terms_of(entry["sources"]) == {key: entry[key] for key in ("terms", "sources")}
    assert (entry["terms"] == "open") == name.endswith("-open")


@pytest.mark.parametrize("backend", ["ssd", "mobilenet", "fisher"])
def test_open_names_the_open_weights_of_every_back_end(backend):
    assert weights.read_weights("open", backend)[0] == f"{backend}-open"
    assert "open data only" in weights.terms_of("open", backend)
    assert "non-commercial" in weights.terms_of("default", backend)
