"""Trains and exports the detector."""

import json
import math
import random
from dataclasses import replace
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from passerby.vision.ssd_layout import ANGLES, CHANNELS, LAYOUT, PLACE_GAIN, PLACES
from tools.training.decoys import with_decoys
from tools.training.dequantize import convolutions, start_from
from tools.training.detector_batches import SceneBatch, looks, packed, scans
from tools.training.detector_loss import detector_loss
from tools.training.detector_network import WIDTHS, DetectorNetwork, stages
from tools.training.detector_scenes import Scenes
from tools.training.fit import Run, fit, read_checkpoint, sources_of
from tools.training.hardware import DEVICE, ON_GPU, autocast, on_device
from tools.training.layers import Conv, as_input
from tools.training.mobilenet_v4 import V4_SOURCE, Bottleneck, start_v4_from_imagenet, v4_trunk
from tools.training.tflite import to_tflite

SCANS, LOOKS = 10, 32  # a step
# From this far through a run, decoys are favoured. The norms are frozen too, since scans and looks
# disagree on their statistics.
SETTLING_FROM = 0.75
IMITATION_STEPS, IMITATION_SCANS = 900, 6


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


def _imitate(network: DetectorNetwork, scenes: Scenes, checkpoint: Path, run: Run) -> None:
    """Narrow ImageNet's trunk, and fit it and the new stem to see what the whole one sees."""
    teacher = stages(_imagenet_trunk().to(DEVICE))
    narrowed = _narrowed_trunk(as_input(scans(scenes, random.Random(run.seed), 32).images))
    for own, start in zip(network.stages[1:], stages(narrowed)[1:], strict=True):
        own.load_state_dict(start.state_dict())

    def draw(rng: random.Random, progress: float) -> Tensor:
        return scans(scenes, rng, IMITATION_SCANS * run.scale).images

    def backward(images: Tensor, progress: float) -> Tensor:
        images, losses = on_device(images), []
        with autocast():
            # The stem's windows are centred one row down and three columns right of the teacher's.
            wanted = as_input(images.roll((-1, -3), (1, 2)))
            for stage, level in zip(teacher, network.levels(packed(images)), strict=True):
                with torch.no_grad():
                    wanted = stage(wanted)
                losses.append(F.mse_loss(level, wanted) / wanted.float().var())
        loss = torch.stack(losses) @ on_device([0.3, 0.5, 1, 1])
        loss.backward()  # type: ignore[no-untyped-call]
        return loss

    steps = min(run.steps, IMITATION_STEPS // math.isqrt(run.scale))
    fit(network, draw, backward, checkpoint, replace(run, steps=steps, rate=0.008))


def _scale_outputs(network: DetectorNetwork, place_gain: float) -> None:
    gains = torch.ones(CHANNELS)
    gains[PLACES], gains[ANGLES[-1] + 1 :] = place_gain, 0
    for output in network.outputs:
        assert isinstance(output, Conv)
        output.rescale(gains)


def start_from_exported(network: DetectorNetwork, file: Path, sample: Tensor) -> None:
    start_from(network, convolutions(file), sample)
    _scale_outputs(network, 1 / PLACE_GAIN)


def train_detector(scenes: Scenes, start: Path | None, checkpoint: Path, run: Run) -> None:
    """`start` is a checkpoint, an exported detector, or None for ImageNet's weights."""
    torch.manual_seed(run.seed)
    network = DetectorNetwork()
    if start and start.suffix == ".tflite":
        start_from_exported(network, start, scans(scenes, random.Random(0), 32).input)
    elif start:
        network.load_state_dict(read_checkpoint(start)["network"])
    elif not checkpoint.exists():
        _imitate(network, scenes, checkpoint.with_suffix(".trunk.pt"), run)
    sources = {*scenes.sources, *(sources_of(start) if start else [V4_SOURCE])}
    norms = [norm for norm in network.modules() if isinstance(norm, nn.BatchNorm2d)]

    def draw(rng: random.Random, progress: float) -> list[SceneBatch]:
        return [scans(scenes, rng, SCANS * run.scale), looks(scenes, rng, LOOKS * run.scale)]

    def backward(batches: list[SceneBatch], progress: float) -> Tensor:
        network.train(progress < SETTLING_FROM)
        if not ON_GPU:
            network.stages[0].requires_grad_(False).eval()  # it learns least, and costs most
        losses = []
        for batch in map(SceneBatch.on_device, batches):
            for norm in norms:
                norm.momentum = 0 if batch.bodies is None else 0.02
            with autocast():
                outputs = network(batch.input)
            losses.append(detector_loss(outputs, batch))
            losses[-1].backward()  # type: ignore[no-untyped-call]
        return torch.stack(losses).sum()

    fit(network, draw, backward, checkpoint, run, sources=sources, until=SETTLING_FROM)
    if read_checkpoint(checkpoint)["step"] < run.steps:
        scenes.favour(list(with_decoys(network, scenes.photos)), random.Random(run.seed))
        fit(network, draw, backward, checkpoint, run)


def export_detector(scenes: Scenes, checkpoint: Path) -> bytes:
    network, rng = DetectorNetwork(), random.Random(0)
    network.load_state_dict(read_checkpoint(checkpoint)["network"])
    _scale_outputs(network, PLACE_GAIN)
    batches = [looks(scenes, rng, 128) for _ in range(2)]
    batches += [scans(scenes, rng, 16) for _ in range(6)]
    network.even_out_channels(scans(scenes, rng, 48).input)
    description = json.dumps({"kind": "detector", "layout": LAYOUT})
    return to_tflite(network, (batch.input for batch in batches), description)
