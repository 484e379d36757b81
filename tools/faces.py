"""Finds the one face that an image's labels describe."""

import math
from pathlib import Path

from passerby.audience.types import Detection, Detector, Image
from passerby.capture.images import read_image

MIN_SCORE = 0.3


def load_image(file: Path) -> Image:
    if (image := read_image(file)) is None:
        raise ValueError(f"{file} is not an image")
    return image


def labelled_face(
    detector: Detector, image: Image, min_score: float = MIN_SCORE
) -> Detection | None:
    """The surest large face near the middle."""
    middle, side = (image.shape[1] / 2, image.shape[0] / 2), max(image.shape[:2])

    def prominence(face: Detection) -> float:
        off_centre: float = math.dist(face.box.centre, middle) / side
        return face.score * face.box.height * (1 - off_centre) ** 2

    return max(detector.scan(image, min_score), key=prominence, default=None)
