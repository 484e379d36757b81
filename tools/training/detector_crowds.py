"""Makes crowds, which few photos show, by pasting one person in front of another."""

import math
import random
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from tools.training.detector_labels import BODY
from tools.training.detector_pool import Pool, upright
from tools.training.detector_tiles import Scene, cut_tile, random_linear

# A walker's outline within their box: half its width, at each share of its height.
OUTLINE = np.array([(0.14, 0), (0.2, 0.13), (0.44, 0.21), (0.46, 0.55), (0.33, 1)])
# Likewise a head and shoulders, in lengths of the face's box from its middle.
BUST = np.array([
    (0.2, -0.72), (0.48, -0.55), (0.6, -0.2), (0.55, 0.25), (0.38, 0.55), (1.1, 0.9), (1.2, 1.7),
])  # fmt: skip
MIN_HIDDEN_PX, MOST_OF_BODY = 14, 0.7
NOBODY_SHARE = 0.25  # of the busts, so that a pasted edge is no sign of a head


def _whole(half: NDArray[Any]) -> NDArray[Any]:
    return np.vstack([half, half[::-1] * (-1, 1)])


def _pasted(front: Scene, outline: NDArray[Any], scene: Scene, most_of_head: float) -> Scene:
    """A label stays whole, but is no longer sure once more than its share is hidden."""
    mask = cv2.fillPoly(
        np.zeros(scene.image.shape[:2], np.float32), [outline.astype(np.int32)], (1,)
    )
    for labels, most in ((scene.heads, most_of_head), (scene.bodies, MOST_OF_BODY)):
        for label in labels:
            left, upper, columns, rows = label["box"].clip(0).astype(int)
            hidden = mask[upper : upper + rows, left : left + columns].sum()
            label["sure"] &= hidden <= most * rows * columns
    mask = cv2.blur(mask, (3, 3))
    return Scene(
        cv2.blendLinear(front.image, scene.image, mask, 1 - mask),
        np.concatenate([scene.heads, front.heads]),
        np.concatenate([scene.bodies, front.bodies]),
    )


def behind_a_walker(scene: Scene, pool: Pool, rng: random.Random) -> Scene:
    """A walker from another photo steps in front of someone, whose box stays whole."""
    sources = (pool.draw(rng) for _ in range(4))
    behind = upright(scene.bodies)
    if not len(behind) or not (
        source := next((s for s in sources if len(upright(s.photo.bodies))), None)
    ):
        return scene
    (x, y, width, height), walker = (
        rng.choice(behind)["box"],
        rng.choice(upright(source.photo.bodies)),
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
    front = cut_tile(alone, linear, shift, scene.image.shape[1::-1])
    if not own.any() or not len(front.bodies):
        return scene
    outline = _whole(OUTLINE) * (across, down) + (middle, top)
    return _pasted(front, outline, scene, most_of_head=0.4)


def behind_a_head(scene: Scene, pool: Pool, rng: random.Random) -> Scene:
    """A head and shoulders from another photo hide part of someone's head."""
    behind = scene.heads[scene.heads["sure"] & (scene.heads["box"][:, 3] >= MIN_HIDDEN_PX)]
    if not len(behind) or not len((source := pool.draw(rng)).heads):
        return scene
    hidden, own = rng.choice(behind)["box"], rng.choice(source.heads)["box"]
    if (scale := hidden[3] * rng.uniform(0.9, 1.4) / own[3]) > 2:
        return scene
    size, angle = own[2:] * scale, rng.uniform(-0.2, math.pi + 0.2)
    apart = (hidden[2:] + size) * rng.uniform(0.3, 0.55) * (math.cos(angle), math.sin(angle))
    middle, centre = hidden[:2] + hidden[2:] / 2 + apart, own[:2] + own[2:] / 2
    if rng.random() < NOBODY_SHARE:
        centre = source.size * [rng.random() for _ in "xy"]
    linear = random_linear(rng, scale, rolled=0.1)
    image, heads, _ = cut_tile(source, linear, middle - linear @ centre, scene.image.shape[1::-1])
    off = (np.abs(heads["box"][:, :2] + heads["box"][:, 2:] / 2 - middle) / size).max(1)
    heads["sure"] &= off < 0.05
    unmarked = np.array([((*middle - size * (1.5, 0.8), *size * (3, 4)), False, math.nan)], BODY)
    outline = _whole(BUST * rng.uniform(0.9, 1.15)) * size + middle
    return _pasted(Scene(image, heads[off < 1.2], unmarked), outline, scene, most_of_head=0.6)
