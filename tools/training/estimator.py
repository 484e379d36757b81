"""Trains the multitask network, alone or under a teacher."""

import random
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import trange

from passerby.audience.types import CLASSES, Floats
from tools.training.dequantize import convolutions, start_from
from tools.training.estimator_batches import Faces
from tools.training.estimator_network import OUTPUTS, V4, EstimatorNetwork
from tools.training.estimator_targets import summed_loss
from tools.training.fit import autocast, fit, sources_of
from tools.training.layers import as_input
from tools.training.mobilenet_v1 import start_v1_from_imagenet
from tools.training.mobilenet_v4 import V4_SOURCE, start_v4_from_imagenet

BATCH, PASSES = 64, 2  # passes a step; a larger batch would outgrow the cache
# Until this far through the run: this share of the full side, and of the faces damaged.
PHASES = ((0.25, 6 / 9, 1), (0.55, 7 / 9, 1), (0.8, 8 / 9, 1), (1.0, 1.0, 0.7))
SIDE_V1, SIDE_V4 = 112, 144
FROZEN_V1, FROZEN_V4 = 5, 2  # the first layers learn the least and cost the most


@torch.no_grad()
def predict(network: EstimatorNetwork, faces: Faces, *, exact: bool = False) -> dict[str, Tensor]:
    """Every face's logits."""
    network.eval()
    batches = []
    for first in trange(0, len(faces), 32, desc="predicting"):
        images = faces.plain(range(first, min(first + 32, len(faces))), network.side)
        with torch.autocast("cpu", enabled=False) if exact else autocast():
            batches.append(network(as_input(images)))
    return {name: torch.cat([b[name] for b in batches]).flatten(1).float() for name in OUTPUTS}


def _teaching(teacher: Path, faces: Faces) -> dict[str, Floats]:
    cache = teacher.with_suffix(f".{len(faces)}-faces.npz")
    if not cache.exists() or cache.stat().st_mtime < teacher.stat().st_mtime:
        logits = predict(EstimatorNetwork.load(teacher), faces)
        np.savez(
            cache,
            allow_pickle=False,
            **{name: logits[name].softmax(1).numpy() for name in (*CLASSES, "age")},
        )
    return dict(np.load(cache))


def _first_network(
    start: Path | None, width: float, side: int | None, faces: Faces
) -> tuple[EstimatorNetwork, set[str]]:
    """The network, and what went into it."""
    if start and start.suffix != ".tflite":
        network = EstimatorNetwork.load(start)
        network.shape[1] = side or network.side
        return network, sources_of(start)
    network = EstimatorNetwork(width, side or (SIDE_V4 if width == V4 else SIDE_V1))
    if not start:
        start_v4_from_imagenet(network.trunk)
        return network, {V4_SOURCE}
    sample = as_input(faces.draw(random.Random(0), 256, network.side)[0])
    if width != V4:
        start_v1_from_imagenet(network.trunk, start, sample)
        return network, {"MobileNet v1, ImageNet"}
    start_from(network, convolutions(start), sample)
    return network, sources_of(start)


def train_estimator(
    faces: Faces,
    start: Path | None,
    checkpoint: Path,
    *,
    width: float,
    side: int | None,
    steps: int,
    rate: float,
    teacher: Path | None,
    seed: int,
) -> None:
    """`start` is a checkpoint, an exported V4, a MobileNet v1's ImageNet file, or None for a V4."""
    torch.manual_seed(seed)
    network, sources = _first_network(
        checkpoint if checkpoint.exists() else start, width, side, faces
    )
    if teacher:
        faces.taught, sources = _teaching(teacher, faces), sources | sources_of(teacher)
    frozen = FROZEN_V4 if network.width == V4 else FROZEN_V1
    phases = (
        PHASES[-1:] if start and width == V4 else PHASES
    )  # small faces would undo a trained one

    def backward(rng: random.Random, progress: float) -> float:
        _, share, damaged = next(phase for phase in phases if progress < phase[0])
        drawn_side = round(network.side * share / 16) * 16
        network.trunk[:frozen].requires_grad_(False).eval()
        total = 0.0
        for _ in range(PASSES):
            images, targets, taught = faces.draw(rng, BATCH, drawn_side, damaged)
            with autocast():
                outputs = network(as_input(images))
            loss = summed_loss(outputs, targets, taught, progress)
            loss.backward()  # type: ignore[no-untyped-call]
            total += loss.item() / PASSES
        return total

    fit(
        network,
        backward,
        checkpoint,
        steps=steps,
        rate=rate,
        seed=seed,
        sources=sources | faces.went_in,
    )
