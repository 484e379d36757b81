"""Tells a printed face from a person who stands still: a person sways, and print does not."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from passerby.audience.trail import Trail
from passerby.audience.types import Box, Detection, Floats, Image
from passerby.vision.warp import warp

PATCH = 32
CHECK_EVERY_S = 0.5
MAX_SHIFT = 0.08  # patch pixels: half a millimetre on a real face
MIN_LIKENESS, OTHER_FACE_LIKENESS = 0.8, 0.4
MIN_STILL_SHARE = 0.8  # of the checks; passers-by cross a poster, and shadows fall on it
RESTART_AFTER_S = 4.0
WALKED_IN_FACTOR = 8  # print does not walk in, but a walker's track can pass to a poster behind
SAME_PLACE = 0.5
MAX_POSTERS, FORGET_AFTER_S = 64, 3 * 24 * 3600


def _texture(image: Image, box: Box) -> Floats:
    """The fine detail in a box, at unit length, so that exposure does not show in it."""
    to_frame = np.array(((box.width / PATCH, 0, box.x), (0, box.height / PATCH, box.y)))
    grey = cv2.cvtColor(warp(image, to_frame, PATCH, smooth=True), cv2.COLOR_BGR2GRAY).astype(
        np.float32
    )
    detail = np.asarray(
        cv2.GaussianBlur(grey, (3, 3), 0) - cv2.blur(grey, (9, 9)), np.float32
    ).ravel()
    return detail / np.float32(np.linalg.norm(detail) + 1e-6)


class _Place:
    """A fixed box, and how it looked when the watch began."""

    def __init__(self, image: Image, box: Box, t: float) -> None:
        self.box, self.since, self.last_same = box, t, t
        self.checks = self.same = 1
        self._texture = _texture(image, box)
        slopes = np.reshape(np.gradient(self._texture.reshape(PATCH, PATCH)), (2, -1))
        self._to_shift = slopes / ((slopes**2).sum(1, keepdims=True) + 1e-9)

    def likeness(self, image: Image) -> float:
        return float(_texture(image, self.box) @ self._texture)

    def check(self, image: Image, t: float) -> None:
        # Sensor noise averages out of a shift, so far less than a pixel can be measured.
        texture = _texture(image, self.box)
        shift = math.hypot(*self._to_shift @ (texture - self._texture))
        self.checks += 1
        if shift < MAX_SHIFT and texture @ self._texture > MIN_LIKENESS:
            self.same, self.last_same = self.same + 1, t


@dataclass
class _Watch:
    origin: Box
    place: _Place
    last_check: float
    walked: bool = False


class Posters:
    def __init__(self, static_s: float) -> None:
        self._static_s = static_s
        self._watches: dict[Trail, _Watch] = {}
        self._posters: list[_Place] = []

    def hides(self, image: Image, face: Detection, t: float) -> bool:
        for poster in self._posters:
            if (
                poster.box.overlap(face.box) > SAME_PLACE
                and poster.likeness(image) > OTHER_FACE_LIKENESS
            ):
                poster.last_same = t
                return True
        return False

    def find(self, image: Image, trails: list[Trail], t: float) -> list[Trail]:
        """The trails that have now been still for too long. They stay hidden from then on."""
        if not self._static_s:
            return []
        self._watches = {trail: self._watches[trail] for trail in trails if trail in self._watches}
        found = [
            trail for trail in trails if trail.last_seen == t and self._is_print(image, trail, t)
        ]
        if found:
            kept = [poster for poster in self._posters if t - poster.last_same < FORGET_AFTER_S]
            self._posters = [*kept, *(self._watches[trail].place for trail in found)][-MAX_POSTERS:]
        return found

    def _is_print(self, image: Image, trail: Trail, t: float) -> bool:
        box = trail.face.box
        if (watch := self._watches.get(trail)) is None:
            watch = self._watches[trail] = _Watch(box, _Place(image, box, t), t)
        if t - watch.last_check < CHECK_EVERY_S:
            return False
        watch.last_check = t
        watch.walked |= not box.intersection(watch.origin)
        place = watch.place
        place.check(image, t)
        unsteady = (
            place.checks - place.same > (1 - MIN_STILL_SHARE) * self._static_s / CHECK_EVERY_S
        )
        if unsteady or t - place.last_same > RESTART_AFTER_S:
            watch.place = _Place(image, box, t)
            return False
        return t - place.since >= self._static_s * (WALKED_IN_FACTOR if watch.walked else 1)
