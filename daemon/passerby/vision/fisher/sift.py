"""Upright SIFT on a fixed grid, as matrix products over eight planes of gradient orientation."""

from collections.abc import Sequence

import cv2
import numpy as np

from passerby.audience.types import Floats, Image

SIDE = 100
CELLS, ORIENTATIONS = 4, 8
LENGTH = CELLS * CELLS * ORIENTATIONS


def grid(scale: int, step: int) -> Floats:
    """Descriptor centres along one axis. `scale` is a cell's width in pixels."""
    reach = SIDE - CELLS * scale
    return (
        np.arange(reach // step + 1, dtype=np.float32) * step
        + (SIDE - 1 - reach // step * step) / 2
    )


def _pooling(scale: int, step: int) -> Floats:
    """How much each pixel adds to each cell of each descriptor, along one axis."""
    cells = grid(scale, step)[:, None] + (np.arange(CELLS) - (CELLS - 1) / 2) * scale
    weights = 1 - np.abs(np.arange(SIDE) - cells.reshape(-1, 1)) / scale
    return np.asarray(weights.clip(0), np.float32)


class DenseSift:
    def __init__(self, scales: Sequence[int], step: int) -> None:
        self._poolings = [_pooling(scale, step) for scale in scales]
        centres = [
            np.stack(np.meshgrid(*[grid(scale, step)] * 2), 2).reshape(-1, 2) for scale in scales
        ]
        self.places: Floats = np.concatenate(centres) / np.float32((SIDE - 1) / 2) - 1
        self._pixels = np.arange(SIDE * SIDE).reshape(SIDE, SIDE)
        self._pixels += np.arange(SIDE)[:, None] * SIDE * (ORIENTATIONS - 1)

    def __call__(self, face: Image) -> Floats:
        """RootSIFT descriptors of a grey face, in the order of `places`."""
        smooth = cv2.GaussianBlur(face.astype(np.float32), (3, 3), 0.6)
        across, down = (cv2.Sobel(smooth, -1, *axis, ksize=1) for axis in ((1, 0), (0, 1)))
        strength, angle = cv2.cartToPolar(across, down)
        angle *= ORIENTATIONS / (2 * np.pi)
        lower = angle.astype(np.int32)
        upper_share = (angle - lower.astype(np.float32)) * strength
        planes = np.zeros(SIDE * ORIENTATIONS * SIDE, np.float32)  # row, orientation, column
        planes[self._pixels + (lower & 7) * SIDE] = strength - upper_share
        planes[self._pixels + (lower + 1 & 7) * SIDE] = upper_share
        parts = []
        for pooling in self._poolings:
            count = len(pooling) // CELLS
            rows = pooling @ planes.reshape(SIDE, -1)
            cells = (rows.reshape(-1, SIDE) @ pooling.T).reshape(count, -1, count, CELLS)
            parts.append(cells.transpose(0, 2, 1, 3).reshape(-1, LENGTH))
        descriptors: Floats = np.concatenate(parts)
        descriptors /= (descriptors @ np.ones(LENGTH, np.float32) + 1)[:, None]
        np.sqrt(descriptors, out=descriptors)
        return descriptors
