"""Gives each labelled head and body to the cells that should find it, and scores their answers."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from passerby.vision import ssd_layout as layout
from tools.training.detector_batches import SceneBatch
from tools.training.hardware import on_device
from tools.training.label_tensors import Table


class _Kind(NamedTuple):
    score: int
    box: slice
    usual: tuple[float, float]
    sizes: dict[int, tuple[float, float]]  # that each stride answers for
    min_height: int
    anchor: float  # share of the height around which its cells lie
    reach: tuple[float, float]  # from there, as shares of the box


HEADS = _Kind(
    layout.HEAD, layout.HEAD_BOX, layout.USUAL_HEAD,
    {8: (0, 42), 16: (24, 100), 32: (60, math.inf)}, 7, 0.5, (0.42, 0.42),
)  # fmt: skip
# A body is found by its chest, which a crowd hides less than its middle.
BODIES = _Kind(
    layout.BODY, layout.BODY_BOX, layout.USUAL_BODY,
    {8: (0, 54), 16: (26, 125), 32: (64, math.inf)}, 14, 0.4, (0.42, 0.33),
)  # fmt: skip

ANGLE_WEIGHTS = (0.35, 0.6, 0.45)


@cache
def _cells(height: int, width: int) -> Tensor:
    """Centre x and y, and stride."""
    cells = [
        ((x + 0.5) * stride, (y + 0.5) * stride, stride)
        for stride in layout.STRIDES
        for y, x in np.ndindex(height // stride, width // stride)
    ]
    return on_device(cells)


class _Found(NamedTuple):
    """One row for each cell that lies near a label."""

    raw: Tensor
    cells: Tensor
    size: Tensor  # of the box that it gave
    labels: Table
    share: Tensor  # so that each label weighs about the same, however many cells are near it


def _shared(centre: Tensor, size: Tensor, box: Tensor) -> Tensor:
    near = torch.maximum(centre - size / 2, box[..., :2])
    sides = (torch.minimum(centre + size / 2, box[..., :2] + box[..., 2:]) - near).clamp(0)
    return sides[..., 0] * sides[..., 1]


def _nearby(kind: _Kind, table: Table, cells: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Scene, label, cell and distance of each cell that could find a label."""
    scene, label = (table["sure"] & (table["box"][..., 3] >= kind.min_height)).nonzero().T
    left, top, width, height = table["box"][scene, label].T[..., None]
    x, y, stride = cells.T
    off = torch.maximum(
        (x - left - width / 2).abs() / torch.maximum(width * kind.reach[0], stride * 0.8),
        (y - top - height * kind.anchor).abs()
        / torch.maximum(height * kind.reach[1], stride * 0.8),
    )
    low, high = on_device(list(kind.sizes.values()))[(stride / 8).log2().round().long()].T
    size = (width * height).sqrt()
    row, cell = ((off < 1) & (size >= low) & (size < high)).nonzero().T
    return scene[row], label[row], cell, off[row, cell]


def _greatest(values: Tensor, groups: Tensor, count: int) -> Tensor:
    """For each value, the greatest in its group, of which there are `count`."""
    return values.new_zeros(count).scatter_reduce(0, groups, values, "amax")[groups]


def _ignored(
    table: Table, centre: Tensor, size: Tensor, logits: Tensor, least: int
) -> tuple[Tensor, Tensor]:
    """The cells whose box lies in a region that nobody labelled, and is no label's twin."""
    scene, cell = (logits > -3).nonzero().T
    box = table["box"][scene]
    sure = table["sure"][scene] & (box[..., 3] >= least)
    shared = _shared(centre[scene, cell, None], size[scene, cell, None], box)
    area = size[scene, cell].prod(1, keepdim=True)
    overlap = shared / (area + box[..., 2:].prod(2) - shared)
    unlabelled = (((shared > 0.6 * area) | (overlap > 0.3)) & ~sure).any(1)
    chosen = unlabelled & ((overlap * sure).amax(1) <= (overlap * ~sure).amax(1).clamp(0.2))
    return scene[chosen], cell[chosen]


def _boxes(kind: _Kind, raw: Tensor, table: Table, cells: Tensor) -> tuple[Tensor, _Found]:
    """The summed loss of scores and boxes.

    Every cell near a label learns its box. Those that place it best learn to score high, and the
    rest low, so that a score says how good a box is.
    """
    logits, guess = raw[..., kind.score], raw[..., kind.box]
    sizes = guess[..., 2:].clamp(-2, 2).exp() * cells[:, 2:] * on_device(kind.usual)
    centres = cells[:, :2] + guess[..., :2] * sizes.detach()
    scene, label, cell, off = _nearby(kind, table, cells)
    box = table["box"][scene, label]
    centre, size = centres[scene, cell], sizes[scene, cell]
    shared = _shared(centre, size, box)
    overlap = shared / (size.prod(1) + box[:, 2:].prod(1) - shared)
    with torch.no_grad():
        claim = overlap + 0.3 * (1 - off)  # a cell near two labels goes to one
        best = _greatest(claim, scene * len(cells) + cell, logits.numel())
        own = (claim >= best).nonzero()[:, 0]
        scene, label, cell, box = scene[own], label[own], cell[own], box[own]
        which, fit = scene * table["sure"].shape[1] + label, overlap[own]
        merit = logits[scene, cell].sigmoid() ** 0.4 * (fit + 0.05) ** 3 * (1.5 - off[own])
        rank = merit / _greatest(merit, which, table["sure"].numel())
        share = rank + 0.1
        share *= 3 / torch.bincount(which, share)[which] ** 0.8
        target, weight = torch.zeros_like(logits), torch.ones_like(logits)
        weight[_ignored(table, centres, sizes, logits, kind.min_height)] = 0
        target[scene, cell] = (0.3 + 0.8 * fit).clamp(max=1) * (rank * 2.2 - 0.2).clamp(0, 1)
        weight[scene, cell] = share.clamp(0.4, 2)
        focus = (logits.sigmoid() - target).abs() + 0.02
    score = F.binary_cross_entropy_with_logits(logits, target, weight * focus, reduction="sum")
    centre, size, corner, true_size = centre[own], size[own], box[:, :2], box[:, 2:]
    miss = ((centre - corner) / true_size - 0.5).abs() + 0.5 * (size / true_size).log().abs()
    placed = share @ (1.5 * (1 - overlap[own]) + 0.5 * miss.sum(1))
    truth = {name: values[scene, label] for name, values in table.items()}
    return 2.5 * score + placed, _Found(raw[scene, cell], cells[cell], size.detach(), truth, share)


def _miss(guess: Tensor, truth: Tensor) -> Tensor:
    """Zero where the truth is unknown."""
    return (guess - truth.nan_to_num()) * ~truth.isnan()


def _unrolled(points: Tensor, box: Tensor) -> tuple[Tensor, Tensor]:
    """The landmarks turned upright about the box's centre, and their roll in degrees."""
    points, centre = (
        torch.view_as_complex(p.contiguous())
        for p in (points, box[:, None, :2] + box[:, None, 2:] / 2)
    )
    down = points[:, 3:].mean(1) - points[:, :2].mean(1)
    roll = (points[:, 1] - points[:, 0] - 1j * down).angle()
    return torch.view_as_real(
        centre + (points - centre) * (-1j * roll[:, None]).exp()
    ), roll.rad2deg()


def _head_details(found: _Found) -> Tensor:
    raw, cells, size, truth, share = found
    height = truth["box"][:, 3]
    points = cells[:, None, :2] + raw[:, layout.LANDMARKS].view(-1, 5, 2) * size[:, None]
    upright, roll = _unrolled(truth["landmarks"], truth["box"])
    errors = _miss(points, upright) / height[:, None, None]
    misplaced = 2 * errors.abs().mean((1, 2))
    shows = (
        F.binary_cross_entropy_with_logits(
            raw[:, layout.FACE], truth["face"].nan_to_num() * 0.98 + 0.01, reduction="none"
        )
        * ~truth["face"].isnan()
    )
    log_p = raw[:, layout.FACING].log_softmax(1)
    facing = -(log_p + truth["facing"].log()).logsumexp(1) - 0.004 * log_p.mean(1)
    true_angles = torch.cat([truth["angles"], roll[:, None]], 1) / layout.DEGREES_PER_UNIT
    misses = _miss(raw[:, layout.ANGLES], true_angles)
    angles = F.smooth_l1_loss(misses, torch.zeros_like(misses), reduction="none")
    angles = angles @ on_device(ANGLE_WEIGHTS)
    legible = (height / 20).clamp(max=1) ** 2
    return share @ (0.5 * shows + legible * (3 * misplaced + 0.6 * facing + angles))


def _body_heads(found: _Found) -> Tensor:
    raw, cells, size, truth, share = found
    guess, place, height = raw[:, layout.BODY_HEAD], truth["head"][:, :2], truth["head"][:, 2:]
    off = _miss(cells[:, :2] + guess[:, :2] * size, place) / height.nan_to_num(1).clamp(4)
    scale = _miss(guess[:, 2:], (height / cells[:, 2:] / layout.USUAL_BODY_HEAD).log())
    return 0.3 * share @ (off.abs().clamp(max=3).sum(1) + scale.abs().sum(1))


def detector_loss(outputs: dict[str, Tensor], batch: SceneBatch) -> Tensor:
    maps = (outputs[str(stride)].permute(0, 2, 3, 1).flatten(1, 2) for stride in layout.STRIDES)
    raw, cells = torch.cat(list(maps), 1).float(), _cells(*batch.images.shape[1:3])
    loss, found = _boxes(HEADS, raw, batch.heads, cells)
    total = (loss + _head_details(found)) / (found.share.sum() + 30)
    if batch.bodies is None:
        return total
    loss, found = _boxes(BODIES, raw, batch.bodies, cells)
    return total + 2 * (loss + _body_heads(found)) / (found.share.sum() + 30)
