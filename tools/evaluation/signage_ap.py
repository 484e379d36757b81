"""Signage AP: average precision on faces at least 24 px high, at a long side of 640."""

from collections.abc import Callable, Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

LONG_SIDE, MIN_HEIGHT, MIN_OVERLAP = 640, 24, 0.4
Boxes = NDArray[np.float32]


def overlaps(a: Boxes, b: Boxes) -> Boxes:
    """Intersection over union of every pair of rows that start with x, y, width, height."""
    near = np.maximum(a[:, None, :2], b[:, :2])
    far = np.minimum(a[:, None, :2] + a[:, None, 2:4], b[:, :2] + b[:, 2:4])
    shared = (far - near).clip(0).prod(2)
    result: Boxes = shared / (a[:, None, 2:4].prod(2) + b[:, 2:4].prod(1) - shared + 1e-9)
    return result


def at_long_side(image: NDArray[np.uint8], truth: Boxes) -> tuple[NDArray[np.uint8], Boxes]:
    scale = LONG_SIDE / max(image.shape[:2])
    resized = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return np.asarray(resized, np.uint8), truth * np.array([*[scale] * 4, 1], np.float32)


def signage_ap(
    detect: Callable[[NDArray[np.uint8]], Boxes], photos: Iterable[tuple[NDArray[np.uint8], Boxes]]
) -> float:
    """`detect` gives rows of x, y, width, height, ..., score. Photos are already scaled."""
    outcomes, faces = [], 0
    for image, truth in photos:
        counts = (truth[:, 4] > 0) & (truth[:, 3] >= MIN_HEIGHT)
        faces += int(counts.sum())
        found = detect(image)
        found = found[np.argsort(-found[:, -1])]
        taken = set()
        for detection, overlap in zip(found, overlaps(found, truth), strict=True):
            if overlap.size and overlap.max() >= MIN_OVERLAP:
                best = overlap.argmax()
                if counts[best]:
                    outcomes.append((detection[-1], best not in taken))
                    taken.add(best)
            elif detection[3] >= MIN_HEIGHT:
                outcomes.append((detection[-1], False))
    hits = np.array([hit for _, hit in sorted(outcomes, key=lambda outcome: -outcome[0])], bool)
    precision = hits.cumsum() / np.arange(1, len(hits) + 1)
    return float(np.maximum.accumulate(precision[::-1])[::-1][hits].sum() / faces)
