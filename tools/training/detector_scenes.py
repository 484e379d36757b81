"""Cuts training scenes from labelled photos: scaled, turned, tiled into mosaics and degraded."""

import itertools
import json
import math
import random
from collections import deque
from pathlib import Path

import cv2
import numpy as np
from cv2.typing import MatLike

from tools import degrade
from tools.peers import Rows
from tools.training.detector_labels import IGNORED, MIRRORED_LANDMARKS

POOL_SIZE, USES_PER_PHOTO = 500, 8  # decoding a photo costs more than training on it
SHARES = {
    "widerface-train": 16,
    "face-masks": 2,
    "fddb": 1.2,
    "fddb-unlabelled": 3,
    "mtfl": 2.5,
    "fairface": 2.5,
}
MIN_SOURCE_PX = 10
Photo = tuple[list[MatLike], Rows]  # an image pyramid and its faces


class Scenes:
    def __init__(self, labelled: Path, rng: random.Random) -> None:
        self._entries: list[tuple[str, Rows]] = []
        weights: list[float] = []
        for table in sorted(labelled.glob("*.json")):
            photos = [
                (file, np.array(faces, np.float32).reshape(-1, 15))
                for file, faces in json.loads(table.read_text()).items()
            ]
            # A crowd teaches more than a portrait.
            worth = np.array([min(len(self._usable(faces)), 16) ** 0.5 for _, faces in photos])
            weights += list(worth / worth.sum() * SHARES.get(table.stem, 0.5))
            self._entries += photos
        if not self._entries:
            raise ValueError(f"{labelled} holds no labelled photos: run prepare-detector first")
        self._cumulative = np.cumsum(weights).tolist()
        self._pool = deque((self._load(rng) for _ in range(POOL_SIZE)), POOL_SIZE)

    @staticmethod
    def _usable(faces: Rows) -> Rows:
        usable: Rows = faces[(faces[:, 14] >= 0) & (faces[:, 3] >= MIN_SOURCE_PX)]
        return usable

    def _load(self, rng: random.Random) -> Photo:
        file, faces = rng.choices(self._entries, cum_weights=self._cumulative)[0]
        return [np.asarray(cv2.imread(file))], faces

    def _tile(
        self, rng: random.Random, width: int, height: int, size: float
    ) -> tuple[MatLike, Rows]:
        if rng.random() < 1 / USES_PER_PHOTO:
            self._pool.append(self._load(rng))
        fills = size < 100 and rng.random() < 0.8
        for _ in range(20):  # look for a face that needs little enlarging, in a photo large enough
            pyramid, faces = rng.choice(self._pool)
            anchor = rng.choice(self._usable(faces))
            scale, extent = min(size / anchor[3], 4), np.array(pyramid[0].shape[1::-1])
            covers = (extent * scale > [0.85 * width, 0.85 * height]).all()
            if scale < (1.7 if size < 100 else 3) and (covers or not fills):
                break
        rolled = rng.random() < (0.15 if size < 50 else 0.45)
        turn = math.radians(rng.uniform(-40, 40) if rolled else rng.gauss(0, 3))
        flip, stretch = rng.choice((-1, 1)), rng.uniform(0.92, 1.08)
        cos, sin = math.cos(turn), math.sin(turn)
        linear = scale * np.array([[flip * cos * stretch, -sin], [flip * sin, cos]])
        margin = min(0.4 * size / min(width, height), 0.48)
        place = [side * rng.uniform(margin, 1 - margin) for side in (width, height)]
        centre = anchor[:2] + anchor[2:4] / 2
        if size < 100 and rng.random() < 0.2:  # any part of the photo, mostly background
            centre = np.array([rng.uniform(0, side) for side in extent])
        shift = place - linear @ centre
        if fills:
            middle = np.array([width, height]) / 2
            seen = np.linalg.solve(linear, middle - shift).clip(
                middle / scale, extent - middle / scale
            )
            shift = middle - linear @ seen
        level = max(0, int(-math.log2(scale) - 0.3))
        while len(pyramid) <= level:
            pyramid.append(cv2.resize(pyramid[-1], None, fx=0.5, fy=0.5))
        warp = np.column_stack([linear * 2**level, shift + linear.sum(1) * 2**level / 2 - 0.5])
        fill = (rng.choice((128, 128, 0, 255)),) * 3
        image = cv2.warpAffine(pyramid[level], warp, (width, height), borderValue=fill)

        moved = faces.copy()
        sides = faces[:, 2:4] * [scale * stretch, scale]
        sides += (sides[:, ::-1] - sides) * sin**2
        corner = (faces[:, :2] + faces[:, 2:4] / 2) @ linear.T + shift - sides / 2
        points = faces[:, 4:14].reshape(-1, 5, 2) @ linear.T + shift
        moved[:, :2], moved[:, 2:4] = corner, sides
        moved[:, 4:14] = (points[:, MIRRORED_LANDMARKS] if flip < 0 else points).reshape(-1, 10)
        inside = (np.minimum(corner + sides, [width, height]) - corner.clip(0)).clip(0).prod(1)
        moved[(inside < 0.55 * sides.prod(1)) | (faces[:, 3] < MIN_SOURCE_PX), 14] = IGNORED
        return image, moved[inside > 0.2 * sides.prod(1)]

    def scene(self, rng: random.Random, side: int) -> tuple[MatLike, Rows]:
        """Small scenes are like the daemon's second looks; in large ones a face fills the frame."""
        low, high = (22, 90) if side < 160 else (16, 230) if side < 320 else (90, side * 1.05)
        cuts = [0, side]
        if 160 <= side < 320 and rng.random() < 0.75:
            cuts, high = [0, int(side * rng.uniform(0.35, 0.65)), side], 80
        image, found = np.empty((side, side, 3), np.uint8), []
        for top, bottom in itertools.pairwise(cuts):
            for left, right in itertools.pairwise(cuts):
                size = low * (high / low) ** rng.random()
                tile, faces = self._tile(rng, right - left, bottom - top, size)
                image[top:bottom, left:right] = tile
                faces[:, :2] += [left, top]
                faces[:, 4:14] += [left, top] * 5
                found.append(faces)
        return degrade.random_camera(image, rng, blur=5), np.concatenate(found)
