"""Trains and exports the detector."""

import json
import math
import random
from functools import cache
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from passerby.vision.ssd import BOX_CELLS, CHANNELS, OUTPUT_GAIN, STRIDES
from tools.peers import Rows
from tools.training.detector_network import LEVEL_ENDS, STEM_REPLACES, DetectorNetwork
from tools.training.detector_scenes import Scenes
from tools.training.fit import autocast, fit
from tools.training.layers import Conv, as_input
from tools.training.retinaface import retinaface_trunk
from tools.training.tflite import to_tflite

FACE_SIZES = {8: (0, 44), 16: (30, 120), 32: (84, math.inf)}  # that each stride answers for
MIN_FACE_PX = 12
BATCHES = (
    [(224, 12)] * 5 + [(96, 40)] + [(320, 6)] * 2 + [(384, 4), (512, 3)]
)  # scene side and scenes
FROZEN_NORMS_FROM = 0.93  # of the run: batches of different sides disagree on the statistics
IMITATION_STEPS = 1200


@cache
def _cells(side: int) -> NDArray[np.float32]:
    """Centre x and y, stride, and the smallest and largest face of every output cell."""
    return np.array([
        ((x + 0.5) * stride, (y + 0.5) * stride, stride, *FACE_SIZES[stride])
        for stride in STRIDES for y in range(side // stride) for x in range(side // stride)
    ], np.float32)  # fmt: skip


def _assign(faces: Rows, side: int) -> tuple[NDArray[np.bool_], NDArray[np.intp], Rows]:
    """Which cells' scores count, which cells must find a face, and those faces."""
    cells = _cells(side)
    if not len(faces):
        return np.ones(len(cells), bool), np.zeros(0, np.intp), faces
    size = np.sqrt(faces[:, 2] * faces[:, 3])
    dx = np.abs(cells[:, :1] - (faces[:, 0] + faces[:, 2] / 2))
    dy = np.abs(cells[:, 1:2] - (faces[:, 1] + faces[:, 3] / 2))
    reach = cells[:, 2:3] * 0.55
    central = (dx < np.maximum(faces[:, 2] * 0.27, reach)) & (
        dy < np.maximum(faces[:, 3] * 0.27, reach)
    )
    wanted = (faces[:, 14] >= 0) & (faces[:, 3] >= MIN_FACE_PX)
    positive = central & wanted & (size >= cells[:, 3:4]) & (size < cells[:, 4:])
    nearly = (size >= cells[:, 3:4] * 0.8) & (size < cells[:, 4:] * 1.2)
    within = (dx < faces[:, 2] * 0.4) & (dy < faces[:, 3] * 0.4)
    ignored = ((central | within) & nearly).any(1)
    found = np.flatnonzero(positive.any(1))
    ignored[found] = False
    return ~ignored, found, faces[np.where(positive, dx + dy, np.inf)[found].argmin(1)]


def _loss(outputs: dict[str, Tensor], scenes: list[Rows], side: int) -> Tensor:
    raw = torch.cat([outputs[str(s)].permute(0, 2, 3, 1).flatten(1, 2) for s in STRIDES], 1).float()
    counted, found, matched = zip(*(_assign(faces, side) for faces in scenes), strict=True)
    scene = np.repeat(np.arange(len(scenes)), [len(cells) for cells in found])
    cell, faces = np.concatenate(found), torch.from_numpy(np.concatenate(matched))
    guess, grid = raw[scene, cell], torch.from_numpy(_cells(side)[cell])
    size = guess[:, 3:5].clamp(-3, 3).exp() * grid[:, 2:3] * BOX_CELLS
    centre, true_size = grid[:, :2] + guess[:, 1:3] * size, faces[:, 2:4]
    near = torch.maximum(centre - size / 2, faces[:, :2])
    shared = (torch.minimum(centre + size / 2, faces[:, :2] + true_size) - near).clamp(0).prod(1)
    overlap = shared / (size.prod(1) + true_size.prod(1) - shared)
    off_centre = ((centre - faces[:, :2]) / true_size - 0.5).abs().sum(1)
    points = grid[:, :2].repeat(1, 5) + guess[:, 5:15] * size.detach().repeat(1, 5)
    errors = ((points - faces[:, 4:14].nan_to_num()) / true_size[:, 1:]).view(-1, 5, 2)
    # The error in shape counts apart from the common shift, which would drown out the roll.
    misplaced = (errors.abs() + 3 * (errors - errors.mean(1, keepdim=True)).abs()).mean((1, 2))

    target = torch.zeros(raw.shape[:2])
    target[scene, cell] = (0.45 + 0.6 * overlap.detach()).clamp(max=1)
    # Every face weighs about the same, however many cells find it.
    share = (grid[:, 2] ** 2 * 14 / true_size.prod(1)).clamp(0.25, 2)
    weight = torch.from_numpy(np.stack(counted)).float()
    weight[scene, cell] = share
    focus = (raw[..., 0].sigmoid() - target).abs().detach() + 0.02
    score = F.binary_cross_entropy_with_logits(raw[..., 0], target, weight * focus, reduction="sum")
    placed = share * (1.2 * (1 - overlap) + 0.5 * off_centre + 4 * faces[:, 14] * misplaced)
    return (2 * score + placed.sum()) / (share.sum() + 40)


def _batch(
    scenes: Scenes, rng: random.Random, side: int, count: int
) -> tuple[NDArray[np.uint8], list[Rows]]:
    images, faces = zip(*(scenes.scene(rng, side) for _ in range(count)), strict=True)
    return np.stack(images), list(faces)


def _packed(images: NDArray[np.uint8]) -> Tensor:
    return as_input(images.reshape(*images.shape[:2], -1, 12))


def _imitate(
    network: DetectorNetwork, start: Path, scenes: Scenes, checkpoint: Path, seed: int
) -> None:
    """Copy RetinaFace's trunk, and fit the new stem so that the trunk sees what it used to."""
    teacher = retinaface_trunk(start).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    ends = (STEM_REPLACES, *LEVEL_ENDS)
    stages = [teacher[first:last] for first, last in zip((0, *ends), ends, strict=False)]
    for own, theirs in zip(network.stages, stages[1:], strict=True):
        own.load_state_dict(nn.Sequential(*theirs).state_dict())

    def backward(rng: random.Random, progress: float) -> float:
        images, _ = _batch(scenes, rng, 160, 8)
        with autocast():
            # The stem's windows are centred one row down and three columns right of the teacher's.
            wanted, losses = as_input(np.roll(images, (-1, -3), (1, 2))), []
            for stage, level in zip(stages, network.levels(_packed(images)), strict=True):
                with torch.no_grad():
                    wanted = stage(wanted)
                losses.append(F.mse_loss(level, wanted) / wanted.float().var())
        loss = torch.stack(losses).sum()
        loss.backward()  # type: ignore[no-untyped-call]
        return loss.item()

    fit(network, backward, checkpoint, steps=IMITATION_STEPS, rate=0.008, seed=seed)


def train_detector(labelled: Path, start: Path, checkpoint: Path, steps: int, seed: int) -> None:
    torch.manual_seed(seed)
    network, scenes = DetectorNetwork(), Scenes(labelled, random.Random(seed))
    _imitate(network, start, scenes, checkpoint.with_suffix(".stem.pt"), seed)

    def backward(rng: random.Random, progress: float) -> float:
        total = 0.0
        for side, count in (rng.choice(BATCHES), BATCHES[0]):
            network.train(progress < FROZEN_NORMS_FROM)
            for norm in network.modules():
                if isinstance(norm, nn.BatchNorm2d):  # only ordinary scenes set the statistics
                    norm.momentum = 0.02 if (side, count) == BATCHES[0] else 0
            images, faces = _batch(scenes, rng, side, count)
            with autocast():
                outputs = network(_packed(images))
            loss = _loss(outputs, faces, side)
            loss.backward()  # type: ignore[no-untyped-call]
            total += loss.item() / 2
        return total

    fit(network, backward, checkpoint, steps=steps, rate=0.01, seed=seed)


def export_detector(labelled: Path, checkpoint: Path) -> bytes:
    network, rng = DetectorNetwork(), random.Random(0)
    network.load_state_dict(torch.load(checkpoint)["network"])
    for output in network.outputs:
        assert isinstance(output, Conv)
        output.rescale(torch.tensor([1.0] + [OUTPUT_GAIN] * 14 + [0] * (CHANNELS - 15)))
    scenes = Scenes(labelled, rng)
    batches = (_packed(_batch(scenes, rng, 256, 16)[0]) for _ in range(12))
    return to_tflite(network, batches, json.dumps({"kind": "detector"}))
