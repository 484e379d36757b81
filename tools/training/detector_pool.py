"""Keeps labelled photos decoded for a few uses, and draws them by what they can teach."""

import random
from collections import deque
from collections.abc import Mapping
from typing import Any, NamedTuple

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

from passerby.audience.types import Box
from passerby.picture import pixel_edges
from tools import degrade
from tools.training.detector_labels import Bodies, Photo
from tools.training.head_labels import Heads

POOL_SIZE, USES_PER_PHOTO = 700, 14  # decoding a photo costs more than training on it
POOL_SIDE = 800
# How often each set is drawn for scans, and for looks at one head; any other set has 1 and 1.
SHARES = {
    "coco-val2017": (9, 9), "coco-small": (6, 5), "voc2007": (8, 3), "widerface-train": (12, 9),
    "open-images-person": (5, 3), "open-images-mixed": (2.5, 1), "open-images-cars": (0.6, 0.1),
    "open-images-animals": (0.5, 0.4), "open-images-fruit": (0.4, 0.2), "street-fashion": (2, 0.7),
    "scut-head": (1, 2.5), "face-masks": (0.7, 1), "fairface": (2, 5), "pointing04": (0.3, 2),
}  # fmt: skip
MAX_PHOTO_SHARE = 0.01  # so that the few open photos of a large set are not learnt by heart
MASKED_SHARE, MIN_SOURCE_PX = 0.07, 9


def upright(bodies: Bodies) -> Bodies:
    box = bodies["box"]
    upright: Bodies = bodies[bodies["sure"] & (box[:, 3] > 2 * box[:, 2]) & (box[:, 3] > 30)]
    return upright


class Loaded(NamedTuple):
    pyramid: list[MatLike]
    scale: float  # of the pyramid's base
    photo: Photo

    @property
    def size(self) -> NDArray[Any]:
        return np.array([side / self.scale for side in self.pyramid[0].shape[1::-1]])

    @property
    def heads(self) -> Heads:
        heads = self.photo.heads
        usable: Heads = heads[heads["sure"] & (heads["box"][:, 3] >= MIN_SOURCE_PX)]
        return usable


def _cover_mouths(image: MatLike, heads: Heads, rng: random.Random) -> None:
    """Paints a mask or a hand on the faces that are large enough to take one."""
    plain = (heads["box"][:, 3] > 30) & ~np.isnan(heads["landmarks"]).any((1, 2))
    for head in heads[plain][:4]:
        left, top, right, bottom = pixel_edges(Box(*head["box"]).scaled(1.6), *image.shape[1::-1])
        part, cover = (
            image[top:bottom, left:right],
            rng.choice((degrade.face_mask,) * 3 + (degrade.hand,)),
        )
        part[:] = cover(part, head["landmarks"] - (left, top), rng)


class Pool:
    def __init__(self, sets: Mapping[str, list[Photo]], use: int, rng: random.Random) -> None:
        self._photos = [photo for photos in sets.values() for photo in photos]
        weights: list[float] = []
        for name, photos in sets.items():
            # A crowd teaches more than a portrait, and that more than an empty room.
            counts = [
                photo.heads["sure"].sum()
                if use
                else photo.bodies["sure"].sum() + len(upright(photo.bodies))
                for photo in photos
            ]
            worth = np.sqrt(np.clip(counts, 0.7, 16))
            share = min(SHARES.get(name, (1, 1))[use], len(photos) * MAX_PHOTO_SHARE)
            weights += list(worth / worth.sum() * share)
        self._cumulative = np.cumsum(weights).tolist()
        self._loaded = deque((self._load(rng) for _ in range(POOL_SIZE)), POOL_SIZE)

    def _load(self, rng: random.Random) -> Loaded:
        photo = rng.choices(self._photos, cum_weights=self._cumulative)[0]
        image = np.asarray(cv2.imread(str(photo.file)))
        if rng.random() < MASKED_SHARE:
            _cover_mouths(image, photo.heads, rng)
        if max(image.shape) > 2 * POOL_SIDE:
            return Loaded([cv2.resize(image, None, fx=0.5, fy=0.5)], 0.5, photo)
        return Loaded([image], 1, photo)

    def draw(self, rng: random.Random) -> Loaded:
        if rng.random() < 1 / USES_PER_PHOTO:
            self._loaded.append(self._load(rng))
        return rng.choice(self._loaded)
