"""Finds the one face that an image's labels describe."""

import math

from passerby.audience.types import Detection, Detector, Image

MIN_SCORE = 0.3


def labelled_face(
    detector: Detector, image: Image, min_score: float = MIN_SCORE
) -> Detection | None:
    """The surest large face near the middle."""
    middle, side = (image.shape[1] / 2, image.shape[0] / 2), max(image.shape[:2])

    def prominence(face: Detection) -> float:
        return face.score * face.box.height * (1 - math.dist(face.box.centre, middle) / side) ** 2

    return max(detector.scan(image, min_score), key=prominence, default=None)
