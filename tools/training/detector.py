"""Trains and exports the detector."""

import json
import random
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from passerby.vision.ssd_layout import ANGLES, CHANNELS, LAYOUT, PLACE_GAIN, PLACES
from tools.training.decoys import with_decoys
from tools.training.dequantize import convolutions, start_from
from tools.training.detector_loss import detector_loss
from tools.training.detector_network import WIDTHS, DetectorNetwork, stages
from tools.training.detector_scenes import Scene, Scenes
from tools.training.fit import autocast, fit, sources_of
from tools.training.layers import Conv, as_input
from tools.training.mobilenet_v4 import V4_SOURCE, Bottleneck, start_v4_from_imagenet, v4_trunk
from tools.training.tflite import to_tflite

SCAN_SIZES = ((288, 160), (288, 160), (256, 192))
SCANS, LOOKS, LOOK_WEIGHT = 10, 32, 1.0  # a step
FROZEN_NORMS_FROM = 0.75  # of the run: scans and looks disagree on the statistics
IMITATION_STEPS = 900


def _pixels(scenes: Sequence[Scene]) -> np.typing.NDArray[np.uint8]:
    return np.stack([scene.image for scene in scenes], dtype=np.uint8)


def _packed(images: np.typing.NDArray[np.uint8]) -> Tensor:
    return as_input(images.reshape(*images.shape[:2], -1, 12))


def _scans(scenes: Scenes, rng: random.Random, count: int = SCANS) -> list[Scene]:
    size = rng.choice(SCAN_SIZES)
    return [scenes.scan(rng, *size) for _ in range(count)]


def _imagenet_trunk() -> nn.Sequential:
    start_v4_from_imagenet(trunk := v4_trunk())
    return trunk.to(memory_format=torch.channels_last).eval()  # type: ignore[call-overload,no-any-return]


@torch.no_grad()
def _narrowed_trunk(sample: Tensor) -> nn.Sequential:
    trunk, widths = _imagenet_trunk(), iter(WIDTHS)
    for layer in trunk:
        output = layer(sample)
        if isinstance(layer, Bottleneck):
            layer.narrow(next(widths), sample)
        sample = output
    return trunk


def _imitate(
    network: DetectorNetwork, scenes: Scenes, checkpoint: Path, steps: int, seed: int
) -> None:
    """Narrow ImageNet's trunk, and fit it and the new stem to see what the whole one sees."""
    teacher = stages(_imagenet_trunk())
    narrowed = _narrowed_trunk(as_input(_pixels(_scans(scenes, random.Random(seed), 32))))
    for own, start in zip(network.stages[1:], stages(narrowed)[1:], strict=True):
        own.load_state_dict(start.state_dict())

    def backward(rng: random.Random, progress: float) -> float:
        images, losses = _pixels(_scans(scenes, rng, 6)), []
        with autocast():
            # The stem's windows are centred one row down and three columns right of the teacher's.
            wanted = as_input(np.roll(images, (-1, -3), (1, 2)))
            for stage, level in zip(teacher, network.levels(_packed(images)), strict=True):
                with torch.no_grad():
                    wanted = stage(wanted)
                losses.append(F.mse_loss(level, wanted) / wanted.float().var())
        loss = torch.stack(losses) @ torch.tensor([0.3, 0.5, 1, 1])
        loss.backward()  # type: ignore[no-untyped-call]
        return loss.item()

    fit(network, backward, checkpoint, steps=steps, rate=0.008, seed=seed)


def _scale_outputs(network: DetectorNetwork, place_gain: float) -> None:
    gains = torch.ones(CHANNELS)
    gains[PLACES], gains[ANGLES[-1] + 1 :] = place_gain, 0
    for output in network.outputs:
        assert isinstance(output, Conv)
        output.rescale(gains)


def start_from_exported(network: DetectorNetwork, file: Path, sample: Tensor) -> None:
    start_from(network, convolutions(file), sample)
    _scale_outputs(network, 1 / PLACE_GAIN)


def train_detector(
    scenes: Scenes, start: Path | None, checkpoint: Path, *, steps: int, rate: float, seed: int
) -> None:
    """`start` is a checkpoint, an exported detector, or None for ImageNet's weights."""
    torch.manual_seed(seed)
    network = DetectorNetwork()
    if start and start.suffix == ".tflite":
        start_from_exported(network, start, _packed(_pixels(_scans(scenes, random.Random(0), 32))))
    elif start:
        network.load_state_dict(torch.load(start)["network"])
    elif not checkpoint.exists():
        _imitate(
            network, scenes, checkpoint.with_suffix(".trunk.pt"), min(steps, IMITATION_STEPS), seed
        )
    sources = {*scenes.sources, *(sources_of(start) if start else [V4_SOURCE])}
    has_decoys = False
    norms = [norm for norm in network.modules() if isinstance(norm, nn.BatchNorm2d)]

    def backward(rng: random.Random, progress: float) -> float:
        nonlocal has_decoys
        if progress >= FROZEN_NORMS_FROM and not has_decoys:
            scenes.favour(list(with_decoys(network, scenes.photos)), rng)
            has_decoys = True
        network.train(progress < FROZEN_NORMS_FROM)
        network.stages[0].requires_grad_(False).eval()  # it learns the least, and costs the most
        total = 0.0
        for is_scan in (True, False):
            batch = _scans(scenes, rng) if is_scan else [scenes.look(rng) for _ in range(LOOKS)]
            for norm in norms:
                norm.momentum = 0.02 if is_scan else 0
            with autocast():
                outputs = network(_packed(_pixels(batch)))
            loss = detector_loss(outputs, batch, bodies=is_scan) * (1 if is_scan else LOOK_WEIGHT)
            loss.backward()  # type: ignore[no-untyped-call]
            total += loss.item()
        return total

    fit(network, backward, checkpoint, steps=steps, rate=rate, seed=seed, sources=sources)


def export_detector(scenes: Scenes, checkpoint: Path) -> bytes:
    network, rng = DetectorNetwork(), random.Random(0)
    network.load_state_dict(torch.load(checkpoint)["network"])
    _scale_outputs(network, PLACE_GAIN)
    looks = ([scenes.look(rng) for _ in range(128)] for _ in range(2))
    batches = [*looks, *(_scans(scenes, rng, 16) for _ in range(6))]
    network.even_out_channels(_packed(_pixels(_scans(scenes, rng, 48))))
    description = json.dumps({"kind": "detector", "layout": LAYOUT})
    return to_tflite(network, (_packed(_pixels(batch)) for batch in batches), description)
