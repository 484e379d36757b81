import random
import subprocess
import sys

import cv2
import numpy as np
import pytest

from passerby.app import build_detector
from passerby.audience.types import Box
from passerby.capture.demo_scene import portraits
from passerby.settings.perception import DetectorSettings
from passerby.vision.litert import Network
from passerby.vision.ssd_layout import BODY_BOX, HEAD, HEAD_BOX, LANDMARKS, PLACE_GAIN
from tests.helpers import ROOT, cli, json_lines, require_module
from tools.evaluation.signage_ap import signage_ap
from tools.evaluation.tracking_scores import Truth, score
from tools.labels import LabelError, read_labels
from tools.terms import name_of_set, terms_of


def tool(*arguments):
    result = subprocess.run(
        [sys.executable, "-m", "tools", *map(str, arguments)],
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr


def labels(folder, text):
    (folder / "é 1.jpg").touch()
    (folder / "labels.csv").write_bytes(text.encode())
    return read_labels(folder)


@pytest.mark.parametrize(
    "text",
    [
        "file,age,gender,smile\né 1.jpg,31.5,female,yes\n",
        "\ufeffFile;Age;Gender;Smile;Notes\r\né 1.jpg;31,5;Female;TRUE;\r\n;;;;\r\n",
        'My faces\n\nfile\tage\tgender\tsmile\n"é 1.jpg"\t 31.5 \tfemale\t1',
    ],
)
def test_labels_as_spreadsheets_save_them(tmp_path, text):
    (row,) = labels(tmp_path, text)
    assert (row.file.name, row.age, row.gender, row.smile, row.beard) == (
        "é 1.jpg",
        31.5,
        "female",
        True,
        None,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,age\né 1.jpg,old", "line 2: age = 'old'"),
        ("file,age\né 1.jpg,31,5", "line 2: more cells"),
        ("file,gender\n\né 2.jpg,male", "line 3: file: there is no image"),
        ("name,age\né 1.jpg,3", "named 'file'"),
    ],
)
def test_bad_labels_name_the_line_and_the_cause(tmp_path, text, message):
    with pytest.raises(LabelError, match=message):
        labels(tmp_path, text)


def test_signage_ap_follows_the_protocol():
    truth = np.float32([(0, 0, 30, 30, 1), (100, 0, 30, 30, 1), (200, 0, 10, 10, 1)])
    too_small, false_alarm = [(200, 0, 10, 10, 0.95), (300, 0, 10, 10, 0.95)], (400, 0, 30, 30, 0.8)
    found = np.float32([*too_small, (0, 0, 30, 30, 0.9), false_alarm, (100, 0, 30, 30, 0.7)])
    assert signage_ap(lambda _: found, [(None, truth)]) == pytest.approx((1 + 2 / 3) / 2)


@pytest.fixture
def own_data(tmp_path):
    """Two people, labelled with gender and age alone."""
    (folder := tmp_path / "own").mkdir()
    rows, heads = ["file,split,gender,age"], portraits()
    for n in range(48):
        cv2.imwrite(
            str(folder / f"{n}.jpg"), cv2.resize(heads[n % 2][n // 2 :, n // 4 :], (160, 160))
        )
        rows.append(f"{n}.jpg,{'val' if n < 8 else 'train'},{('female,40', 'male,70')[n % 2]}")
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder


def profiles(folder, model, backend):
    result = cli(
        "analyze",
        folder / "0.jpg",
        folder / "1.jpg",
        PASSERBY_ESTIMATOR__BACKEND=backend,
        PASSERBY_ESTIMATOR__MODEL=str(model),
    )
    return [line["faces"][0]["profile"] for line in json_lines(result)]


@pytest.mark.slow
@pytest.mark.parametrize("trunk", [(), ("--width", 0.25)], ids=["v4", "v1"])
def test_a_user_trains_resumes_and_runs_their_own_mobilenet(shared, own_data, tmp_path, trunk):
    torch = require_module("torch")
    store, checkpoint, model = tmp_path / "store", tmp_path / "own.pt", tmp_path / "own.tflite"
    tool("prepare-estimator", own_data, "--out", store)
    # A resumed run takes its trunk and side from the checkpoint.
    for steps, shape in ((20, (*trunk, "--side", 64)), (70, ())):
        tool("train-estimator", store, checkpoint, *shape, "--steps", steps, "--rate", 0.03)
        assert torch.load(checkpoint)["step"] == steps
    tool("export-estimator", store, checkpoint, model)
    first, second = profiles(own_data, model, "mobilenet")
    assert (first["gender"]["value"], second["gender"]["value"], first["smile"]) == (
        "female",
        "male",
        None,
    )


@pytest.mark.slow
def test_evening_out_channels_narrows_their_ranges_and_keeps_the_result():
    torch = require_module("torch")
    v4 = require_module("tools.training.mobilenet_v4")
    torch.manual_seed(0)
    trunk, faces = v4.v4_trunk().requires_grad_(False), torch.randn(8, 3, 64, 64)
    trunk[10].layers[-1].norm.weight[:8] = 50
    torch.optim.swa_utils.update_bn([faces], trunk)

    def unevenness():
        peaks = trunk[:11](faces).abs().amax((0, 2, 3))
        return peaks.max() / peaks.median()

    features, before = trunk.eval()(faces), unevenness()
    v4.even_out_channels(trunk, faces)
    assert unevenness() < before / 3
    assert torch.allclose(trunk(faces), features, atol=0.01)


@pytest.mark.slow
def test_a_user_trains_their_own_fisher_model(own_data, tmp_path, monkeypatch):
    require_module("sklearn")
    train = require_module("tools.fisher.train")
    monkeypatch.setattr(train, "DESCRIPTORS", 4000)
    (model := tmp_path / "own.npz").write_bytes(
        train.train_fisher([own_data], 100, build_detector(DetectorSettings())[1], 0)
    )
    assert np.load(model, allow_pickle=False)["age_weights"].shape == (1, 16_896)
    first, second = profiles(own_data, model, "fisher")
    assert (first["gender"]["value"], second["gender"]["value"]) == ("female", "male")
    assert first["age"]["value"] < 50 < second["age"]["value"]


@pytest.mark.slow
def test_a_detector_can_go_on_from_the_shipped_file(couple):
    require_module("torch")
    detector = require_module("tools.training.detector")
    file, network = ROOT / "models/passerby_models/ssd.tflite", detector.DetectorNetwork()
    image = cv2.resize(couple, (288, 160))
    detector.start_from_exported(network, file, sample := detector._packed(image[None]))
    detector._scale_outputs(network, detector.PLACE_GAIN)
    shipped = Network(file.read_bytes(), (160, 72, 12))(image)
    for name, maps in network.eval()(sample).items():
        assert np.abs(maps.detach().permute(0, 2, 3, 1).numpy() - shipped[name]).mean() < 0.25


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_the_detector_trains_and_exports_what_pytorch_computes(shared, own_data, tmp_path):
    torch = require_module("torch")
    detector = require_module("tools.training.detector")
    labels = require_module("tools.training.detector_labels")
    photos, checkpoint, model = tmp_path / "photos", tmp_path / "ssd.pt", tmp_path / "ssd.tflite"
    tool("prepare-detector", own_data, "--out", photos)
    tool("train-detector", photos, checkpoint, "--steps", 150, "--rate", 0.02)
    network = detector.DetectorNetwork()
    network.load_state_dict((saved := torch.load(checkpoint))["network"])
    # So few steps do not settle the batch norms' running statistics.
    rng = random.Random(0)
    scenes = detector.Scenes(labels.read_sets(photos, (), only_open=False), rng)
    images = detector._pixels([scenes.scan(rng, 288, 160) for _ in range(16)])
    torch.optim.swa_utils.update_bn([detector._packed(images)], network)
    torch.save(saved | {"network": network.state_dict()}, checkpoint)
    tool("export-detector", photos, checkpoint, model)

    exported = Network(model.read_bytes(), (160, 72, 12))(images[0])
    exact = network.eval()(detector._packed(images[:1]))
    for stride, maps in exact.items():
        ours, theirs = exported[stride][0], maps[0].detach().permute(1, 2, 0).numpy()
        assert np.corrcoef(ours[..., HEAD].ravel(), theirs[..., HEAD].ravel())[0, 1] > 0.9
        for channels in (HEAD_BOX, BODY_BOX, LANDMARKS):
            misses = ours[..., channels] / PLACE_GAIN - theirs[..., channels]
            assert np.abs(misses).mean() < 0.25 * theirs[..., channels].std()
    assert "own" in saved["sources"]
    assert build_detector(DetectorSettings(model=str(model)))[0] == "ssd.tflite-fast"


def test_the_strictest_source_sets_the_terms():
    assert name_of_set("mine", [True, True]) == "mine, open photos"
    assert terms_of(["fairface", "YuNet-n", "mine, open photos"])["terms"] == "open"
    assert terms_of(["fairface", name_of_set("mine", [True, None])])["terms"] == "unstated"
    assert terms_of(["mine", "utkface"])["terms"] == "non-commercial"


def test_bodies_are_scored_by_the_protocol():
    walker, far, small = Box(0.1, 0.2, 0.1, 0.5), Box(0.5, 0.4, 0.02, 0.1), Box(0.8, 0.4, 0.02, 0.1)
    truth = [Truth([1, 2], np.float32([walker, far]), np.array([True, False]))] * 4
    swapped = [{7: walker, 9: far}] * 3 + [{8: walker, 10: small, 11: walker._replace(x=0.6)}]
    assert score(swapped, truth) == pytest.approx((2 * 3 / (4 + 5), 3, 5 / 4))
