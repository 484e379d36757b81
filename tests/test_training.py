import random
import subprocess
import sys

import cv2
import numpy as np
import pytest

from passerby.app import build_detector
from passerby.capture.demo_scene import portraits
from passerby.settings.perception import DetectorSettings
from passerby.vision.litert import Network, describe
from passerby.vision.ssd_layout import BODY_BOX, HEAD, HEAD_BOX, LANDMARKS, PLACE_GAIN
from tests.helpers import ROOT, cli, json_lines, require_module


def tool(*arguments):
    result = subprocess.run(
        [sys.executable, "-m", "tools", *map(str, arguments)],
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr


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
    # A resumed run takes its trunk, side and zoom from the checkpoint.
    for steps, shape in ((20, (*trunk, "--side", 64, "--zoom", 1.2)), (70, ())):
        tool("train-estimator", store, checkpoint, *shape, "--steps", steps, "--rate", 0.03)
        assert torch.load(checkpoint)["step"] == steps
    tool("export-estimator", store, checkpoint, model)
    assert describe(model.read_bytes(), "estimator")["zoom"] == 1.2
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
@pytest.mark.parametrize("level", [0, 1])
def test_evening_out_a_detector_heeds_what_the_pyramid_adds(level):
    torch = require_module("torch")
    detector = require_module("tools.training.detector_network")
    torch.manual_seed(0)
    network, scenes = detector.DetectorNetwork().requires_grad_(False), torch.randn(4, 12, 128, 32)
    network.raises[level][0].norm.weight[0] = 100
    torch.optim.swa_utils.update_bn([scenes], network)

    def loudest():
        return detector.channel_peaks(network, scenes)[network.raises[level]].max()

    maps, before = network.eval()(scenes), loudest()
    network.even_out_channels(scenes)
    assert loudest() < before / 3
    assert torch.allclose(network(scenes)["8"], maps["8"], atol=0.01)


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
    torch = require_module("torch")
    detector = require_module("tools.training.detector")
    file, network = ROOT / "models/passerby_models/ssd.tflite", detector.DetectorNetwork()
    image = cv2.resize(couple, (288, 160))
    sample = detector.packed(torch.from_numpy(image[None]))
    detector.start_from_exported(network, file, sample)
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
    images = torch.from_numpy(np.stack([scenes.scan(rng, 288, 160).image for _ in range(16)]))
    torch.optim.swa_utils.update_bn([detector.packed(images)], network)
    torch.save(saved | {"network": network.state_dict()}, checkpoint)
    tool("export-detector", photos, checkpoint, model)

    exported = Network(model.read_bytes(), (160, 72, 12))(images[0].numpy())
    exact = network.eval()(detector.packed(images[:1]))
    for stride, maps in exact.items():
        ours, theirs = exported[stride][0], maps[0].detach().permute(1, 2, 0).numpy()
        assert np.corrcoef(ours[..., HEAD].ravel(), theirs[..., HEAD].ravel())[0, 1] > 0.9
        for channels in (HEAD_BOX, BODY_BOX, LANDMARKS):
            misses = ours[..., channels] / PLACE_GAIN - theirs[..., channels]
            assert np.abs(misses).mean() < 0.25 * theirs[..., channels].std()
    assert "own" in saved["sources"]
    assert build_detector(DetectorSettings(model=str(model)))[0] == "ssd.tflite-fast"


@pytest.mark.slow
def test_a_student_learns_from_its_teacher_what_no_label_says(
    shared, own_data, tmp_path, monkeypatch
):
    torch, transformers = require_module("torch"), require_module("transformers")
    estimator = require_module("tools.training.estimator")
    store = require_module("tools.training.face_store")
    torch.manual_seed(0)
    tiny = transformers.SiglipVisionConfig(
        hidden_size=48, intermediate_size=96, num_hidden_layers=1, num_attention_heads=2
    )
    monkeypatch.setattr(
        "tools.training.face_teachers.image_tower", lambda: transformers.SiglipVisionModel(tiny)
    )
    monkeypatch.setattr(estimator, "FACES_A_STEP", 32)
    store.store_faces(own_data, tmp_path, shared / "peers")
    train, val = (estimator.Faces(store.load_faces(tmp_path), split) for split in ("train", "val"))
    teacher, student = tmp_path / "teacher.pt", tmp_path / "student.pt"
    estimator.train_teacher(train, teacher, estimator.Run(150, 0.01, 0))
    train.targets["gender"], train.targets["age"] = 1, np.nan
    run = estimator.Run(70, 0.03, 0, workers=1)
    estimator.train_estimator(train, None, student, run, width=0, side=64, zoom=1, teacher=teacher)
    logits = estimator.predict(estimator.EstimatorNetwork.load(student), val)
    assert logits["gender"].argmax(1).tolist() == val.targets["gender"].argmax(1).tolist()
    assert {"SigLIP 2", "own"} <= estimator.sources_of(student)


@pytest.mark.slow
def test_the_probe_corrects_wrong_labels_and_teaches_only_what_it_was_taught(monkeypatch):
    torch, probing = require_module("torch"), require_module("tools.training.estimator_probe")
    monkeypatch.setattr(probing, "STEPS", 150)
    torch.manual_seed(0)
    rng, targets = np.random.default_rng(0), require_module("tools.training.estimator_targets")
    faces = np.ones(3000, targets.TARGET)
    bearded, wrong = rng.random((2, len(faces))) < [[0.5], [0.1]]
    faces["age"], faces["beard"] = np.nan, np.eye(2)[(bearded ^ wrong).astype(int)]
    faces["embedding"] = rng.normal(size=faces["embedding"].shape) + 0.3 * bearded[:, None]
    probe, embeddings = probing.Probe(faces), torch.from_numpy(faces["embedding"].copy())
    answers = probe(embeddings)
    assert probe.traits == ["beard"]
    assert (answers["beard"].argmax(1).numpy() != bearded).mean() < wrong.mean() / 2

    def loss(seen, **changed):
        return float(probe.loss(answers | {"embedding": embeddings.float()} | changed, seen))

    assert loss(embeddings, beard=-answers["beard"]) > loss(embeddings) + 0.5
    assert loss(embeddings, smile=answers["beard"]) == loss(embeddings)
    assert loss(embeddings * 0, beard=-answers["beard"]) == 0  # faces that SigLIP never saw
    assert probing.Probe(faces[:100]).traits == []


@pytest.mark.slow
def test_a_head_pasted_into_a_crowd_is_labelled_where_it_shows(tmp_path):
    crowds, pool, labels = (
        require_module(f"tools.training.detector_{part}") for part in ("crowds", "pool", "labels")
    )
    image, nobody = np.zeros((200, 200, 3), np.uint8), np.zeros(0, labels.BODY)
    image[80:120, 85:115] = 255
    cv2.imwrite(str(file := tmp_path / "head.png"), image)
    heads = np.array([labels.head((85, 80, 30, 40))], labels.HEAD)
    photos = [labels.Photo(file, heads, nobody, np.zeros((0, 4)), True)]
    donors, pasted = pool.Pool({"own": photos}, 1, rng := random.Random(0)), 0
    for _ in range(60):
        scene = crowds.Scene(np.full_like(image, 100), heads.copy(), nobody)
        crowd = crowds.behind_a_head(scene, donors, rng)
        assert crowd.heads[0]["box"].tolist() == [85, 80, 30, 40]
        assert not crowd.heads[0]["sure"] or (crowd.image[80:120, 85:115] == 100).mean() > 0.3
        for x, y, width, height in crowd.heads[1:][crowd.heads[1:]["sure"]]["box"]:
            pasted += 1
            assert crowd.image[int(y + height / 2), int(x + width / 2)].min() == 255
    assert 30 < pasted < 60


@pytest.mark.slow
def test_a_head_with_no_labels_is_calibrated_on_the_faces_that_the_teacher_saw(
    shared, own_data, tmp_path
):
    torch, export = require_module("torch"), require_module("tools.training.estimator_export")
    store = require_module("tools.training.face_store")
    store.store_faces(own_data, tmp_path, shared / "peers")
    (faces,) = store.load_faces(tmp_path)
    seen = [row.gender == "male" or n == 0 for n, row in enumerate(faces.labels)]
    faces.facts["smile"][seen] = faces.facts["beard"][seen] = 5
    torch.manual_seed(0)
    network = export.calibrated(export.EstimatorNetwork(0.25, 64).eval(), [faces])
    beards = export.predict(network, export.Faces([faces], "val"))["beard"].softmax(1)[:, 1]
    assert beards.mean() == pytest.approx(4 / 5, abs=0.1)  # four men and one woman


@pytest.mark.slow
def test_workers_and_pauses_leave_the_batches_as_they_are(tmp_path):
    torch, fit = require_module("torch"), require_module("tools.training.fit")

    def batches(workers, *pauses):
        network, seen = torch.nn.Linear(1, 1), []

        def backward(batch, progress):
            seen.append((batch, progress))
            (loss := network.bias.sum()).backward()
            return loss

        run, checkpoint = fit.Run(8, 0.1, 3, workers=workers), tmp_path / f"{workers}.pt"
        for until in (*pauses, 1):
            fit.fit(network, lambda rng, _: rng.random(), backward, checkpoint, run, until=until)
        return seen

    assert len(set(plain := batches(0))) == 8
    assert batches(2, 0.5, 0.5) == plain
