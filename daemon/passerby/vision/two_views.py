"""Scans a frame and its mirror image, and averages: the two seldom make the same mistake."""

from typing import cast

import cv2
import numpy as np

from passerby.audience.types import MIRRORED_LANDMARKS, Box, Detection, Detector, Image

SAME_FACE = 0.35


def _mirrored(face: Detection, width: int) -> Detection:
    points = face.landmarks[MIRRORED_LANDMARKS]
    points[:, 0] = width - points[:, 0]
    return Detection(face.box._replace(x=width - face.box.x - face.box.width), face.score, points)


def _blend(a: Detection, b: Detection) -> Detection:
    share = a.score / (a.score + b.score)
    box = Box(
        *(ours * share + theirs * (1 - share) for ours, theirs in zip(a.box, b.box, strict=True))
    )
    points = a.landmarks * np.float32(share) + b.landmarks * np.float32(1 - share)
    return Detection(box, (a.score + b.score) / 2, points)


class TwoViews:
    def __init__(self, direct: Detector, mirror: Detector) -> None:
        self._direct, self._mirror = direct, mirror
        self.look_near = direct.look_near

    def scan(self, image: Image, min_score: float) -> list[Detection]:
        floor, flipped = min_score / 4, cast("Image", cv2.flip(image, 1))
        twins = [_mirrored(face, image.shape[1]) for face in self._mirror.scan(flipped, floor)]
        agreed, alone = [], []
        for face in self._direct.scan(image, floor):
            if twin := next((t for t in twins if t.box.overlap(face.box) > SAME_FACE), None):
                twins = [other for other in twins if other is not twin]
                agreed.append(_blend(face, twin))
            else:
                alone.append(face)
        faces = agreed + [Detection(f.box, f.score / 2, f.landmarks) for f in alone + twins]
        return sorted((f for f in faces if f.score >= min_score), key=lambda face: -face.score)
