"""Reads folders of photos with face boxes, listed in WIDER FACE's or FDDB's text format."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

# FDDB's ellipses cover more of the head than WIDER's boxes, mostly above the brow.
ELLIPSE_WIDTH, ELLIPSE_HEIGHT, ELLIPSE_DROP = 0.95, 0.84, 0.07


def _box(line: str) -> list[float]:
    values = [float(value) for value in line.split()]
    if len(values) != 6:
        return [*values[:4], float(len(values) < 8 or not values[7])]
    major, minor, angle, x, y, _ = values
    width = 2 * math.hypot(major * math.cos(angle), minor * math.sin(angle)) * ELLIPSE_WIDTH
    full = 2 * math.hypot(major * math.sin(angle), minor * math.cos(angle))
    height = full * ELLIPSE_HEIGHT
    return [x - width / 2, y + full * ELLIPSE_DROP - height / 2, width, height, 1]


def read_boxes(listing: Path) -> dict[str, NDArray[np.float32]]:
    """Rows of x, y, width, height and validity, by image name."""
    lines = iter(filter(str.strip, listing.read_text(encoding="utf-8-sig").splitlines()))
    boxes = {}
    for line in lines:
        name = line.strip()
        try:
            rows = [_box(next(lines)) for _ in range(int(next(lines)))]
        except (ValueError, StopIteration):
            raise ValueError(f"{listing}: {name} needs a count, then a line per face") from None
        boxes[name if Path(name).suffix else f"{name}.jpg"] = np.array(rows, np.float32).reshape(
            -1, 5
        )
    return boxes
