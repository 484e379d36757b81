"""Trains the multitask network, alone or under a teacher, and trains that teacher."""

import random
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import trange

from passerby.vision.litert import describe
from tools.training.dequantize import convolutions, start_from
from tools.training.estimator_batches import Faces
from tools.training.estimator_loss import imitation_losses, label_loss, summed
from tools.training.estimator_network import OUTPUTS, V4, EstimatorNetwork
from tools.training.estimator_probe import Probe
from tools.training.fit import Run, fit, read_checkpoint, sources_of
from tools.training.hardware import DEVICE, FAST_FLOAT, ON_GPU, autocast, on_device
from tools.training.label_tensors import Table, table_of, table_on_device
from tools.training.large_estimator import LargeEstimator
from tools.training.layers import as_input
from tools.training.mobilenet_v1 import start_v1_from_imagenet
from tools.training.mobilenet_v4 import V4_SOURCE, start_v4_from_imagenet

FACES_A_STEP = 128
PASSES = 1 if ON_GPU else 2  # a step; a larger batch would outgrow a CPU's cache
# Until this far through the run: this share of the full side, and of the faces damaged.
PHASES = ((0.25, 6 / 9, 1), (0.55, 7 / 9, 1), (0.8, 8 / 9, 1), (1.0, 1.0, 0.7))
SIDE_V1, SIDE_V4 = 112, 144
FROZEN_V1, FROZEN_V4 = 5, 2  # on a CPU, the first layers learn the least and cost the most
BLENDS_UNTIL = 0.85  # of the run; the norms then settle on real faces
LABEL_SHARE = 0.5  # their weight, against a teacher's
FaceBatch = tuple[Tensor, Table]


@torch.no_grad()
def predict(network: EstimatorNetwork, faces: Faces) -> dict[str, Tensor]:
    """Every face's logits."""
    network.eval()
    batches = []
    for first in trange(0, len(faces), 32, desc="predicting"):
        images = faces.plain(range(first, min(first + 32, len(faces))), network.side, network.zoom)
        with autocast():
            batches.append(network(as_input(images)))
    return {name: torch.cat([b[name] for b in batches]).flatten(1).float() for name in OUTPUTS}


def _drawn(
    faces: Faces, rng: random.Random, count: int, side: int, zoom: float, damaged: float
) -> FaceBatch:
    images, targets = faces.draw(rng, count, side, zoom, damaged)
    return torch.from_numpy(images), table_of(targets)


def _on_device(batch: FaceBatch) -> FaceBatch:
    images, targets = batch
    return as_input(on_device(images)), table_on_device(targets)


def _with_blends(images: Tensor) -> Tensor:
    """As many again, each of two faces. They show a student more of its teacher's mind."""
    shares = torch.rand(len(images), 1, 1, 1, device=images.device) / 2
    both = torch.cat([images, images.lerp(images.roll(1, 0), shares)])
    return both.contiguous(memory_format=torch.channels_last)


def _load_teacher(checkpoint: Path) -> EstimatorNetwork | LargeEstimator:
    teacher: EstimatorNetwork | LargeEstimator
    if "shape" in (state := read_checkpoint(checkpoint)["network"]):
        teacher = EstimatorNetwork.load(checkpoint)
    else:
        (teacher := LargeEstimator()).load_state_dict(state)
    return teacher.to(DEVICE, FAST_FLOAT).eval().requires_grad_(False)


def _first_network(
    start: Path | None, width: float, side: int | None, zoom: float | None, faces: Faces
) -> tuple[EstimatorNetwork, set[str]]:
    """The network, and what went into it."""
    if start and start.suffix != ".tflite":
        network = EstimatorNetwork.load(start)
        network.shape[1] = side or network.side
        network.closeness.fill_(zoom or network.zoom)
        return network, sources_of(start)
    view = describe(start.read_bytes(), "estimator") if start and width == V4 else {}
    side = side or view.get("side", SIDE_V4 if width == V4 else SIDE_V1)
    network = EstimatorNetwork(width, side, zoom or view.get("zoom", 1))
    if not start:
        start_v4_from_imagenet(network.trunk)
        return network, {V4_SOURCE}
    sample = as_input(faces.draw(random.Random(0), 256, network.side, network.zoom)[0])
    if width != V4:
        start_v1_from_imagenet(network.trunk, start, sample)
        return network, {"MobileNet v1, ImageNet"}
    start_from(network, convolutions(start), sample)
    return network, sources_of(start)


def train_teacher(faces: Faces, checkpoint: Path, run: Run, zoom: float = 1) -> None:
    network = LargeEstimator()

    def draw(rng: random.Random, progress: float) -> FaceBatch:
        return _drawn(faces, rng, FACES_A_STEP * run.scale, network.side, zoom, PHASES[-1][2])

    def backward(batch: FaceBatch, progress: float) -> Tensor:
        images, targets = _on_device(batch)
        with autocast():
            outputs = network(images)
        (loss := label_loss(outputs, targets)).backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        return loss

    fit(network, draw, backward, checkpoint, run, sources={"SigLIP 2", *faces.went_in})


def train_estimator(
    faces: Faces,
    start: Path | None,
    checkpoint: Path,
    run: Run,
    *,
    width: float,
    side: int | None,
    zoom: float | None,
    teacher: Path | None,
) -> None:
    """`start` is a checkpoint, an exported V4, a MobileNet v1's ImageNet file, or None for a V4."""
    torch.manual_seed(run.seed)
    network, sources = _first_network(
        checkpoint if checkpoint.exists() else start, width, side, zoom, faces
    )
    sources |= faces.went_in | (sources_of(teacher) if teacher else set())
    guide, full_side = _load_teacher(teacher) if teacher else None, network.side
    probe, zoom = Probe(faces.targets), network.zoom
    frozen = 0 if ON_GPU else FROZEN_V4 if network.width == V4 else FROZEN_V1
    # Small faces save time, but would undo a trained network, and save none of a teacher's.
    phases = PHASES[-1:] if teacher or (start and width == V4) else PHASES

    def draw(rng: random.Random, progress: float) -> list[FaceBatch]:
        _, share, damaged = next(phase for phase in phases if progress < phase[0])
        count, drawn_side = FACES_A_STEP * run.scale // PASSES, round(full_side * share / 16) * 16
        return [_drawn(faces, rng, count, drawn_side, zoom, damaged) for _ in range(PASSES)]

    def backward(batches: list[FaceBatch], progress: float) -> Tensor:
        network.trunk[:frozen].requires_grad_(False).eval()
        losses = []
        for images, targets in map(_on_device, batches):
            shown = _with_blends(images) if guide and progress < BLENDS_UNTIL else images
            with autocast():
                outputs = network(shown)
            loss = label_loss(outputs, targets)
            if guide:
                resized = F.interpolate(shown, guide.side, mode="bilinear").to(FAST_FLOAT)
                loss = LABEL_SHARE * loss + summed(imitation_losses(outputs, guide(resized)))
            elif probe.traits:
                loss = loss + probe.loss(outputs, targets["embedding"])
            loss.backward()  # type: ignore[no-untyped-call]
            losses.append(loss)
        return torch.stack(losses).mean()

    fit(network, draw, backward, checkpoint, run, sources=sources)
