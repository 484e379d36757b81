"""Cuts training scenes from labelled photos: scaled, turned, tiled, overlapped and degraded."""

import math
import random
from collections.abc import Mapping

import numpy as np

from passerby.audience.types import Floats
from passerby.vision.ssd_layout import LOOK_HEAD_PX, LOOK_SIDE
from tools import degrade
from tools.degrade import between
from tools.terms import name_of_set
from tools.training.detector_crowds import behind_a_head, behind_a_walker
from tools.training.detector_labels import Photo
from tools.training.detector_pool import Loaded, Pool, upright
from tools.training.detector_teachers import TEACHERS
from tools.training.detector_tiles import Scene, cut_tile, random_linear, shifted

DECOY_SHARE, MIN_TILE_PX = 0.15, 28
CROWDED_LOOKS, SKIN_LOOKS, SKIN_TRIES = 0.25, 0.15, 12


def _bare_skin(source: Loaded, rng: random.Random) -> Floats | None:
    """The place on someone that is most like their face in colour: often a hand or a knee."""
    bodies = source.photo.bodies
    if not len(bodies := bodies[bodies["sure"] & (bodies["head"][:, 2] > 16)]):
        return None
    body, image = rng.choice(bodies), source.pyramid[0]
    box, (*face, side) = body["box"], body["head"]
    shares = np.array([(rng.random(), rng.random()) for _ in range(SKIN_TRIES)])
    places = np.vstack([face, box[:2] + box[2:] * shares])
    x, y = (places * source.scale).clip(0, np.subtract(image.shape[1::-1], 1)).astype(int).T
    unlike = np.abs(image[y, x] - image[y[0], x[0]].astype(float)).sum(1)
    unlike[np.abs(places - face).max(1) < side] = math.inf
    side *= rng.uniform(0.5, 1.2)
    return np.array([*places[unlike.argmin()] - side / 2, side, side])


class Scenes:
    def __init__(self, sets: Mapping[str, list[Photo]], rng: random.Random) -> None:
        names = (name_of_set(name, (p.open for p in photos)) for name, photos in sets.items())
        self.sources = {*names, *TEACHERS}
        self.photos = [photo for photos in sets.values() for photo in photos]
        self._scans, self._looks = Pool(sets, 0, rng), Pool(sets, 1, rng)
        self._decoys: Pool | None = None

    def favour(self, fooling: list[Photo], rng: random.Random) -> None:
        """From now on, these photos of nobody make up a share of all that is drawn."""
        self._decoys = Pool({"decoys": fooling}, 0, rng) if fooling else None

    def _draw(self, pool: Pool, rng: random.Random) -> Loaded:
        return (self._decoys if self._decoys and rng.random() < DECOY_SHARE else pool).draw(rng)

    def look(self, rng: random.Random) -> Scene:
        """Like the daemon's look at a head, which is not always where it was expected."""
        source = self._draw(self._looks, rng)
        wanted = LOOK_HEAD_PX * 1.2 ** rng.gauss(0, 1)
        heads, bodies = source.heads, source.photo.bodies
        large = heads[heads["box"][:, 3] > rng.choice((11, 20, 20))]
        if rng.random() < SKIN_LOOKS and (skin := _bare_skin(source, rng)) is not None:
            box = skin
        elif len(large) and rng.random() < 0.9:
            box = rng.choice(large)["box"]
        elif len(source.photo.decoys) and rng.random() < 0.8:
            box = rng.choice(source.photo.decoys)
        else:
            near = rng.choice(bodies)["box"] if len(bodies) else np.array([0, 0, *source.size])
            side = near[3] * between(rng, 0.08, 0.35) + 8
            box = np.array(
                [*near[:2] + near[2:] * [rng.random(), rng.random()] - side / 2, side, side]
            )
        linear = random_linear(rng, wanted / box[3], rolled=0.4)
        place = [LOOK_SIDE / 2 + rng.gauss(0, 6) for _ in "xy"]
        shift = place - linear @ (box[:2] + box[2:] / 2)
        scene = cut_tile(source, linear, shift, (LOOK_SIDE, LOOK_SIDE))
        crowded = rng.random() < CROWDED_LOOKS
        image, heads, bodies = behind_a_head(scene, self._looks, rng) if crowded else scene
        if box[3] > 24 and rng.random() < 0.2:
            image = degrade.low_resolution(image, rng.uniform(0.5, 0.85))
        return Scene(degrade.random_camera(image, rng, blur=5), heads, bodies[:0])

    def scan(self, rng: random.Random, width: int, height: int) -> Scene:
        image, parts = np.full((height, width, 3), 128, np.uint8), []
        spaces = [(0, 0, width, height)]
        while spaces:
            left, top, across, down = spaces.pop()
            if min(across, down) >= MIN_TILE_PX:
                parts.append(tile := shifted(self._part(rng, across, down), left, top))
                rows, columns, _ = tile.image.shape
                image[top : top + rows, left : left + columns] = tile.image
                spaces += [(left + columns, top, across - columns, down)]
                spaces += [(left, top + rows, columns, down - rows)]
        _, heads, bodies = zip(*parts, strict=True)
        scene = Scene(image, np.concatenate(heads), np.concatenate(bodies))
        for _ in range(rng.choice((0, 0, 1, 2))):
            scene = behind_a_walker(scene, self._scans, rng)
        for _ in range(rng.choice((0, 0, 1, 3))):
            scene = behind_a_head(scene, self._looks, rng)
        return scene._replace(image=degrade.random_camera(scene.image, rng, blur=3))

    def _part(self, rng: random.Random, width: int, height: int) -> Scene:
        """A part of one photo, around someone in it, and at most this large."""
        source = self._draw(self._scans, rng)
        heads, bodies = source.heads, source.photo.bodies[source.photo.bodies["sure"]]
        if len(bodies) and (rng.random() < 0.75 or not len(heads)):
            walkers = upright(bodies)
            box = rng.choice(walkers if len(walkers) and rng.random() < 0.6 else bodies)["box"]
            wanted = between(rng, 28, 1.3 * height)
            centre = box[:2] + box[2:] * (0.5, 0.4)
        elif len(heads):
            box = rng.choice(heads)["box"]
            wanted = between(rng, 11, max(12, height * rng.choice((0.3, 0.3, 0.9))))
            centre = box[:2] + box[2:] / 2
        else:
            box, wanted = np.array([0, 0, *source.size]), between(rng, 100, 400)
            centre = source.size * [rng.uniform(0.3, 0.7) for _ in "xy"]
            if len(source.photo.decoys):
                x, y, across, down = rng.choice(source.photo.decoys)
                centre, wanted = np.array([x + across / 2, y + down]), between(rng, 110, 240)
        least = min(0.6 * height, rng.uniform(1, 2.2) * MIN_TILE_PX) / source.size.min()
        scale = max(min(wanted / max(box[3], 1), 1.6), least)
        if width > 160 and wanted < 0.8 * height:
            width = int(width * rng.choice((rng.uniform(0.35, 0.65),) * 3 + (1,)))
        size = np.minimum(source.size * scale, (width, height)).astype(int).clip(1)
        centre = centre + [rng.uniform(-0.35, 0.35) * side / scale for side in size]
        centre = centre.clip(size / scale / 2, source.size - size / scale / 2)
        linear = random_linear(rng, scale, rolled=0.4 if not len(bodies) else 0.05)
        return cut_tile(source, linear, size / 2 - linear @ centre, tuple(size.tolist()))
