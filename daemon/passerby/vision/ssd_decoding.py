"""Turns the detector's maps into heads and bodies, in the picture's pixels."""

import cmath
import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from passerby.audience.types import Box, Face, Floats, Head, Pose
from passerby.vision import ssd_layout as layout
from passerby.vision.scores import to_logit, to_score

AGREEING = 0.25  # of a box's mean side: cells that place it within this are averaged
MAX_CANDIDATES = 2000
SAME_HEAD, SAME_BODY = 0.35, 0.45  # the overlap from which two boxes are one
# A candidate is one cell's answer: a row of its box, its logit, the cell's centre and height, and
# then all of its channels.
Candidates = Floats
LOGIT = 4


class Kind(NamedTuple):
    score: int
    box: slice
    usual: tuple[float, float]


HEADS = Kind(layout.HEAD, layout.HEAD_BOX, layout.USUAL_HEAD)
BODIES = Kind(layout.BODY, layout.BODY_BOX, layout.USUAL_BODY)


class Body(NamedTuple):
    box: Box
    score: float
    head: tuple[float, float, float]  # its centre and height


class _Found(NamedTuple):
    """The mean of the cells that agree on one object, which halves its jitter."""

    score: float
    box: Box
    cell: complex  # its centre
    stride: float
    raw: list[float]


@lru_cache(32)
def _cells(rows: int, columns: int, usual: tuple[float, float]) -> Floats:
    """Of every cell, given the size of the finest map: its centre, stride and usual box size."""
    maps, finest = [], layout.STRIDES[0]
    for stride in layout.STRIDES:
        y, x = np.mgrid[: rows * finest // stride, : columns * finest // stride] + 0.5
        maps.append(
            np.array([(*at, 1, *usual) for at in zip(x.flat, y.flat, strict=True)]) * stride
        )
    return np.concatenate(maps, dtype=np.float32)


class Maps:
    def __init__(self, outputs: dict[str, Floats], covers: Box) -> None:
        """`covers` is the part of the picture that the network was given."""
        levels = [outputs[str(stride)] for stride in layout.STRIDES]
        self._raw = np.concatenate([level.reshape(-1, layout.CHANNELS) for level in levels])
        self.covers, (rows, columns) = covers, levels[0].shape[1:3]
        self._shape, finest = (rows, columns), layout.STRIDES[0]
        across, down = covers.width / columns / finest, covers.height / rows / finest
        self.scale = down  # the picture's pixels to one of the network's
        self._placing = np.array(((across, down, down, across, down), (*covers[:2], 0, 0, 0)), "f4")

    def candidates(self, kind: Kind, min_score: float) -> Candidates:
        logits = self._raw[:, kind.score]
        (found,) = (logits >= to_logit(min_score)).nonzero()
        if len(found) > MAX_CANDIDATES:
            found = found[np.argsort(-logits[found])[:MAX_CANDIDATES]]
        raw = self._raw[found]
        cells = _cells(*self._shape, kind.usual)[found] * self._placing[0] + self._placing[1]
        shape = raw[:, kind.box] / layout.PLACE_GAIN
        size = np.exp(shape[:, 2:]) * cells[:, 3:]
        corner = cells[:, :2] + (shape[:, :2] - 0.5) * size
        return np.concatenate((corner, size, raw[:, kind.score, None], cells[:, :3], raw), 1)

    def heads(self, min_score: float) -> list[Head]:
        return heads_of(self.candidates(HEADS, min_score), min_score)


def _agreed(rows: Candidates, min_score: float, same: float) -> Iterator[_Found]:
    """Surest first."""
    boxes, scores = rows[:, :4], 1 / (1 + np.exp(-rows[:, LOGIT]))
    if not len(kept := cv2.dnn.NMSBoxes(boxes.tolist(), scores.tolist(), min_score, same)):
        return
    best = boxes[np.asarray(kept)][:, None]
    near = np.abs(best - boxes).max(2) < (best[..., 2] + best[..., 3]) * (AGREEING / 2)
    # Processors sum in different orders. In a crowd one last bit can change who is counted, so the
    # sums are taken more finely than they are kept.
    votes = near * np.square(scores, dtype=np.float64)
    means = (votes @ rows / votes.sum(1, keepdims=True)).astype(np.float32).tolist()
    for score, mean in zip(scores[kept].tolist(), means, strict=True):
        yield _Found(score, Box(*mean[:4]), complex(*mean[5:7]), mean[7], mean[8:])


def heads_of(candidates: Candidates, min_score: float) -> list[Head]:
    heads = []
    for score, box, cell, _, raw in _agreed(candidates, min_score, SAME_HEAD):
        pose = Pose(*[raw[channel] * layout.DEGREES_PER_UNIT for channel in layout.ANGLES])
        centre, turn = complex(*box.centre), cmath.rect(1, math.radians(pose.roll))
        offsets = raw[layout.LANDMARKS]
        points = [
            (cell + _offset(x, y, box) - centre) * turn + centre
            for x, y in zip(offsets[::2], offsets[1::2], strict=True)
        ]
        landmarks = np.array(points, np.complex64).view(np.float32).reshape(5, 2)
        odds = [math.exp(logit) for logit in raw[layout.FACING]]
        face = Face(box, score * to_score(raw[layout.FACE]), landmarks)
        heads.append(Head(score, face, odds[0] / sum(odds), pose))
    return heads


def bodies_of(candidates: Candidates, min_score: float) -> list[Body]:
    bodies = []
    for score, box, cell, stride, raw in _agreed(candidates, min_score, SAME_BODY):
        x, y, size = raw[layout.BODY_HEAD]
        head = cell + _offset(x, y, box)
        height = math.exp(size / layout.PLACE_GAIN) * stride * layout.USUAL_BODY_HEAD
        bodies.append(Body(box, score, (head.real, head.imag, height)))
    return bodies


def _offset(x: float, y: float, box: Box) -> complex:
    return complex(x * box.width, y * box.height) / layout.PLACE_GAIN
