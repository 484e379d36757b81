"""Stacks scenes and their labels into tensors."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tools.training.detector_scenes import Scenes
from tools.training.detector_tiles import Scene
from tools.training.hardware import on_device
from tools.training.head_labels import Heads
from tools.training.label_tensors import Table, table_of, table_on_device
from tools.training.layers import as_input

SCAN_SIZES = ((288, 160), (288, 160), (256, 192))


class SceneBatch(NamedTuple):
    images: Tensor
    heads: Table  # by scene and label
    bodies: Table | None  # a look finds none

    @property
    def input(self) -> Tensor:
        return packed(self.images)

    def on_device(self) -> "SceneBatch":
        bodies = self.bodies and table_on_device(self.bodies)
        return SceneBatch(on_device(self.images), table_on_device(self.heads), bodies)


def packed(images: Tensor) -> Tensor:
    """As the detector takes them, four pixels to a column."""
    return as_input(images.reshape(*images.shape[:2], -1, 12))


def _table(labels: Sequence[Heads]) -> Table:
    """The padding is empty and not sure."""
    table = np.zeros((len(labels), max(1, *map(len, labels))), labels[0].dtype)
    for row, each in zip(table, labels, strict=True):
        row[: len(each)] = each
    return table_of(table)


def _stacked(scenes: Sequence[Scene]) -> SceneBatch:
    images, heads, bodies = zip(*scenes, strict=True)
    return SceneBatch(torch.from_numpy(np.stack(images)), _table(heads), _table(bodies))


def scans(scenes: Scenes, rng: random.Random, count: int) -> SceneBatch:
    size = rng.choice(SCAN_SIZES)
    return _stacked([scenes.scan(rng, *size) for _ in range(count)])


def looks(scenes: Scenes, rng: random.Random, count: int) -> SceneBatch:
    return _stacked([scenes.look(rng) for _ in range(count)])._replace(bodies=None)
