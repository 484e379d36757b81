"""Cuts a scaled and turned tile from a photo, and moves its labels along."""

import math
import random
from typing import Any, NamedTuple

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

from passerby.vision.warp import GREY
from tools.training.detector_labels import Bodies
from tools.training.detector_pool import MIN_SOURCE_PX, Loaded
from tools.training.detector_teachers import MIRRORED_LANDMARKS
from tools.training.head_labels import Heads


class Scene(NamedTuple):
    image: MatLike
    heads: Heads
    bodies: Bodies


def random_linear(rng: random.Random, scale: float, rolled: float) -> NDArray[Any]:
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


def cut_tile(source: Loaded, linear: NDArray[Any], shift: NDArray[Any], size: Any) -> Scene:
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


def shifted(scene: Scene, left: int, top: int) -> Scene:
    for places in (
        scene.heads["box"],
        scene.heads["landmarks"],
        scene.bodies["box"],
        scene.bodies["head"],
    ):
        places[..., :2] += (left, top)
    return scene
