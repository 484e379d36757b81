"""What a face's box implies about the person around it. Lengths are in face heights."""

import math

from passerby.audience.types import Box

WALKING_SPEED = 7.0  # a second: about 1.4 m/s
FOCAL_LENGTH = 0.8  # in frame widths; near enough for any sign's camera
EDGE_MARGIN = 0.5


def _part(face: Box, width: float, top: float, bottom: float) -> Box:
    unit = face.height
    return Box(
        face.centre[0] - width * unit / 2, face.y + top * unit, width * unit, (bottom - top) * unit
    )


def hides(near: Box, far: Box) -> bool:
    """Whether the head or shoulders of the person at `near` can be in front of `far`."""
    return near.height > far.height and _part(near, 2.2, -0.4, 3).intersection(far) > 0


def is_on_chest(person: Box, face: Box) -> bool:
    return _part(person, 3, 0.9, 4.5).intersection(face) > 0.7 * face.width * face.height


def is_at_edge(face: Box, width: int, height: int) -> bool:
    """Where people come and go. The top is left out: nobody walks through it."""
    margin = EDGE_MARGIN * face.height
    return (
        face.x < margin
        or face.x + face.width > width - margin
        or face.y + face.height > height - margin
    )


def seconds_to_walk(start: Box, end: Box, width: int) -> float:
    """Across the view and, judging by size, toward or away from the camera."""
    across = math.dist(start.centre, end.centre) * 2 / (start.height + end.height)
    # A half hidden face gives a poor size, so depth counts for less.
    deep = FOCAL_LENGTH * width * abs(1 / start.height - 1 / end.height) / 2
    return math.hypot(across, deep) / WALKING_SPEED
