"""Trains the multitask network, alone or under a teacher."""

import random
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import trange

from passerby.audience.types import CLASSES, Floats
from tools.training.estimator_batches import Faces
from tools.training.estimator_network import OUTPUTS, V4, EstimatorNetwork
from tools.training.estimator_targets import summed_loss
from tools.training.fit import autocast, fit
from tools.training.layers import as_input
from tools.training.mobilenet_v1 import start_v1_from_imagenet
from tools.training.mobilenet_v4 import start_v4_from_imagenet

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
) -> EstimatorNetwork:
    if start and start.suffix != ".tflite":
        network = EstimatorNetwork.load(start)
        network.shape[1] = side or network.side
    elif start:
        network = EstimatorNetwork(width, side or SIDE_V1)
        sample = as_input(faces.draw(random.Random(0), 128, network.side)[0])
        start_v1_from_imagenet(network.trunk, start, sample)
    else:
        network = EstimatorNetwork(width, side or SIDE_V4)
        start_v4_from_imagenet(network.trunk)
    return network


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
    """`start` is an earlier checkpoint, a MobileNet v1's ImageNet file, or None for a V4."""
    torch.manual_seed(seed)
    network = _first_network(checkpoint if checkpoint.exists() else start, width, side, faces)
    if teacher:
        faces.taught = _teaching(teacher, faces)
    frozen = FROZEN_V4 if network.width == V4 else FROZEN_V1

    def backward(rng: random.Random, progress: float) -> float:
        _, share, damaged = next(phase for phase in PHASES if progress < phase[0])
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

    fit(network, backward, checkpoint, steps=steps, rate=rate, seed=seed)
