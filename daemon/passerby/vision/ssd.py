"""The MobileNet-SSD detector: boxes, scores and five landmarks."""

from functools import lru_cache

import cv2
import numpy as np

from passerby.audience.types import Box, Detection, Floats, Image
from passerby.vision.litert import Network, describe
from passerby.vision.scores import to_logit
from passerby.vision.warp import around, shrink

STRIDES = (8, 16, 32)
# A cell gives a score logit; then, times OUTPUT_GAIN, the box's centre, its log size in units of
# BOX_CELLS cells, and the landmarks. Places are from the cell's centre, in box sizes.
CHANNELS, OUTPUT_GAIN, BOX_CELLS = 16, 10.0, 4
MIN_SCAN_SIDE = 160  # a thumbnail is enlarged to this, for better landmarks
LOOK_SIDE, LOOK_FACE_PX = 96, 40
SAME_FACE_OVERLAP = 0.35
PART_OF_FACE = 0.8  # of a weaker box, lying inside a stronger one
MAX_CANDIDATES = 3000


class SsdDetector:
    def __init__(self, content: bytes, long_side: int) -> None:
        describe(content, "detector")
        self._long_side = long_side
        self._scanner = lru_cache(8)(
            lambda height, width: Network(content, (height, width // 4, 12))
        )
        self._looker = self._scanner.__wrapped__(LOOK_SIDE, LOOK_SIDE)

    def scan(self, image: Image, min_score: float) -> list[Detection]:
        side = max(image.shape[:2])
        scale = min(max(side, MIN_SCAN_SIDE), self._long_side) / side
        small = shrink(image, scale)
        height, width = (-(-length // STRIDES[-1]) * STRIDES[-1] for length in small.shape[:2])
        return _decode(self._scanner(height, width)(small), min_score, 1 / scale, 0, 0)

    def look_near(self, image: Image, box: Box, min_score: float) -> list[Detection]:
        patch, scale, left, top = around(image, box, LOOK_FACE_PX, LOOK_SIDE)
        return _decode(self._looker(patch), min_score, scale, left, top)


@lru_cache(16)
def _cells(rows: int, columns: int) -> Floats:
    """Centre x, centre y and stride of every cell, given the size of the finest map."""
    maps = []
    for stride in STRIDES:
        y, x = np.mgrid[: rows * STRIDES[0] // stride, : columns * STRIDES[0] // stride] + 0.5
        maps.append(np.column_stack([x.ravel(), y.ravel(), np.ones(x.size)]) * stride)
    return np.concatenate(maps, dtype=np.float32)


def _decode(
    outputs: dict[str, Floats], min_score: float, scale: float, left: float, top: float
) -> list[Detection]:
    maps = [outputs[str(stride)] for stride in STRIDES]
    raw = np.concatenate([level.reshape(-1, CHANNELS) for level in maps])
    (found,) = (raw[:, 0] >= to_logit(min_score)).nonzero()
    if not len(found):
        return []
    if len(found) > MAX_CANDIDATES:
        found = found[np.argsort(-raw[found, 0])[:MAX_CANDIDATES]]
    raw, cells = raw[found], _cells(*maps[0].shape[1:3])[found] * scale
    scores = 1 / (1 + np.exp(-raw[:, 0]))
    size = np.exp(raw[:, 3:5] / OUTPUT_GAIN) * cells[:, 2:] * BOX_CELLS
    # Centre, size (replaced below) and the five landmarks.
    places = raw[:, 1:15].reshape(-1, 7, 2) * (size / OUTPUT_GAIN)[:, None]
    places += (cells[:, :2] + (left, top))[:, None]
    places[:, 0] -= size / 2
    places[:, 1] = size
    rows = places.reshape(-1, 14)
    boxes = rows[:, :4]
    kept = np.asarray(cv2.dnn.NMSBoxes(boxes, scores, 0, SAME_FACE_OVERLAP))
    # Each face is the mean of the cells that agree on it, which halves its jitter.
    agree = (np.abs(boxes[kept, None] - boxes).max(2) < boxes[kept, 3:] * 0.2) * scores**2
    merged = agree @ rows / agree.sum(1, keepdims=True)
    faces: list[Detection] = []
    for row, score in zip(merged, scores[kept].tolist(), strict=True):
        box = Box(*row[:4].tolist())
        part = PART_OF_FACE * box.width * box.height
        if not any(
            f.box.height > box.height * 1.5 and f.box.intersection(box) > part for f in faces
        ):
            faces.append(Detection(box, score, row[4:].reshape(5, 2)))
    return faces
