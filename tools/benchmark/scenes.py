"""Generated frames with any number of faces, at any size."""

import math
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from passerby.audience.types import Image
from passerby.capture.demo_scene import FPS, backdrop, paste, portraits

SIZES = {"480p": (854, 480), "720p": (1280, 720), "1080p": (1920, 1080), "4K": (3840, 2160)}


def crowd(size: tuple[int, int], faces: int, seconds: float) -> Iterator[tuple[Image, float]]:
    """A grid of portraits that sways, so that every face needs following."""
    (width, height), heads = (
        size,
        [head[: len(head) * 3 // 4, len(head) // 8 : -len(head) // 8] for head in portraits()],
    )
    columns = math.ceil(math.sqrt(max(faces, 1) * width / height))
    rows = math.ceil(max(faces, 1) / columns)
    side, sway = min(width / columns, height / rows, height * 0.7), 0.1
    picture = backdrop(width, height)
    for n in range(faces):
        paste(
            picture,
            heads[n % 2],
            (n % columns + 0.5) * width / columns,
            (n // columns + 0.5) * height / rows,
            side,
        )
    for frame in range(round(seconds * FPS)):
        yield (
            np.roll(picture, round(side * sway * math.sin(frame / 5)) if faces else 0, axis=1),
            frame / FPS,
        )


def write_video(path: Path, frames: Iterator[tuple[Image, float]], size: tuple[int, int]) -> Path:
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), FPS, size)
    for image, _ in frames:
        writer.write(image)
    writer.release()
    return path
