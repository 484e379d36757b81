"""Cuts training scenes from labelled photos: scaled, turned, tiled, overlapped and degraded."""

import math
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
from passerby.vision.ssd_layout import LOOK_HEAD_PX, LOOK_SIDE
from passerby.vision.warp import GREY
from tools import degrade
from tools.terms import name_of_set
from tools.training.detector_labels import Bodies, Photo
from tools.training.detector_teachers import MIRRORED_LANDMARKS, TEACHERS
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
DECOY_SHARE, MASKED_SHARE = 0.15, 0.07
MIN_SOURCE_PX, MIN_TILE_PX = 9, 28
# A walker's outline within their box: half its width, at each share of its height.
OUTLINE = np.array([(0.14, 0), (0.2, 0.13), (0.44, 0.21), (0.46, 0.55), (0.33, 1)])


class Scene(NamedTuple):
    image: MatLike
    heads: Heads
    bodies: Bodies


class _Loaded(NamedTuple):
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


class _Pool:
    """Photos that stay decoded for a few uses."""

    def __init__(self, sets: Mapping[str, list[Photo]], use: int, rng: random.Random) -> None:
        self._photos = [photo for photos in sets.values() for photo in photos]
        weights: list[float] = []
        for name, photos in sets.items():
            # A crowd teaches more than a portrait, and that more than an empty room.
            counts = [
                photo.heads["sure"].sum()
                if use
                else photo.bodies["sure"].sum() + len(_upright(photo.bodies))
                for photo in photos
            ]
            worth = np.sqrt(np.clip(counts, 0.7, 16))
            share = min(SHARES.get(name, (1, 1))[use], len(photos) * MAX_PHOTO_SHARE)
            weights += list(worth / worth.sum() * share)
        self._cumulative = np.cumsum(weights).tolist()
        self._loaded = deque((self._load(rng) for _ in range(POOL_SIZE)), POOL_SIZE)

    def _load(self, rng: random.Random) -> _Loaded:
        photo = rng.choices(self._photos, cum_weights=self._cumulative)[0]
        image = np.asarray(cv2.imread(str(photo.file)))
        if rng.random() < MASKED_SHARE:
            _cover_mouths(image, photo.heads, rng)
        if max(image.shape) > 2 * POOL_SIDE:
            return _Loaded([cv2.resize(image, None, fx=0.5, fy=0.5)], 0.5, photo)
        return _Loaded([image], 1, photo)

    def draw(self, rng: random.Random) -> _Loaded:
        if rng.random() < 1 / USES_PER_PHOTO:
            self._loaded.append(self._load(rng))
        return rng.choice(self._loaded)


def _between(rng: random.Random, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def _linear(rng: random.Random, scale: float, rolled: float) -> NDArray[Any]:
    """Mirrors, stretches and turns; `rolled` is the chance of a large turn."""
    turn = math.radians(rng.uniform(-35, 35) if rng.random() < rolled else rng.gauss(0, 2))
    flip, cos, sin = rng.choice((-1, 1)), math.cos(turn), math.sin(turn)
    return np.asarray(
        scale * np.array([[flip * cos * rng.uniform(0.88, 1.1), -sin], [flip * sin, cos]])
    )


def _moved(
    labels: Heads, linear: NDArray[Any], shift: NDArray[Any], size: Any
) -> tuple[Heads, Any]:
    """Those that land in a tile of this size, and the share of each that does."""
    box, scale = labels["box"], np.hypot(*linear)
    sides = box[:, 2:] * scale
    sides += (sides[:, ::-1] - sides) * (linear[0, 1] / scale[1]) ** 2
    corner = (box[:, :2] + box[:, 2:] / 2) @ linear.T + shift - sides / 2
    inside = (np.minimum(corner + sides, size) - corner.clip(0)).clip(0).prod(1)
    kept = inside > 0
    moved = labels[kept]
    moved["box"] = np.hstack([corner, sides])[kept]
    return moved, inside[kept] / sides[kept].prod(1)


def _tile(source: _Loaded, linear: NDArray[Any], shift: NDArray[Any], size: Any) -> Scene:
    pyramid, scale = source.pyramid, math.hypot(*linear[:, 1])
    level = max(0, int(-math.log2(scale / source.scale) - 0.15))
    while len(pyramid) <= level:
        pyramid.append(cv2.resize(pyramid[-1], None, fx=0.5, fy=0.5))
    step = linear * 2**level / source.scale
    warp = np.column_stack([step, shift + step.sum(1) / 2 - 0.5])
    # A grey margin round every portrait would give its face away.
    margin = cv2.BORDER_REPLICATE if shift[0] % 1 < 0.7 else cv2.BORDER_CONSTANT
    image = cv2.warpAffine(pyramid[level], warp, size, borderMode=margin, borderValue=GREY)

    heads, shown = _moved(source.photo.heads, linear, shift, size)
    heads["sure"] &= (shown > 0.55) & (heads["box"][:, 3] >= MIN_SOURCE_PX * min(scale, 1.3))
    heads["landmarks"] = heads["landmarks"] @ linear.T + shift
    if linear[0, 0] < 0:
        heads["landmarks"] = heads["landmarks"][:, MIRRORED_LANDMARKS]
        heads["angles"] *= (-1, 1)
    bodies, shown = _moved(source.photo.bodies, linear, shift, size)
    bodies["sure"] &= (shown > 0.25) & (abs(linear[0, 1]) < 0.2 * scale)
    bodies["head"][:, :2] = bodies["head"][:, :2] @ linear.T + shift
    bodies["head"][:, 2] *= scale
    for labels, clipped in ((bodies, slice(None)), (heads, ~heads["sure"])):
        box = labels["box"][clipped]
        corner = box[:, :2].clip(0)
        labels["box"][clipped] = np.hstack(
            [corner, np.minimum(box[:, :2] + box[:, 2:], size) - corner]
        )
    return Scene(image, heads, bodies)


def _shifted(scene: Scene, left: int, top: int) -> Scene:
    for places in (
        scene.heads["box"],
        scene.heads["landmarks"],
        scene.bodies["box"],
        scene.bodies["head"],
    ):
        places[..., :2] += (left, top)
    return scene


def _upright(bodies: Bodies) -> Bodies:
    box = bodies["box"]
    upright: Bodies = bodies[bodies["sure"] & (box[:, 3] > 2 * box[:, 2]) & (box[:, 3] > 30)]
    return upright


class Scenes:
    def __init__(self, sets: Mapping[str, list[Photo]], rng: random.Random) -> None:
        names = (name_of_set(name, (p.open for p in photos)) for name, photos in sets.items())
        self.sources = {*names, *TEACHERS}
        self.photos = [photo for photos in sets.values() for photo in photos]
        self._scans, self._looks = _Pool(sets, 0, rng), _Pool(sets, 1, rng)
        self._decoys: _Pool | None = None

    def favour(self, fooling: list[Photo], rng: random.Random) -> None:
        """From now on, these photos of nobody make up a share of all that is drawn."""
        self._decoys = _Pool({"decoys": fooling}, 0, rng) if fooling else None

    def _draw(self, pool: _Pool, rng: random.Random) -> _Loaded:
        return (self._decoys if self._decoys and rng.random() < DECOY_SHARE else pool).draw(rng)

    def look(self, rng: random.Random) -> Scene:
        """Like the daemon's look at a head, which is not always where it was expected."""
        source = self._draw(self._looks, rng)
        wanted = LOOK_HEAD_PX * 1.2 ** rng.gauss(0, 1)
        heads, bodies = source.heads, source.photo.bodies
        large = heads[heads["box"][:, 3] > rng.choice((11, 20, 20))]
        if len(large) and rng.random() < 0.9:
            box = rng.choice(large)["box"]
        elif len(source.photo.decoys) and rng.random() < 0.8:
            box = rng.choice(source.photo.decoys)
        else:
            near = rng.choice(bodies)["box"] if len(bodies) else np.array([0, 0, *source.size])
            side = near[3] * _between(rng, 0.08, 0.35) + 8
            box = np.array(
                [*near[:2] + near[2:] * [rng.random(), rng.random()] - side / 2, side, side]
            )
        linear = _linear(rng, wanted / box[3], rolled=0.4)
        place = [LOOK_SIDE / 2 + rng.gauss(0, 6) for _ in "xy"]
        shift = place - linear @ (box[:2] + box[2:] / 2)
        image, heads, bodies = _tile(source, linear, shift, (LOOK_SIDE, LOOK_SIDE))
        if box[3] > 24 and rng.random() < 0.2:
            image = degrade.low_resolution(image, rng.uniform(0.5, 0.85))
        return Scene(degrade.random_camera(image, rng, blur=5), heads, bodies[:0])

    def scan(self, rng: random.Random, width: int, height: int) -> Scene:
        image, parts = np.full((height, width, 3), 128, np.uint8), []
        spaces = [(0, 0, width, height)]
        while spaces:
            left, top, across, down = spaces.pop()
            if min(across, down) >= MIN_TILE_PX:
                parts.append(tile := _shifted(self._part(rng, across, down), left, top))
                rows, columns, _ = tile.image.shape
                image[top : top + rows, left : left + columns] = tile.image
                spaces += [(left + columns, top, across - columns, down)]
                spaces += [(left, top + rows, columns, down - rows)]
        _, heads, bodies = zip(*parts, strict=True)
        scene = Scene(image, np.concatenate(heads), np.concatenate(bodies))
        for _ in range(rng.choice((0, 0, 1, 2))):
            scene = self._overlapped(rng, scene)
        return scene._replace(image=degrade.random_camera(scene.image, rng, blur=3))

    def _part(self, rng: random.Random, width: int, height: int) -> Scene:
        """A part of one photo, around someone in it, and at most this large."""
        source = self._draw(self._scans, rng)
        heads, bodies = source.heads, source.photo.bodies[source.photo.bodies["sure"]]
        if len(bodies) and (rng.random() < 0.75 or not len(heads)):
            walkers = _upright(bodies)
            box = rng.choice(walkers if len(walkers) and rng.random() < 0.6 else bodies)["box"]
            wanted = _between(rng, 28, 1.3 * height)
            centre = box[:2] + box[2:] * (0.5, 0.4)
        elif len(heads):
            box = rng.choice(heads)["box"]
            wanted = _between(rng, 11, max(12, height * rng.choice((0.3, 0.3, 0.9))))
            centre = box[:2] + box[2:] / 2
        else:
            box, wanted = np.array([0, 0, *source.size]), _between(rng, 100, 400)
            centre = source.size * [rng.uniform(0.3, 0.7) for _ in "xy"]
            if len(source.photo.decoys):
                x, y, across, down = rng.choice(source.photo.decoys)
                centre, wanted = np.array([x + across / 2, y + down]), _between(rng, 110, 240)
        least = min(0.6 * height, rng.uniform(1, 2.2) * MIN_TILE_PX) / source.size.min()
        scale = max(min(wanted / max(box[3], 1), 1.6), least)
        if width > 160 and wanted < 0.8 * height:
            width = int(width * rng.choice((rng.uniform(0.35, 0.65),) * 3 + (1,)))
        size = np.minimum(source.size * scale, (width, height)).astype(int).clip(1)
        centre = centre + [rng.uniform(-0.35, 0.35) * side / scale for side in size]
        centre = centre.clip(size / scale / 2, source.size - size / scale / 2)
        linear = _linear(rng, scale, rolled=0.4 if not len(bodies) else 0.05)
        return _tile(source, linear, size / 2 - linear @ centre, tuple(size.tolist()))

    def _overlapped(self, rng: random.Random, scene: Scene) -> Scene:
        """A walker from another photo steps in front of someone, whose box stays whole."""
        sources = (self._scans.draw(rng) for _ in range(4))
        behind = _upright(scene.bodies)
        if not len(behind) or not (
            source := next((s for s in sources if len(_upright(s.photo.bodies))), None)
        ):
            return scene
        (x, y, width, height), walker = (
            rng.choice(behind)["box"],
            rng.choice(_upright(source.photo.bodies)),
        )
        scale = min(height * rng.uniform(0.95, 1.5) / walker["box"][3], 1.6)
        across, down = walker["box"][2:] * scale
        middle = x + width / 2 + rng.choice((-1, 1)) * rng.uniform(0.25, 0.55) * (width + across)
        top = y - (down - height) * 0.25 + rng.gauss(0, 0.04 * height)
        linear = np.diag([rng.choice((-scale, scale)), scale])
        shift = (middle, top) - linear @ (walker["box"][:2] + walker["box"][2:] * (0.5, 0))
        heads = source.photo.heads
        own = np.abs(heads["box"][:, :2] + heads["box"][:, 2:] / 2 - walker["head"][:2]).max(1) < 1
        alone = source._replace(
            photo=source.photo._replace(heads=heads[own], bodies=np.array([walker]))
        )
        front = _tile(alone, linear, shift, scene.image.shape[1::-1])
        if not own.any() or not len(front.bodies):
            return scene
        outline = np.vstack([OUTLINE, OUTLINE[::-1] * (-1, 1)]) * (across, down) + (middle, top)
        mask = cv2.fillPoly(
            np.zeros(scene.image.shape[:2], np.float32), [outline.astype(np.int32)], (1,)
        )
        for labels, most in ((scene.heads, 0.4), (scene.bodies, 0.7)):
            for label in labels:
                left, upper, columns, rows = label["box"].clip(0).astype(int)
                label["sure"] &= (
                    mask[upper : upper + rows, left : left + columns].sum() <= most * rows * columns
                )
        mask = cv2.blur(mask, (3, 3))
        return Scene(
            cv2.blendLinear(front.image, scene.image, mask, 1 - mask),
            np.concatenate([scene.heads, front.heads]),
            np.concatenate([scene.bodies, front.bodies]),
        )
