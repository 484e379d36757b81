"""The shared clips, altered copies of them, and scores for tracking on them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import cast

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from passerby.audience.types import Box, Image
from passerby.capture.video import Video

DOORWAY = "doorway-24-people.mp4"
PEOPLE = {
    DOORWAY: 24, "pause-2-people.mp4": 2, "pause-1-person.mp4": 1, "pass-1-person.mp4": 1,
    "head-turn-1-person.mp4": 1, "skull-shirt-1-person.mkv": 1, "hand-over-mouth-1-person.mkv": 1,
    "no-faces-bottles.mp4": 0,
}  # fmt: skip
GLASS_DOOR = 0.25  # of the doorway's width, from the left
DOORWAY_SIZE = (800, 600)
MIN_OVERLAP = 0.3
Frames = Iterable[tuple[Image, float]]
Sightings = list[dict[int, Box]]  # for each frame, boxes by track id, as fractions of the frame


def decode(path: Path) -> list[tuple[Image, float]]:
    video = Video(path, lambda image: image)
    return [(video.image(), t) for t in video.times()]


def _each(change: Callable[[Image], object]) -> Callable[[Frames], Frames]:
    return lambda frames: ((cast("Image", change(image)), t) for image, t in frames)


def _at_8_fps(frames: Frames) -> Iterator[tuple[Image, float]]:
    shown = 0
    for image, t in frames:
        if t >= shown / 8:
            yield image, shown / 8
            shown += 1


COPIES: dict[str, Callable[[Frames], Frames]] = {
    "original": lambda frames: frames,
    "mirrored": _each(lambda image: cv2.flip(image, 1)),
    "dimmed": _each(lambda image: cv2.convertScaleAbs(image, alpha=0.4)),
    "8 fps": _at_8_fps,
    "1080p": _each(
        lambda image: cv2.resize(image, None, fx=1080 / len(image), fy=1080 / len(image))
    ),
}


def track_count(sightings: Sightings, clip: str, *, mirrored: bool = False) -> int:
    """In the doorway, a track that lies mostly on the glass door is left out."""
    votes: Counter[int] = Counter()
    for boxes in sightings:
        for track, box in boxes.items():
            x = 1 - box.centre[0] if mirrored else box.centre[0]
            votes[track] += -1 if clip == DOORWAY and x < GLASS_DOOR else 1
    return sum(vote >= 0 for vote in votes.values())


def idf1(sightings: Sightings, truth_file: Path) -> float:
    """The truth misses some faces, so a box that matches none of it is not counted."""
    rows = np.loadtxt(truth_file, delimiter=",")
    rows = rows[rows[:, 6] > 0]
    together: Counter[tuple[int, int]] = Counter()
    for frame, boxes in enumerate(sightings, 1):
        people = {
            int(row[1]): Box(*row[2:6] / (DOORWAY_SIZE * 2)) for row in rows[rows[:, 0] == frame]
        }
        pairs = [
            (box.overlap(true), person, track)
            for person, true in people.items()
            for track, box in boxes.items()
        ]
        free = set(boxes)
        for overlap, person, track in sorted(pairs, reverse=True):
            if overlap >= MIN_OVERLAP and track in free and person in people:
                del people[person]
                free.remove(track)
                together[person, track] += 1
    counts = np.zeros(np.max([*together, (0, 0)], axis=0) + 1)
    for pair, frames in together.items():
        counts[pair] = frames
    return float(
        2 * counts[linear_sum_assignment(counts, maximize=True)].sum() / (len(rows) + counts.sum())
    )
