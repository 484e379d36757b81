"""The coarse colours of a person's clothes, which help to find them again after an occlusion."""

import math

import cv2
import numpy as np

from passerby.audience.types import Box, Floats, Image
from passerby.picture import pixel_edges

PARTS = ((0.8, 3.4), (3.8, 6.8))  # torso and legs, in head heights below the head's centre
WIDTH_SHARE = 0.5  # of the body's box; the rest is mostly background
# Where the bins of brightness and of the two chromas meet. Most clothes are dark and dull.
EDGES = ((22, 42, 70, 110, 160), (122, 133, 144), (113, 124, 134))
_BINS = [len(edges) + 1 for edges in EDGES]
_RANGES = [limit for bins in _BINS for limit in (0, bins)]
_TO_BIN = np.dstack([np.digitize(np.arange(256), edges) for edges in EDGES]).astype(np.uint8)


def colours(small: Image, head: Box, body: Box) -> Floats:
    """Boxes are in `small`'s pixels."""
    x, y, width = (body.centre[0] + head.centre[0]) / 2, head.centre[1], body.width * WIDTH_SHARE
    counts = np.zeros((len(PARTS), math.prod(_BINS)), np.float32)
    for part, (start, end) in zip(counts, PARTS, strict=True):
        top = max(y + start * head.height, 0)
        height = min(y + end * head.height, body.y + body.height) - top
        if height > head.height * 0.7:
            box = Box(x - width / 2, top, width, height)
            left, upper, right, lower = pixel_edges(box, small.shape[1], small.shape[0])
            patch = cv2.LUT(
                cv2.cvtColor(small[upper:lower, left:right], cv2.COLOR_BGR2YCrCb), _TO_BIN
            )
            part[:] = cv2.calcHist([patch], [0, 1, 2], None, _BINS, _RANGES).ravel() * (
                3 / patch.size
            )
    return np.sqrt(counts)
