"""A generated scene: two public-domain portraits walk up to the camera, look, and walk on."""

import itertools
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import cast

import cv2
import numpy as np

from passerby.audience.types import Image
from passerby.errors import SourceError

WIDTH, HEIGHT, FPS, LOOP_S = 640, 360, 30, 14
# The package and file, then the left, top and side of head and shoulders.
PORTRAITS = (
    ("skimage", "data/astronaut.png", 85, 0, 280),
    ("matplotlib", "mpl-data/sample_data/grace_hopper.jpg", 0, 0, 512),
)
# Seconds, centre as a share of the width, and side in pixels.
WALKS = (
    ((0.5, -0.2, 150), (2.5, 0.28, 230), (8, 0.3, 240), (10, -0.25, 200)),
    ((3.5, 1.2, 150), (5.5, 0.72, 230), (11, 0.7, 250), (13, 1.25, 200)),
)


def portraits() -> list[Image]:
    cuts = []
    for package, file, left, top, side in PORTRAITS:
        if not (spec := find_spec(package)) or not spec.origin:
            raise SourceError(
                'the demo needs its extra: in the checkout, run pip install ".[demo]"'
            )
        photo = cast("Image", cv2.imread(str(Path(spec.origin).parent / file)))
        cuts.append(photo[top : top + side, left : left + side])
    return cuts


def backdrop(width: int = WIDTH, height: int = HEIGHT) -> Image:
    """A tiled wall."""
    tiles = np.random.default_rng(0).integers(90, 150, (9, 16, 1), np.uint8).repeat(3, axis=2)
    return cast("Image", cv2.resize(tiles, (width, height), interpolation=cv2.INTER_NEAREST))


def paste(image: Image, portrait: Image, x: float, y: float, side: float) -> None:
    """Centred on x, y."""
    scale = side / len(portrait)
    matrix = np.array(((scale, 0, x - side / 2), (0, scale, y - side / 2)))
    cv2.warpAffine(portrait, matrix, image.shape[1::-1], image, borderMode=cv2.BORDER_TRANSPARENT)


class DemoScene:
    def __init__(self) -> None:
        self._portraits, self._backdrop, self._t = portraits(), backdrop(), 0.0

    def times(self, seconds: float | None = None) -> Iterator[float]:
        for frame in itertools.count() if seconds is None else range(round(seconds * FPS)):
            self._t = frame / FPS
            yield self._t

    def image(self) -> Image:
        image, t = self._backdrop.copy(), self._t % LOOP_S
        for portrait, walk in zip(self._portraits, WALKS, strict=True):
            times, places, sides = zip(*walk, strict=True)
            x, side = (float(np.interp(t, times, values)) for values in (places, sides))
            paste(image, portrait, x * WIDTH, HEIGHT * 0.55 + 3 * np.sin(t * 5), side)
        return image
