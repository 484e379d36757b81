"""Trains the multitask network, alone or under a teacher."""

import random
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import trange

from passerby.audience.types import CLASSES, Floats
from tools.training.estimator_batches import Faces
from tools.training.estimator_network import OUTPUTS, EstimatorNetwork
from tools.training.estimator_targets import summed_loss
from tools.training.fit import autocast, fit
from tools.training.layers import as_input

BATCH, PASSES = 64, 2  # passes a step; a larger batch would outgrow the cache
# Until this far through the run: this share of the full side, and this many layers frozen. The
# first layers learn the least and cost the most.
PHASES = ((0.3, 5 / 7, 5), (0.65, 6 / 7, 9), (1.0, 1.0, 9))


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


def _taught(teacher: Path, faces: Faces, trust: float) -> dict[str, Floats]:
    """A teacher's probabilities for the labels that a set lacks, and `trust` of them elsewhere."""
    cache = teacher.with_suffix(f".{len(faces)}-faces.npz")
    if not cache.exists() or cache.stat().st_mtime < teacher.stat().st_mtime:
        logits = predict(EstimatorNetwork.load(teacher), faces)
        np.savez(
            cache,
            allow_pickle=False,
            **{name: logits[name].softmax(1).numpy() for name in (*CLASSES, "age")},
        )
    taught = {}
    for name, probabilities in np.load(cache).items():
        target = faces.targets[name]
        unknown = np.isnan(target[:, 0]) if name == "age" else target.min(1) > 0
        taught[name] = (probabilities * np.where(unknown, 0.35, trust)[:, None]).astype(np.float32)
    return taught


def train_estimator(
    faces: Faces,
    start: Path,
    checkpoint: Path,
    *,
    width: float,
    side: int,
    steps: int,
    rate: float,
    teacher: Path | None,
    seed: int,
) -> None:
    """`start` is an ImageNet TFLite file of the same width, or an earlier checkpoint."""
    torch.manual_seed(seed)
    network = EstimatorNetwork(width, side)
    if start.suffix == ".tflite":
        network.start_from_imagenet(start, as_input(faces.draw(random.Random(seed), 128, side)[0]))
    else:
        network.load_state_dict(
            EstimatorNetwork.load(start).state_dict() | {"shape": network.shape}
        )
    if teacher:  # a network that teaches itself has nothing to add to a known label
        faces.taught = _taught(teacher, faces, trust=0 if teacher == start else 1)

    def backward(rng: random.Random, progress: float) -> float:
        _, share, frozen = next(phase for phase in PHASES if progress < phase[0])
        network.trunk[:frozen].requires_grad_(False).eval()
        total = 0.0
        for _ in range(PASSES):
            images, targets, taught = faces.draw(rng, BATCH, round(side * share / 16) * 16)
            with autocast():
                outputs = network(as_input(images))
            loss = summed_loss(outputs, targets, taught)
            loss.backward()  # type: ignore[no-untyped-call]
            total += loss.item() / PASSES
        return total

    fit(network, backward, checkpoint, steps=steps, rate=rate, seed=seed)
